// One search over tasks, docs, handbooks and diaries.

import { get } from "../api.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { withMatches } from "../ui/matches.js";
import { empty, panel, remainder } from "../ui/parts.js";
import { mark } from "../ui/standing.js";
import { SHELVES } from "./library.js";

/** @import { Column, Listing, Shelf } from "../types.js" */

const OF_EACH_KIND = 8;

/**
 * @param {{address: string, sign: unknown, title: string, byline: string, excerpt: string | null}} hit
 * @param {string} q
 */
const hitRow = ({ address, sign, title, byline, excerpt }, q) =>
  html`<a class="row two-lines" href=${address} data-item>
    ${sign}
    <span class="grow">
      <b class="clip">${withMatches(title, q)}</b>
      ${excerpt ? html`<span class="excerpt">${withMatches(excerpt, q)}</span>` : nothing}
    </span>
    <span class="id">${withMatches(byline, q)}</span>
  </a>`;

/**
 * @param {string} project
 * @param {string} q
 */
async function findTasks(project, q) {
  /** @type {Column[]} */
  const columns = await get("columns", { project, q, most: OF_EACH_KIND });
  const total = columns.reduce((sum, column) => sum + column.total, 0);
  const best = columns.flatMap((column) => column.cards).sort((a, b) => b.score - a.score);
  const rows = best.slice(0, OF_EACH_KIND).map((card) => {
    const { task_id, title, excerpt } = card;
    const address = link("task", task_id, excerpt ? { tab: "overview", q } : {});
    return hitRow({ address, sign: mark(card), title, byline: task_id, excerpt }, q);
  });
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
  const sign = html`<span class="mark muted">${icon(picture)}</span>`;
  const rows = entries.map((entry) => hitRow({ ...entry, sign, address: link(shelf, "", { q, open: entry.key }) }, q));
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
