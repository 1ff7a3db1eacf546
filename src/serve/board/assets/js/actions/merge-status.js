// Says whether a DAG can be merged. The server decides that, and the review page, the Merge dialog
// and a workflow's sign-off all show its answer through this module.

import { count } from "../format.js";
import { link } from "../route.js";
import { notice } from "../ui/components.js";
import { html } from "../ui/html.js";

/** @import { ErrorDetails, Flag, RenderedReview } from "../types.js" */

/** How many tasks or files a warning names. */
const MAX_NAMED = 3;

/**
 * Renders what the user should know before merging, although it does not prevent the merge.
 * @param {RenderedReview & {flags?: Flag[]}} review
 */
export function mergeWarnings(review) {
  const { unreviewed, cancelled, tasks, verdict, commit, attempts, flags = [] } = review;
  const flagged = [...new Set(flags.map(({ path }) => path))];
  if (flagged.length > MAX_NAMED) flagged.splice(MAX_NAMED, Infinity, "…");
  const titles = tasks
    .filter(({ state }) => state === "cancelled")
    .slice(0, MAX_NAMED)
    .map(({ title }) => title);
  if (cancelled > titles.length) titles.push("…");
  const isVerdictCurrent = verdict?.commit === commit;
  const isReviewing = attempts.some(
    ({ role, outcome }) => role !== "planner" && outcome === "running",
  );
  const texts = [
    flags.length && `The branch has ${count(flags.length, "flag")}: ${flagged.join(", ")}`,
    unreviewed && `The merge would include ${count(unreviewed, "commit")} that nobody reviewed.`,
    cancelled &&
      `The merge would not include ${count(cancelled, "cancelled task")}: ${titles.join("; ")}`,
    isReviewing && "The final review is still running.",
    !isReviewing && !verdict && review.awaits_final_review && "The final review has not been done.",
    verdict && isVerdictCurrent && !verdict.passed && "The final review asked for changes.",
    verdict &&
      !isVerdictCurrent &&
      "The final review covered an earlier commit, not the current one.",
  ];
  return texts.filter(Boolean).map((text) => html`<p class="caution">${text}</p>`);
}

/**
 * Renders the notice that says what a merge would do now, or why it would be refused.
 * @param {RenderedReview} review
 * @param {(refusal: ErrorDetails) => unknown} remedies Returns the buttons for a refusal, if any.
 */
export function mergeNotice(review, remedies) {
  const { base_branch, merge: preview, refusal, sync_task } = review;
  const below = mergeWarnings(review);
  if (sync_task) {
    const heading = `A task has been added to merge ${base_branch} into the branch`;
    const controls = html`<a class="button" href=${link("task", sync_task)}>Show the task</a>`;
    return notice("rework", "branch", heading, "", { controls, below });
  }
  if (refusal) {
    const controls = remedies(refusal);
    const output = refusal.output ?? "";
    return notice("failed", "alert", refusal.message, controls ? "" : refusal.hint, {
      output,
      controls,
      below,
    });
  }
  const withoutCommit = "Merging closes the DAG without creating a commit.";
  if (preview?.status === "no_changes")
    return notice("rework", "alert", "The branch has no changes", withoutCommit);
  if (preview?.status === "already_in")
    return notice("done", "merge", `${base_branch} already has these changes`, withoutCommit);
  const heading = `The branch merges cleanly into ${base_branch}`;
  return notice(below.length ? "rework" : "done", "merge", heading, "", { below });
}
