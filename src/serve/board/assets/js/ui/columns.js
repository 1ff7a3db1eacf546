// Shows tasks as cards in one column per status. Only the first cards of each column are loaded,
// but the filter searches all tasks.

import { get } from "../api.js";
import { number } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import { cardContent, emptyState, moreRow } from "./components.js";
import { html, repeat } from "./html.js";
import { filterBox } from "./search-box.js";
import { STATUS_LABELS, statusIcon, statusStyle } from "./task-status.js";

/** @import { Column, Hit } from "../types.js" */
/** @import { Route } from "../ui-types.js" */

const CARDS_PER_PAGE = 40;
/** The server's limit on the number of cards in one column. */
const MAX_CARDS = 1000;
/** The columns that are shown even when they have no tasks. */
const SHOWN_WHEN_EMPTY = ["ready", "running", "review", "done"];

/** @param {Hit} card */
const cardView = (card) =>
  html`<a
    class="card"
    href=${link("task", card.task_id)}
    data-item
    ?data-has-problem=${statusStyle(card).label !== STATUS_LABELS[card.standing]}
    ?data-exact-match=${card.is_exact}
    >${cardContent(card)}</a
  >`;

/** @param {Column} column */
function columnView({ standing, total, cards }) {
  const more =
    cards.length < MAX_CARDS
      ? linkWithQuery({ most: String(cards.length + 2 * CARDS_PER_PAGE) })
      : undefined;
  return html`<section class="column" aria-label=${STATUS_LABELS[standing]}>
    <h2>
      ${statusIcon({ standing })}${STATUS_LABELS[standing]}<span class="count"
        >${number(total)}</span
      >
    </h2>
    <div class="column-cards">
      ${repeat(cards, (card) => card.task_id, cardView)}${moreRow(cards.length, total, more)}
    </div>
  </section>`;
}

export const taskFilter = () =>
  filterBox("Filter tasks", (searchText) => linkWithQuery({ q: searchText, most: "" }));

export const noTasks = () =>
  emptyState("columns", "No tasks yet", "Tasks appear here as soon as a goal has been planned.");

/**
 * Fetches and renders the columns, using the filter text in the URL.
 * @param {Route} route
 * @param {string} dag The id of a DAG, or "" for the whole project.
 */
export async function loadColumns({ project, query }, dag) {
  const columns = await get("columns", {
    project,
    dag,
    q: query.q,
    most: Number(query.most) || CARDS_PER_PAGE,
  });
  if (columns.every((column) => column.total === 0)) {
    return query.q
      ? emptyState(
          "search",
          "No task matches",
          "The filter searches ids, titles, descriptions, workers and tags.",
        )
      : noTasks();
  }
  // With a filter, show only the columns that have a match. If the filter is exactly a task's id,
  // that task's column comes first, so that it is visible even on a narrow screen.
  const shown = columns.filter(
    ({ total, standing }) => total || (!query.q && SHOWN_WHEN_EMPTY.includes(standing)),
  );
  shown.sort(
    (a, b) => Number(b.cards[0]?.is_exact ?? false) - Number(a.cards[0]?.is_exact ?? false),
  );
  return html`<div class="columns">${repeat(shown, (column) => column.standing, columnView)}</div>`;
}
