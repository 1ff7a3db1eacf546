// Loads the page that the address names, and loads it again whenever the database changes.

import { Refusal, get } from "./api.js";
import { listenToKeys } from "./keys.js";
import { follow } from "./live.js";
import { pageFor } from "./pages/index.js";
import { lockedView, refusedScreen, unreachableView, welcomeView } from "./pages/trouble.js";
import { address, currentRoute } from "./route.js";
import { applyTheme } from "./theme.js";
import { render } from "./ui/html.js";
import { shell } from "./ui/shell.js";

/** @import { Project, Route, Screen, Status, View } from "./types.js" */

let visit = { key: "", load: pageFor("")() };
/** @type {{key: string, projects: Project[], status: Status, screen: Screen} | undefined} */
let shown;
let connected = true;
let latestRefresh = 0;
let reloadTimer = 0;

function draw() {
  if (!shown) return;
  const { key, projects, status, screen } = shown;
  document.title = `${status.needs_total ? `(${status.needs_total}) ` : ""}${screen.title} · ${status.name}`;
  render(shell({ key, projects, status, connected, content: screen.view(status) }), document.body);
}

/** @param {View} view */
function drawAlone(view) {
  shown = undefined;
  document.title = "agentflow";
  render(view, document.body);
}

/**
 * Nothing if there is no project yet.
 * @param {Route} route
 */
async function load(route) {
  /** @type {{projects: Project[], home: string | null}} */
  const { projects, home } = await get("projects");
  if (!projects[0]) return undefined;
  if (!projects.some(({ id }) => id === route.project)) {
    route = { project: home ?? projects[0].id, page: "inbox", id: "", query: {} };
    history.replaceState(null, "", address(route));
  }
  const key = address({ ...route, query: {} });
  if (key !== visit.key) visit = { key, load: pageFor(route.page)() };
  const [status, screen] = await Promise.all([
    get("status", { project: route.project }),
    visit.load(route).catch((error) => (error instanceof Refusal ? refusedScreen(error) : Promise.reject(error))),
  ]);
  return { key, projects, status, screen };
}

async function refresh() {
  const turn = ++latestRefresh;
  clearTimeout(reloadTimer);
  const [result] = await Promise.allSettled([load(currentRoute())]);
  if (turn !== latestRefresh) return;
  connected = result.status === "fulfilled";
  if (result.status === "rejected") {
    if (result.reason instanceof Refusal && result.reason.code === "unauthorized") drawAlone(lockedView());
    else if (shown) draw();
    else drawAlone(unreachableView(result.reason));
  } else if (result.value) {
    const arrived = shown && shown.key !== result.value.key;
    shown = result.value;
    draw();
    if (arrived && document.activeElement?.id !== "search") document.querySelector("main")?.focus();
    if (shown.screen.reloadAfterMs) reloadTimer = setTimeout(refresh, shown.screen.reloadAfterMs);
  } else {
    drawAlone(welcomeView());
  }
}

applyTheme();
listenToKeys();
addEventListener("hashchange", refresh);
// Keeps the "3m ago" labels true.
setInterval(() => document.hidden || draw(), 1000);
follow(refresh);
