// The tabs of the task page.

import { dropDependencies } from "../actions/task.js";
import { feed } from "../ui/feed.js";
import { html, nothing } from "../ui/html.js";
import { checkList } from "../ui/outcome.js";
import { button, empty, panel, plainText, remainder, taskRow } from "../ui/parts.js";
import { passageView, prose } from "../ui/prose.js";

/** @import { Card, Story } from "../types.js" */

/** @param {Story} story */
export const criteria = ({ acceptance_criteria: list }) =>
  list.length
    ? panel(
        "Acceptance criteria",
        html`<ol class="criteria">
          ${list.map((text) => html`<li>${plainText(text)}</li>`)}
        </ol>`,
      )
    : nothing;

/**
 * @param {string} heading
 * @param {unknown[]} rows
 * @param {number} total
 */
const related = (heading, rows, total) => (total ? panel(heading, [rows, remainder(rows.length, total)]) : nothing);

/**
 * @param {Story} story
 * @param {Card} card
 */
function dependencyRow(story, card) {
  if (story.standing !== "blocked" || card.standing === "done") return taskRow(card);
  const drop = button("Drop", () => dropDependencies(story, [card.task_id]), { look: "small plain" });
  return html`<div class="with-controls">${taskRow(card)}${drop}</div>`;
}

/** @param {Story["answers"][number]} exchange */
const exchange = ({ question, answer }) =>
  html`<div class="padded">
    <p class="strong">${plainText(question)}</p>
    <p>${plainText(answer)}</p>
  </div>`;

/**
 * @param {Story} story
 * @param {string} search the words to mark
 */
export function overviewTab(story, search) {
  const text = story.description_html
    ? html`<div class="padded">${prose(story.description_html, search)}</div>`
    : html`<p class="quiet">This task has no description.</p>`;
  return [
    panel("Description", text),
    criteria(story),
    story.answers.length ? panel("Questions", story.answers.map(exchange)) : nothing,
    related(
      "Depends on",
      story.depends_on.map((card) => dependencyRow(story, card)),
      story.depends_on_total,
    ),
    related("Needed by", story.dependents.map(taskRow), story.dependents_total),
  ];
}

/** @param {Story} story */
export const historyTab = ({ history }) => panel("What happened", feed(history, { namesSubjects: false }));

/** @param {Story} story */
export const diaryTab = ({ diary_passages: notes }) =>
  panel(
    "What the worker wrote",
    notes.length
      ? notes.map((note) => passageView(note))
      : empty("calendar", "No diary entry", "The worker writes one when it submits."),
  );

/** @param {Story} story */
export const checksTab = ({ checks }) =>
  panel(
    "On the last submitted commit",
    checks.length
      ? checkList(checks)
      : empty("check", "No checks", html`Name them under <code>[review]</code> in <code>agentflow.toml</code>.`),
  );
