// Tasks in a column per standing. Only the top of each is loaded; the filter reaches the rest.

import { get } from "../api.js";
import { number } from "../format.js";
import { link, variant } from "../route.js";
import { html, repeat } from "./html.js";
import { cardFace, empty, remainder } from "./parts.js";
import { filterBox } from "./search-box.js";
import { LABELS, lookOf, mark } from "./standing.js";

/** @import { Column, Hit, Route } from "../types.js" */

const CARDS_AT_ONCE = 40;
/** The server sends no more of a column than this. */
const MOST_CARDS = 1000;
const SHOWN_WHEN_EMPTY = ["ready", "running", "review", "done"];

/** @param {Hit} card */
const cardView = (card) =>
  html`<a
    class="card"
    href=${link("task", card.task_id)}
    data-item
    ?data-troubled=${lookOf(card).label !== LABELS[card.standing]}
    ?data-best=${card.is_exact}
    >${cardFace(card)}</a
  >`;

/** @param {Column} column */
function columnView({ standing, total, cards }) {
  const more = cards.length < MOST_CARDS ? variant({ most: String(cards.length + 2 * CARDS_AT_ONCE) }) : undefined;
  return html`<section class="column" aria-label=${LABELS[standing]}>
    <h2>${mark({ standing })}${LABELS[standing]}<span class="count">${number(total)}</span></h2>
    <div class="column-cards">
      ${repeat(cards, (card) => card.task_id, cardView)}${remainder(cards.length, total, more)}
    </div>
  </section>`;
}

export const taskFilter = () => filterBox("Filter tasks", (q) => variant({ q, most: "" }));

export const noTasks = () =>
  empty("columns", "No tasks yet", "They appear here as soon as your agent has planned them.");

/**
 * @param {Route} route
 * @param {string} dag empty for the whole project
 */
export async function loadColumns({ project, query }, dag) {
  /** @type {Column[]} */
  const columns = await get("columns", { project, dag, q: query.q, most: Number(query.most) || CARDS_AT_ONCE });
  if (columns.every((column) => column.total === 0)) {
    return query.q
      ? empty("search", "No task matches", "The filter looks at ids, titles, descriptions, workers and tags.")
      : noTasks();
  }
  // A filter leaves only the columns with a match, and an exact id's first, so that it is on any screen.
  const shown = columns.filter(({ total, standing }) => total || (!query.q && SHOWN_WHEN_EMPTY.includes(standing)));
  shown.sort((a, b) => Number(b.cards[0]?.is_exact ?? false) - Number(a.cards[0]?.is_exact ?? false));
  return html`<div class="columns">${repeat(shown, (column) => column.standing, columnView)}</div>`;
}
