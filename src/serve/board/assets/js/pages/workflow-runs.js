// The Workflows page, which lists the project's workflow runs.

import { get } from "../api.js";
import { humanize } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import { emptyState, moreRow, relativeTime } from "../ui/components.js";
import { html, repeat } from "../ui/html.js";
import { outcomeBadge, workflowRunOutcome } from "../ui/outcome.js";

/** @import { TitledRun } from "../types.js" */
/** @import { Page } from "../ui-types.js" */

const RUNS_PER_PAGE = 100;

/** @param {TitledRun} run */
function workflowRunRow(run) {
  const subject = run.task_id ? `task ${run.task_id}` : run.dag_id && `DAG ${run.dag_id}`;
  const details = [
    `${run.workflow_id}, revision ${run.revision}`,
    subject,
    run.failure_reason && humanize(run.failure_reason),
  ];
  const outcome = run.waits_for_person && !run.is_paused ? "waiting" : workflowRunOutcome(run);
  return html`<a class="row two-lines badged" href=${link("run", run.run_id)} data-item>
    <span class="grow"
      ><b class="truncate">${run.title}</b
      ><span class="truncate muted">${details.filter(Boolean).join(" · ")}</span></span
    >
    <span class="id">${run.run_id}</span>${relativeTime(run.updated_at)}${outcomeBadge(outcome)}
  </a>`;
}

/** @type {Page} */
export const workflowRunsPage =
  () =>
  async ({ project, query }) => {
    const limit = Number(query.most) || RUNS_PER_PAGE;
    const { runs: workflowRuns, total } = await get("runs", { project, most: limit });
    const emptyMessage = emptyState(
      "shield",
      "No workflow has run",
      html`A workflow holds a task or a merge until you approve it. Save one with
        <code>agentflow workflow save</code>.`,
    );
    const more = moreRow(
      workflowRuns.length,
      total,
      linkWithQuery({ most: String(limit + RUNS_PER_PAGE) }),
    );
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head"><h1>Workflows</h1></header>
        <div class="panel-body">
          ${workflowRuns.length ? [repeat(workflowRuns, (run) => run.run_id, workflowRunRow), more] : emptyMessage}
        </div>
      </div>`;
    return { title: "Workflows", view };
  };
