// The actions that say what to build: start a goal, keep the backlog, and amend a DAG.

import { slotAbout } from "../drafts.js";
import { link } from "../route.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { checkField, commentField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { inlineForm } from "../ui/inline-form.js";
import { agentFields, readAgentFields, startedOutcome } from "./commands.js";
import { dagSubject } from "./review-form.js";

/** @import { BacklogGoal, DagOverview, TeamReply } from "../types.js" */

/**
 * Returns the `subject` under which the drafts about a goal are stored.
 * @param {string} id
 */
export const goalSubject = (id) => `goal/${id}`;

const quickField = () => checkField("Quick fix: make one task of it, without a planner", "quick");

const baseField = () =>
  field("Base branch", html`<input name="base" placeholder="The branch that is checked out" />`);

/**
 * Opens the dialog that plans and runs a goal.
 * @param {TeamReply} team
 * @param {BacklogGoal} [goal] Without it, the user types a new goal.
 */
export const confirmStartGoal = (team, goal) =>
  confirmAction({
    title: goal ? "Start this goal" : "New goal",
    confirmLabel: "Start",
    body: [
      goal
        ? subjectLine(goal.title)
        : commentField("What do you want built?", {
            subject: "project/",
            slot: "goal",
            required: true,
          }),
      html`<p class="muted">
        Unless this is a quick fix, a planner splits it into tasks, and you see its plan first.
      </p>`,
      quickField(),
      baseField(),
      agentFields(team),
    ],
    async onConfirm(send, fields) {
      const command = await send("start_goal", {
        goal: goal ? { id: goal.id } : { text: fields.comment ?? "" },
        quick: Boolean(fields.quick),
        base: fields.base,
        ...readAgentFields(fields),
      });
      return startedOutcome(command, "The run has started.", link("dag", command.dag_id));
    },
  });

/** @param {TeamReply} team */
export const newGoalButton = (team) =>
  button([icon("plus"), "New goal"], () => confirmStartGoal(team), {
    key: "n",
    className: "primary",
  });

/**
 * Opens the dialog that adds to the user's words about a DAG.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export const confirmAmend = ({ dag_id, title }, team) =>
  confirmAction({
    title: "Change your mind",
    confirmLabel: "Amend",
    subject: dagSubject(dag_id),
    body: [
      subjectLine(title),
      commentField("What should change?", {
        subject: dagSubject(dag_id),
        slot: "amendment",
        required: true,
      }),
      html`<p class="muted">
        Every later agent gets these words. Unless this is a quick fix, a planner revises the plan,
        and you see it first. Tasks that have started stay as they are.
      </p>`,
      quickField(),
      agentFields(team),
    ],
    async onConfirm(send, fields) {
      const amendment = { dag: dag_id, text: fields.comment ?? "", quick: Boolean(fields.quick) };
      const command = await send("amend", { ...amendment, ...readAgentFields(fields) });
      return startedOutcome(command, "The amendment is a new task.");
    },
  });

/**
 * Renders the Amend button, or nothing if no agent could act on an amendment.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export const amendButton = (dag, team) =>
  team.runtimes.length ? button("Amend", () => confirmAmend(dag, team), { key: "e" }) : nothing;

/**
 * Opens the dialog that runs every goal of the backlog.
 * @param {TeamReply} team
 */
export const confirmRunBacklog = (team) =>
  confirmAction({
    title: "Run the backlog",
    confirmLabel: "Start the agents",
    body: [
      html`<p>
        Each goal gets a branch of its own, in order and under one budget. Plans are accepted
        without asking you. Deferred goals are left out, and nothing is merged.
      </p>`,
      checkField("Quick fixes: make one task of each goal, without a planner", "quick"),
      checkField("Push each finished goal, and open its pull request", "push"),
      baseField(),
      agentFields(team),
    ],
    async onConfirm(send, fields) {
      const choices = { quick: Boolean(fields.quick), push: Boolean(fields.push) };
      await send("run_backlog", { ...choices, base: fields.base, ...readAgentFields(fields) });
      return "The backlog has started.";
    },
  });

/**
 * Opens the dialog that sets when a goal runs.
 * @param {BacklogGoal} goal
 */
export const confirmScheduleGoal = ({ id, title, priority, is_deferred }) =>
  confirmAction({
    title: "When should this goal run?",
    confirmLabel: "Save",
    body: [
      subjectLine(title),
      field(
        "Priority",
        html`<input name="priority" type="number" value=${priority} required />`,
        "(a higher number runs earlier)",
      ),
      checkField("Defer it, so that a run of the backlog leaves it out", "defer", is_deferred),
    ],
    async onConfirm(send, fields) {
      const schedule = { priority: Number(fields.priority), is_deferred: Boolean(fields.defer) };
      await send("schedule_goal", { goal: id, ...schedule });
      return "Saved.";
    },
  });

/** @param {BacklogGoal} goal */
export const confirmDropGoal = ({ id, title }) =>
  confirmAction({
    title: "Drop this goal",
    confirmLabel: "Drop the goal",
    destructive: true,
    subject: goalSubject(id),
    body: [subjectLine(title), html`<p>It leaves the backlog, and is not built.</p>`],
    onConfirm: (send) => send("drop_goal", { goal: id }).then(() => "Dropped."),
  });

export const addGoalForm = () =>
  inlineForm({
    draft: { subject: "goal/", slot: "new" },
    label: "A goal for later",
    verb: "Add",
    async onSubmit(send, text) {
      const { goal_id } = await send("add_goal", { text });
      return `Added ${goal_id} to the backlog.`;
    },
  });

/**
 * Renders the form that answers the question of a backlog goal's planner.
 * @param {string} id
 * @param {string} question
 */
export const goalAnswerForm = (id, question) =>
  inlineForm({
    draft: { subject: goalSubject(id), slot: slotAbout("answer", question) },
    label: "Your answer",
    verb: "Answer",
    async onSubmit(send, answer) {
      await send("answer_goal", { goal: id, question, answer });
      return "Answered. The goal's next planner gets your answer.";
    },
  });
