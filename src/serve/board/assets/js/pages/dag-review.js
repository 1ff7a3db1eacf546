// The review page of a DAG, where the user reads its changes and decides whether to merge them into
// the base branch.

import {
  confirmAddTask,
  confirmClose,
  confirmMerge,
  confirmSync,
  copyPullRequestDescription,
  dagRemedies,
  ownSyncs,
} from "../actions/dag.js";
import { amendButton } from "../actions/goals.js";
import { dagNotices } from "../actions/inbox-items.js";
import { mergeNotice, mergeWarnings } from "../actions/merge-status.js";
import { openPullRequest, pushButton } from "../actions/pull-request.js";
import { dagSubject, reviewPanel } from "../actions/review-form.js";
import { runButton, stopButton, workAwaitingRunner } from "../actions/runner.js";
import { count } from "../format.js";
import { link } from "../route.js";
import { button, emptyState, notice } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { totalTasks } from "../ui/task-status.js";
import { DagChanges } from "./dag-changes.js";
import { dagHeader } from "./dag-header.js";

/** @import { DagOverview, RenderedReview } from "../types.js" */
/** @import { Page, Status } from "../ui-types.js" */

/**
 * Renders the Merge button once all tasks are done. If a workflow run holds the DAG, renders a link
 * to it instead, because only that workflow run can merge.
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 */
function mergeButton(review, dag) {
  if (review.holding_run) {
    return html`<a class="button primary" href=${link("run", review.holding_run)} data-key="m"
      >${icon("shield")}Open its workflow</a
    >`;
  }
  const isDoubtful =
    review.refusal ||
    review.awaits_final_review ||
    review.verdict?.passed === false ||
    openPullRequest(dag);
  const className = isDoubtful ? "" : "primary";
  return dag.status === "done" && review.commit
    ? button([icon("merge"), "Merge"], () => confirmMerge(review), { key: "m", className })
    : nothing;
}

/**
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {Status} status
 */
function headerButtons(review, dag, status) {
  const { team } = status;
  const copyButton = button(
    [icon("copy"), "Copy PR description"],
    () => copyPullRequestDescription(review),
    { className: "plain" },
  );
  if (review.has_ended) return copyButton;
  const closeButton = button("Close", () => confirmClose(dag), { className: "plain" });
  const syncButton = button("Sync", () => confirmSync(dag));
  const className = workAwaitingRunner(dag, status) ? "primary" : "";
  const hasWork = dag.status !== "done" || review.awaits_final_review;
  const startButton = hasWork ? runButton(dag, team, { className }) : nothing;
  return [
    closeButton,
    copyButton,
    syncButton,
    amendButton(dag, team),
    pushButton(review, dag, team),
    stopButton(dag, team),
    startButton,
    mergeButton(review, dag),
  ];
}

/**
 * Renders the notices that say whether the DAG can be merged now, and if not, why.
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {Status} status
 */
function mergeStatusNotices(review, dag, status) {
  const { has_ended, merge: preview, unreadable } = review;
  if (unreadable && dag.progress.done)
    return notice("failed", "alert", "The DAG's commits cannot be read", unreadable);
  if (has_ended) return nothing;
  const remaining = totalTasks(dag.progress) - dag.progress.done;
  const answer = preview ? mergeNotice(review, dagRemedies(review)) : nothing;
  if (!remaining) return answer;
  const isIdle = Boolean(workAwaitingRunner(dag, status));
  const tone = isIdle ? "ready" : "running";
  const text = isIdle
    ? "No agent is working. Press Run to start the agents."
    : "This page shows the work that has landed so far.";
  // Unfinished tasks are to be expected here. Only a problem that they will not solve is shown too.
  const hasProblem = review.sync_task || ["conflict", "rewritten"].includes(preview?.status ?? "");
  const below = hasProblem ? nothing : mergeWarnings(review);
  const progress = notice(tone, tone, `${count(remaining, "task")} remaining`, text, { below });
  return [progress, hasProblem ? answer : nothing];
}

/** @type {Page} */
export function reviewPage() {
  const changes = new DagChanges();
  /**
   * The branch's tip that the user knows of, once the DAG is finished.
   * @type {string | null}
   */
  let knownCommit = null;
  return async (route) => {
    const { id } = route;
    const { review, main, side, reloadAfterMs, onArrival } = await changes.load(route, id);
    const warning = "The branch moved while this page was open";
    const followUpButton = button("Send as a follow-up task", () =>
      confirmAddTask(review, "Address the review's comments"),
    );
    const view = (/** @type {Status} */ status) => {
      const dag = status.dags.find(({ dag_id }) => dag_id === id);
      if (!dag) return emptyState("alert", "Not found", "This project has no such DAG.");
      // The branch is expected to move while tasks are landing, so warn only once the DAG is done.
      if (dag.status !== "done") knownCommit = null;
      else if (!knownCommit || ownSyncs.has(review.commit)) knownCommit = review.commit;
      const hasMoved = knownCommit && review.commit !== knownCommit && !review.has_ended;
      const movedNotice = notice("review", "alert", warning, "It now shows the latest commit.", {
        controls: button("Dismiss", () => (knownCommit = review.commit), { className: "plain" }),
      });
      return html`${dagHeader(dag, "review", headerButtons(review, dag, status))}
        <div class="page below-head">
          ${hasMoved ? movedNotice : nothing} ${dagNotices(dag, status)}
          ${mergeStatusNotices(review, dag, status)}
          <div class="split">
            <div class="stack">${main()}</div>
            <div class="stack side">
              ${review.has_ended ? nothing : reviewPanel(dagSubject(id), followUpButton)}${side()}
            </div>
          </div>
        </div>`;
    };
    return { title: review.title, view, reloadAfterMs, onArrival };
  };
}
