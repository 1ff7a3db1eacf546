// What the pages of one DAG share: its title, its branches, its progress and the switch between them.

import { shortCommit } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { switcher } from "../ui/parts.js";
import { legend, progressBar } from "../ui/standing.js";

/** @import { DagSummary } from "../types.js" */

/** @param {DagSummary} dag */
function ending({ merged_commit, closed_at }) {
  if (merged_commit)
    return html`<span class="badge" data-tone="done">${icon("merge")}Merged as ${shortCommit(merged_commit)}</span>`;
  return closed_at ? html`<span class="badge" data-tone="cancelled">${icon("cancelled")}Closed</span>` : nothing;
}

/**
 * @param {DagSummary} dag
 * @param {"graph" | "columns" | "review"} current
 * @param {unknown} controls
 */
export function dagHead(dag, current, controls) {
  const { dag_id, title, priority, branch, base_branch, progress } = dag;
  const choices = [
    { label: [icon("graph"), "Graph"], href: link("dag", dag_id), current: current === "graph" },
    {
      label: [icon("columns"), "Columns"],
      href: link("dag", dag_id, { view: "columns" }),
      current: current === "columns",
    },
    { label: [icon("eye"), "Review"], href: link("review", dag_id), current: current === "review" },
  ];
  const keys = (/** @type {number} */ at) => `${at + 1}${at === (current === "graph" ? 1 : 0) ? ",v" : ""}`;
  return html`<header class="dag-head">
    <div class="page-head">
      <h1>${title}</h1>
      ${ending(dag)}<span class="grow"></span>
      ${switcher(
        "View",
        choices.map((choice, at) => ({ ...choice, key: keys(at) })),
      )}
    </div>
    <div class="dag-progress">
      <span class="branches">${icon("branch")}<span class="path">${branch} → ${base_branch}</span></span>
      <span class="tag" title="Priority">${priority}</span>${progressBar(progress)}${legend(progress)}
      <div class="actions">${controls}</div>
    </div>
  </header>`;
}
