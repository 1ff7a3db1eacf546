// The page on which the user follows a planner, answers its question, and then reads, changes and
// accepts its plan. It serves both a new goal and an amendment.

import { confirmStop, failureNotice } from "../actions/commands.js";
import { goalSubject } from "../actions/goals.js";
import { dagSubject } from "../actions/review-form.js";
import { slotAbout } from "../drafts.js";
import { count, withLocalTimes } from "../format.js";
import { link } from "../route.js";
import { button, emptyState, notice, panel, plainText, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { draftBox, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { inlineForm } from "../ui/inline-form.js";
import { prose } from "../ui/prose.js";
import { toast } from "../ui/toast.js";

/** @import { CommandStatus, PlanReply, RenderedPlan, RenderedPlanTask, TaskChange } from "../types.js" */
/** @import { Send } from "../ui/action.js" */
/** @import { Page, Status } from "../ui-types.js" */

/**
 * The colour and the label for what a revised plan does to a task.
 * @type {Record<TaskChange, [string, string]>}
 */
const CHANGES = {
  new: ["done", "New"],
  changed: ["rework", "Changed"],
  cancelled: ["failed", "Will be cancelled"],
  unchanged: ["cancelled", "Unchanged"],
  started: ["cancelled", "Already started, so it stays"],
};

/** @param {CommandStatus} command */
const subjectOf = ({ dag_id, goal_id }) => (dag_id ? dagSubject(dag_id) : goalSubject(goal_id));

/**
 * Replies to the plan or the question that `command` shows. The server refuses a reply to an
 * earlier one.
 * @param {Send} send
 * @param {CommandStatus} command
 * @param {PlanReply} reply
 */
const sendReply = (send, { id, turn }, reply) => send("reply", { id, turn, reply });

/**
 * @param {CommandStatus} command
 * @param {RenderedPlan} plan
 */
const confirmAccept = (command, plan) =>
  confirmAction({
    title: "Accept this plan",
    confirmLabel: "Accept and start",
    subject: subjectOf(command),
    body: html`${subjectLine(plan.title)}
      <p>
        Agents build and review the tasks, and wait when they need you. They stop if this server
        stops. Nothing is merged or pushed.
      </p>`,
    async onConfirm(send) {
      const { dag_id, notes } = await sendReply(send, command, { type: "accept" });
      for (const note of notes) if (!command.notes.includes(note)) toast(note);
      return { message: "The plan is accepted.", goTo: link("dag", dag_id) };
    },
  });

/**
 * @param {CommandStatus} command
 * @param {RenderedPlan} plan
 */
function openPlanEditor(command, { text }) {
  const draft = { subject: subjectOf(command), slot: slotAbout("plan", text), initial: text };
  confirmAction({
    title: "Edit the plan",
    confirmLabel: "Save",
    body: html`<div class="plan-editor">
      ${field("Plan", draftBox({ ...draft, required: true }), "(Markdown)")}
    </div>`,
    onConfirm: (send, { comment = "" }) =>
      sendReply(send, command, { type: "edit", text: comment }).then(() => "Saved."),
  });
}

/** @param {CommandStatus} command */
function confirmReject(command) {
  const { title, dag_id } = command;
  const effect = dag_id
    ? "No task changes, and your amendment is withdrawn. Its words are kept as a draft."
    : "No DAG is created. The plan and your replies are discarded, and the goal stays in the backlog.";
  confirmAction({
    title: "Reject this plan",
    confirmLabel: "Reject the plan",
    destructive: true,
    subject: subjectOf(command),
    body: [subjectLine(title), html`<p>${effect}</p>`],
    async onConfirm(send) {
      await sendReply(send, command, { type: "reject" });
      return { message: "Rejected.", goTo: dag_id ? link("dag", dag_id) : link("backlog") };
    },
  });
}

/** @param {RenderedPlanTask} task */
function plannedTaskView({ id, title, after, files, description_html, criteria, change }) {
  const [tone, label] = change ? CHANGES[change] : [];
  const facts = [after.length && `After ${after.join(", ")}`, files.join(", ")].filter(Boolean);
  const criteriaList = html`<ol class="criteria">
    ${criteria.map((text) => html`<li>${plainText(text)}</li>`)}
  </ol>`;
  return html`<details
    class="collapsible planned-task"
    ?open=${!change || change === "new" || change === "changed"}
  >
    <summary class="row" data-item>
      ${icon("chevron")}<b class="grow">${title}</b>
      ${label ? html`<span class="badge" data-tone=${tone}>${label}</span>` : nothing}
      <span class="id">${id}</span>
    </summary>
    ${facts.length ? html`<p class="muted mono path">${facts.join(" · ")}</p>` : nothing}
    ${description_html ? prose(description_html) : nothing}
    ${criteria.length ? criteriaList : nothing}
  </details>`;
}

/**
 * @param {CommandStatus} command
 * @param {RenderedPlan} plan
 */
function planView(command, plan) {
  const commentForm = inlineForm({
    draft: { subject: subjectOf(command), slot: "plan comment" },
    label: "What should the planner change?",
    verb: "Send",
    onSubmit: (send, text) =>
      sendReply(send, command, { type: "comment", text }).then(() => "The planner is revising it."),
  });
  return [
    plan.warnings.map((warning) => notice("rework", "alert", "Warning", warning)),
    panel("Goal", html`<div class="padded">${prose(plan.goal_html)}</div>`),
    panel("Tasks", plan.tasks.map(plannedTaskView), plan.tasks.length),
    commentForm,
  ];
}

/**
 * @param {CommandStatus} command
 * @param {string} question
 */
function questionView(command, question) {
  const below = inlineForm({
    draft: { subject: subjectOf(command), slot: slotAbout("answer", question) },
    label: "Your answer",
    verb: "Answer",
    onSubmit: (send, text) =>
      sendReply(send, command, { type: "answer", text }).then(() => "Answered."),
  });
  return notice("accent", "question", "The planner has a question", question, { below });
}

/**
 * Returns the buttons and the content for the command's stage.
 * @param {CommandStatus} command
 * @returns {[unknown, unknown]}
 */
function stageView(command) {
  const { stage, dag_id } = command;
  const stopButton = button("Stop", () => confirmStop(command));
  switch (stage.type) {
    case "plan": {
      const { plan } = stage;
      const buttons = [
        button("Reject", () => confirmReject(command), { key: "r", className: "plain" }),
        button("Edit", () => openPlanEditor(command, plan), { key: "e" }),
        button([icon("check"), "Accept"], () => confirmAccept(command, plan), {
          key: "p",
          className: "primary",
        }),
      ];
      const heading = `The plan has ${count(plan.tasks.length, "task")}`;
      const text = "Accept it, edit it, or tell the planner below what to change.";
      return [buttons, [notice("accent", "doc", heading, text), planView(command, plan)]];
    }
    case "question":
      return [stopButton, questionView(command, stage.question)];
    case "failed":
      return [nothing, failureNotice(command)];
    case "working": {
      const controls = html`<a class="button" href=${link("dag", dag_id)}>Show the DAG</a>`;
      return [nothing, notice("done", "done", "The plan was accepted", "", { controls })];
    }
    default: {
      const activity = "activity" in stage ? withLocalTimes(stage.activity) : "";
      return [stopButton, notice("running", "running", "The planner is working", activity)];
    }
  }
}

/** @type {Page} */
export const planPage =
  () =>
  async ({ id }) => {
    const view = (/** @type {Status} */ { team }) => {
      const command = team.commands.find((candidate) => candidate.id === id);
      if (!command) {
        const text = html`It was accepted, rejected or stopped.
          <a href=${link("backlog")}>The backlog</a> has every goal that is still open.`;
        return emptyState("doc", "This plan is no longer waiting", text);
      }
      const [buttons, content] = stageView(command);
      const notes = command.notes.map((note) => html`<p class="muted">${plainText(note)}</p>`);
      return html`<div class="page narrow">
        <header class="page-head">
          <h1 class="grow wide">${command.title}</h1>
          <div class="actions">${buttons}</div>
        </header>
        ${notes.length ? html`<div>${notes}</div>` : nothing} ${content}
      </div>`;
    };
    return { title: "Plan", view, showsTeam: true };
  };
