// The frame around every page.

import { number } from "../format.js";
import { address, currentRoute, link } from "../route.js";
import { switchTheme } from "../theme.js";
import { showHelp } from "./help.js";
import { html, live, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";
import { notice } from "./parts.js";
import { progressRing, total } from "./standing.js";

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
function dagPlace({ dag_id, title, progress, merged_commit }) {
  const { page, id } = currentRoute();
  const current = page === "dag" && id === dag_id ? "page" : nothing;
  return html`<a href=${link("dag", dag_id)} title=${title} aria-current=${current}>
    ${merged_commit ? icon("merge") : progressRing(progress)}<span class="grow clip">${title}</span>
    ${merged_commit ? nothing : html`<span class="tally">${number(progress.done)}/${number(total(progress))}</span>`}
  </a>`;
}

/**
 * @param {Project[]} projects
 * @param {Status} status
 */
function projectPicker(projects, status) {
  if (projects.length === 1) return html`<b class="grow clip" title=${status.workdir}>${status.name}</b>`;
  const pick = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
    location.assign(address({ project: target.value, page: "inbox", id: "", query: {} }));
  return html`<select class="grow" aria-label="Project" @change=${pick}>
    ${projects.map(({ id, name }) => html`<option value=${id} .selected=${id === status.namespace_id}>${name}</option>`)}
  </select>`;
}

function searchBox() {
  const { page, query } = currentRoute();
  /** @param {{target: HTMLInputElement}} event */
  function search({ target }) {
    const results = link("search", "", { q: target.value });
    if (currentRoute().page === "search") location.replace(results);
    else location.assign(results);
  }
  /** @param {KeyboardEvent} event */
  function enterResults(event) {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector("main [data-item]"))?.focus();
  }
  return html`<label class="field-search">
    ${icon("search")}
    <input
      id="search"
      type="search"
      placeholder="Search"
      aria-label="Search"
      autocomplete="off"
      data-key="/"
      .value=${live(page === "search" ? (query.q ?? "") : "")}
      @input=${search}
      @keydown=${enterResults}
    />
    <kbd>/</kbd>
  </label>`;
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
  const dags = status.dags.toSorted((a, b) => Number(Boolean(a.merged_commit)) - Number(Boolean(b.merged_commit)));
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
      ${searchBox()}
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
