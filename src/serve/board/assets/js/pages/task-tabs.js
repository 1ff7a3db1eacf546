// The Overview, History, Diary and Checks tabs of the task page. The Changes tab is in
// task-changes.js, and the Agent log tab is in agent.js.

import { confirmDropDependencies } from "../actions/task.js";
import { button, emptyState, moreRow, panel, plainText, taskRow } from "../ui/components.js";
import { feed } from "../ui/feed.js";
import { html, nothing } from "../ui/html.js";
import { checkList } from "../ui/outcome.js";
import { passageView, prose } from "../ui/prose.js";

/** @import { Card, RenderedTask } from "../types.js" */

/** @param {RenderedTask} task */
export const criteriaPanel = ({ acceptance_criteria: list }) =>
  list.length
    ? panel(
        "Acceptance criteria",
        html`<ol class="criteria">
          ${list.map((text) => html`<li>${plainText(text)}</li>`)}
        </ol>`,
      )
    : nothing;

/**
 * Renders a panel of dependencies or dependents, or nothing if there are none.
 * @param {string} heading
 * @param {unknown[]} rows
 * @param {number} total
 */
const relatedTasksPanel = (heading, rows, total) =>
  total ? panel(heading, [rows, moreRow(rows.length, total)]) : nothing;

/**
 * Renders a dependency of the task, with a Drop button if it is blocking the task.
 * @param {RenderedTask} task
 * @param {Card} card
 */
function dependencyRow(task, card) {
  if (task.standing !== "blocked" || card.standing === "done") return taskRow(card);
  const drop = button("Drop", () => confirmDropDependencies(task, [card.task_id]), {
    className: "small plain",
  });
  return html`<div class="with-controls">${taskRow(card)}${drop}</div>`;
}

/** @param {RenderedTask["answers"][number]} exchange */
const answeredQuestion = ({ question, answer }) =>
  html`<div class="padded">
    <p class="strong">${plainText(question)}</p>
    <p>${plainText(answer)}</p>
  </div>`;

/**
 * Renders the task's description, acceptance criteria, answered questions and related tasks.
 * @param {RenderedTask} task
 * @param {string} search The search text to highlight in the description.
 */
export function overviewTab(task, search) {
  const text = task.description_html
    ? html`<div class="padded">${prose(task.description_html, search)}</div>`
    : html`<p class="placeholder">This task has no description.</p>`;
  return [
    panel("Description", text),
    criteriaPanel(task),
    task.answers.length ? panel("Questions", task.answers.map(answeredQuestion)) : nothing,
    relatedTasksPanel(
      "Depends on",
      task.depends_on.map((card) => dependencyRow(task, card)),
      task.depends_on_total,
    ),
    relatedTasksPanel("Needed by", task.dependents.map(taskRow), task.dependents_total),
  ];
}

/** @param {RenderedTask} task */
export const historyTab = ({ history }) =>
  panel("What happened", feed(history, { showsSubjects: false }));

/** @param {RenderedTask} task */
export const diaryTab = ({ diary_passages: notes }) =>
  panel(
    "What the worker wrote",
    notes.length
      ? notes.map((note) => passageView(note))
      : emptyState("calendar", "No diary entry", "The worker writes one when it submits."),
  );

/** @param {RenderedTask} task */
export const checksTab = ({ checks }) =>
  panel(
    "Check results for the latest work",
    checks.length
      ? checkList(checks)
      : emptyState(
          "check",
          "No checks",
          html`To add checks, list them under <code>[review]</code> in
            <code>agentflow.toml</code>.`,
        ),
  );
