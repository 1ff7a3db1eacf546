// The states of runs, steps, attempts and checks, drawn in the colours that tasks use.

import { uncoloured, words } from "../format.js";
import { html } from "./html.js";
import { icon } from "./icons.js";
import { output } from "./parts.js";

/** @type {Record<string, import("../types.js").Standing | "failed">} */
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
const tone = (state) => TONES[state] ?? "failed";

/** @type {Record<string, string>} a person's no is no fault */
const REFUSALS = { approval_denied: "denied", review_rejected: "denied", approval_expired: "expired" };

/** @param {{state: string, failure_reason?: string}} run */
export const runOutcome = ({ state, failure_reason = "" }) => REFUSALS[failure_reason] ?? state;

/** @param {string} state */
const picture = (state) => (state === "paused" ? "parked" : tone(state) === "rework" ? "cancelled" : tone(state));

/** @param {string} state */
export const outcomeMark = (state) =>
  html`<span class="mark" data-tone=${tone(state)} role="img" aria-label=${words(state)}
    >${icon(picture(state))}</span
  >`;

/** @param {string} state */
export const outcomeBadge = (state) =>
  html`<span class="badge" data-tone=${tone(state)}>${icon(picture(state))}${words(state)}</span>`;

/**
 * A remark of one short line is shown at once; longer output folds.
 * @param {import("../types.js").Check[]} checks
 */
export const checkList = (checks) =>
  checks.map(({ name, passed, output: printed }) => {
    const state = passed === null ? "not_run" : passed ? "passed" : "failed";
    const folds = printed.includes("\n") || printed.length > 80;
    const remark = printed && !folds ? uncoloured(printed) : words(state);
    const head = html`${outcomeMark(state)}<span class="grow mono">${name}</span><span class="muted">${remark}</span>`;
    if (!folds) return html`<div class="row">${head}</div>`;
    return html`<details class="fold" ?open=${!passed}>
      <summary class="row" data-item>${head}${icon("chevron")}</summary>
      ${output(printed)}
    </details>`;
  });
