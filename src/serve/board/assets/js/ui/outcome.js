// Icons and badges for the states of workflow runs, workflow steps, agent attempts and checks. They
// use the same colours as task statuses.

import { humanize, stripAnsi } from "../format.js";
import { commandOutput } from "./components.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @import { CheckResult, DisplayStatus, RunView } from "../types.js" */

/**
 * The colour of each state. A state that is not listed is shown as a failure.
 * @type {Record<string, DisplayStatus | "failed">}
 */
const TONES = {
  planned: "blocked",
  pending: "blocked",
  not_run: "blocked",
  running: "running",
  waiting: "review",
  asked: "review",
  paused: "rework",
  denied: "rework",
  expired: "rework",
  succeeded: "done",
  passed: "done",
  skipped: "cancelled",
  cancelled: "cancelled",
  interrupted: "cancelled",
};

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "failed";

/**
 * The failure reasons that are shown as "denied" or "expired" rather than "failed". They mean that
 * the user did not approve, not that something broke.
 * @type {Record<string, string>}
 */
const NON_ERROR_OUTCOMES = {
  approval_denied: "denied",
  review_rejected: "denied",
  approval_expired: "expired",
};

/**
 * Returns the state to show for a workflow run.
 * @param {Pick<RunView, "state" | "failure_reason">} run
 */
export const workflowRunOutcome = ({ state, failure_reason }) =>
  NON_ERROR_OUTCOMES[failure_reason ?? ""] ?? state;

/** @param {string} state */
function iconNameOf(state) {
  if (state === "paused") return "parked";
  return toneOf(state) === "rework" ? "cancelled" : toneOf(state);
}

/** @param {string} state */
export const outcomeIcon = (state) =>
  html`<span class="mark" data-tone=${toneOf(state)} role="img" aria-label=${humanize(state)}
    >${icon(iconNameOf(state))}</span
  >`;

/** @param {string} state */
export const outcomeBadge = (state) =>
  html`<span class="badge" data-tone=${toneOf(state)}
    >${icon(iconNameOf(state))}${humanize(state)}</span
  >`;

/**
 * Renders check results. Output of one short line is shown in the row. Longer output is
 * collapsible, and starts open unless the check passed.
 * @param {CheckResult[]} checks
 */
export const checkList = (checks) =>
  checks.map(({ name, passed, output: checkOutput }) => {
    const state = passed === null ? "not_run" : passed ? "passed" : "failed";
    const isCollapsible = checkOutput.includes("\n") || checkOutput.length > 80;
    const summary = checkOutput && !isCollapsible ? stripAnsi(checkOutput) : humanize(state);
    const head = html`${outcomeIcon(state)}<span class="grow mono">${name}</span
      ><span class="muted">${summary}</span>`;
    if (!isCollapsible) return html`<div class="row">${head}</div>`;
    return html`<details class="collapsible" ?open=${!passed}>
      <summary class="row" data-item>${head}${icon("chevron")}</summary>
      ${commandOutput(checkOutput)}
    </details>`;
  });
