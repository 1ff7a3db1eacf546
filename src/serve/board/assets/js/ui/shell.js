// The layout around every page: the sidebar with its navigation, and the banners for a lost
// connection and for the emergency stop.

import { awaitsReply } from "../actions/commands.js";
import { number } from "../format.js";
import { currentRoute, link } from "../route.js";
import { switchTheme } from "../theme.js";
import { notice } from "./components.js";
import { showHelp } from "./help.js";
import { html, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";
import { projectPicker } from "./projects.js";
import { searchBox } from "./search-box.js";
import { hasEnded, progressRing, totalTasks } from "./task-status.js";

/** @import { DagOverview, Project } from "../types.js" */
/** @import { Status, View } from "../ui-types.js" */
/** @import { IconName } from "./icons.js" */

/**
 * Returns how many things wait for the user: inbox items, and planners' plans and questions.
 * @param {Status} status
 */
export const waitingCount = ({ needs_total, team }) =>
  needs_total + team.commands.filter(awaitsReply).length;

/**
 * Renders a link in the sidebar.
 * @param {string} page
 * @param {IconName} iconName
 * @param {string} label
 * @param {string} key The key that opens the page when it is pressed after g.
 * @param {unknown} [extra]
 */
const navLink = (page, iconName, label, key, extra = nothing) =>
  html`<a
    href=${link(page)}
    data-key="g ${key}"
    aria-current=${currentRoute().page === page ? "page" : nothing}
  >
    ${icon(iconName)}<span class="grow">${label}</span>${extra}
  </a>`;

/** @param {DagOverview} dag */
function dagNavLink(dag) {
  const { dag_id, title, progress } = dag;
  const { page, id } = currentRoute();
  const current = ["dag", "review", "timeline"].includes(page) && id === dag_id ? "page" : nothing;
  const taskCount = `${number(progress.done)}/${number(totalTasks(progress))}`;
  return html`<a href=${link("dag", dag_id)} title=${title} aria-current=${current}>
    ${hasEnded(dag) ? icon(dag.merged_commit ? "merge" : "cancelled") : progressRing(progress)}<span
      class="grow truncate"
      >${title}</span
    >
    ${hasEnded(dag) ? nothing : html`<span class="task-count">${taskCount}</span>`}
  </a>`;
}

/**
 * Renders the sidebar's search box. Only the first keystroke adds a history entry, so Back returns
 * to the page from before the search.
 */
function globalSearchBox() {
  const { page, query } = currentRoute();
  /** @param {string} text */
  function search(text) {
    const results = link("search", "", { q: text });
    if (currentRoute().page === "search") location.replace(results);
    else location.assign(results);
  }
  return searchBox({
    label: "Search",
    key: "/",
    text: page === "search" ? (query.q ?? "") : "",
    search,
  });
}

/**
 * Renders the sidebar and the page's content.
 * @param {object} frame
 * @param {string} frame.key Identifies the page. When it changes, the page's elements are created
 *   again instead of being reused.
 * @param {Project[]} frame.projects
 * @param {Status} frame.status
 * @param {boolean} frame.connected
 * @param {View} frame.content
 */
export function shell({ key, projects, status, connected, content }) {
  const inboxCount = waitingCount(status)
    ? html`<span class="count urgent">${number(waitingCount(status))}</span>`
    : nothing;
  const dags = status.dags.toSorted((a, b) => Number(hasEnded(a)) - Number(hasEnded(b)));
  const emergencyStopText =
    "Every workflow run and runner is stopped until you run `agentflow stop --release`.";
  const offlineText =
    "This page may be out of date. It will update automatically when the server answers again.";
  const main = () =>
    html`<main tabindex="-1">
      ${connected ? nothing : notice("rework", "alert", "The server is not answering", offlineText)}
      ${status.stopped ? notice("failed", "parked", "Emergency stop", emergencyStopText) : nothing}
      ${content}
    </main>`;
  return html`<div class="shell">
    <button class="button skip" @click=${() => document.querySelector("main")?.focus()}>
      Skip to the page
    </button>
    <aside class="sidebar">
      <header>
        <img src="/assets/logo.svg" alt="agentflow" />${projectPicker(projects, status)}
      </header>
      ${globalSearchBox()}
      <nav aria-label="Pages">
        ${navLink("inbox", "inbox", "Inbox", "i", inboxCount)}
        ${navLink("backlog", "flag", "Backlog", "b")} ${navLink("tasks", "columns", "Tasks", "t")}
        ${navLink("runs", "shield", "Workflows", "w")}
        ${navLink("activity", "activity", "Activity", "a")}
        <h2>Memory</h2>
        ${navLink("docs", "doc", "Docs", "d")} ${navLink("handbooks", "book", "Handbooks", "h")}
        ${navLink("diaries", "calendar", "Diaries", "y")}
        ${dags.length ? html`<h2>DAGs</h2>` : nothing}
        ${repeat(dags, (dag) => dag.dag_id, dagNavLink)}
      </nav>
      <footer>
        <span class="grow connection-status" data-tone=${connected ? "done" : "rework"}
          >${connected ? "Live" : "Offline"}</span
        >
        <button
          class="icon-button"
          aria-label="Light or dark"
          title="Light or dark (t)"
          data-key="t"
          @click=${switchTheme}
        >
          ${icon("theme")}
        </button>
        <button
          class="icon-button"
          aria-label="Keyboard shortcuts"
          title="Keyboard shortcuts (?)"
          data-key="?"
          @click=${showHelp}
        >
          ${icon("keyboard")}
        </button>
      </footer>
    </aside>
    ${repeat([key], String, main)}
  </div>`;
}
