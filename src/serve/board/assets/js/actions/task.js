// The actions that a user can take on a task, such as pass, send back, reassign, cancel and edit.
// Each opens a dialog, which acts on the task as it was when the dialog opened.

import { post } from "../api.js";
import { draftText } from "../drafts.js";
import { subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, draftBox, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { reviewForm, taskSubject, unsentCommentsWarning } from "./review-form.js";

/** @import { PostArgs } from "../api.js" */
/** @import { LandingResult, RenderedTask, Transition } from "../types.js" */
/** @typedef {{task_id: string, title: string, commit?: string | null}} TaskRef */

/**
 * The message for each result of passing a task. To "land" a task is to merge its commit into the
 * DAG's branch.
 * @type {Record<LandingResult["status"], string>}
 */
const LANDING_MESSAGES = {
  landed: "Passed. The work has landed.",
  conflict: "The task conflicts with the DAG's branch, so it was sent back to its worker.",
  check_failed: "A check failed on the merged result, so the task was sent back to its worker.",
};

/**
 * Asks the server to change the task's state. The request names the commit that the user saw, so
 * that the server can reject a verdict if a newer commit has been submitted.
 * @param {TaskRef} task
 * @param {Transition} transition
 * @param {Partial<PostArgs<"transition">>} fields
 */
const sendTransition = ({ task_id, commit }, transition, fields) =>
  post("transition", { task: task_id, transition, commit, ...fields });

/**
 * Renders the optional comment field of a dialog.
 * @param {TaskRef} task
 * @param {string} slot The name under which the text is stored as a draft.
 */
const reasonField = ({ task_id }, slot, label = "Reason") =>
  commentField(label, { subject: taskSubject(task_id), slot });

/**
 * Opens the dialog that accepts the submitted commit and lands it.
 * @param {TaskRef} task
 */
export const confirmPass = (task) =>
  confirmAction({
    title: "Pass this task",
    confirmLabel: "Pass and land",
    body: html`${subjectLine(task.title, task.commit)}
      <p>
        Exactly this commit lands on the DAG's branch, once the project's checks pass on the result.
      </p>
      ${unsentCommentsWarning(taskSubject(task.task_id))} ${reasonField(task, "pass", "Comment")}`,
    async onConfirm(fields) {
      const { landing } = await sendTransition(task, "pass", fields);
      return LANDING_MESSAGES[landing?.status ?? "landed"];
    },
  });

/**
 * Opens the dialog that sends the submitted commit back with the user's review.
 * @param {TaskRef} task
 */
export function confirmRework(task) {
  const review = reviewForm(
    taskSubject(task.task_id),
    "What should change? The next agent reads this first.",
  );
  confirmAction({
    title: "Send back for rework",
    confirmLabel: "Send back",
    body: [subjectLine(task.title, task.commit), review.fields],
    async onConfirm(fields) {
      await review.send((comments) => sendTransition(task, "rework", { ...fields, comments }));
      return "Sent back with your review.";
    },
  });
}

/**
 * Renders a list of the registered workers, or a text field if there are none.
 * @param {RenderedTask} task
 */
export const workerField = ({ workers, worker }) =>
  workers.length
    ? choiceField(
        "Worker",
        "worker",
        workers.map((name) => [name, name]),
        worker,
      )
    : field(
        "Worker",
        html`<input name="worker" required value="dev" />`,
        "(no worker exists yet, so this one will be registered)",
      );

/**
 * Opens the dialog that takes the task from its agent and returns it to the queue.
 * @param {RenderedTask} task
 */
export const confirmReassign = (task) =>
  confirmAction({
    title: "Reassign this task",
    confirmLabel: "Reassign",
    body: html`${subjectLine(task.title, task.commit)}
      <p>
        The task returns to the queue and keeps its work so far. The agent that owns it now can no
        longer submit.
      </p>
      ${workerField(task)} ${reasonField(task, "reassign")}`,
    onConfirm: (fields) =>
      sendTransition(task, "reassign", fields).then(() => "The task is back in the queue."),
  });

/**
 * Opens the dialog that cancels the task permanently.
 * @param {TaskRef} task
 */
export const confirmCancel = (task) =>
  confirmAction({
    title: "Cancel this task",
    confirmLabel: "Cancel the task",
    destructive: true,
    body: html`${subjectLine(task.title, task.commit)}
      <p>
        This cannot be undone, and it blocks the tasks that depend on this one. Work that has not
        landed is kept.
      </p>
      ${reasonField(task, "cancel")}`,
    onConfirm: (fields) => sendTransition(task, "cancel", fields).then(() => "Cancelled."),
  });

/**
 * Opens the dialog that returns a parked, stale or stuck task to the queue.
 * @param {TaskRef} task
 */
export const confirmRetry = (task) =>
  confirmAction({
    title: "Try this task again",
    confirmLabel: "Retry",
    body: html`${subjectLine(task.title)}
      <p>
        The task returns to the queue and keeps its work so far. Its count of attempts is reset.
      </p>
      ${reasonField(task, "retry")}`,
    onConfirm: ({ comment }) =>
      post("retry", { task: task.task_id, comment }).then(() => "The task is back in the queue."),
  });

/**
 * Opens the dialog that chooses a worker for a task that has no registered one.
 * @param {RenderedTask} task
 */
export const confirmAssignWorker = (task) =>
  confirmAction({
    title: "Give this task a worker",
    confirmLabel: "Assign",
    body: [subjectLine(task.title), workerField(task)],
    onConfirm: ({ worker }) =>
      post("edit", { task: task.task_id, worker }).then(
        () => `The task is now assigned to ${worker}.`,
      ),
  });

/**
 * Opens the dialog that removes dependencies from the task.
 * @param {TaskRef} task
 * @param {string[]} dependencies
 */
export const confirmDropDependencies = (task, dependencies) =>
  confirmAction({
    title: dependencies.length === 1 ? "Drop this dependency" : "Drop these dependencies",
    confirmLabel: "Drop",
    body: html`${subjectLine(task.title)}
      <p>
        The task will no longer wait for
        ${dependencies.map((id, index) => [index ? ", " : nothing, html`<code>${id}</code>`])}, and
        will start without that work.
      </p>`,
    onConfirm: () =>
      post("edit", { task: task.task_id, drop_dependencies: dependencies }).then(() => "Dropped."),
  });

/** @param {string} text */
const nonEmptyLines = (text) => text.split("\n").flatMap((line) => line.trim() || []);

/**
 * Opens the dialog that edits a task. Only the fields that the user changed are sent, so that a
 * concurrent change to another field is not overwritten.
 * @param {RenderedTask} task
 */
export function openTaskEditor(task) {
  const subject = taskSubject(task.task_id);
  /** @type {Record<string, string>} */
  const original = {
    title: task.title,
    description: task.description.replaceAll("\r\n", "\n"),
    acceptance_criteria: task.acceptance_criteria.join("\n"),
    output_files: task.output_files.join("\n"),
  };
  const textBox = (/** @type {string} */ name) =>
    draftBox({ subject, slot: name, name, initial: original[name] });
  const runningWarning = html`<p class="caution">
    An agent is working on this task. Your changes reach an agent only when the task is next
    started.
  </p>`;
  const draftWarning = html`<p class="caution">
    Your earlier unsaved changes have been restored below.
  </p>`;
  confirmAction({
    title: "Edit this task",
    confirmLabel: "Save",
    body: [
      task.standing === "running" ? runningWarning : nothing,
      Object.keys(original).some((name) => draftText(subject, name)) ? draftWarning : nothing,
      field("Title", html`<input name="title" required .value=${task.title} />`),
      field("Description", textBox("description"), "(Markdown)"),
      field("Acceptance criteria", textBox("acceptance_criteria"), "(one per line)"),
      field("Files", textBox("output_files"), "(one per line)"),
    ],
    async onConfirm(fields) {
      const changed = Object.entries(fields).filter(([name, text]) => text !== original[name]);
      const values = changed.map(([name, text]) => [
        name,
        ["title", "description"].includes(name) ? text : nonEmptyLines(text),
      ]);
      await post("edit", { task: task.task_id, ...Object.fromEntries(values) });
      return "Saved.";
    },
  });
}
