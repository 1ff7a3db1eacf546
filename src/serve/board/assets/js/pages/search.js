// One search over tasks, docs, handbooks and diaries.

import { get } from "../api.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty, panel, remainder, taskRow } from "../ui/parts.js";
import { SHELVES } from "./library.js";

/** @import { Column, Listing, Shelf } from "../types.js" */

const OF_EACH_KIND = 8;

/**
 * @param {string} project
 * @param {string} q
 */
async function findTasks(project, q) {
  /** @type {Column[]} */
  const columns = await get("columns", { project, q, most: OF_EACH_KIND });
  const total = columns.reduce((sum, column) => sum + column.total, 0);
  const exactFirst = columns
    .flatMap((column) => column.cards)
    .sort((a, b) => Number(b.task_id === q) - Number(a.task_id === q));
  const rows = exactFirst.slice(0, OF_EACH_KIND).map(taskRow);
  return total ? panel("Tasks", [rows, remainder(rows.length, total, link("tasks", "", { q }))], total) : nothing;
}

/**
 * @param {string} project
 * @param {string} q
 * @param {Shelf} shelf
 */
async function findOnShelf(project, q, shelf) {
  const { name, picture } = SHELVES[shelf];
  /** @type {Listing} */
  const { entries, total } = await get("shelf", { project, shelf, q, most: OF_EACH_KIND });
  const rows = entries.map(
    ({ key, title, byline }) =>
      html`<a class="row" href=${link(shelf, "", { q, open: key })} data-item>
        <span class="mark muted">${icon(picture)}</span><span class="grow clip">${title}</span
        ><span class="clip muted">${byline}</span>
      </a>`,
  );
  return total ? panel(name, [rows, remainder(rows.length, total, link(shelf, "", { q }))], total) : nothing;
}

/** @type {import("../types.js").Page} */
export const search =
  () =>
  async ({ project, query }) => {
    const q = query.q?.trim() ?? "";
    const shelves = /** @type {Shelf[]} */ (Object.keys(SHELVES));
    const groups = q
      ? await Promise.all([findTasks(project, q), ...shelves.map((shelf) => findOnShelf(project, q, shelf))])
      : [];
    const none = empty(
      "search",
      q ? "Nothing matches" : "Type to search",
      "It looks through tasks, docs, handbooks and diaries.",
    );
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head"><h1 class="clip">${q ? `Results for “${q}”` : "Search"}</h1></header>
        <div class="stack">${groups.some((group) => group !== nothing) ? groups : none}</div>
      </div>`;
    return { title: "Search", view };
  };
