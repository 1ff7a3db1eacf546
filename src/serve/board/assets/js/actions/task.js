// What a person can do to a task. Each dialog acts on the task as it was when the dialog opened.

import { post } from "../api.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { subjectLine } from "../ui/parts.js";
import { ofTask, reviewForm, unsentWarning } from "./review.js";

/** @import { Landing, Story } from "../types.js" */
/** @typedef {{task_id: string, title: string, commit?: string | null}} Named */

/** @type {Record<Landing["status"], string>} */
const LANDINGS = {
  landed: "Passed. The work has landed.",
  conflict: "It conflicts with the DAG's branch, so it went back to its worker.",
  check_failed: "A check failed on the merged result, so it went back to its worker.",
};

/**
 * @param {Named} task
 * @param {string} transition
 * @param {object} fields
 * @returns {Promise<{landing: Landing | null}>}
 */
const move = ({ task_id, commit }, transition, fields) =>
  post("transition", { task: task_id, transition, commit, ...fields });

/**
 * @param {Named} task
 * @param {string} slot
 */
const note = ({ task_id }, slot, label = "Reason") => commentField(label, { subject: ofTask(task_id), slot });

/** @param {Named} task */
export const pass = (task) =>
  confirmAction({
    title: "Pass this task",
    verb: "Pass and land",
    body: html`${subjectLine(task.title, task.commit)}
      <p>Exactly this commit lands on the DAG's branch, once the project's checks pass on the result.</p>
      ${unsentWarning(ofTask(task.task_id))} ${note(task, "pass", "Comment")}`,
    act: async (fields) => LANDINGS[(await move(task, "pass", fields)).landing?.status ?? "landed"],
  });

/** @param {Named} task */
export function rework(task) {
  const review = reviewForm(ofTask(task.task_id), "What should change? The next agent reads this first.");
  confirmAction({
    title: "Send back for rework",
    verb: "Send back",
    body: [subjectLine(task.title, task.commit), review.fields],
    async act(fields) {
      await review.send((comments) => move(task, "rework", { ...fields, comments }));
      return "Sent back with your review.";
    },
  });
}

/** @param {Story} story */
export const workerField = ({ workers, worker }) =>
  workers.length
    ? choiceField(
        "Worker",
        "worker",
        workers.map((name) => [name, name]),
        worker,
      )
    : field("Worker", html`<input name="worker" required value="dev" />`, "(none is registered, so this one will be)");

/** @param {Story} story */
export const reassign = (story) =>
  confirmAction({
    title: "Reassign this task",
    verb: "Reassign",
    body: html`${subjectLine(story.title, story.commit)}
      <p>It goes back to the queue with its work intact. The agent that holds it can no longer submit.</p>
      ${workerField(story)} ${note(story, "reassign")}`,
    act: (fields) => move(story, "reassign", fields).then(() => "The task is back in the queue."),
  });

/** @param {Named} task */
export const cancel = (task) =>
  confirmAction({
    title: "Cancel this task",
    verb: "Cancel the task",
    destructive: true,
    body: html`${subjectLine(task.title, task.commit)}
      <p>This is final, and blocks the tasks that depend on it. Work that has not landed is kept.</p>
      ${note(task, "cancel")}`,
    act: (fields) => move(task, "cancel", fields).then(() => "Cancelled."),
  });

/** @param {Named} task */
export const retry = (task) =>
  confirmAction({
    title: "Try this task again",
    verb: "Retry",
    body: html`${subjectLine(task.title)}
      <p>It goes back to the queue with its work intact, and with fresh tries.</p>
      ${note(task, "retry")}`,
    act: ({ comment }) => post("retry", { task: task.task_id, comment }).then(() => "The task is back in the queue."),
  });

/** @param {Story} story */
export const assign = (story) =>
  confirmAction({
    title: "Give this task a worker",
    verb: "Assign",
    body: [subjectLine(story.title), workerField(story)],
    act: ({ worker }) => post("edit", { task: story.task_id, worker }).then(() => `It is ${worker}'s now.`),
  });

/**
 * @param {Named} task
 * @param {string[]} dependencies
 */
export const dropDependencies = (task, dependencies) =>
  confirmAction({
    title: dependencies.length === 1 ? "Drop this dependency" : "Drop these dependencies",
    verb: "Drop",
    body: html`${subjectLine(task.title)}
      <p>
        It will no longer wait for ${dependencies.map((id, at) => [at ? ", " : nothing, html`<code>${id}</code>`])}, and
        starts without that work.
      </p>`,
    act: () => post("edit", { task: task.task_id, drop_dependencies: dependencies }).then(() => "Dropped."),
  });
