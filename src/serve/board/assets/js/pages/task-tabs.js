// The tabs of the task page.

import { get } from "../api.js";
import { diffElement } from "../diff/view.js";
import { duration, words } from "../format.js";
import { variant } from "../route.js";
import { feed } from "../ui/feed.js";
import { html, nothing } from "../ui/html.js";
import { checkList, outcomeMark } from "../ui/outcome.js";
import { empty, notice, panel, plainText, remainder, taskRow, when } from "../ui/parts.js";
import { passageView, prose } from "../ui/prose.js";

/** @import { Attempt, Card, Diff, Route, Story } from "../types.js" */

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
 * @param {Card[]} cards
 * @param {number} total
 */
const related = (heading, cards, total) =>
  total ? panel(heading, [cards.map(taskRow), remainder(cards.length, total)]) : nothing;

/** @param {Story} story */
export function overviewTab(story) {
  const text = story.description_html
    ? html`<div class="padded">${prose(story.description_html)}</div>`
    : html`<p class="quiet">This task has no description.</p>`;
  return [
    panel("Description", text),
    criteria(story),
    related("Depends on", story.depends_on, story.depends_on_total),
    related("Needed by", story.dependents, story.dependents_total),
  ];
}

/** Loads a task's diff, again only when another commit has been submitted. */
export class Changes {
  /** @type {{commit: string | null, view: unknown} | undefined} */
  #loaded;

  /**
   * @param {string} project
   * @param {string} task
   * @param {string | null} commit the one expected; the answer names the one that its view shows
   */
  async load(project, task, commit) {
    if (this.#loaded?.commit === commit) return this.#loaded;
    /** @type {Diff} */
    const diff = await get("diff", { project, task });
    const cut = notice(
      "rework",
      "alert",
      "Only the start of this diff is shown",
      "It is too large for a page. `agentflow show` prints all of it.",
    );
    const none = diff.commit
      ? empty("doc", "No changes", "The task was submitted without changing a file.")
      : empty("doc", "Nothing submitted yet", "The diff appears here when the worker submits.");
    const view = diff.text ? [diff.is_whole ? nothing : cut, diffElement(diff.text)] : panel("Changes", none);
    return (this.#loaded = { commit: diff.commit, view });
  }
}

/** @param {Story} story */
export const historyTab = ({ history }) => panel("What happened", feed(history, { namesTasks: false }));

/** @param {Story} story */
export const diaryTab = ({ diary_passages: notes }) =>
  panel(
    "What the worker wrote",
    notes.length
      ? notes.map(passageView)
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

/**
 * @param {Attempt} attempt
 * @param {boolean} current
 */
function attemptRow({ id, role, runtime, model, outcome, started_at, ended_at, cost_usd }, current) {
  const took = duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
  const details = [words(outcome), runtime, model, took, cost_usd === null ? "" : `$${cost_usd.toFixed(2)}`];
  return html`<a class="row" href=${variant({ attempt: String(id) })} aria-current=${current} data-item>
    ${outcomeMark(outcome)}<b>${words(role)}</b
    ><span class="grow clip muted">${details.filter(Boolean).join(" · ")}</span>${when(started_at)}
  </a>`;
}

/**
 * @param {Route} route
 * @param {Story} story
 */
export async function loadLogTab({ project, query }, { attempts }) {
  const chosen = attempts.find(({ id }) => String(id) === query.attempt) ?? attempts.at(-1);
  if (!chosen) {
    return () =>
      panel(
        "Attempts",
        empty("terminal", "No agent log", html`Logs are kept for the agents that <code>agentflow run</code> starts.`),
      );
  }
  const { text } = await get("log", { project, attempt: chosen.id });
  const summary = chosen.summary
    ? panel("How it ended", html`<p class="padded">${plainText(chosen.summary)}</p>`)
    : nothing;
  const log = html`<div class="log" tabindex="0"><pre>${text || "Nothing printed."}</pre></div>`;
  return () => [
    panel(
      "Attempts",
      attempts.map((attempt) => attemptRow(attempt, attempt === chosen)),
    ),
    summary,
    panel("Log", log),
  ];
}
