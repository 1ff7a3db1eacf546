// What a person can do to a task. Each dialog acts on the task as it was when the dialog opened.

import { post } from "../api.js";
import { shortCommit } from "../format.js";
import { link } from "../route.js";
import { commentField, confirmAction } from "../ui/dialog.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";

/** @import { Landing, Story } from "../types.js" */

/** @type {Record<Landing["status"], string>} */
const LANDINGS = {
  landed: "Passed. The work has landed.",
  conflict: "It conflicts with the DAG's branch, so it went back to its worker.",
  check_failed: "A check failed on the merged result, so it went back to its worker.",
};

/**
 * @param {string} project
 * @param {Story} story
 */
function dialogs(project, { task_id, title, commit, worker, workers }) {
  /**
   * @param {string} transition
   * @param {Record<string, string>} fields
   * @returns {Promise<{landing: Landing | null}>}
   */
  const send = (transition, fields) => post("transition", { project, task: task_id, transition, commit, ...fields });
  const subject = html`<p class="subject">${title} ${commit ? html`<code>${shortCommit(commit)}</code>` : nothing}</p>`;
  const choices = workers.map((name) => html`<option value=${name} ?selected=${name === worker}>${name}</option>`);
  return {
    pass: () =>
      confirmAction({
        title: "Pass this task",
        verb: "Pass and land",
        body: html`${subject}
          <p>Exactly this commit lands on the DAG's branch, once the project's checks pass on the result.</p>
          ${commentField("Comment", { required: false })}`,
        act: async (fields) => LANDINGS[(await send("pass", fields)).landing?.status ?? "landed"],
      }),
    rework: () =>
      confirmAction({
        title: "Send back for rework",
        verb: "Send back",
        body: html`${subject}${commentField("What should change? The next agent reads this first.", { required: true })}`,
        act: (fields) => send("rework", fields).then(() => "Sent back with your comment."),
      }),
    reassign: () =>
      confirmAction({
        title: "Reassign this task",
        verb: "Reassign",
        body: html`${subject}
          <p>It goes back to the queue with its work intact. The agent that holds it can no longer submit.</p>
          <label class="field"
            ><span>Worker</span
            ><select name="worker" autofocus>
              ${choices}
            </select></label
          >
          ${commentField("Reason", { required: false })}`,
        act: (fields) => send("reassign", fields).then(() => "The task is back in the queue."),
      }),
    cancel: () =>
      confirmAction({
        title: "Cancel this task",
        verb: "Cancel the task",
        destructive: true,
        body: html`${subject}
          <p>This is final, and blocks the tasks that depend on it. Work that has not landed is kept.</p>
          ${commentField("Reason", { required: false })}`,
        act: (fields) => send("cancel", fields).then(() => "Cancelled."),
      }),
  };
}

/**
 * @param {string} project
 * @param {Story} story
 */
export function taskActions(project, story) {
  /**
   * @param {keyof ReturnType<typeof dialogs>} name
   * @param {string} key
   * @param {unknown} label
   */
  const button = (name, key, label, look = "") =>
    story.transitions.includes(name)
      ? html`<button
          class="button ${look}"
          data-key=${key}
          aria-keyshortcuts=${key}
          @click=${() => dialogs(project, story)[name]()}
        >
          ${label}
        </button>`
      : nothing;
  const forward = story.holding_run
    ? html`<a class="button primary" href=${link("run", story.holding_run)} data-key="p"
        >${icon("shield")}Open its workflow</a
      >`
    : button("pass", "p", html`${icon("check")}Pass`, "primary");
  return html`<div class="actions">
    ${button("cancel", "x", "Cancel task", "plain")} ${button("reassign", "a", "Reassign", "plain")}
    ${button("rework", "r", html`${icon("rework")}Rework`)} ${forward}
  </div>`;
}
