// The entry point of the board, which is agentflow's web UI. It loads the page that the URL names,
// and loads it again whenever the URL or the database changes.
//
// A page (see pages/) is a function that is called when the user navigates to it. It returns a
// loader, which is called on every refresh. The loader fetches data and returns a `Screen`, whose
// `view` renders that data.
//
// While the user types in a text box on the page, nothing is rendered. An update could remove the
// box, and the rest of the sentence would then run as keyboard shortcuts.

import { liveCommands } from "./actions/commands.js";
import { ApiError, get } from "./api.js";
import { loadDrafts } from "./drafts.js";
import { drawAfterNavigation, drawKeepingFocus } from "./focus-and-scroll.js";
import { listenToKeys } from "./keys.js";
import { watchForChanges } from "./live-updates.js";
import {
  expiredTokenView,
  loadErrorView,
  pageErrorScreen,
  unknownProjectView,
  welcomeView,
} from "./pages/errors.js";
import { pageFor } from "./pages/index.js";
import { currentRoute, routeUrl, setShownProject } from "./route.js";
import { applyTheme } from "./theme.js";
import { closeDialogs } from "./ui/dialog.js";
import { render } from "./ui/html.js";
import { onPageRendered } from "./ui/search-box.js";
import { shell, waitingCount } from "./ui/shell.js";
import { pinMessage } from "./ui/toast.js";

/** @import { Project } from "./types.js" */
/** @import { Screen, Status, View } from "./ui-types.js" */

/**
 * Everything that was fetched for one URL.
 * @typedef {object} Loaded
 * @property {string} key The URL without its query, which identifies the page.
 * @property {string} hash The whole URL fragment.
 * @property {string} project
 * @property {Project[]} projects
 * @property {Status} status
 * @property {Screen} screen
 */

/**
 * A timed reload waits at least this many times as long as the last load took, so that a slow page
 * does not keep a CPU core busy.
 */
const RELOAD_BACKOFF_FACTOR = 3;
/**
 * How often to reload a page that shows running agents. A timer is required because agents write
 * their logs, and runners can crash, without any write to the database.
 */
const TEAM_RELOAD_MS = 800;

/** The loader of the current page. `key` is the page's URL without its query. */
let currentPage = { key: "", load: pageFor("")() };
/**
 * The data on the screen. Undefined while a full-window message is shown.
 * @type {Loaded | undefined}
 */
let shown;
let connected = true;
/** The id of the newest refresh. The results of older ones are ignored. */
let latestRefresh = 0;
let reloadTimer = 0;
/** Whether an update was skipped because the user was typing. */
let isBehind = false;

/** Returns whether the user is typing on the page, and so it must stay as it is. */
const isTyping = () => Boolean(document.activeElement?.matches("main textarea"));

/** Renders the current page from the data that is already loaded. */
function draw() {
  if (!shown) return;
  const { key, projects, status, screen } = shown;
  const inboxCount = waitingCount(status) ? `(${waitingCount(status)}) ` : "";
  document.title = `${inboxCount}${screen.title} · ${status.name}`;
  drawKeepingFocus(() =>
    render(
      shell({ key, projects, status, connected, content: screen.view(status) }),
      document.body,
    ),
  );
}

/**
 * Renders a full-window message, without the sidebar.
 * @param {View} view
 */
function drawWithoutShell(view) {
  shown = undefined;
  document.title = "agentflow";
  render(view, document.body);
}

/**
 * Renders newly loaded data. If the URL has changed, also sets the focus and the scroll position.
 * @param {Loaded} loaded
 */
function show(loaded) {
  const previous = shown;
  shown = loaded;
  setShownProject(loaded.project);
  // A dialog belongs to the page that opened it.
  if (previous?.key !== loaded.key) closeDialogs();
  if (previous?.hash === loaded.hash) return draw();
  const wasRestored = drawAfterNavigation(draw);
  if (
    previous &&
    previous.key !== loaded.key &&
    !document.activeElement?.matches("[type=search], main *")
  ) {
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  if (!wasRestored) loaded.screen.onArrival?.();
  onPageRendered(loaded.hash);
}

/**
 * Fetches everything that the current URL shows.
 * @returns {Promise<Loaded | View>} A full-window message if there are no projects, or if the URL
 *   names an unknown one.
 */
async function load() {
  const { projects, home } = await get("projects", {});
  if (!projects[0]) return welcomeView();
  if (!currentRoute().project) {
    history.replaceState(
      null,
      "",
      routeUrl({ project: home ?? projects[0].id, page: "inbox", id: "", query: {} }),
    );
  }
  const route = currentRoute();
  const hash = location.hash;
  if (!projects.some(({ id }) => id === route.project))
    return unknownProjectView(route.project, projects);
  const key = routeUrl({ ...route, query: {} });
  if (key !== currentPage.key) currentPage = { key, load: pageFor(route.page)() };
  const [status, team, screen] = await Promise.all([
    get("status", { project: route.project }),
    get("team", { project: route.project }),
    currentPage
      .load(route)
      .catch((error) =>
        error instanceof ApiError ? pageErrorScreen(error) : Promise.reject(error),
      ),
    loadDrafts(route.project),
  ]);
  return { key, hash, project: route.project, projects, status: { ...status, team }, screen };
}

/**
 * Loads and renders the current page, and schedules a timed reload if the page asks for one. If
 * loading fails, the previous content stays on the screen with a warning.
 */
async function refresh() {
  const refreshId = ++latestRefresh;
  const startedAt = performance.now();
  clearTimeout(reloadTimer);
  const [result] = await Promise.allSettled([load()]);
  if (refreshId !== latestRefresh) return;
  connected = result.status === "fulfilled";
  isBehind = isTyping();
  pinMessage("paused", isBehind ? "Updates are paused while you type." : "");
  if (isBehind) return;
  if (result.status === "rejected") {
    const hasExpired = result.reason instanceof ApiError && result.reason.code === "unauthorized";
    // The full-window message would remove an open dialog.
    if (hasExpired && !document.querySelector("dialog[open]")) drawWithoutShell(expiredTokenView());
    else if (shown) draw();
    else drawWithoutShell(loadErrorView(result.reason));
  } else if ("screen" in result.value) {
    show(result.value);
    const { screen, status } = result.value;
    const { runs, agents } = status.team;
    const isLive = runs.length + agents.length + liveCommands(status.team).length > 0;
    const interval =
      screen.reloadAfterMs ?? (isLive && screen.showsTeam ? TEAM_RELOAD_MS : undefined);
    const backoff = (performance.now() - startedAt) * RELOAD_BACKOFF_FACTOR;
    if (interval && !document.hidden)
      reloadTimer = setTimeout(refresh, Math.max(interval, backoff));
  } else {
    drawWithoutShell(result.value);
  }
}

applyTheme();
listenToKeys();
addEventListener("hashchange", () => {
  if (isTyping()) document.querySelector("main")?.focus();
  refresh();
});
// Every second, update relative times such as "3m ago", and catch up if the user has left a text
// box. Catching up at once would move the button that they are clicking.
setInterval(() => {
  if (document.hidden || isTyping()) return;
  if (!isBehind) return draw();
  isBehind = false;
  refresh();
}, 1000);
watchForChanges(refresh);
