// The steps of a workflow's run, with what each printed and who decided it.

import { dollars, shortCommit, timeLeft, words } from "../format.js";
import { html, nothing } from "../ui/html.js";
import { outcomeMark } from "../ui/outcome.js";
import { facts, output, plainText, when } from "../ui/parts.js";

/** @import { Step } from "../types.js" */

/** @type {Record<string, string>} */
const NAMES = { stdout: "Printed", stderr: "Printed as errors", cost_usd: "Cost", omitted_bytes: "Bytes left out" };

/**
 * @param {string} key
 * @param {unknown} value
 */
function valueView(key, value) {
  if (value === null || value === "") return "";
  if (typeof value === "object") return output(JSON.stringify(value, null, 2));
  if (key === "commit") return html`<span class="mono">${shortCommit(String(value))}</span>`;
  if (key === "cost_usd") return dollars(Number(value));
  return key.startsWith("std") ? output(String(value)) : plainText(String(value));
}

/**
 * An input or an output as named values; nothing if it has none.
 * @param {Record<string, unknown> | null | undefined} record
 */
export function recordView(record) {
  /** @type {[string, unknown][]} */
  const rows = Object.entries(record ?? {}).map(([key, value]) => [
    Object.hasOwn(NAMES, key) ? String(NAMES[key]) : words(key),
    valueView(key, value),
  ]);
  return rows.some(([, view]) => view) ? facts(rows) : undefined;
}

/** @param {Step} step */
function decisionView({ decision }) {
  if (!decision) return nothing;
  const { approved, role, comment, decided_at } = decision;
  return html`<p class="muted">
      ${approved ? "Approved" : "Denied"} by a person${role && ` as ${role}`} ${when(decided_at)}
    </p>
    ${comment ? html`<blockquote>${plainText(comment)}</blockquote>` : nothing}`;
}

/**
 * Why it stands as it does, unless a decision or its output says that.
 * @param {Step} step
 */
function reasonOf({ type, state, reason = "", decision, output: printed, due_at }) {
  if (state === "running" || decision?.approved === false) return "";
  if (type === "wait" && state === "waiting")
    return `Waits to be woken${due_at ? `, or goes on by itself in ${timeLeft(due_at)}` : ""}.`;
  const text = printed?.stdout === undefined ? reason : (reason.split("\n")[0] ?? "");
  return due_at && state === "waiting" ? `${text} ${timeLeft(due_at)} left.` : text;
}

/** @param {Step} step */
function stepView(step) {
  const { node_id, type, attempts, decision } = step;
  const state = decision?.approved === false ? "denied" : step.state;
  const kind = type === "deterministic_command" ? "command" : type;
  const notes = [kind !== node_id && kind, attempts > 1 && `attempt ${attempts}`].filter(Boolean).join(", ");
  const [reason, result] = [
    reasonOf(step),
    type === "agent" || kind === "command" ? recordView(step.output) : undefined,
  ];
  const folded = html`<details ?open=${state === "failed" || type === "agent"}>
    <summary class="muted">Result</summary>
    ${result}
  </details>`;
  return html`<li>
    ${outcomeMark(state)}
    <div class="grow">
      <p><b>${node_id}</b> <span class="muted">${notes}</span></p>
      ${decisionView(step)} ${reason ? html`<blockquote>${plainText(reason)}</blockquote>` : nothing}
      ${result ? folded : nothing}
    </div>
    <span class="muted">${words(state)}</span>
  </li>`;
}

/** @param {Step[]} steps */
export const stepList = (steps) =>
  html`<ol class="timeline">
    ${steps.map(stepView)}
  </ol>`;
