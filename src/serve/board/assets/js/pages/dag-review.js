// The review page of a DAG, where the user reads its changes and decides whether to merge them into
// the base branch.

import {
  confirmAddTask,
  confirmClose,
  confirmMerge,
  confirmSync,
  copyPullRequestDescription,
  mergeWarnings,
} from "../actions/dag.js";
import { inboxItemNotice, isFailedMerge } from "../actions/inbox-items.js";
import { dagSubject, reviewPanel } from "../actions/review-form.js";
import { runButton, stopButton, tasksAwaitingRunner } from "../actions/runner.js";
import { count } from "../format.js";
import { link } from "../route.js";
import { button, emptyState, notice } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { totalTasks } from "../ui/task-status.js";
import { DagChanges, isBlocked, mergeProblemNotice } from "./dag-changes.js";
import { dagHeader } from "./dag-header.js";

/** @import { DagOverview, InboxItem, RenderedReview, TeamReply } from "../types.js" */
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
  const className = isBlocked(review.merge) ? "" : "primary";
  return dag.status === "done" && review.commit
    ? button([icon("merge"), "Merge"], () => confirmMerge(review), { key: "m", className })
    : nothing;
}

/**
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
function headerButtons(review, dag, team) {
  const copyButton = button([icon("copy"), "Copy PR description"], () =>
    copyPullRequestDescription(review),
  );
  if (review.has_ended) return copyButton;
  const closeButton = button("Close", () => confirmClose(dag), { className: "plain" });
  const syncButton = button("Sync", () => confirmSync(dag));
  const className = tasksAwaitingRunner(dag, team) ? "primary" : "";
  const startButton = dag.status === "done" ? nothing : runButton(dag, team, { className });
  return [
    closeButton,
    syncButton,
    copyButton,
    stopButton(dag, team),
    startButton,
    mergeButton(review, dag),
  ];
}

/**
 * Renders the notices that say whether the DAG can be merged now, and if not, why.
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
function mergeStatusNotices(review, dag, team) {
  const { base_branch, has_ended, merge: preview, unreadable } = review;
  if (unreadable && dag.progress.done)
    return notice("failed", "alert", "The DAG's commits cannot be read", unreadable);
  if (has_ended) return nothing;
  const below = mergeWarnings(review);
  const problemNotice = mergeProblemNotice(
    review,
    button("Sync now", () => confirmSync(dag), { className: "primary" }),
  );
  if (dag.status !== "done") {
    const heading = `${count(totalTasks(dag.progress) - dag.progress.done, "task")} remaining`;
    const isIdle = Boolean(tasksAwaitingRunner(dag, team));
    const tone = isIdle ? "ready" : "running";
    const text = isIdle
      ? "No agent is working. Press Run to start the agents."
      : "This page shows the work that has landed so far.";
    return [notice(tone, tone, heading, text, { below }), problemNotice];
  }
  if (isBlocked(preview)) return [problemNotice, below];
  if (preview?.status === "rewritten")
    return notice(
      "failed",
      "alert",
      "The branch was rewritten, so it cannot be merged",
      "Its new commits have not been reviewed. If you rewrote it on purpose, run `agentflow dag sync --accept-rewrite`.",
      { below },
    );
  if (preview?.status === "undone")
    return notice(
      "failed",
      "alert",
      `${base_branch} has undone some of these changes`,
      "The branch was merged before, so merging again would not bring them back. Restore them with git, or close the DAG.",
    );
  if (preview?.status === "no_changes")
    return notice(
      "rework",
      "alert",
      "The branch has no changes",
      "Merging closes the DAG without creating a commit.",
    );
  if (preview?.status === "already_in")
    return notice(
      "done",
      "merge",
      `${base_branch} already contains all of these changes`,
      "Merging closes the DAG without creating a commit.",
    );
  return notice(
    below.length ? "rework" : "done",
    "merge",
    `The branch merges cleanly into ${base_branch}`,
    "",
    { below },
  );
}

/**
 * @param {RenderedReview} review
 * @param {InboxItem} failure
 */
const failedMergeNotice = (review, { detail }) =>
  notice("failed", "alert", "The last merge failed", detail, {
    controls: button("Sync now", () => confirmSync(review)),
  });

/** @type {Page} */
export function reviewPage() {
  const changes = new DagChanges();
  /**
   * The branch's tip when this page first saw the DAG finished.
   * @type {string | null}
   */
  let firstCommit = null;
  return async (route) => {
    const { id } = route;
    const { review, main, side, reloadAfterMs } = await changes.load(route, id);
    const warning = "The branch moved while this page was open";
    const followUpButton = button("Send as a follow-up task", () =>
      confirmAddTask(review, "Address the review's comments"),
    );
    const view = (/** @type {Status} */ status) => {
      const dag = status.dags.find(({ dag_id }) => dag_id === id);
      if (!dag) return emptyState("alert", "Not found", "This project has no such DAG.");
      // The branch is expected to move while tasks are landing, so warn only once the DAG is done.
      if (dag.status === "done") firstCommit ??= review.commit;
      const hasMoved = firstCommit && review.commit !== firstCommit && !review.has_ended;
      const dagItems = status.needs.filter(({ dag_id, task_id }) => dag_id === id && !task_id);
      // The preview looks only for git problems, so it calls a merge clean even if that merge has
      // failed the checks. In that case, show the failure instead of the preview.
      const failure = isBlocked(review.merge) ? undefined : dagItems.find(isFailedMerge);
      const otherItems = dagItems.filter(({ kind }) => kind !== "merge");
      const mergeNotices = failure
        ? [failedMergeNotice(review, failure), mergeWarnings(review)]
        : mergeStatusNotices(review, dag, status.team);
      const movedNotice = notice(
        "review",
        "alert",
        warning,
        "The page now shows the latest commit.",
      );
      return html`${dagHeader(dag, "review", headerButtons(review, dag, status.team))}
        <div class="page below-head">
          ${hasMoved ? movedNotice : nothing}
          ${otherItems.map((item) => inboxItemNotice(item, status))} ${mergeNotices}
          <div class="split">
            <div class="stack">${main()}</div>
            <div class="stack side">
              ${review.has_ended ? nothing : reviewPanel(dagSubject(id), followUpButton)}${side()}
            </div>
          </div>
        </div>`;
    };
    return { title: review.title, view, reloadAfterMs };
  };
}
