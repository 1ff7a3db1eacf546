// The header that all views of a DAG share. It shows the DAG's title, branches and progress, and
// the links between the views.

import { shortCommit } from "../format.js";
import { link } from "../route.js";
import { switcher } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { hasEnded, progressBar, progressLegend } from "../ui/task-status.js";

/** @import { DagOverview } from "../types.js" */

/**
 * Renders a "Merged" or "Closed" badge, or nothing for an open DAG.
 * @param {DagOverview} dag
 */
function endedBadge(dag) {
  const commit = dag.merged_commit;
  if (commit)
    return html`<span class="badge" data-tone="done"
      >${icon("merge")}Merged as ${shortCommit(commit)}</span
    >`;
  return hasEnded(dag)
    ? html`<span class="badge" data-tone="cancelled">${icon("cancelled")}Closed</span>`
    : nothing;
}

/**
 * @param {DagOverview} dag
 * @param {"graph" | "columns" | "review" | "timeline"} current
 * @param {unknown} controls The buttons of the current view.
 */
export function dagHeader(dag, current, controls) {
  const { dag_id, title, priority, branch, base_branch, progress } = dag;
  const choices = [
    { label: [icon("graph"), "Graph"], href: link("dag", dag_id), current: current === "graph" },
    {
      label: [icon("columns"), "Columns"],
      href: link("dag", dag_id, { view: "columns" }),
      current: current === "columns",
    },
    { label: [icon("eye"), "Review"], href: link("review", dag_id), current: current === "review" },
    {
      label: [icon("clock"), "Timeline"],
      href: link("timeline", dag_id),
      current: current === "timeline",
    },
  ];
  // The keys 1 to 4 select a view. The key v goes from the graph to the columns, and from any other
  // view to the graph.
  const toggleIndex = current === "graph" ? 1 : 0;
  const keys = (/** @type {number} */ index) =>
    index === toggleIndex ? `${index + 1},v` : `${index + 1}`;
  return html`<header class="dag-header">
    <div class="page-head">
      <h1>${title}</h1>
      ${endedBadge(dag)}<span class="grow"></span>
      ${switcher(
        "View",
        choices.map((choice, index) => ({ ...choice, key: keys(index) })),
      )}
    </div>
    <div class="dag-progress">
      <span class="branches"
        >${icon("branch")}<span class="path">${branch} → ${base_branch}</span></span
      >
      <span class="tag" title="Priority">${priority}</span
      >${progressBar(progress)}${progressLegend(progress)}
      <div class="actions">${controls}</div>
    </div>
  </header>`;
}
