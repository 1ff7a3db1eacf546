// The actions that a user can take on a workflow run: approve or deny a step, start it again,
// pause, resume, wake, cancel and release. Each asks for confirmation in a dialog.

import { link } from "../route.js";
import { subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { commentField } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { dagRemedies } from "./dag.js";
import { mergeNotice } from "./merge-status.js";
import { dagSubject, reviewForm, taskSubject } from "./review-form.js";

/** @import { Evidence, PendingDecision, RenderedReview } from "../types.js" */

/**
 * Renders the list of what the workflow will do if the step is approved.
 * @param {PendingDecision} question
 */
export const stepsAfterApproval = ({ then }) =>
  then.length
    ? html`<div>
        <p class="muted">If you approve, these steps can run:</p>
        <ul class="next-steps">
          ${then.map((text) => html`<li>${text}</li>`)}
        </ul>
      </div>`
    : nothing;

/**
 * Renders the title and commit of the task or DAG that the decision is about.
 * @param {Evidence} details
 */
const workflowSubjectLine = ({ run, task, dag, commit }) =>
  subjectLine(task?.title ?? dag?.title ?? run.workflow_id, commit);

/**
 * Returns the arguments that name a decision. The fingerprint identifies what the page showed, so
 * the server rejects the decision if any of that has changed since.
 * @param {Evidence} details
 * @param {PendingDecision} question
 */
const decisionArgs = ({ run }, { node_id, fingerprint, required_role: role }) => ({
  run: run.run_id,
  node: node_id,
  role,
  fingerprint,
});

/**
 * Returns the subject of the drafts about the work that a workflow run holds.
 * @param {Evidence} details
 */
const workSubject = ({ task, dag, is_about_dag }) =>
  task && !is_about_dag ? taskSubject(task.task_id) : dagSubject(dag?.dag_id ?? "");

/**
 * Renders how the merge that follows an approval will treat the branch's history.
 * @param {Evidence} details
 */
function strategyNote({ input }) {
  const strategy = input instanceof Object && "strategy" in input ? String(input.strategy) : "";
  return strategy.toLowerCase() === "squash"
    ? html`<p>The merge squashes the branch into one commit.</p>`
    : html`<p>The merge keeps every commit.</p>`;
}

/**
 * @param {Evidence} details
 * @param {PendingDecision} question
 */
const decisionCommentField = ({ run }, { node_id }) =>
  commentField("Comment", { subject: `run/${run.run_id}`, slot: node_id });

/**
 * Returns the dialog's title and the label of its confirm button.
 * @param {string} verb "Approve" or "Deny".
 * @param {PendingDecision} question
 */
const decisionLabels = (verb, { node_id, required_role: role }) => ({
  title: `${verb} “${node_id}”`,
  confirmLabel: role ? `${verb} as ${role}` : verb,
});

/**
 * Opens the dialog that approves a waiting step.
 * @param {Evidence} details
 * @param {PendingDecision} question
 * @param {RenderedReview} [review] The DAG's review data, if the approval leads to its merge.
 */
export const confirmApprove = (details, question, review) =>
  confirmAction({
    ...decisionLabels("Approve", question),
    subject: workSubject(details),
    recoveryButtons: review && dagRemedies(review),
    body: [
      workflowSubjectLine(details),
      stepsAfterApproval(question),
      review ? [strategyNote(details), mergeNotice(review, dagRemedies(review))] : nothing,
      decisionCommentField(details, question),
    ],
    async onConfirm(send, { comment }) {
      await send("decision", { ...decisionArgs(details, question), comment, approve: true });
      return "Approved.";
    },
  });

/**
 * Opens the dialog that denies a waiting step. If the denial sends a task back for rework, the
 * dialog asks for a review instead of a plain comment.
 * @param {Evidence} details
 * @param {PendingDecision} question
 */
export function confirmDeny(details, question) {
  const { task } = details;
  const review =
    task &&
    question.denial_sends_back &&
    reviewForm(taskSubject(task.task_id), "What should change?");
  confirmAction({
    ...decisionLabels("Deny", question),
    destructive: true,
    subject: workSubject(details),
    body: [
      workflowSubjectLine(details),
      html`<p>
        The workflow run ends${review ? ", and the task is sent back to its worker" : ""}.
      </p>`,
      review ? review.fields : decisionCommentField(details, question),
    ],
    async onConfirm(send, { comment }) {
      const denial = { approve: false, comment, comments: review ? review.comments : [] };
      await send("decision", { ...decisionArgs(details, question), ...denial });
      return "Denied.";
    },
  });
}

/**
 * Opens the dialog that starts a workflow run, and goes to the new workflow run's page afterwards.
 * @param {string} title The title of the task or DAG.
 * @param {{run: string} | {workflow: string, task: string}} start Either the id of an earlier
 *   workflow run to repeat, or a workflow and the task to start it for.
 */
export function confirmStartWorkflow(title, start) {
  const isRepeat = "run" in start;
  confirmAction({
    title: isRepeat ? "Run this workflow again" : "Start the workflow",
    confirmLabel: isRepeat ? "Run again" : "Start",
    body: [
      subjectLine(title),
      html`<p>
        A new workflow run starts at the first step and uses the current state of the work.
      </p>`,
    ],
    async onConfirm(send) {
      const { run_id } = await (isRepeat ? send("run_again", start) : send("start_run", start));
      return { message: "A new workflow run has started.", goTo: link("run", run_id) };
    },
  });
}

/** The dialog text for each way to control a workflow run. `done` is shown after success. */
const CONTROLS = {
  pause: {
    verb: "Pause",
    effect: "Running steps finish, but no new step starts.",
    done: "Paused.",
  },
  resume: {
    verb: "Resume",
    effect: "The workflow run continues from where it was paused.",
    done: "Resumed.",
  },
  wake: {
    verb: "Wake",
    effect: "The waiting step ends now, and the steps after it start.",
    done: "Woken.",
  },
  cancel: {
    verb: "Cancel",
    effect: "All steps stop. A task or DAG that is held by this workflow run still cannot land.",
    done: "Cancelled.",
  },
  release: {
    verb: "Release",
    effect: "The task or DAG that this workflow run holds can then land without the workflow.",
    done: "Released.",
  },
};

/**
 * Opens the dialog that pauses, resumes, wakes, cancels or releases a workflow run.
 * @param {string} title The title of the task or DAG.
 * @param {string} run The id of the workflow run.
 * @param {keyof typeof CONTROLS} action
 * @param {string} [node] For "wake", the id of the waiting step.
 */
export function confirmWorkflowControl(title, run, action, node) {
  const { verb, effect, done } = CONTROLS[action];
  confirmAction({
    title: `${verb} this workflow run`,
    confirmLabel: `${verb} the workflow run`,
    destructive: action === "cancel" || action === "release",
    body: [subjectLine(title), html`<p>${effect}</p>`],
    async onConfirm(send) {
      if (action === "release") await send("release", { run });
      else await send("control", { run, action, node });
      return done;
    },
  });
}
