// The Run and Stop buttons of a DAG. They start and stop a runner (`agentflow run`) inside the
// board's server, which launches agents to do the DAG's tasks.

import { count } from "../format.js";
import { shownProject } from "../route.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { hasEnded } from "../ui/task-status.js";

/** @import { DagOverview, TeamReply } from "../types.js" */
/** @import { Status } from "../ui-types.js" */

/** The key in local storage for the options that the user last chose in this project. */
const optionsKey = () => `agentflow.run.${shownProject()}`;

/**
 * Renders the fields for the options of a run, filled in as they were the last time.
 * @param {TeamReply} team
 */
export function runOptionFields({ runtimes }) {
  const { runtime, jobs = "2", cost = "" } = JSON.parse(localStorage.getItem(optionsKey()) ?? "{}");
  /** @type {[string, string][]} */
  const choices = runtimes.map((name) => [name, name]);
  const jobsInput = html`<input name="jobs" type="number" min="1" value=${jobs} required />`;
  const budgetInput = html`<input
    name="cost"
    type="number"
    min="0"
    step="any"
    value=${cost}
    placeholder="No limit"
  />`;
  return html`<div class="fields">
    ${choiceField("Runtime", "runtime", choices, runtime)} ${field("Agents at once", jobsInput)}
    ${field("Budget in US dollars", budgetInput)}
  </div>`;
}

/**
 * Reads the fields of `runOptionFields`, and remembers them.
 * @param {Record<string, string>} fields
 */
export function readRunOptions({ runtime, jobs, cost }) {
  localStorage.setItem(optionsKey(), JSON.stringify({ runtime, jobs, cost }));
  return { runtime, jobs: Number(jobs), max_cost_usd: cost ? Number(cost) : null };
}

/**
 * Opens the dialog that starts a runner for the DAG.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 * @param {boolean} retry Whether to add one more task to fix what the final review found.
 */
function confirmStartRun({ dag_id, title }, team, retry) {
  const retryNote = html`<p class="caution">
    One more task will be added to fix what the final review found.
  </p>`;
  confirmAction({
    title: "Run this DAG",
    confirmLabel: "Start the agents",
    body: html`${subjectLine(title)}
      <p>
        Agents work until the DAG is done, and wait when they need your input. They stop if this
        server stops. The DAG is not merged automatically.
      </p>
      ${retry ? retryNote : nothing} ${runOptionFields(team)}`,
    async onConfirm(send, fields) {
      await send("start_runner", { dag: dag_id, retry, ...readRunOptions(fields) });
      return "The run has started.";
    },
  });
}

/**
 * Opens the dialog that stops the DAG's runner.
 * @param {DagOverview} dag
 */
const confirmStopRun = ({ dag_id, title }) =>
  confirmAction({
    title: "Stop this run",
    confirmLabel: "Stop the agents",
    destructive: true,
    body: html`${subjectLine(title)}
      <p>The agents stop now. Their work is kept, and the next run continues from it.</p>`,
    onConfirm: (send) => send("stop_runner", { dag: dag_id }).then(() => "The run is stopping."),
  });

/**
 * Returns whether a runner can be started: a runtime is enabled, the DAG is open, and it has no
 * runner yet. `own_runs` lists the DAGs whose runner this server started.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
const canRun = (dag, { runtimes, runs, own_runs }) =>
  runtimes.length > 0 &&
  !hasEnded(dag) &&
  dag.status !== "cancelled" &&
  !own_runs.includes(dag.dag_id) &&
  !runs.some(({ dag_id }) => dag_id === dag.dag_id);

/**
 * Returns the work that would start if the user started a runner, as text such as "3 tasks".
 * Returns "" if there is none, if an agent is already working, or if no runner can be started.
 * @param {DagOverview} dag
 * @param {Status} status
 */
export function workAwaitingRunner(dag, { team, held }) {
  if (!canRun(dag, team) || held.some(({ dag_id }) => dag_id === dag.dag_id)) return "";
  const { ready, rework, review } = dag.progress;
  if (ready + rework) return count(ready + rework, "task");
  if (review) return count(review, "review");
  return team.awaiting_final_review.includes(dag.dag_id) ? "the final review" : "";
}

/**
 * Renders the Run button, or nothing if no runner can be started for the DAG.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export const runButton = (dag, team, { className = "", retry = false } = {}) =>
  canRun(dag, team)
    ? button([icon("play"), "Run"], () => confirmStartRun(dag, team, retry), { className })
    : nothing;

/**
 * Renders the Stop button if this server started the DAG's runner. A runner that was started in a
 * terminal must be stopped there.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export const stopButton = (dag, { own_runs }) =>
  own_runs.includes(dag.dag_id) ? button("Stop", () => confirmStopRun(dag)) : nothing;
