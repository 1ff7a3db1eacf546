// The DAG page, which shows one DAG's tasks as a graph or as columns.

import { amendButton } from "../actions/goals.js";
import { dagNotices } from "../actions/inbox-items.js";
import { runButton, stopButton } from "../actions/runner.js";
import { get } from "../api.js";
import { number } from "../format.js";
import { GraphView } from "../graph/view.js";
import { link } from "../route.js";
import { loadColumns, noTasks, taskFilter } from "../ui/columns.js";
import { emptyState } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { hasEnded } from "../ui/task-status.js";
import { dagHeader } from "./dag-header.js";

/** @import { Page, Route, Status } from "../ui-types.js" */

/**
 * Renders the DAG's header above `content`.
 * @param {Route} route
 * @param {Status} status
 * @param {unknown} content
 */
function pageView(route, status, content) {
  const dag = status.dags.find(({ dag_id }) => dag_id === route.id);
  if (!dag) return emptyState("alert", "Not found", "This project has no such DAG.");
  const asColumns = route.query.view === "columns";
  const reviewLink = html`<a class="button primary" href=${link("review", dag.dag_id)} data-key="m"
    >${icon("merge")}Review and merge</a
  >`;
  const mergeAction = hasEnded(dag) ? nothing : reviewLink;
  const isDone = dag.status === "done" && !status.team.awaiting_final_review.includes(dag.dag_id);
  const nextAction = isDone ? mergeAction : runButton(dag, status.team);
  const notices = dagNotices(dag, status);
  const controls = [
    asColumns ? taskFilter() : nothing,
    hasEnded(dag) ? nothing : amendButton(dag, status.team),
    stopButton(dag, status.team),
    nextAction,
  ];
  return html`<div class="page full">
    ${dagHeader(dag, asColumns ? "columns" : "graph", controls)}
    ${notices.length ? html`<div class="dag-notices">${notices}</div>` : nothing}${content}
  </div>`;
}

/** @type {Page} */
export function dagPage() {
  /** @type {GraphView | undefined} */
  let cachedGraphView;
  /**
   * The task at the centre of the graph. Only part of a large DAG is drawn, and that part would
   * jump with every change if the server chose a new centre each time.
   */
  let centreTask = "";
  return async (route) => {
    const { project, id, query } = route;
    if (query.view === "columns") {
      cachedGraphView = undefined;
      const columns = await loadColumns(route, id);
      return { title: id, view: (status) => pageView(route, status, columns), showsTeam: true };
    }
    const graph = await get("graph", { project, dag: id, around: query.around ?? centreTask });
    centreTask = graph.around;
    const graphView = (cachedGraphView ??= new GraphView());
    const partialGraphNote = html`<p class="graph-note">
      Showing the ${number(graph.nodes.length)} of ${number(graph.total)} tasks nearest to
      <span class="mono">${graph.around}</span>.
      <a href=${link("dag", id, { view: "columns" })}>Find another task</a> and choose “Show in
      graph”.
    </p>`;
    const content = () =>
      graph.total
        ? [
            graphView.view(graph, query.around ?? ""),
            graph.nodes.length < graph.total ? partialGraphNote : nothing,
          ]
        : noTasks();
    return { title: id, view: (status) => pageView(route, status, content()), showsTeam: true };
  };
}
