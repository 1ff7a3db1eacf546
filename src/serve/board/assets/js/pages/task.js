// The page of one task. It shows what was requested, the work that was done, and the actions that
// the user can take.

import { inboxItemNotice } from "../actions/inbox-items.js";
import { reviewPanel, taskSubject } from "../actions/review-form.js";
import {
  confirmCancel,
  confirmPass,
  confirmReassign,
  confirmRework,
  openTaskEditor,
} from "../actions/task.js";
import { get } from "../api.js";
import { count, dollars, elapsed, shortCommit } from "../format.js";
import { link } from "../route.js";
import {
  button,
  notice,
  panel,
  propertyList,
  relativeTime,
  tags,
  workerLabel,
} from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { scrollToFirstMatch } from "../ui/matches.js";
import { ACTIVITY_LABELS, statusBadge } from "../ui/task-status.js";
import { loadLogTab } from "./agent.js";
import { TaskChanges } from "./task-changes.js";
import { checksTab, criteriaPanel, diaryTab, historyTab, overviewTab } from "./task-tabs.js";

/** @import { RenderedTask, Transition } from "../types.js" */
/** @import { Page, Route, Status } from "../ui-types.js" */
/** @typedef {{main: () => unknown, side?: () => unknown, reloadAfterMs?: number}} Tab */

/**
 * Renders the buttons for the actions that the task's state allows. A task that a workflow holds
 * cannot be passed here, so it gets a link to the workflow run instead.
 * @param {RenderedTask} task
 */
function actionButtons(task) {
  const allows = (/** @type {Transition} */ transition) => task.transitions.includes(transition);
  const passButton =
    allows("pass") &&
    button([icon("check"), "Pass"], () => confirmPass(task), { key: "p", className: "primary" });
  const workflowLink =
    task.holding_run &&
    !task.need &&
    html`<a class="button primary" href=${link("run", task.holding_run)} data-key="p"
      >${icon("shield")}Open its workflow</a
    >`;
  const controls = [
    allows("cancel") &&
      button("Cancel task", () => confirmCancel(task), { key: "x", className: "plain" }),
    allows("cancel") &&
      button("Edit task", () => openTaskEditor(task), { key: "e", className: "plain" }),
    allows("reassign") &&
      button("Reassign", () => confirmReassign(task), { key: "a", className: "plain" }),
    allows("rework") && button([icon("rework"), "Rework"], () => confirmRework(task), { key: "r" }),
    task.is_held ? workflowLink : passButton,
  ];
  return html`<div class="actions task-actions">
    ${controls.map((control) => control || nothing)}
  </div>`;
}

/**
 * @param {RenderedTask} task
 * @param {string} current
 */
function tabBar(task, current) {
  /** @type {[string, string, number][]} */
  const tabs = [
    ["overview", "Overview", 0],
    ["changes", "Changes", 0],
    ["history", "History", task.history.length],
    ["diary", "Diary", task.diary_passages.length],
    ["checks", "Checks", task.checks.length],
    ["log", "Agent log", task.attempts.length],
  ];
  return html`<nav class="tabs" aria-label="Parts of the task">
    ${tabs.map(
      ([tab, label, amount], index) =>
        html`<a
          href=${link("task", task.task_id, { tab })}
          aria-current=${tab === current}
          data-key=${index + 1}
        >
          ${label}${amount ? html`<span class="count">${amount}</span>` : nothing}
        </a>`,
    )}
  </nav>`;
}

/** @param {RenderedTask} task */
function taskDetails(task) {
  const code = (/** @type {string | null} */ text) =>
    text && html`<span class="mono copyable">${text}</span>`;
  const graphLink = html`<a href=${link("dag", task.dag_id, { around: task.task_id })}
    >Show in graph</a
  >`;
  const cost = task.attempts.reduce((sum, { cost_usd }) => sum + (cost_usd ?? 0), 0);
  return propertyList([
    ["Worker", task.worker && workerLabel(task.worker)],
    ["Agent", code(task.agent_id)],
    ["Running for", task.standing === "running" && task.held_since && elapsed(task.held_since)],
    ["Sent back", task.review_cycle && count(task.review_cycle, "time")],
    ["Cost", cost && dollars(cost)],
    ["Priority", task.priority],
    ["Tags", task.tags.length && tags(task.tags)],
    ["Files", task.output_files.length && task.output_files.map(code)],
    ["Commit", task.commit && code(shortCommit(task.commit))],
    ["Landed as", task.landed_commit && code(shortCommit(task.landed_commit))],
    ["Branch", task.worktree_path && code(task.task_branch)],
    ["Worktree", code(task.worktree_path)],
    ["Created", relativeTime(task.created_at)],
    ["DAG", task.dag_id && graphLink],
  ]);
}

