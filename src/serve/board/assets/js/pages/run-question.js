// A step that waits for a person. The decision carries the fingerprint of what was on the screen.

import { post } from "../api.js";
import { duration, shortCommit } from "../format.js";
import { commentField, confirmAction } from "../ui/dialog.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";

/** @import { Evidence, Question } from "../types.js" */

/** @type {Record<string, string>} */
const HEADINGS = {
  review: "Your review is needed",
  approval: "Your approval is needed",
  agent: "An agent waits for your leave to start",
  external: "An interrupted operation waits for your leave to run again",
};

/** @param {Question} question */
const consequences = ({ then }) =>
  then.length
    ? html`<div>
        <p class="muted">Approving lets this run:</p>
        <ul class="then">
          ${then.map((text) => html`<li>${text}</li>`)}
        </ul>
      </div>`
    : nothing;

/**
 * @param {string} project
 * @param {Evidence} evidence
 * @param {Question} question
 * @param {boolean} approve
 */
function ask(project, { run, task, dag, commit }, question, approve) {
  const { node_id, fingerprint, required_role: role, kind } = question;
  const verb = approve ? "Approve" : "Deny";
  const sendsBack = kind === "review" && Boolean(task) && !approve;
  const subject = html`<p class="subject">
    ${task?.title ?? dag?.title ?? run.workflow_id} ${commit ? html`<code>${shortCommit(commit)}</code>` : nothing}
  </p>`;
  const denial = html`<p>The run ends${sendsBack ? ", and the task goes back to its worker" : ""}.</p>`;
  confirmAction({
    title: `${verb} “${node_id}”`,
    verb: role ? `${verb} as ${role}` : verb,
    destructive: !approve,
    body: [
      subject,
      approve ? consequences(question) : denial,
      commentField(sendsBack ? "What should change?" : "Comment", { required: sendsBack }),
    ],
    async act({ comment }) {
      await post("decision", { project, run: run.run_id, node: node_id, approve, role, comment, fingerprint });
      return approve ? "Approved." : "Denied.";
    },
  });
}

/**
 * @param {string} project
 * @param {Evidence} evidence
 * @param {Question} question
 */
export function questionView(project, evidence, question) {
  const { node_id, kind, required_role: role, expires_at } = question;
  const terms = [
    `Step ${node_id}`,
    role && `as ${role}`,
    expires_at && `expires in ${duration(Date.parse(expires_at) - Date.now())}`,
  ];
  return html`<section class="question" data-tone="accent" aria-label="Step ${node_id}">
    <span class="tile">${icon("shield")}</span>
    <div class="grow">
      <h2>${HEADINGS[kind] ?? question.reason}</h2>
      <p class="muted">${terms.filter(Boolean).join(" · ")}</p>
      ${consequences(question)}
    </div>
    <div class="actions">
      <button class="button" data-key="r" @click=${() => ask(project, evidence, question, false)}>Deny</button>
      <button class="button primary" data-key="p" @click=${() => ask(project, evidence, question, true)}>
        ${icon("check")}Approve
      </button>
    </div>
  </section>`;
}
