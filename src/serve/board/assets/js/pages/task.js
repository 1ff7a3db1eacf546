// One task: what was asked, what was done, and what a person can do about it.

import { get } from "../api.js";
import { count, elapsed, shortCommit } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { facts, notice, panel, tags, when, worker } from "../ui/parts.js";
import { badge } from "../ui/standing.js";
import { taskActions } from "./task-actions.js";
import { Changes, checksTab, criteria, diaryTab, historyTab, loadLogTab, overviewTab } from "./task-tabs.js";

/** @import { Status, Story } from "../types.js" */

const LOG_RELOAD_MS = 700;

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
  return facts([
    ["Worker", story.worker && worker(story.worker)],
    ["Agent", code(story.agent_id)],
    ["Held for", story.standing === "running" && story.held_since && elapsed(story.held_since)],
    ["Sent back", story.review_cycle && count(story.review_cycle, "time")],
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
  const own = status.needs.filter((need) => need.task_id === story.task_id);
  return [
    story.parked ? notice("parked", "parked", "Parked until you reassign it", story.parked) : nothing,
    story.returned ? notice("rework", "rework", "Why it came back", story.returned) : nothing,
    own.map(({ kind, detail }) => (kind === "stale" ? notice("rework", "clock", "Stale", detail) : nothing)),
    own.map(({ kind, detail }) => (kind === "stuck" ? notice("parked", "alert", "Stuck", detail) : nothing)),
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
  return async (route) => {
    const { project, id, query } = route;
    /** @type {Story} */
    const story = await get("task", { project, task: id });
    firstTab ||= story.standing === "review" ? "changes" : "overview";
    firstCommit ??= story.commit;
    const tab = query.tab ?? firstTab;

    /** @type {() => unknown} */
    let content = () =>
      (tab === "history" ? historyTab : tab === "diary" ? diaryTab : tab === "checks" ? checksTab : overviewTab)(story);
    if (tab === "changes") {
      const { commit, view } = await changes.load(project, id, story.commit);
      // A submission may have come between the two requests. Only the commit on the screen may be passed.
      story.commit = commit;
      content = () => view;
    } else if (tab === "log") {
      content = await loadLogTab(route, story);
    }

    const replaced =
      story.standing === "review" && firstCommit && story.commit !== firstCommit
        ? notice(
            "review",
            "alert",
            "Another commit was submitted while this page was open",
            "The changes shown are the new ones.",
          )
        : nothing;
    const view = (/** @type {Status} */ status) =>
      html`<div class="page">
        ${trail(story, status)}
        <header class="page-head">
          <h1>${story.title}</h1>
          ${badge(story.standing)}<span class="grow"></span>${taskActions(project, story)}
        </header>
        ${replaced} ${troubles(story, status)} ${tabBar(story, tab)}
        <div class="split">
          <div class="stack">${content()}</div>
          <div class="stack">${tab === "changes" ? criteria(story) : nothing}${panel("Details", details(story))}</div>
        </div>
      </div>`;
    const logGrows = tab === "log" && story.attempts.some(({ outcome }) => outcome === "running");
    return { title: story.title, view, reloadAfterMs: logGrows ? LOG_RELOAD_MS : undefined };
  };
}
