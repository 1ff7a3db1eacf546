// The page on which a person decides what goes into the base branch.

import { addTask, cautions, close, copyDescription, merge, sync } from "../actions/dag.js";
import { isFailedMerge, needNotice } from "../actions/needs.js";
import { ofDag, reviewPanel } from "../actions/review.js";
import { idleWork, runControl, stopControl } from "../actions/runner.js";
import { count } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { button, empty, notice } from "../ui/parts.js";
import { total } from "../ui/standing.js";
import { dagHead } from "./dag-head.js";
import { Proposal, mergeNotice } from "./proposal.js";

/** @import { DagReview, DagSummary, Need, Team } from "../types.js" */

/**
 * @param {DagReview} review
 * @param {DagSummary} dag
 */
function mergeControl(review, dag) {
  if (review.holding_run) {
    return html`<a class="button primary" href=${link("run", review.holding_run)} data-key="m"
      >${icon("shield")}Open its workflow</a
    >`;
  }
  const look = review.merge?.files ? "" : "primary";
  return dag.status === "done" && review.commit
    ? button([icon("merge"), "Merge"], () => merge(review), { key: "m", look })
    : nothing;
}

/**
 * @param {DagReview} review
 * @param {DagSummary} dag
 * @param {Team} team
 */
function controls(review, dag, team) {
  const copy = button([icon("copy"), "Copy PR description"], () => copyDescription(review));
  if (review.has_ended) return copy;
  const [closing, syncing] = [button("Close", () => close(dag), { look: "plain" }), button("Sync", () => sync(dag))];
  const look = idleWork(dag, team) ? "primary" : "";
  const running = dag.status === "done" ? nothing : runControl(dag, team, { look });
  return [closing, syncing, copy, stopControl(dag, team), running, mergeControl(review, dag)];
}

/**
 * @param {DagReview} review
 * @param {DagSummary} dag
 * @param {Team} team
 */
function outlook(review, dag, team) {
  const { base_branch, has_ended, merge: preview, unreadable } = review;
  if (unreadable && dag.progress.done) return notice("failed", "alert", "Its commits cannot be read", unreadable);
  if (has_ended) return nothing;
  const below = cautions(review);
  const obstacle = mergeNotice(
    review,
    button("Sync now", () => sync(dag), { look: "primary" }),
  );
  if (dag.status !== "done") {
    const heading = `${count(total(dag.progress) - dag.progress.done, "task")} to go`;
    const [look, text] = idleWork(dag, team)
      ? /** @type {const} */ (["ready", "No agent is at work until you press Run."])
      : /** @type {const} */ (["running", "This is what has landed so far."]);
    return [notice(look, look, heading, text, { below }), obstacle];
  }
  if (preview?.files) return [obstacle, below];
  if (preview?.status === "already_in")
    return notice("done", "merge", `${base_branch} has all of it already`, "Merge ends the DAG with no new commit.");
  return notice(below.length ? "rework" : "done", "merge", `It merges cleanly into ${base_branch}`, "", { below });
}

/**
 * @param {DagReview} review
 * @param {Need} failure
 */
const failedMerge = (review, { detail }) =>
  notice("failed", "alert", "The last merge failed", detail, { controls: button("Sync now", () => sync(review)) });

/** @type {import("../types.js").Page} */
export function review() {
  const proposal = new Proposal();
  /** @type {string | null} */
  let firstCommit = null;
  return async (route) => {
    const { id } = route;
    const { review, main, side, reloadAfterMs } = await proposal.load(route, id);
    const warning = "The branch moved while this page was open";
    const followUp = button("Send as a follow-up task", () => addTask(review, "Address the review's comments"));
    const view = (/** @type {import("../types.js").Status} */ status) => {
      const dag = status.dags.find(({ dag_id }) => dag_id === id);
      if (!dag) return empty("alert", "Not found", "This project has no such DAG.");
      // While tasks are landing, a branch that moves is no news.
      if (dag.status === "done") firstCommit ??= review.commit;
      const hasMoved = firstCommit && review.commit !== firstCommit && !review.has_ended;
      const own = status.needs.filter(({ dag_id, task_id }) => dag_id === id && !task_id);
      // Git finds no fault in a merge that failed its checks, so that failure is shown in place of its "clean".
      const failure = review.merge?.files ? undefined : own.find(isFailedMerge);
      const needs = own.filter(({ kind }) => kind !== "merge");
      return html`${dagHead(dag, "review", controls(review, dag, status.team))}
        <div class="page below-head">
          ${hasMoved ? notice("review", "alert", warning, "What is shown is the branch as it is now.") : nothing}
          ${needs.map((need) => needNotice(need, status))}
          ${failure ? [failedMerge(review, failure), cautions(review)] : outlook(review, dag, status.team)}
          <div class="split">
            <div class="stack">${main()}</div>
            <div class="stack side">${review.has_ended ? nothing : reviewPanel(ofDag(id), followUp)}${side()}</div>
          </div>
        </div>`;
    };
    return { title: review.title, view, reloadAfterMs };
  };
}
