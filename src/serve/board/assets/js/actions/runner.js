// The Run and Stop buttons of a DAG. They start and stop a runner (`agentflow run`) inside the
// board's server, which launches agents to do the DAG's tasks.

import { count } from "../format.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { hasEnded } from "../ui/task-status.js";
import {
  agentFields,
  confirmStop,
  liveCommands,
  readAgentFields,
  startedOutcome,
} from "./commands.js";

/** @import { CommandStatus, DagOverview, TeamReply } from "../types.js" */
/** @import { Status } from "../ui-types.js" */

/**
 * Opens the dialog that starts a runner for the DAG.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 * @param {boolean} retry Whether to add one more task to fix what the final review found.
 * @param {CommandStatus} [waiting] The run that the new one replaces.
 */
function confirmStartRun({ dag_id, title }, team, retry, waiting) {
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
      ${retry ? retryNote : nothing} ${agentFields(team)}`,
    async onConfirm(send, fields) {
      if (waiting) await send("stop_command", { id: waiting.id });
      waiting = undefined;
      const command = await send("start_runner", {
        dag: dag_id,
        retry,
        ...readAgentFields(fields),
      });
      return startedOutcome(command, "The run has started.");
    },
  });
}

/**
 * Returns whether a runner can be started: a runtime is enabled, the DAG is open, and nothing is
 * running or planning it yet.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
const canRun = (dag, team) =>
  team.runtimes.length > 0 &&
  !hasEnded(dag) &&
  dag.status !== "cancelled" &&
  ![...team.runs, ...liveCommands(team).filter(({ kind }) => kind === "run")].some(
    ({ dag_id }) => dag_id === dag.dag_id,
  );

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
 * Returns the command that is running the DAG, if this server started it. A runner that was started
 * in a terminal must be stopped there.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
const ownRun = ({ dag_id }, team) =>
  team.runs.some((run) => run.dag_id === dag_id)
    ? liveCommands(team).find((it) => it.dag_id === dag_id && it.stage.type === "working")
    : undefined;

/**
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export function stopButton(dag, team) {
  const command = ownRun(dag, team);
  return command ? button("Stop", () => confirmStop(command)) : nothing;
}

/**
 * Renders the button that continues a halted DAG. If this server's run is waiting for the user,
 * the new run replaces it.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 * @param {boolean} retry
 */
export function continueButton(dag, team, retry) {
  const command = ownRun(dag, team);
  const isWaiting = team.runs.some((run) => run.dag_id === dag.dag_id && run.is_staying);
  return command?.kind === "run" && isWaiting
    ? button([icon("play"), "Run again"], () => confirmStartRun(dag, team, retry, command))
    : runButton(dag, team, { retry });
}
