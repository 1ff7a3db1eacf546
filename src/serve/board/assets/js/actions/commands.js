// The commands that run inside the board's server: runs with their planning, the backlog, and the
// watch of a pull request. This module starts, finds and stops them.

import { post } from "../api.js";
import { link, shownProject } from "../route.js";
import { button, notice, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { toast, toastError } from "../ui/toast.js";

/** @import { CommandStatus, TeamReply } from "../types.js" */

/** The key in local storage for the options that the user last chose in this project. */
const optionsKey = () => `agentflow.run.${shownProject()}`;

/**
 * Renders the fields for the options of a command's agents, filled in as they were the last time.
 * @param {TeamReply} team
 */
export function agentFields({ runtimes }) {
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
    ${choiceField("Runtime", "runtime", [["", "As configured"], ...choices], runtime)}
    ${field("Agents at once", jobsInput)} ${field("Budget in US dollars", budgetInput)}
  </div>`;
}

/**
 * Reads the fields of `agentFields`, and remembers them.
 * @param {Record<string, string>} fields
 */
export function readAgentFields({ runtime, jobs, cost }) {
  localStorage.setItem(optionsKey(), JSON.stringify({ runtime, jobs, cost }));
  return { runtime: runtime || null, jobs: Number(jobs), max_cost_usd: cost ? Number(cost) : null };
}

/** @param {CommandStatus} command */
export const awaitsReply = ({ stage }) => stage.type === "plan" || stage.type === "question";

/**
 * Returns whether the command's planner is working, or waits for the user.
 * @param {CommandStatus} command
 */
export const isPlanning = (command) => awaitsReply(command) || command.stage.type === "planning";

/**
 * Returns the commands that have not failed.
 * @param {TeamReply} team
 */
export const liveCommands = ({ commands }) =>
  commands.filter(({ stage }) => stage.type !== "failed");

/**
 * Returns what a dialog reports after it has started `command`. A planner is followed on its page.
 * @param {CommandStatus} command
 * @param {string} message What to say if there is no planner.
 * @param {string} [goTo] The page to show in that case.
 */
export function startedOutcome(command, message, goTo = "") {
  if (isPlanning(command)) return { message: "", goTo: link("plan", command.id) };
  for (const note of command.notes) toast(note);
  return { message, goTo };
}

/**
 * Opens the dialog that stops a command.
 * @param {CommandStatus} command
 */
export function confirmStop(command) {
  const { id, kind, title, dag_id } = command;
  const keptWords = dag_id
    ? "Your amendment is kept, and the next run plans it."
    : "The goal stays in the backlog.";
  const effect = isPlanning(command)
    ? `The planning stops now. ${keptWords}`
    : "The agents stop now. Their work is kept, and the next run continues from it.";
  confirmAction({
    title: kind === "watch" ? "Stop watching the pull request" : "Stop this run",
    confirmLabel: "Stop the agents",
    destructive: true,
    body: [subjectLine(title), html`<p>${effect}</p>`],
    onConfirm: (send) => send("stop_command", { id }).then(() => "Stopped."),
  });
}

/**
 * Renders why a command has failed, or nothing if it has not.
 * @param {CommandStatus} command
 */
export function failureNotice({ id, title, stage, dag_id }) {
  if (stage.type !== "failed") return nothing;
  const { message, hint, output } = stage.error;
  const project = shownProject();
  const dismiss = () => post("stop_command", project, { id }).catch(toastError);
  const retryLink = dag_id
    ? html`<a class="button" href=${link("dag", dag_id)}>Show the DAG</a>`
    : html`<a class="button" href=${link("backlog")}>Show the backlog</a>`;
  return notice("failed", "alert", `Stopped: ${title}`, `${message} ${hint}`, {
    output: output ?? "",
    controls: [retryLink, button("Dismiss", dismiss, { className: "plain" })],
  });
}

/**
 * Renders a link to a command's planning, as a notice.
 * @param {CommandStatus} command
 */
export function planningNotice(command) {
  const { id, title, stage } = command;
  const [heading, label] =
    stage.type === "plan"
      ? ["A plan is waiting for you", "Read the plan"]
      : stage.type === "question"
        ? ["The planner has a question", "Answer"]
        : ["The planner is working", "Follow it"];
  const controls = html`<a
    class="button ${awaitsReply(command) ? "primary" : ""}"
    href=${link("plan", id)}
    >${label}</a
  >`;
  return awaitsReply(command)
    ? notice("accent", "doc", heading, title, { controls })
    : notice("running", "running", heading, title, { controls });
}

/**
 * Renders the notices for the commands that are planning or have failed.
 * @param {CommandStatus[]} commands
 */
export const commandNotices = (commands) =>
  commands.flatMap((command) => {
    if (isPlanning(command)) return [planningNotice(command)];
    return command.stage.type === "failed" ? [failureNotice(command)] : [];
  });
