import { get } from "../api.js";
import { words } from "../format.js";
import { link, variant } from "../route.js";
import { html, repeat } from "../ui/html.js";
import { outcomeBadge, runOutcome } from "../ui/outcome.js";
import { empty, remainder, when } from "../ui/parts.js";

/** @import { ListedRun } from "../types.js" */

const RUNS_AT_ONCE = 100;

/** @param {ListedRun} run */
function runRow(run) {
  const subject = run.task_id ? `task ${run.task_id}` : run.dag_id && `DAG ${run.dag_id}`;
  const details = [
    `${run.workflow_id}, revision ${run.revision}`,
    subject,
    run.failure_reason && words(run.failure_reason),
  ];
  const outcome = run.waits_for_person && !run.is_paused ? "waiting" : runOutcome(run);
  return html`<a class="row two-lines need" href=${link("run", run.run_id)} data-item>
    <span class="grow"
      ><b class="clip">${run.title}</b><span class="clip muted">${details.filter(Boolean).join(" · ")}</span></span
    >
    <span class="id">${run.run_id}</span>${when(run.updated_at)}${outcomeBadge(outcome)}
  </a>`;
}

/** @type {import("../types.js").Page} */
export const runs =
  () =>
  async ({ project, query }) => {
    const most = Number(query.most) || RUNS_AT_ONCE;
    /** @type {{runs: ListedRun[], total: number}} */
    const { runs: lines, total } = await get("runs", { project, most });
    const none = empty(
      "shield",
      "No workflow has run",
      html`A workflow holds a task or a merge until you approve it. Save one with
        <code>agentflow workflow save</code>.`,
    );
    const more = remainder(lines.length, total, variant({ most: String(most + RUNS_AT_ONCE) }));
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head"><h1>Workflows</h1></header>
        <div class="panel-body">${lines.length ? [repeat(lines, (run) => run.run_id, runRow), more] : none}</div>
      </div>`;
    return { title: "Workflows", view };
  };
