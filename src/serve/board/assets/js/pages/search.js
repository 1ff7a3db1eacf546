// The search page, which shows matching tasks, docs, handbooks and diaries together.

import { get } from "../api.js";
import { withoutMarkdown } from "../format.js";
import { link } from "../route.js";
import { emptyState, moreRow, panel } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { highlightText } from "../ui/matches.js";
import { statusIcon } from "../ui/task-status.js";
import { COLLECTIONS } from "./library.js";

/** @import { Category } from "../types.js" */
/** @import { Page } from "../ui-types.js" */

const RESULTS_PER_GROUP = 8;

/**
 * @param {{href: string, marker: unknown, title: string, byline: string, excerpt: string | null}} hit
 * @param {string} searchText
 */
const resultRow = ({ href, marker, title, byline, excerpt }, searchText) =>
  html`<a class="row two-lines" href=${href} data-item>
    ${marker}
    <span class="grow">
      <b class="truncate">${highlightText(title, searchText)}</b>
      ${excerpt ? html`<span class="excerpt">${highlightText(withoutMarkdown(excerpt), searchText)}</span>` : nothing}
    </span>
    <span class="id">${highlightText(byline, searchText)}</span>
  </a>`;

/**
 * Returns a panel with the best matching tasks, or nothing if no task matches.
 * @param {string} project
 * @param {string} searchText
 */
async function searchTasks(project, searchText) {
  const columns = await get("columns", { project, q: searchText, most: RESULTS_PER_GROUP });
  const total = columns.reduce((sum, column) => sum + column.total, 0);
  const best = columns.flatMap((column) => column.cards).sort((a, b) => b.score - a.score);
  const rows = best.slice(0, RESULTS_PER_GROUP).map((card) => {
    const { task_id, title, excerpt } = card;
    const href = link("task", task_id, excerpt ? { tab: "overview", q: searchText } : {});
    return resultRow(
      { href, marker: statusIcon(card), title, byline: task_id, excerpt },
      searchText,
    );
  });
  return total
    ? panel(
        "Tasks",
        [rows, moreRow(rows.length, total, link("tasks", "", { q: searchText }))],
        total,
      )
    : nothing;
}

/**
 * Returns a panel with the matching docs, handbooks or diaries, or nothing if none match.
 * @param {string} project
 * @param {string} searchText
 * @param {Category} shelf
 */
async function searchCollection(project, searchText, shelf) {
  const { name, iconName } = COLLECTIONS[shelf];
  const { entries, total } = await get("shelf", {
    project,
    shelf,
    q: searchText,
    most: RESULTS_PER_GROUP,
  });
  const marker = html`<span class="mark muted">${icon(iconName)}</span>`;
  const rows = entries.map((entry) =>
    resultRow(
      { ...entry, marker, href: link(shelf, "", { q: searchText, open: entry.key }) },
      searchText,
    ),
  );
  return total
    ? panel(name, [rows, moreRow(rows.length, total, link(shelf, "", { q: searchText }))], total)
    : nothing;
}

/** @type {Page} */
export const searchPage =
  () =>
  async ({ project, query }) => {
    const searchText = query.q?.trim() ?? "";
    const shelves = /** @type {Category[]} */ (Object.keys(COLLECTIONS));
    const groups = searchText
      ? await Promise.all([
          searchTasks(project, searchText),
          ...shelves.map((shelf) => searchCollection(project, searchText, shelf)),
        ])
      : [];
    const emptyMessage = emptyState(
      "search",
      searchText ? "Nothing matches" : "Type to search",
      "The search covers tasks, docs, handbooks and diaries.",
    );
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head">
          <h1 class="truncate">${searchText ? `Results for “${searchText}”` : "Search"}</h1>
        </header>
        <div class="stack">
          ${groups.some((group) => group !== nothing) ? groups : emptyMessage}
        </div>
      </div>`;
    return { title: "Search", view };
  };
