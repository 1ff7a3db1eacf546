// The Changes tab of a task. It shows one of three diffs, called ranges: everything that was
// submitted, the changes since the last review, or the work in progress.

import { taskSubject } from "../actions/review-form.js";
import { get } from "../api.js";
import { DiffView } from "../diff/view.js";
import { shortCommit } from "../format.js";
import { linkWithQuery } from "../route.js";
import { emptyState, panel, plainText, relativeTime, switcher } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";

/** @import { CommentedChanges, DiffRange, RenderedTask } from "../types.js" */
/** @import { Route } from "../ui-types.js" */

/** How often to reload work in progress. Agents change files without any write to the database. */
const PROGRESS_RELOAD_MS = 1000;

/**
 * The label of each range, and the message to show if its diff is empty.
 * @type {Record<DiffRange, {label: string, emptyMessage: string}>}
 */
const RANGES = {
  since_review: {
    label: "Since the last review",
    emptyMessage: "The task was submitted again without any changes.",
  },
  submitted: {
    label: "All that was submitted",
    emptyMessage: "The task was submitted without changing a file.",
  },
  progress: {
    label: "Work in progress",
    emptyMessage: "Changes appear here as the task's agent makes them.",
  },
};

/**
 * Returns the ranges that the task has. The first one is the default.
 * @param {RenderedTask} task
 * @returns {DiffRange[]}
 */
function availableRanges({ state, commit, last_review, branch }) {
  /** @type {DiffRange[]} */
  const submitted = commit ? ["submitted"] : [];
  // Only someone who made the last review has seen the changes before it.
  if (state === "review_pending" && last_review?.actor_kind === "person")
    return ["since_review", ...submitted];
  if (state === "review_pending") return last_review ? [...submitted, "since_review"] : submitted;
  return state === "done" || !branch ? submitted : ["progress", ...submitted];
}

/**
 * Renders the review that sent the task back, while its new submission waits for review.
 * @param {RenderedTask} task
 */
function lastReviewPanel({ last_review: review, state }) {
  if (!review?.commit || state !== "review_pending") return nothing;
  const body = html`<div class="padded last-review">
    <p class="muted">
      <code>${shortCommit(review.commit)}</code> was sent back
      ${review.actor && `by ${review.actor}`} ${relativeTime(review.at)}
    </p>
    <p>${plainText(review.reason)}</p>
  </div>`;
  return panel("Last review", body);
}

/** Loads a task's diff. A page keeps one instance, so that the diff is reused between refreshes. */
export class TaskChanges {
  /** @type {{key: string, diff: CommentedChanges, diffView: DiffView} | undefined} */
  #cached;

  /**
   * Returns the diff for a range, with its view. Only work in progress is fetched on every call,
   * because a submitted diff cannot change. The view is kept as long as the diff is the same.
   * @param {string} project
   * @param {RenderedTask} task
   * @param {DiffRange} range
   */
  async #fetch(project, { task_id, commit }, range) {
    const key = `${range} ${commit}`;
    const cached = this.#cached;
    if (cached?.key === key && range !== "progress") return cached;
    const diff = await get("diff", { project, task: task_id, range });
    const isSame =
      cached?.key === key && cached.diff.from === diff.from && cached.diff.to === diff.to;
    const diffView = isSame
      ? cached.diffView
      : new DiffView(project, diff, taskSubject(task_id), diff.sent_comments);
    this.#cached = { key, diff, diffView };
    return this.#cached;
  }

  /**
   * Loads the range that the URL names. Returns functions that render the `main` and `side` columns
   * of the page, and the submitted `commit` that they belong to.
   * @param {Route} route
   * @param {RenderedTask} task
   */
  async load({ project, query }, task) {
    const ranges = availableRanges(task);
    const range = ranges.find((option) => option === query.range) ?? ranges[0];
    if (!range) {
      const emptyMessage = emptyState(
        "doc",
        "No work yet",
        "The diff appears here as soon as an agent starts.",
      );
      return {
        commit: task.commit,
        main: () => panel("Changes", emptyMessage),
        side: () => nothing,
      };
    }
    const { diff, diffView } = await this.#fetch(project, task, range);
    const choices = () =>
      ranges.map((option) => ({
        label: RANGES[option].label,
        href: linkWithQuery({ range: option }),
        current: option === range,
      }));
    const main = () =>
      diffView.view({
        allowsComments: task.state === "review_pending",
        emptyMessage: RANGES[range].emptyMessage,
        controls:
          ranges.length > 1 || range === "progress"
            ? switcher("Which changes", choices())
            : nothing,
      });
    const side = () => [lastReviewPanel(task), diffView.fileListPanel()];
    const reloadAfterMs =
      task.state === "executing" && range === "progress" ? PROGRESS_RELOAD_MS : undefined;
    return { commit: diff.commit, main, side, reloadAfterMs };
  }
}
