// What a person can do to a workflow's run. A decision carries the fingerprint of what was on the screen.

import { post } from "../api.js";
import { link } from "../route.js";
import { confirmAction } from "../ui/dialog.js";
import { commentField } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { subjectLine } from "../ui/parts.js";
import { ofTask, reviewForm, unsentWarning } from "./review.js";

/** @import { Evidence, Question } from "../types.js" */

/** @param {Question} question */
export const consequences = ({ then }) =>
  then.length
    ? html`<div>
        <p class="muted">Approving lets this run:</p>
        <ul class="then">
          ${then.map((text) => html`<li>${text}</li>`)}
        </ul>
      </div>`
    : nothing;

/** @param {Evidence} evidence */
const subjectOf = ({ run, task, dag, commit }) => subjectLine(task?.title ?? dag?.title ?? run.workflow_id, commit);

/**
 * @param {Evidence} evidence
 * @param {Question} question
 * @param {object} fields
 */
const decide = ({ run }, { node_id, fingerprint, required_role: role }, fields) =>
  post("decision", { run: run.run_id, node: node_id, role, fingerprint, ...fields });

/**
 * @param {Evidence} evidence
 * @param {Question} question
 */
const comment = ({ run }, { node_id }) => commentField("Comment", { subject: `run/${run.run_id}`, slot: node_id });

/**
 * @param {string} verb
 * @param {Question} question
 */
const wording = (verb, { node_id, required_role: role }) => ({
  title: `${verb} “${node_id}”`,
  verb: role ? `${verb} as ${role}` : verb,
});

/**
 * @param {Evidence} evidence
 * @param {Question} question
 * @param {unknown} cautions
 */
export const approve = (evidence, question, cautions) =>
  confirmAction({
    ...wording("Approve", question),
    body: [
      subjectOf(evidence),
      consequences(question),
      cautions,
      evidence.task ? unsentWarning(ofTask(evidence.task.task_id)) : nothing,
      comment(evidence, question),
    ],
    act: (fields) => decide(evidence, question, { ...fields, approve: true }).then(() => "Approved."),
  });

/**
 * @param {Evidence} evidence
 * @param {Question} question
 */
export function deny(evidence, question) {
  const { task } = evidence;
  const review = task && question.denial_sends_back && reviewForm(ofTask(task.task_id), "What should change?");
  confirmAction({
    ...wording("Deny", question),
    destructive: true,
    body: [
      subjectOf(evidence),
      html`<p>The run ends${review ? ", and the task goes back to its worker" : ""}.</p>`,
      review ? review.fields : comment(evidence, question),
    ],
    async act(fields) {
      const send = (/** @type {unknown[]} */ comments) =>
        decide(evidence, question, { ...fields, comments, approve: false });
      await (review ? review.send(send) : send([]));
      return "Denied.";
    },
  });
}

/**
 * @param {string} title of the task or DAG
 * @param {{run: string} | {workflow: string, task: string}} start an earlier run to repeat, or what to start
 */
export function runWorkflow(title, start) {
  const isRepeat = "run" in start;
  confirmAction({
    title: isRepeat ? "Run this workflow again" : "Start the workflow",
    verb: isRepeat ? "Run again" : "Start",
    body: [subjectLine(title), html`<p>A new run starts from the first step, on the work as it is now.</p>`],
    async act() {
      const { run_id } = await post(isRepeat ? "run_again" : "start_run", start);
      location.assign(link("run", run_id));
      return "A new run has started.";
    },
  });
}

const CONTROLS = {
  pause: { verb: "Pause", effect: "A step that is running finishes, and no other starts.", done: "Paused." },
  resume: { verb: "Resume", effect: "Its steps go on from where it was paused.", done: "Resumed." },
  wake: { verb: "Wake", effect: "The wait ends, and the steps after it start.", done: "Woken." },
  cancel: { verb: "Cancel", effect: "Its steps end. What it holds stays held.", done: "Cancelled." },
  release: { verb: "Release", effect: "What it holds can then land without this workflow.", done: "Released." },
};

/**
 * @param {string} title of the task or DAG
 * @param {string} run
 * @param {keyof typeof CONTROLS} action
 * @param {string} [node] the one to wake
 */
export function control(title, run, action, node) {
  const { verb, effect, done } = CONTROLS[action];
  confirmAction({
    title: `${verb} this run`,
    verb: `${verb} the run`,
    destructive: action === "cancel" || action === "release",
    body: [subjectLine(title), html`<p>${effect}</p>`],
    act: () => post(action === "release" ? "release" : "control", { run, action, node }).then(() => done),
  });
}
