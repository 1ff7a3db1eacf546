// Renders the steps of a workflow run as a timeline, with the output of each step and any decision
// that a user made on it.

import { dollars, humanize, shortCommit, timeLeft } from "../format.js";
import { commandOutput, plainText, propertyList, relativeTime } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { outcomeIcon } from "../ui/outcome.js";

/** @import { StepView } from "../types.js" */

/**
 * The labels of the output fields whose key does not make a good label.
 * @type {Record<string, string>}
 */
const FIELD_LABELS = {
  stdout: "Output",
  stderr: "Error output",
  cost_usd: "Cost",
  omitted_bytes: "Bytes omitted",
};

/**
 * Renders one value of an input or output. Returns "" for an empty value.
 * @param {string} key
 * @param {unknown} value
 */
function valueView(key, value) {
  if (value === null || value === "") return "";
  if (typeof value === "object") return commandOutput(JSON.stringify(value, null, 2));
  if (key === "commit") return html`<span class="mono">${shortCommit(String(value))}</span>`;
  if (key === "cost_usd") return dollars(Number(value));
  return key.startsWith("std") ? commandOutput(String(value)) : plainText(String(value));
}

/**
 * Renders a workflow run's input or a step's output as labelled values. Returns undefined if there
 * are no values.
 * @param {unknown} record
 */
export function recordView(record) {
  /** @type {[string, unknown][]} */
  const rows = Object.entries(record ?? {}).map(([key, value]) => [
    Object.hasOwn(FIELD_LABELS, key) ? String(FIELD_LABELS[key]) : humanize(key),
    valueView(key, value),
  ]);
  return rows.some(([, view]) => view) ? propertyList(rows) : undefined;
}

/**
 * Renders the approval or denial of a step, with the user's comment.
 * @param {StepView} step
 */
function decisionView({ decision }) {
  if (!decision) return nothing;
  const { approved, role, comment, decided_at } = decision;
  return html`<p class="muted">
      ${approved ? "Approved" : "Denied"} by a person${role && ` as ${role}`}
      ${relativeTime(decided_at)}
    </p>
    ${comment ? html`<blockquote>${plainText(comment)}</blockquote>` : nothing}`;
}

/**
 * Returns the text that explains a step's state. Leaves out what the step's decision or output
 * already shows.
 * @param {StepView} step
 */
function stepExplanation({ type, state, reason, decision, output: stepOutput, due_at }) {
  if (state === "running" || decision?.approved === false) return "";
  if (type === "wait" && state === "waiting") {
    const timeout = due_at ? `, or continues automatically in ${timeLeft(due_at)}` : "";
    return `This step waits until you press Wake${timeout}.`;
  }
  const showsOutput = stepOutput instanceof Object && "stdout" in stepOutput;
  const text = (showsOutput ? reason?.split("\n")[0] : reason) ?? "";
  return due_at && state === "waiting" ? `${text} ${timeLeft(due_at)} left.` : text;
}

/**
 * Returns whether the step is a command that succeeded on other files than those of `commit`.
 * @param {StepView} step
 * @param {string | null} commit
 */
const ranElsewhere = ({ state, output }, commit) =>
  Boolean(commit) &&
  state === "succeeded" &&
  output instanceof Object &&
  "stdout" in output &&
  !("commit" in output && output.commit === commit);

/**
 * @param {StepView} step
 * @param {string | null} commit The commit that the workflow run would land.
 */
function stepView(step, commit) {
  const { node_id, type, attempts, decision } = step;
  const isUnproven = ranElsewhere(step, commit);
  const state = decision?.approved === false ? "denied" : step.state;
  const kind = type === "deterministic_command" ? "command" : type;
  const notes = [kind !== node_id && kind, attempts > 1 && `attempt ${attempts}`]
    .filter(Boolean)
    .join(", ");
  const reason = isUnproven
    ? "This step did not run in a clean checkout of the commit, so it says nothing about it."
    : stepExplanation(step);
  const result = type === "agent" || kind === "command" ? recordView(step.output) : undefined;
  const resultDetails = html`<details ?open=${state === "failed" || type === "agent"}>
    <summary class="muted">Result</summary>
    ${result}
  </details>`;
  return html`<li>
    ${outcomeIcon(isUnproven ? "not_run" : state)}
    <div class="grow">
      <p><b>${node_id}</b> <span class="muted">${notes}</span></p>
      ${decisionView(step)}
      ${reason ? html`<blockquote>${plainText(reason)}</blockquote>` : nothing}
      ${result ? resultDetails : nothing}
    </div>
    <span class="muted">${isUnproven ? "Ran on other files" : humanize(state)}</span>
  </li>`;
}

/**
 * @param {StepView[]} steps
 * @param {string | null} commit
 */
export const stepList = (steps, commit) =>
  html`<ol class="timeline">
    ${steps.map((step) => stepView(step, commit))}
  </ol>`;
