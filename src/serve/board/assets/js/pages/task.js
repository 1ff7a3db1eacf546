// One task: what was asked, what was done, and what a person can do about it.

import { edit } from "../actions/edit.js";
import { needNotice } from "../actions/needs.js";
import { ofTask, reviewPanel } from "../actions/review.js";
import { cancel, pass, reassign, rework } from "../actions/task.js";
import { get } from "../api.js";
import { count, dollars, elapsed, shortCommit } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { showFirstMatch } from "../ui/matches.js";
import { button, facts, notice, panel, tags, when, worker } from "../ui/parts.js";
import { CHORES, badge } from "../ui/standing.js";
import { loadLogTab } from "./agent.js";
import { Changes } from "./task-changes.js";
import { checksTab, criteria, diaryTab, historyTab, overviewTab } from "./task-tabs.js";

/** @import { Route, Status, Story } from "../types.js" */
/** @typedef {{main: () => unknown, side?: () => unknown, reloadAfterMs?: number}} Tab */

/** @param {Story} story */
function actions(story) {
  const allows = (/** @type {string} */ transition) => story.transitions.includes(transition);
  const passing = allows("pass") && button([icon("check"), "Pass"], () => pass(story), { key: "p", look: "primary" });
  const workflow =
    story.holding_run &&
    !story.need &&
    html`<a class="button primary" href=${link("run", story.holding_run)} data-key="p"
      >${icon("shield")}Open its workflow</a
    >`;
  const controls = [
    allows("cancel") && button("Cancel task", () => cancel(story), { key: "x", look: "plain" }),
    allows("cancel") && button("Edit task", () => edit(story), { key: "e", look: "plain" }),
    allows("reassign") && button("Reassign", () => reassign(story), { key: "a", look: "plain" }),
    allows("rework") && button([icon("rework"), "Rework"], () => rework(story), { key: "r" }),
    story.is_held ? workflow : passing,
  ];
  return html`<div class="actions of-task">${controls.map((control) => control || nothing)}</div>`;
}

/**
 * @param {Story} story
 * @param {string} current
 */
function tabBar(story, current) {
  /** @type {[string, string, number][]} */
  const tabs = [
    ["overview", "Overview", 0],
    ["changes", "Changes", 0],
    ["history", "History", story.history.length],
    ["diary", "Diary", story.diary_passages.length],
    ["checks", "Checks", story.checks.length],
    ["log", "Agent log", story.attempts.length],
  ];
  return html`<nav class="tabs" aria-label="Parts of the task">
    ${tabs.map(
      ([tab, label, amount], at) =>
        html`<a href=${link("task", story.task_id, { tab })} aria-current=${tab === current} data-key=${at + 1}>
          ${label}${amount ? html`<span class="count">${amount}</span>` : nothing}
        </a>`,
    )}
  </nav>`;
}

/** @param {Story} story */
function details(story) {
  const code = (/** @type {string | null} */ text) => text && html`<span class="mono copyable">${text}</span>`;
  const graph = html`<a href=${link("dag", story.dag_id, { around: story.task_id })}>Show in graph</a>`;
  const cost = story.attempts.reduce((sum, { cost_usd }) => sum + (cost_usd ?? 0), 0);
  return facts([
    ["Worker", story.worker && worker(story.worker)],
    ["Agent", code(story.agent_id)],
    ["Held for", story.standing === "running" && story.held_since && elapsed(story.held_since)],
    ["Sent back", story.review_cycle && count(story.review_cycle, "time")],
    ["Cost", cost && dollars(cost)],
    ["Priority", story.priority],
    ["Tags", story.tags.length && tags(story.tags)],
    ["Files", story.output_files.length && story.output_files.map(code)],
    ["Commit", story.commit && code(shortCommit(story.commit))],
    ["Landed as", story.landed_commit && code(shortCommit(story.landed_commit))],
    ["Branch", story.worktree_path && code(story.task_branch)],
    ["Worktree", code(story.worktree_path)],
    ["Created", when(story.created_at)],
    ["DAG", story.dag_id && graph],
  ]);
}

/**
 * @param {Story} story
 * @param {Status} status
 */
function troubles(story, status) {
  const { need, chore, reviewer, returned } = story;
  // A list has room for only the start of a long reason.
  const whole = need && { ...need, detail: story.parked ?? story.question ?? need.detail };
  const busy = chore ? CHORES[chore] : reviewer && !need && `${reviewer} is reviewing it`;
  return [
    whole && whole.kind !== "review" ? needNotice(whole, status) : nothing,
    busy ? notice("running", "running", busy, "") : nothing,
    returned ? notice("rework", "rework", "Why it came back", returned) : nothing,
  ];
}

/**
 * @param {Story} story
 * @param {Status} status
 */
function trail({ dag_id, task_id }, status) {
  const dag = status.dags.find((each) => each.dag_id === dag_id);
  return html`<nav class="trail" aria-label="Breadcrumb">
    <a class="clip" href=${dag ? link("dag", dag_id) : link("tasks")}>${dag?.title ?? "Tasks"}</a
    >${icon("chevron")}<span class="id">${task_id}</span>
  </nav>`;
}

/** @type {import("../types.js").Page} */
export function task() {
  const changes = new Changes();
  let firstTab = "";
  /** @type {string | null} */
  let firstCommit = null;

  /**
   * @param {string} name
   * @param {Route} route
   * @param {Story} story
   * @returns {Promise<Tab>}
   */
  async function loadTab(name, route, story) {
    if (name === "log") return loadLogTab(route, story);
    if (name === "history") return { main: () => historyTab(story) };
    if (name === "diary") return { main: () => diaryTab(story) };
    if (name === "checks") return { main: () => checksTab(story) };
    if (name !== "changes") return { main: () => overviewTab(story, route.query.q ?? "") };
    const { commit, ...tab } = await changes.load(route, story);
    // A submission may have come between the two requests. Only the commit on the screen may be passed.
    story.commit = commit;
    const sending = button("Send this review", () => rework(story));
    const review = () => (story.transitions.includes("rework") ? reviewPanel(ofTask(story.task_id), sending) : nothing);
    return { ...tab, side: () => [review(), tab.side(), criteria(story)] };
  }

  return async (route) => {
    /** @type {Story} */
    const story = await get("task", { project: route.project, task: route.id });
    firstTab ||= story.state === "review_pending" ? "changes" : "overview";
    firstCommit ??= story.commit;
    const name = route.query.tab ?? firstTab;
    const tab = await loadTab(name, route, story);
    const isReplaced = story.state === "review_pending" && firstCommit && story.commit !== firstCommit;
    const warning = "Another commit was submitted while this page was open";
    const view = (/** @type {Status} */ status) =>
      html`<div class="page">
        ${trail(story, status)}
        <header class="page-head">
          <h1>${story.title}</h1>
          ${badge({ standing: story.standing, need: story.need?.kind })}<span class="grow"></span>${actions(story)}
        </header>
        ${isReplaced ? notice("review", "alert", warning, "The changes shown are the new ones.") : nothing}
        ${troubles(story, status)} ${tabBar(story, name)}
        <div class="split">
          <div class="stack">${tab.main()}</div>
          <div class="stack side">${tab.side?.()}${panel("Details", details(story))}</div>
        </div>
      </div>`;
    return { title: story.title, view, reloadAfterMs: tab.reloadAfterMs, onArrival: showFirstMatch };
  };
}
