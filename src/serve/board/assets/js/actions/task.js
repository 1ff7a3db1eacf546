// The actions that a user can take on a task, such as pass, send back, reassign, cancel and edit.
// Each opens a dialog, which acts on the task as it was when the dialog opened.

import { draftText, slotAbout } from "../drafts.js";
import { subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, draftBox, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { reviewForm, taskSubject } from "./review-form.js";

/** @import { InboxItem, LandingResult, RenderedTask } from "../types.js" */
/** @typedef {RenderedTask | InboxItem} TaskRef */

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
 * Returns the options that bind a dialog to a task as the user sees it.
 * @param {TaskRef} task
 */
function boundTo(task) {
  const fields =
    "kind" in task
      ? { need: { kind: task.kind } }
      : { state: task.state, commit: task.commit, agent_id: task.agent_id, parked: task.parked };
  return { subject: taskSubject(task.task_id), shown: { task: { id: task.task_id, fields } } };
}

/**
 * Renders the optional comment field of a dialog.
 * @param {TaskRef} task
 * @param {string} slot The name under which the text is stored as a draft.
 */
const reasonField = ({ task_id }, slot, label = "Reason") =>
  commentField(label, { subject: taskSubject(task_id), slot });

/**
 * Opens the dialog that accepts the submitted commit and lands it.
 * @param {RenderedTask} task
 */
export const confirmPass = (task) =>
  confirmAction({
    ...boundTo(task),
    title: "Pass this task",
    confirmLabel: "Pass and land",
    body: html`${subjectLine(task.title, task.commit)}
      <p>
        Exactly this commit lands on the DAG's branch, once the project's checks pass on the result.
      </p>
      ${reasonField(task, "pass", "Comment")}`,
    async onConfirm(send, { comment }) {
      const verdict = { task: task.task_id, commit: task.commit, comment };
      const { landing } = await send("transition", { ...verdict, transition: "pass" });
      return LANDING_MESSAGES[landing?.status ?? "landed"];
    },
  });

/**
 * Opens the dialog that sends the submitted commit back with the user's review.
 * @param {RenderedTask} task
 */
export function confirmRework(task) {
  const review = reviewForm(
    taskSubject(task.task_id),
    "What should change? The next agent reads this first.",
  );
  confirmAction({
    ...boundTo(task),
    title: "Send back for rework",
    confirmLabel: "Send back",
    body: [subjectLine(task.title, task.commit), review.fields],
    async onConfirm(send, { comment }) {
      const verdict = { task: task.task_id, commit: task.commit, comment };
      await send("transition", { ...verdict, transition: "rework", comments: review.comments });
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
    ...boundTo(task),
    title: "Reassign this task",
    confirmLabel: "Reassign",
    body: html`${subjectLine(task.title, task.commit)}
      <p>
        The task returns to the queue and keeps its work so far. The agent that owns it now can no
        longer submit.
      </p>
      ${workerField(task)} ${reasonField(task, "reassign")}`,
    async onConfirm(send, fields) {
      await send("transition", { task: task.task_id, transition: "reassign", ...fields });
      return "The task is back in the queue.";
    },
  });

/**
 * Opens the dialog that cancels the task permanently.
 * @param {TaskRef} task
 */
export const confirmCancel = (task) =>
  confirmAction({
    ...boundTo(task),
    title: "Cancel this task",
    confirmLabel: "Cancel the task",
    destructive: true,
    body: html`${subjectLine(task.title)}
      <p>
        This cannot be undone, and it blocks the tasks that depend on this one. Work that has not
        landed is kept.
      </p>
      ${reasonField(task, "cancel")}`,
    async onConfirm(send, { comment }) {
      await send("transition", { task: task.task_id, transition: "cancel", comment });
      return "Cancelled.";
    },
  });

/**
 * Opens the dialog that returns a parked, stale or stuck task to the queue.
 * @param {TaskRef} task
 */
export const confirmRetry = (task) =>
  confirmAction({
    ...boundTo(task),
    title: "Try this task again",
    confirmLabel: "Retry",
    body: html`${subjectLine(task.title)}
      <p>
        The task returns to the queue and keeps its work so far. Its count of attempts is reset.
      </p>
      ${reasonField(task, "retry")}`,
    onConfirm: (send, { comment }) =>
      send("retry", { task: task.task_id, comment }).then(() => "The task is back in the queue."),
  });

/**
 * Opens the dialog that chooses a worker for a task that has no registered one.
 * @param {RenderedTask} task
 */
export const confirmAssignWorker = (task) =>
  confirmAction({
    shown: { task: { id: task.task_id, fields: { worker: task.worker } } },
    title: "Give this task a worker",
    confirmLabel: "Assign",
    body: [subjectLine(task.title), workerField(task)],
    onConfirm: (send, { worker }) =>
      send("edit", { task: task.task_id, worker }).then(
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
    onConfirm: (send) =>
      send("edit", { task: task.task_id, drop_dependencies: dependencies }).then(() => "Dropped."),
  });

/** @param {string} text */
const nonEmptyLines = (text) => text.split("\n").flatMap((line) => line.trim() || []);

/**
 * Opens the dialog that edits a task. Only the fields that the user changed are sent, so that a
 * concurrent change to another field is not overwritten. The edit is refused if someone else has
 * changed one of the same fields.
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
  const slot = (/** @type {string} */ name) => slotAbout(name, original[name] ?? "");
  const textBox = (/** @type {string} */ name, options = {}) =>
    draftBox({ subject, slot: slot(name), name, initial: original[name], ...options });
  /** @type {Record<string, unknown>} */
  const replaced = {};
  const runningWarning = html`<p class="caution">
    An agent is working on this task. Your changes reach an agent only when the task is next
    started.
  </p>`;
  const draftWarning = html`<p class="caution">
    Your earlier unsaved changes have been restored below.
  </p>`;
  confirmAction({
    subject,
    shown: { task: { id: task.task_id, fields: replaced } },
    title: "Edit this task",
    confirmLabel: "Save",
    body: [
      task.standing === "running" ? runningWarning : nothing,
      Object.keys(original).some((name) => draftText(subject, slot(name))) ? draftWarning : nothing,
      field("Title", textBox("title", { isOneLine: true, required: true })),
      field("Description", textBox("description"), "(Markdown)"),
      field("Acceptance criteria", textBox("acceptance_criteria"), "(one per line)"),
      field("Files", textBox("output_files"), "(one per line)"),
    ],
    async onConfirm(send, fields) {
      const changed = Object.entries(fields).filter(([name, text]) => text !== original[name]);
      for (const [name] of changed) replaced[name] = task[/** @type {keyof RenderedTask} */ (name)];
      const values = changed.map(([name, text]) => [
        name,
        ["title", "description"].includes(name) ? text : nonEmptyLines(text),
      ]);
      await send("edit", { task: task.task_id, ...Object.fromEntries(values) });
      return "Saved.";
    },
  });
}
