// The page on which a person decides what goes into the base branch.

import { addTask, cautions, close, copyDescription, merge, sync } from "../actions/dag.js";
import { needNotice } from "../actions/needs.js";
import { ofDag, reviewPanel } from "../actions/review.js";
import { count } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { button, empty, notice } from "../ui/parts.js";
import { total } from "../ui/standing.js";
import { dagHead } from "./dag-head.js";
import { Proposal, mergeNotice } from "./proposal.js";

/** @import { DagReview, DagSummary } from "../types.js" */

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
 */
function controls(review, dag) {
  const copy = button([icon("copy"), "Copy PR description"], () => copyDescription(review));
  if (review.has_ended) return copy;
  const [closing, syncing] = [button("Close", () => close(dag), { look: "plain" }), button("Sync", () => sync(dag))];
  return [closing, syncing, copy, mergeControl(review, dag)];
}

/**
 * @param {DagReview} review
 * @param {DagSummary} dag
 */
function outlook(review, dag) {
  const { base_branch, has_ended, merge: preview, unreadable } = review;
  if (unreadable && dag.progress.done) return notice("failed", "alert", "Its commits cannot be read", unreadable);
  if (has_ended) return nothing;
  const below = cautions(review);
  if (preview?.files) {
    const syncing = button("Sync now", () => sync(dag), { look: "primary" });
    return [mergeNotice(review, syncing), below];
  }
  const left = total(dag.progress) - dag.progress.done;
  if (dag.status !== "done")
    return notice("running", "running", `${count(left, "task")} to go`, "This is what has landed so far.", { below });
  if (preview?.status === "already_in")
    return notice("done", "merge", `${base_branch} has all of it already`, "Merge ends the DAG with no new commit.");
  return notice(below.length ? "rework" : "done", "merge", `It merges cleanly into ${base_branch}`, "", { below });
}

/** @type {import("../types.js").Page} */
export function review() {
  const proposal = new Proposal();
  /** @type {string | null} */
  let firstCommit = null;
  return async ({ project, id }) => {
    const { review, main, side, reloadAfterMs } = await proposal.load(project, id);
    firstCommit ??= review.commit;
    const hasMoved = review.commit !== firstCommit && !review.has_ended;
    const warning = "The branch moved while this page was open";
    const followUp = button("Send as a follow-up task", () => addTask(review, "Address the review's comments"));
    const view = (/** @type {import("../types.js").Status} */ status) => {
      const dag = status.dags.find(({ dag_id }) => dag_id === id);
      if (!dag) return empty("alert", "Not found", "This project has no such DAG.");
      const needs = status.needs.filter(({ dag_id, task_id, kind }) => dag_id === id && !task_id && kind !== "merge");
      return html`${dagHead(dag, "review", controls(review, dag))}
        <div class="page below-head">
          ${hasMoved ? notice("review", "alert", warning, "What is shown is the branch as it is now.") : nothing}
          ${needs.map((need) => needNotice(need, status))} ${outlook(review, dag)}
          <div class="split">
            <div class="stack">${main()}</div>
            <div class="stack side">${review.has_ended ? nothing : reviewPanel(ofDag(id), followUp)}${side()}</div>
          </div>
        </div>`;
    };
    return { title: review.title, view, reloadAfterMs };
  };
}
