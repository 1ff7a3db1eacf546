// The Backlog page, which lists the goals that are waiting or being built, in the order in which
// they run.

import { commandNotices, confirmStop, liveCommands } from "../actions/commands.js";
import {
  addGoalForm,
  confirmDropGoal,
  confirmRunBacklog,
  confirmScheduleGoal,
  confirmStartGoal,
  goalAnswerForm,
  newGoalButton,
} from "../actions/goals.js";
import { get } from "../api.js";
import { link } from "../route.js";
import { button, emptyState, notice, panel, plainText } from "../ui/components.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { doneOfTotal } from "../ui/task-status.js";

/** @import { BacklogGoal } from "../types.js" */
/** @import { Page, Status } from "../ui-types.js" */

/**
 * Returns the colour and the label of a goal's state, and the buttons for that state.
 * @param {BacklogGoal} goal
 * @param {Status} status
 * @returns {[string, string, unknown]}
 */
function stateOf(goal, { dags, team }) {
  const dag = dags.find(({ dag_id }) => dag_id === goal.dag_id);
  const command = liveCommands(team).find(({ goal_id }) => goal_id === goal.id);
  const linkButton = (/** @type {string} */ href, /** @type {string} */ label) =>
    html`<a class="button" href=${href}>${label}</a>`;
  if (dag?.status === "done")
    return ["done", "Built", linkButton(link("review", dag.dag_id), "Review")];
  if (dag) {
    const label = `${doneOfTotal(dag.progress)} done`;
    return ["running", label, linkButton(link("dag", dag.dag_id), "Show the DAG")];
  }
  if (command) return ["running", "Planning", linkButton(link("plan", command.id), "Follow it")];
  const buttons = [
    button("Start", () => confirmStartGoal(team, goal)),
    button("Priority", () => confirmScheduleGoal(goal), { className: "plain" }),
    button("Drop", () => confirmDropGoal(goal), { className: "plain" }),
  ];
  if (goal.question) return ["accent", "Question", buttons];
  return goal.is_deferred ? ["cancelled", "Deferred", buttons] : ["ready", "Waiting", buttons];
}

/**
 * @param {BacklogGoal} goal
 * @param {Status} status
 */
function goalRow(goal, status) {
  const { id, title, text, priority, question } = goal;
  const [tone, label, buttons] = stateOf(goal, status);
  const rest =
    text.startsWith(`${title}\n`) || text === title ? text.slice(title.length).trim() : text;
  const questionView = (/** @type {string} */ asked) =>
    html`<p class="caution">The planner asks: ${plainText(asked)}</p>
      ${goalAnswerForm(id, asked)}`;
  return html`<div class="goal" role="group" aria-label=${id}>
    <header>
      <span class="id">${id}</span><b class="grow">${title}</b>
      ${priority ? html`<span class="tag">Priority ${priority}</span>` : nothing}
      <span class="badge" data-tone=${tone}>${label}</span>
    </header>
    ${rest ? html`<p class="muted scrollable">${plainText(rest)}</p>` : nothing}
    ${question ? questionView(question) : nothing}
    <div class="actions">${buttons}</div>
  </div>`;
}

/** @type {Page} */
export const backlogPage =
  () =>
  async ({ project }) => {
    const goals = await get("backlog", { project });
    const noGoal = emptyState("flag", "The backlog is empty", "Add what you want built next.");
    const view = (/** @type {Status} */ status) => {
      const { team } = status;
      const running = liveCommands(team).find(({ kind }) => kind === "backlog");
      const runningNotice =
        running &&
        notice("running", "running", "The backlog is running", running.notes.join("\n"), {
          controls: button("Stop", () => confirmStop(running)),
        });
      const runButton = button([icon("play"), "Run the backlog"], () => confirmRunBacklog(team));
      const rows = repeat(
        goals,
        ({ id }) => id,
        (goal) => goalRow(goal, status),
      );
      return html`<div class="page narrow">
        <header class="page-head">
          <h1 class="grow">Backlog</h1>
          ${goals.length && !running ? runButton : nothing} ${newGoalButton(team)}
        </header>
        ${runningNotice ?? nothing}
        ${commandNotices(team.commands.filter(({ kind, goal_id }) => goal_id || kind === "backlog"))}
        ${addGoalForm()} ${panel("Goals", goals.length ? rows : noGoal, goals.length)}
      </div>`;
    };
    return { title: "Backlog", view, showsTeam: true };
  };
