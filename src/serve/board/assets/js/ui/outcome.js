// The states of runs, steps, attempts and checks, drawn in the colours that tasks use.

import { words } from "../format.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @type {Record<string, import("../types.js").Standing | "failed">} */
const TONES = {
  planned: "blocked",
  pending: "blocked",
  not_run: "blocked",
  running: "running",
  waiting: "review",
  paused: "review",
  succeeded: "done",
  passed: "done",
  skipped: "cancelled",
  cancelled: "cancelled",
  interrupted: "cancelled",
};

/** @param {string} state */
const tone = (state) => TONES[state] ?? "failed";

/** @param {string} state */
export const outcomeMark = (state) =>
  html`<span class="mark" data-tone=${tone(state)} role="img" aria-label=${words(state)}>${icon(tone(state))}</span>`;

/** @param {string} state */
export const outcomeBadge = (state) =>
  html`<span class="badge" data-tone=${tone(state)}>${icon(tone(state))}${words(state)}</span>`;

/**
 * A remark of one short line is shown at once; longer output folds.
 * @param {import("../types.js").Check[]} checks
 */
export const checkList = (checks) =>
  checks.map(({ name, passed, output }) => {
    const state = passed === null ? "not_run" : passed ? "passed" : "failed";
    const folds = output.includes("\n") || output.length > 80;
    const remark = output && !folds ? output.charAt(0).toUpperCase() + output.slice(1) : words(state);
    const head = html`${outcomeMark(state)}<span class="grow mono">${name}</span><span class="muted">${remark}</span>`;
    if (!folds) return html`<div class="row">${head}</div>`;
    return html`<details class="fold" ?open=${!passed}>
      <summary class="row" data-item>${head}${icon("chevron")}</summary>
      <pre class="output">${output}</pre>
    </details>`;
  });
