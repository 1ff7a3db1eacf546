// One DAG, as a graph or as columns.

import { runControl, stopControl } from "../actions/runner.js";
import { get } from "../api.js";
import { number } from "../format.js";
import { GraphView } from "../graph/view.js";
import { link } from "../route.js";
import { loadColumns, noTasks, taskFilter } from "../ui/columns.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty } from "../ui/parts.js";
import { hasEnded } from "../ui/standing.js";
import { dagHead } from "./dag-head.js";

/** @import { Graph, Route, Status } from "../types.js" */

/**
 * @param {Route} route
 * @param {Status} status
 * @param {unknown} content
 */
function view(route, status, content) {
  const dag = status.dags.find(({ dag_id }) => dag_id === route.id);
  if (!dag) return empty("alert", "Not found", "This project has no such DAG.");
  const asColumns = route.query.view === "columns";
  const onward = html`<a class="button primary" href=${link("review", dag.dag_id)} data-key="m"
    >${icon("merge")}Review and merge</a
  >`;
  const next = dag.status !== "done" ? runControl(dag, status.team) : hasEnded(dag) ? nothing : onward;
  const controls = [asColumns ? taskFilter() : nothing, stopControl(dag, status.team), next];
  return html`<div class="page full">${dagHead(dag, asColumns ? "columns" : "graph", controls)}${content}</div>`;
}

/** @type {import("../types.js").Page} */
export function dag() {
  /** @type {GraphView | undefined} */
  let drawing;
  /** A part of a big DAG stays the one first shown, or it would jump with every change. */
  let anchor = "";
  return async (route) => {
    const { project, id, query } = route;
    if (query.view === "columns") {
      drawing = undefined;
      const columns = await loadColumns(route, id);
      return { title: id, view: (status) => view(route, status, columns), showsTeam: true };
    }
    /** @type {Graph} */
    const graph = await get("graph", { project, dag: id, around: query.around ?? anchor });
    anchor = graph.around;
    const graphView = (drawing ??= new GraphView());
    const partial = html`<p class="graph-note">
      The ${number(graph.nodes.length)} of ${number(graph.total)} tasks nearest to
      <span class="mono">${graph.around}</span>. <a href=${link("dag", id, { view: "columns" })}>Find another</a> and
      choose “Show in graph”.
    </p>`;
    const content = () =>
      graph.total
        ? [graphView.view(graph, query.around ?? ""), graph.nodes.length < graph.total ? partial : nothing]
        : noTasks();
    return { title: id, view: (status) => view(route, status, content()), showsTeam: true };
  };
}
