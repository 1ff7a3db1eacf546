// Labels, icons and progress bars for the status of tasks.
//
// The server calls the displayed status `standing`. It is more detailed than the task's stored
// `state`: for example, a task that has not started is "ready", "blocked" or "parked". A `Progress`
// is the number of tasks with each status.

import { number } from "../format.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @import { DagOverview, DisplayStatus, Progress } from "../types.js" */

/**
 * The label of each status, in the order of a progress bar's segments.
 * @type {Record<DisplayStatus, string>}
 */
export const STATUS_LABELS = {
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
const statusesInUse = (progress) =>
  /** @type {DisplayStatus[]} */ (Object.keys(STATUS_LABELS)).filter((name) => progress[name] > 0);

/**
 * Returns the number of tasks, not counting cancelled ones.
 * @param {Progress} progress
 */
export const totalTasks = (progress) =>
  Object.values(progress).reduce((sum, tasks) => sum + tasks) - progress.cancelled;

/**
 * Formats progress as "3 of 8".
 * @param {Progress} progress
 */
export const doneOfTotal = (progress) =>
  `${number(progress.done)} of ${number(totalTasks(progress))}`;

/**
 * Returns the percentage of tasks that are done. It is never rounded up to 100 while a task
 * remains.
 * @param {Progress} progress
 */
export const percentDone = (progress) =>
  Math.min(
    progress.done < totalTasks(progress) ? 99 : 100,
    Math.round((100 * progress.done) / totalTasks(progress)),
  );

/**
 * The label for each thing that agentflow itself, rather than an agent, can be running for a task.
 * The server calls this a `chore`.
 * @type {Record<string, string>}
 */
export const ACTIVITY_LABELS = {
  setup: "The worktree is being set up",
  hook: "A commit hook is running",
  check: "The checks are running",
  landing: "The task is landing",
  workflow: "The task's workflow is running",
};

/** @typedef {{label: string, tone: string, iconName: import("./icons.js").IconName}} StatusStyle */

/**
 * A task's status, and in `need` the kind of its inbox item if it has one.
 * @typedef {{standing: DisplayStatus, need?: string | null}} TaskStatus
 */

/**
 * The styles for the kinds of inbox item that override a task's status. For example, a task whose
 * agent was lost is shown as "Stale" rather than "Running".
 * @type {Record<string, StatusStyle>}
 */
const PROBLEM_STYLES = {
  question: { label: "Question", tone: "accent", iconName: "question" },
  stale: { label: "Stale", tone: "rework", iconName: "clock" },
  stuck: { label: "Stuck", tone: "parked", iconName: "alert" },
  red: { label: "Stuck", tone: "parked", iconName: "alert" },
};

/**
 * Returns the label, colour and icon to show for a task.
 * @param {TaskStatus} task
 * @returns {StatusStyle}
 */
export const statusStyle = ({ standing, need: inboxKind }) =>
  PROBLEM_STYLES[inboxKind ?? ""] ?? {
    label: STATUS_LABELS[standing],
    tone: standing,
    iconName: standing,
  };

/** @param {TaskStatus} task */
export function statusIcon(task) {
  const { label, tone, iconName } = statusStyle(task);
  return html`<span class="mark" data-tone=${tone} role="img" aria-label=${label}
    >${icon(iconName)}</span
  >`;
}

/** @param {TaskStatus} task */
export function statusBadge(task) {
  const { label, tone, iconName } = statusStyle(task);
  return html`<span class="badge" data-tone=${tone}>${icon(iconName)}${label}</span>`;
}

/** @param {Progress} progress */
export const progressBar = (progress) =>
  html`<span class="bar" role="img" aria-label="${doneOfTotal(progress)} tasks done">
    ${statusesInUse(progress)
      .filter((standing) => standing !== "cancelled")
      .map(
        (standing) =>
          html`<span data-tone=${standing} .style=${`flex-grow: ${progress[standing]}`}></span>`,
      )}
  </span>`;

/** @param {Progress} progress */
export const progressLegend = (progress) =>
  html`<ul class="legend">
    ${statusesInUse(progress).map(
      (standing) =>
        html`<li data-tone=${standing}>
          ${icon(standing)}<b>${number(progress[standing])}</b> ${STATUS_LABELS[standing]}
        </li>`,
    )}
  </ul>`;

/**
 * Renders progress as a small ring, for the sidebar.
 * @param {Progress} progress
 */
export const progressRing = (progress) =>
  html`<svg class="icon ring" viewBox="0 0 16 16" aria-hidden="true">
    <circle cx="8" cy="8" r="6" />
    <circle
      cx="8"
      cy="8"
      r="6"
      pathLength="1"
      stroke-dasharray="${progress.done / (totalTasks(progress) || 1)} 1"
    />
  </svg>`;

/**
 * Returns whether the DAG has been merged or closed.
 * @param {DagOverview} dag
 */
export const hasEnded = (dag) => Boolean(dag.merged_commit ?? dag.closed_at);
