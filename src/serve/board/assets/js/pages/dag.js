// One DAG, as a graph or as columns.

import { get, post } from "../api.js";
import { count, number, shortCommit } from "../format.js";
import { GraphView } from "../graph/view.js";
import { link } from "../route.js";
import { loadColumns, noTasks, taskFilter } from "../ui/columns.js";
import { confirmAction } from "../ui/dialog.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty } from "../ui/parts.js";
import { legend, progressBar } from "../ui/standing.js";

/** @import { DagSummary, Graph, Route, Status } from "../types.js" */

/**
 * @param {string} project
 * @param {DagSummary} dag
 */
const askToMerge = (project, { dag_id, branch, base_branch, progress }) =>
  confirmAction({
    title: `Merge into ${base_branch}`,
    verb: "Merge",
    body: html`<p>
        Lands <code>${branch}</code>, with its ${count(progress.done, "reviewed task")}, on <code>${base_branch}</code>.
        The project's checks run on the result first. Nothing is pushed.
      </p>
      <label class="field">
        <span>History</span>
        <select name="strategy">
          <option value="merge">Keep every commit</option>
          <option value="squash">Squash into one commit</option>
        </select>
      </label>`,
    async act({ strategy }) {
      const { commit, run_id } = await post("merge", { project, dag: dag_id, strategy });
      if (commit) return `Merged into ${base_branch} as ${shortCommit(commit)}.`;
      location.assign(link("run", run_id));
      return "This project merges through a workflow, which has started.";
    },
  });

/**
 * @param {string} project
 * @param {DagSummary} dag
 */
function mergeControl(project, dag) {
  if (dag.merged_commit) {
    return html`<span class="badge" data-tone="done"
      >${icon("merge")}Merged as ${shortCommit(dag.merged_commit)}</span
    >`;
  }
  const ask = () => askToMerge(project, dag);
  const button = html`<button class="button primary" data-key="m" @click=${ask}>${icon("merge")}Merge</button>`;
  return dag.status === "done" ? button : nothing;
}

/**
 * @param {Route} route
 * @param {Status} status
 * @param {unknown} content
 */
function view(route, status, content) {
  const dag = status.dags.find(({ dag_id }) => dag_id === route.id);
  if (!dag) return empty("alert", "Not found", "This project has no such DAG.");
  const asColumns = route.query.view === "columns";
  /**
   * @param {"graph" | "columns"} name
   * @param {string} label
   */
  const choice = (name, label) => {
    const current = asColumns === (name === "columns");
    return html`<a
      href=${link("dag", route.id, { view: name })}
      aria-current=${current}
      data-key=${current ? nothing : "v"}
      >${icon(name)}${label}</a
    >`;
  };
  return html`<div class="page full">
    <header class="page-head">
      <h1 class="clip">${dag.title}</h1>
      <span class="tag" title="Priority">${dag.priority}</span>
      <span class="grow branches">${icon("branch")}<span class="clip">${dag.branch} → ${dag.base_branch}</span></span>
      ${mergeControl(route.project, dag)}
      <nav class="switch" aria-label="View">${choice("graph", "Graph")}${choice("columns", "Columns")}</nav>
    </header>
    <div class="dag-progress">
      ${progressBar(dag.progress)}${legend(dag.progress)}${asColumns ? taskFilter() : nothing}
    </div>
    ${content}
  </div>`;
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
      return { title: id, view: (status) => view(route, status, columns) };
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
      graph.total ? [graphView.view(graph), graph.nodes.length < graph.total ? partial : nothing] : noTasks();
    return { title: id, view: (status) => view(route, status, content()) };
  };
}
