// The frame around every page.

import { number } from "../format.js";
import { currentRoute, link } from "../route.js";
import { switchTheme } from "../theme.js";
import { showHelp } from "./help.js";
import { html, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";
import { notice } from "./parts.js";
import { projectPicker } from "./projects.js";
import { searchBox } from "./search-box.js";
import { hasEnded, progressRing, total } from "./standing.js";

/** @import { DagSummary, Project, Status, View } from "../types.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @param {string} page
 * @param {IconName} picture
 * @param {string} label
 * @param {string} key
 * @param {unknown} [extra]
 */
const place = (page, picture, label, key, extra = nothing) =>
  html`<a href=${link(page)} data-key="g ${key}" aria-current=${currentRoute().page === page ? "page" : nothing}>
    ${icon(picture)}<span class="grow">${label}</span>${extra}
  </a>`;

/** @param {DagSummary} dag */
function dagPlace(dag) {
  const { dag_id, title, progress, merged_commit } = dag;
  const { page, id } = currentRoute();
  const current = (page === "dag" || page === "review") && id === dag_id ? "page" : nothing;
  return html`<a href=${link("dag", dag_id)} title=${title} aria-current=${current}>
    ${hasEnded(dag) ? icon(merged_commit ? "merge" : "cancelled") : progressRing(progress)}<span class="grow clip"
      >${title}</span
    >
    ${hasEnded(dag) ? nothing : html`<span class="tally">${number(progress.done)}/${number(total(progress))}</span>`}
  </a>`;
}

function searchEverything() {
  const { page, query } = currentRoute();
  /** @param {string} text */
  function search(text) {
    const results = link("search", "", { q: text });
    if (currentRoute().page === "search") location.replace(results);
    else location.assign(results);
  }
  return searchBox({ label: "Search", key: "/", text: page === "search" ? (query.q ?? "") : "", search });
}

/**
 * @param {object} frame
 * @param {string} frame.key a new one starts the page's elements afresh
 * @param {Project[]} frame.projects
 * @param {Status} frame.status
 * @param {boolean} frame.connected
 * @param {View} frame.content
 */
export function shell({ key, projects, status, connected, content }) {
  const waiting = status.needs_total ? html`<span class="count urgent">${number(status.needs_total)}</span>` : nothing;
  const dags = status.dags.toSorted((a, b) => Number(hasEnded(a)) - Number(hasEnded(b)));
  const release = "Every workflow run and runner is halted until you run `agentflow stop --release`.";
  const stale = "This is what it last said. The board goes on by itself when the server answers again.";
  const main = () =>
    html`<main tabindex="-1">
      ${connected ? nothing : notice("rework", "alert", "The server is not answering", stale)}
      ${status.stopped ? notice("failed", "parked", "Emergency stop", release) : nothing} ${content}
    </main>`;
  return html`<div class="shell">
    <button class="button skip" @click=${() => document.querySelector("main")?.focus()}>Skip to the page</button>
    <aside class="sidebar">
      <header><img src="/assets/logo.svg" alt="agentflow" />${projectPicker(projects, status)}</header>
      ${searchEverything()}
      <nav aria-label="Pages">
        ${place("inbox", "inbox", "Inbox", "i", waiting)} ${place("tasks", "columns", "Tasks", "t")}
        ${place("runs", "shield", "Workflows", "w")} ${place("activity", "activity", "Activity", "a")}
        <h2>Memory</h2>
        ${place("docs", "doc", "Docs", "d")} ${place("handbooks", "book", "Handbooks", "h")}
        ${place("diaries", "calendar", "Diaries", "y")} ${dags.length ? html`<h2>DAGs</h2>` : nothing}
        ${repeat(dags, (dag) => dag.dag_id, dagPlace)}
      </nav>
      <footer>
        <span class="grow pulse" data-tone=${connected ? "done" : "rework"}>${connected ? "Live" : "Offline"}</span>
        <button class="tool" aria-label="Light or dark" title="Light or dark (t)" data-key="t" @click=${switchTheme}>
          ${icon("theme")}
        </button>
        <button
          class="tool"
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