/**
 * Renders the notices above the tabs: what the task needs from the user, what is being done to it
 * now, and why it was sent back.
 * @param {RenderedTask} task
 * @param {Status} status
 */
function taskNotices(task, status) {
  const { need: inboxItem, chore, reviewer, returned } = task;
  // The inbox item has only the start of a long reason or question, so use the task's full text.
  const fullItem = inboxItem && {
    ...inboxItem,
    detail: task.parked ?? task.question ?? inboxItem.detail,
  };
  const activity = chore
    ? ACTIVITY_LABELS[chore]
    : reviewer && !inboxItem && `${reviewer} is reviewing this task`;
  const cancelledLinks = task.cancelled_ancestors.map(
    (id) => html`<a class="button" href=${link("task", id)}>${id}</a>`,
  );
  const cancelledText =
    "A task that it depends on is waiting for cancelled work. Drop that dependency in the Inbox.";
  return [
    cancelledLinks.length && !inboxItem
      ? notice("parked", "alert", "This task cannot start", cancelledText, {
          controls: cancelledLinks,
        })
      : nothing,
    fullItem && fullItem.kind !== "review" ? inboxItemNotice(fullItem, status) : nothing,
    activity ? notice("running", "running", activity, "") : nothing,
    returned ? notice("rework", "rework", "Why the task was sent back", returned) : nothing,
  ];
}

/**
 * @param {RenderedTask} task
 * @param {Status} status
 */
function breadcrumb({ dag_id, task_id }, status) {
  const dag = status.dags.find((candidate) => candidate.dag_id === dag_id);
  return html`<nav class="breadcrumb" aria-label="Breadcrumb">
    <a class="truncate" href=${dag ? link("dag", dag_id) : link("tasks")}
      >${dag?.title ?? "Tasks"}</a
    >${icon("chevron")}<span class="id">${task_id}</span>
  </nav>`;
}

/** @type {Page} */
export function taskPage() {
  const changes = new TaskChanges();
  /**
   * The tab to show if the URL names none. It is chosen once, so that the tab does not switch when
   * the task's state changes.
   */
  let defaultTab = "";
  /**
   * The first submitted commit that this page showed, used to detect a newer submission.
   * @type {string | null}
   */
  let firstCommit = null;

  /**
   * @param {string} name
   * @param {Route} route
   * @param {RenderedTask} task
   * @returns {Promise<Tab>}
   */
  async function loadTab(name, route, task) {
    if (name === "log") return loadLogTab(route, task);
    if (name === "history") return { main: () => historyTab(task) };
    if (name === "diary") return { main: () => diaryTab(task) };
    if (name === "checks") return { main: () => checksTab(task) };
    if (name !== "changes") return { main: () => overviewTab(task, route.query.q ?? "") };
    const { commit, ...tab } = await changes.load(route, task);
    // A new commit may have been submitted between the request for the task and the request for its
    // diff. Use the diff's commit, because the user may pass only the commit on the screen.
    task.commit = commit;
    const sendButton = button("Send this review", () => confirmRework(task));
    const review = () =>
      task.transitions.includes("rework")
        ? reviewPanel(taskSubject(task.task_id), sendButton)
        : nothing;
    return { ...tab, side: () => [review(), tab.side(), criteriaPanel(task)] };
  }

  return async (route) => {
    const task = await get("task", { project: route.project, task: route.id });
    defaultTab ||= task.state === "review_pending" ? "changes" : "overview";
    firstCommit ??= task.commit;
    const name = route.query.tab ?? defaultTab;
    const tab = await loadTab(name, route, task);
    const isReplaced =
      task.state === "review_pending" && firstCommit && task.commit !== firstCommit;
    const warning = "Another commit was submitted while this page was open";
    const view = (/** @type {Status} */ status) =>
      html`<div class="page">
        ${breadcrumb(task, status)}
        <header class="page-head">
          <h1>${task.title}</h1>
          ${statusBadge({ standing: task.standing, need: task.need?.kind })}<span
            class="grow"
          ></span
          >${actionButtons(task)}
        </header>
        ${isReplaced ? notice("review", "alert", warning, "The page now shows the new commit.") : nothing}
        ${taskNotices(task, status)} ${tabBar(task, name)}
        <div class="split">
          <div class="stack">${tab.main()}</div>
          <div class="stack side">${tab.side?.()}${panel("Details", taskDetails(task))}</div>
        </div>
      </div>`;
    return {
      title: task.title,
      view,
      reloadAfterMs: tab.reloadAfterMs,
      onArrival: scrollToFirstMatch,
    };
  };
}
