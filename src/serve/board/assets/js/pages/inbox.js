// The Inbox, which is the board's start page. It shows what is waiting for the user, which agents
// are working, and the project's progress.

import { awaitsReply, commandNotices } from "../actions/commands.js";
import { newGoalButton } from "../actions/goals.js";
import {
  INBOX_KINDS,
  answerDraft,
  answerForm,
  inboxItemButtons,
  inboxItemLink,
} from "../actions/inbox-items.js";
import { pullRequestNotice } from "../actions/pull-request.js";
import { workAwaitingRunner } from "../actions/runner.js";
import { get } from "../api.js";
import { stripAnsi, totalCost, withLocalTimes } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import { emptyState, moreRow, panel, plainText, relativeTime } from "../ui/components.js";
import { unsentDraftsPanel } from "../ui/draft-list.js";
import { feed } from "../ui/feed.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import {
  doneOfTotal,
  hasEnded,
  percentDone,
  progressBar,
  progressLegend,
  totalTasks,
} from "../ui/task-status.js";
import { landingQueuePanel, runNotices, workingAgentsPanel } from "./inbox-team.js";

/** @import { DagOverview, InboxItem } from "../types.js" */
/** @import { Page, Status } from "../ui-types.js" */

const RECENT_EVENTS = 10;
const ITEMS_PER_PAGE = 50;

/**
 * @param {InboxItem} item
 * @param {Status} status
 */
function inboxItemRow(item, status) {
  const { label, tone, iconName } = INBOX_KINDS[item.kind];
  const isQuestion = item.kind === "question";
  const controls = inboxItemButtons(item, status);
  const detail = isQuestion
    ? plainText(item.detail)
    : html`<span class="excerpt">${withLocalTimes(stripAnsi(item.detail))}</span>`;
  const actions = controls.length ? html`<div class="actions">${controls}</div>` : nothing;
  return html`<div class="inbox-item">
    <a class="row two-lines badged" href=${inboxItemLink(item)} data-item>
      <span class="tile" data-tone=${tone}>${icon(iconName)}</span>
      <span class="grow"><b class="truncate">${item.title}</b>${detail}</span>
      ${item.since ? relativeTime(item.since) : nothing}<span class="badge" data-tone=${tone}
        >${label}</span
      >
    </a>
    ${isQuestion ? answerForm(item) : actions}
  </div>`;
}

/** @param {DagOverview} dag */
const dagRow = (dag) =>
  html`<a class="row dag-row" href=${link("dag", dag.dag_id)} data-item>
    <b class="truncate">${dag.title}</b>
    <span class="muted">${totalTasks(dag.progress) ? doneOfTotal(dag.progress) : "No tasks"}</span
    >${progressBar(dag.progress)}
  </a>`;

/** @param {Status} status */
const projectProgress = ({ progress, team }) =>
  html`<section class="project-progress" aria-label="Progress">
    <p>
      <b>${percentDone(progress)}%</b> ${doneOfTotal(progress)} tasks done
      ${team.cost_usd ? html`· <span class="strong">${totalCost(team)}</span> spent` : nothing}
    </p>
    ${progressLegend(progress)}${progressBar(progress)}
  </section>`;

/**
 * Renders the "Needs you" panel, which lists the inbox items.
 * @param {Status} status
 * @param {InboxItem[]} items
 * @param {number} limit The current limit on items of each kind. The "more" link raises it.
 */
function inboxPanel(status, items, limit) {
  const heading =
    status.team.commands.some(awaitsReply) ||
    status.dags.some((dag) => workAwaitingRunner(dag, status))
      ? "Nothing else needs you"
      : "Nothing needs you";
  const emptyMessage = emptyState(
    "check",
    heading,
    "Questions, approvals, reviews and stuck tasks appear here.",
  );
  const rows = repeat(
    items,
    ({ kind, task_id, dag_id, run_id }) => [kind, task_id, dag_id, run_id].join(" "),
    (item) => inboxItemRow(item, status),
  );
  const more = moreRow(
    items.length,
    status.needs_total,
    linkWithQuery({ most: String(limit + ITEMS_PER_PAGE) }),
  );
  return panel("Needs you", items.length ? [rows, more] : emptyMessage, status.needs_total);
}

/** @type {Page} */
export const inboxPage =
  () =>
  async ({ project, query }) => {
    const limit = Number(query.most) || ITEMS_PER_PAGE;
    const [recent, extendedItems] = await Promise.all([
      get("feed", { project, most: RECENT_EVENTS }),
      // The status already includes the first page of items.
      query.most ? get("needs", { project, most: limit }) : undefined,
    ]);
    const noDag = html`<p class="placeholder">No DAG is open. Press New goal to start one.</p>`;
    const noEvent = html`<p class="placeholder">Nothing has happened yet.</p>`;
    const view = (/** @type {Status} */ status) => {
      const open = status.dags.filter((dag) => !hasEnded(dag) && dag.status !== "cancelled");
      const items = extendedItems ?? status.needs;
      const answers = items.filter(({ kind }) => kind === "question").map(answerDraft);
      const drafts = unsentDraftsPanel((draft) =>
        answers.some(({ subject, slot }) => subject === draft.subject && slot === draft.slot),
      );
      return html`<div class="page">
        <header class="page-head">
          <h1>Inbox</h1>
          <span class="tag" title="Phase">${status.phase_name}</span>
          <span class="grow"></span>${newGoalButton(status.team)}
        </header>
        ${totalTasks(status.progress) ? projectProgress(status) : nothing}
        ${commandNotices(status.team.commands)} ${runNotices(status)}
        ${open.map((dag) => pullRequestNotice(dag, status.team))}
        <div class="split wide-side">
          <div class="stack">
            ${inboxPanel(status, items, limit)} ${workingAgentsPanel(status)}
            ${landingQueuePanel(status)} ${drafts}
          </div>
          <div class="stack">
            ${panel("Open DAGs", open.length ? repeat(open, (dag) => dag.dag_id, dagRow) : noDag)}
            ${panel("Latest", recent.length ? feed(recent, { showsSubjects: true }) : noEvent)}
          </div>
        </div>
      </div>`;
    };
    return { title: "Inbox", view, showsTeam: true };
  };
