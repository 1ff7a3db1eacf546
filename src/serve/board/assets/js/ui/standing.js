// How a task's standing, and the progress of many tasks, are shown.

import { number } from "../format.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @import { Progress, Standing } from "../types.js" */

/** @type {Record<Standing, string>} in the order of a progress bar */
export const LABELS = {
  done: "Done",
  review: "In review",
  running: "Running",
  rework: "Rework",
  parked: "Parked",
  ready: "Ready",
  blocked: "Blocked",
  cancelled: "Cancelled",
};

/** @param {Progress} progress */
const present = (progress) => /** @type {Standing[]} */ (Object.keys(LABELS)).filter((name) => progress[name] > 0);

/** @param {Progress} progress */
export const total = (progress) => Object.values(progress).reduce((sum, tasks) => sum + tasks) - progress.cancelled;

/** @param {Progress} progress */
export const fraction = (progress) => `${number(progress.done)} of ${number(total(progress))}`;

/**
 * Never 100 while a task is left.
 * @param {Progress} progress
 */
export const percentDone = (progress) =>
  Math.min(progress.done < total(progress) ? 99 : 100, Math.round((100 * progress.done) / total(progress)));

/** @type {Record<string, string>} what agentflow itself can be running for a task */
export const CHORES = {
  setup: "Its worktree is being set up",
  hook: "A commit hook is running",
  check: "The checks are running",
  landing: "It is landing",
  workflow: "Its workflow is running",
};

/** @typedef {{label: string, tone: string, picture: import("./icons.js").IconName}} Look */
/** @typedef {{standing: Standing, need?: string | null}} Marked */

/** @type {Record<string, Look>} the needs that make a task's standing look better than it is */
const TROUBLES = {
  question: { label: "Asks", tone: "accent", picture: "question" },
  stale: { label: "Stale", tone: "rework", picture: "clock" },
  stuck: { label: "Stuck", tone: "parked", picture: "alert" },
  red: { label: "Stuck", tone: "parked", picture: "alert" },
};

/**
 * @param {Marked} task
 * @returns {Look}
 */
export const lookOf = ({ standing, need }) =>
  TROUBLES[need ?? ""] ?? { label: LABELS[standing], tone: standing, picture: standing };

/** @param {Marked} task */
export function mark(task) {
  const { label, tone, picture } = lookOf(task);
  return html`<span class="mark" data-tone=${tone} role="img" aria-label=${label}>${icon(picture)}</span>`;
}

/** @param {Marked} task */
export function badge(task) {
  const { label, tone, picture } = lookOf(task);
  return html`<span class="badge" data-tone=${tone}>${icon(picture)}${label}</span>`;
}

/** @param {Progress} progress */
export const progressBar = (progress) =>
  html`<span class="bar" role="img" aria-label="${fraction(progress)} tasks done">
    ${present(progress)
      .filter((standing) => standing !== "cancelled")
      .map((standing) => html`<span data-tone=${standing} .style=${`flex-grow: ${progress[standing]}`}></span>`)}
  </span>`;

/** @param {Progress} progress */
export const legend = (progress) =>
  html`<ul class="legend">
    ${present(progress).map(
      (standing) =>
        html`<li data-tone=${standing}>${icon(standing)}<b>${number(progress[standing])}</b> ${LABELS[standing]}</li>`,
    )}
  </ul>`;

/** @param {Progress} progress */
export const progressRing = (progress) =>
  html`<svg class="icon ring" viewBox="0 0 16 16" aria-hidden="true">
    <circle cx="8" cy="8" r="6" />
    <circle cx="8" cy="8" r="6" pathLength="1" stroke-dasharray="${progress.done / (total(progress) || 1)} 1" />
  </svg>`;

/** @param {import("../types.js").DagSummary} dag */
export const hasEnded = (dag) => Boolean(dag.merged_commit ?? dag.closed_at);
