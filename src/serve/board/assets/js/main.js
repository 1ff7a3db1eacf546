// Loads the page that the address names, and loads it again whenever the database changes.

import { Refusal, get } from "./api.js";
import { loadDrafts } from "./drafts.js";
import { listenToKeys } from "./keys.js";
import { follow } from "./live.js";
import { pageFor } from "./pages/index.js";
import { lockedView, refusedScreen, unknownProjectView, unreachableView, welcomeView } from "./pages/trouble.js";
import { keepingFocus, travel } from "./position.js";
import { address, currentRoute } from "./route.js";
import { applyTheme } from "./theme.js";
import { render } from "./ui/html.js";
import { resultsDrawn } from "./ui/search-box.js";
import { shell } from "./ui/shell.js";

/** @import { Project, Screen, Status, View } from "./types.js" */
/** @typedef {{key: string, hash: string, projects: Project[], status: Status, screen: Screen}} Loaded */

/** A page that is slow to load is asked for less often, so that watching it does not keep a core busy. */
const REST_FOR_EACH_MS = 3;
/** Agents write their logs, and runs die, without a word to the database. */
const TEAM_RELOAD_MS = 800;

let visit = { key: "", load: pageFor("")() };
/** @type {Loaded | undefined} */
let shown;
let connected = true;
let latestRefresh = 0;
let reloadTimer = 0;

function draw() {
  if (!shown) return;
  const { key, projects, status, screen } = shown;
  document.title = `${status.needs_total ? `(${status.needs_total}) ` : ""}${screen.title} · ${status.name}`;
  keepingFocus(() => render(shell({ key, projects, status, connected, content: screen.view(status) }), document.body));
}

/** @param {View} view */
function drawAlone(view) {
  shown = undefined;
  document.title = "agentflow";
  render(view, document.body);
}

/** @param {Loaded} loaded */
function show(loaded) {
  const earlier = shown;
  shown = loaded;
  if (earlier?.hash === loaded.hash) return draw();
  const isBack = travel(draw);
  if (earlier && earlier.key !== loaded.key && !document.activeElement?.matches("[type=search], main *")) {
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  if (!isBack) loaded.screen.onArrival?.();
  resultsDrawn(loaded.hash);
}

/** @returns {Promise<Loaded | View>} a view, if the address names no project that there is */
async function load() {
  /** @type {{projects: Project[], home: string | null}} */
  const { projects, home } = await get("projects");
  if (!projects[0]) return welcomeView();
  if (!currentRoute().project) {
    history.replaceState(null, "", address({ project: home ?? projects[0].id, page: "inbox", id: "", query: {} }));
  }
  const [route, hash] = [currentRoute(), location.hash];
  if (!projects.some(({ id }) => id === route.project)) return unknownProjectView(route.project, projects);
  const key = address({ ...route, query: {} });
  if (key !== visit.key) visit = { key, load: pageFor(route.page)() };
  const [status, team, screen] = await Promise.all([
    get("status", { project: route.project }),
    get("team", { project: route.project }),
    visit.load(route).catch((error) => (error instanceof Refusal ? refusedScreen(error) : Promise.reject(error))),
    loadDrafts(route.project),
  ]);
  return { key, hash, projects, status: { ...status, team }, screen };
}

async function refresh() {
  const [turn, began] = [++latestRefresh, performance.now()];
  clearTimeout(reloadTimer);
  const [result] = await Promise.allSettled([load()]);
  if (turn !== latestRefresh) return;
  connected = result.status === "fulfilled";
  if (result.status === "rejected") {
    if (result.reason instanceof Refusal && result.reason.code === "unauthorized") drawAlone(lockedView());
    else if (shown) draw();
    else drawAlone(unreachableView(result.reason));
  } else if ("screen" in result.value) {
    show(result.value);
    const { screen, status } = result.value;
    const isLive = status.team.runs.length + status.team.own_runs.length + status.team.agents.length > 0;
    const wait = screen.reloadAfterMs ?? (isLive && screen.showsTeam ? TEAM_RELOAD_MS : undefined);
    const rest = (performance.now() - began) * REST_FOR_EACH_MS;
    if (wait && !document.hidden) reloadTimer = setTimeout(refresh, Math.max(wait, rest));
  } else {
    drawAlone(result.value);
  }
}

applyTheme();
listenToKeys();
addEventListener("hashchange", refresh);
// Keeps the "3m ago" labels true.
setInterval(() => document.hidden || draw(), 1000);
follow(refresh);
