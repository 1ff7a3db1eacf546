// The Run and Stop buttons of a DAG. They start and stop a runner (`agentflow run`) inside the
// board's server, which launches agents to do the DAG's tasks.

import { post } from "../api.js";
import { count } from "../format.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { hasEnded } from "../ui/task-status.js";

/** @import { DagOverview, TeamReply } from "../types.js" */

/**
 * Opens the dialog that starts a runner for the DAG.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 * @param {boolean} retry Whether to add one more task to fix what the final review found.
 */
function confirmStartRun({ dag_id, title }, { runtimes }, retry) {
  /** @type {[string, string][]} */
  const choices = runtimes.map((name) => [name, name]);
  const retryNote = html`<p class="caution">
    One more task will be added to fix what the final review found.
  </p>`;
  const jobsInput = html`<input name="jobs" type="number" min="1" value="2" required />`;
  const budgetInput = html`<input
    name="cost"
    type="number"
    min="0"
    step="any"
    placeholder="No limit"
  />`;
  confirmAction({
    title: "Run this DAG",
    confirmLabel: "Start the agents",
    body: html`${subjectLine(title)}
      <p>
        Agents work until the DAG is done, and wait when they need your input. They stop if this
        server stops. The DAG is not merged automatically.
      </p>
      ${retry ? retryNote : nothing}
      <div class="fields">
        ${choiceField("Runtime", "runtime", choices)} ${field("Agents at once", jobsInput)}
        ${field("Budget in US dollars", budgetInput)}
      </div>`,
    async onConfirm({ runtime, jobs, cost }) {
      const limits = { jobs: Number(jobs), max_cost_usd: cost ? Number(cost) : null };
      await post("start_runner", { dag: dag_id, runtime, retry, ...limits });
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
    onConfirm: () => post("stop_runner", { dag: dag_id }).then(() => "The run is stopping."),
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
  !own_runs.includes(dag.dag_id) &&
  !runs.some(({ dag_id }) => dag_id === dag.dag_id);

/**
 * Returns the number of tasks that could start if the user started a runner, as text such as "3
 * tasks". Returns "" if there are none, if a task is already running, or if no runner can be
 * started.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export function tasksAwaitingRunner(dag, team) {
  const { ready, rework, running } = dag.progress;
  const startable = ready + rework;
  return canRun(dag, team) && !running && startable ? count(startable, "task") : "";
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
