// A task's diff: of what was submitted, of what changed since the last review, or of the work as it is now.

import { ofTask } from "../actions/review.js";
import { get } from "../api.js";
import { DiffView } from "../diff/view.js";
import { shortCommit } from "../format.js";
import { variant } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { empty, panel, plainText, switcher, when } from "../ui/parts.js";

/** @import { Range, Route, Story, TaskDiff } from "../types.js" */

/** Agents write files without a word to the database. */
const PROGRESS_RELOAD_MS = 1000;

/** @type {Record<Range, {label: string, none: string}>} */
const RANGES = {
  since_review: { label: "Since the last review", none: "It was submitted again with no change." },
  submitted: { label: "All that was submitted", none: "The task was submitted without changing a file." },
  progress: { label: "Work in progress", none: "Changes appear here as its agent makes them." },
};

/**
 * Those that the task has, with the one to show first in front.
 * @param {Story} story
 * @returns {Range[]}
 */
function rangesOf({ state, commit, last_review, branch }) {
  /** @type {Range[]} */
  const submitted = commit ? ["submitted"] : [];
  if (state === "review_pending") return last_review ? ["since_review", ...submitted] : submitted;
  return state === "done" || !branch ? submitted : ["progress", ...submitted];
}

/** @param {Story} story */
function lastReview({ last_review: review, state }) {
  if (!review || state !== "review_pending") return nothing;
  const body = html`<div class="padded last-review">
    <p class="muted">
      <code>${shortCommit(review.commit)}</code> was sent back ${review.actor && `by ${review.actor}`}
      ${when(review.at)}
    </p>
    <p>${plainText(review.reason)}</p>
  </div>`;
  return panel("Last review", body);
}

export class Changes {
  /** @type {{wanted: string, diff: TaskDiff, drawing: DiffView} | undefined} */
  #loaded;

  /**
   * Asks again only for what can have changed, and draws again only what has.
   * @param {string} project
   * @param {Story} story
   * @param {Range} range
   */
  async #fetch(project, { task_id, commit }, range) {
    const [wanted, earlier] = [`${range} ${commit}`, this.#loaded];
    if (earlier?.wanted === wanted && range !== "progress") return earlier;
    /** @type {TaskDiff} */
    const diff = await get("diff", { project, task: task_id, range });
    const isSame = earlier?.wanted === wanted && earlier.diff.from === diff.from && earlier.diff.to === diff.to;
    const drawing = isSame ? earlier.drawing : new DiffView(project, diff, ofTask(task_id), diff.sent_comments);
    return (this.#loaded = { wanted, diff, drawing });
  }

  /**
   * The `commit` in the answer is the submission that the view belongs to.
   * @param {Route} route
   * @param {Story} story
   */
  async load({ project, query }, story) {
    const ranges = rangesOf(story);
    const range = ranges.find((each) => each === query.range) ?? ranges[0];
    if (!range) {
      const none = empty("doc", "No work yet", "The diff appears here as soon as an agent starts.");
      return { commit: story.commit, main: () => panel("Changes", none), side: () => nothing };
    }
    const { diff, drawing } = await this.#fetch(project, story, range);
    const choices = () =>
      ranges.map((each) => ({ label: RANGES[each].label, href: variant({ range: each }), current: each === range }));
    const main = () =>
      drawing.whole({
        takesComments: story.state === "review_pending",
        none: RANGES[range].none,
        controls: ranges.length > 1 || range === "progress" ? switcher("Which changes", choices()) : nothing,
      });
    const side = () => [lastReview(story), drawing.index()];
    const reloadAfterMs = story.state === "executing" && range === "progress" ? PROGRESS_RELOAD_MS : undefined;
    return { commit: diff.commit, main, side, reloadAfterMs };
  }
}
