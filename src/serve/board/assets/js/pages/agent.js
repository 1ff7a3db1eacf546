// Shows the log of an attempt, which is one execution of an agent that agentflow launched. The log
// of a task's agent is a tab on the task page. Planners and final reviewers have no task, so their
// logs get a page of their own.

import { get } from "../api.js";
import { dollars, duration, humanize } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import { emptyState, panel, plainText, relativeTime } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { outcomeBadge, outcomeIcon } from "../ui/outcome.js";

/** @import { Attempt, Log, RenderedTask } from "../types.js" */
/** @import { Page, Route, Status } from "../ui-types.js" */

/** How often to reload the log of a running agent. */
const RELOAD_MS = 700;

/**
 * Returns the label for an agent's role. A reviewer without a task reviews the whole DAG.
 * @param {Attempt} attempt
 */
export const roleLabel = ({ role, task_id }) =>
  role === "reviewer" && !task_id ? "Final review" : humanize(role);

/**
 * Returns the runtime, model, duration and cost of an attempt as one line.
 * @param {Attempt} attempt
 */
function attemptDetails({ runtime, model, started_at, ended_at, cost_usd }) {
  const took = duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
  return [runtime, model, took, cost_usd !== null && dollars(cost_usd)].filter(Boolean).join(" · ");
}

/**
 * Renders an attempt as a row that links to its log.
 * @param {Attempt} attempt
 * @param {string} href
 */
const attemptRow = (attempt, href, current = false) =>
  html`<a class="row two-lines" href=${href} aria-current=${current} data-item>
    ${outcomeIcon(attempt.outcome)}
    <span class="grow">
      <b>${roleLabel(attempt)}</b
      ><span class="truncate muted">${humanize(attempt.outcome)} · ${attemptDetails(attempt)}</span>
    </span>
    ${relativeTime(attempt.started_at)}
  </a>`;

/** @param {Log} log */
function logPanels({ attempt, lines, is_cut, printed_at }) {
  const cutNote = html`<li data-kind="result">
    Earlier output is left out. <code>agentflow task logs</code> prints all of it.
  </li>`;
  const isDeleted = !printed_at && attempt.outcome !== "running";
  const placeholder = isDeleted ? "The log no longer exists." : "The agent has printed nothing.";
  const list = html`<div class="log" tabindex="0">
    <ol>
      ${is_cut ? cutNote : nothing}
      ${lines.map(({ kind, text }) => html`<li class="lines" data-kind=${kind}>${text}</li>`)}
    </ol>
  </div>`;
  return [
    attempt.summary
      ? panel("Summary", html`<p class="padded scrollable">${plainText(attempt.summary)}</p>`)
      : nothing,
    panel("Log", lines.length ? list : html`<p class="placeholder">${placeholder}</p>`),
  ];
}

/** @param {Log} log */
const reloadInterval = ({ attempt }) => (attempt.outcome === "running" ? RELOAD_MS : undefined);

/**
 * Loads the "Agent log" tab of a task. It shows the attempt that the URL names, or else the latest
 * one.
 * @param {Route} route
 * @param {RenderedTask} story
 */
export async function loadLogTab({ project, query }, { attempts }) {
  const chosen = attempts.find(({ id }) => String(id) === query.attempt) ?? attempts.at(-1);
  if (!chosen) {
    const explanation = html`Logs are kept only for the agents that
      <code>agentflow run</code> starts.`;
    return { main: () => panel("Attempts", emptyState("terminal", "No agent log", explanation)) };
  }
  const log = await get("log", { project, attempt: chosen.id });
  const rows = () =>
    attempts.map((attempt) =>
      attemptRow(attempt, linkWithQuery({ attempt: String(attempt.id) }), attempt === chosen),
    );
  return {
    main: () => logPanels(log),
    side: () => panel("Attempts", rows()),
    reloadAfterMs: reloadInterval(log),
  };
}

/** @type {Page} */
export const agentPage =
  () =>
  async ({ project, id }) => {
    const log = await get("log", { project, attempt: Number(id) });
    const title = roleLabel(log.attempt);
    const view = (/** @type {Status} */ { dags }) => {
      const dag = dags.find(({ dag_id }) => dag_id === log.dag_id);
      return html`<div class="page narrow">
        <nav class="breadcrumb" aria-label="Breadcrumb">
          <a class="truncate" href=${dag ? link("review", dag.dag_id) : link("inbox")}
            >${dag?.title ?? "Inbox"}</a
          >${icon("chevron")}<span class="id">${log.attempt.agent_id}</span>
        </nav>
        <header class="page-head">
          <h1>${title}</h1>
          ${outcomeBadge(log.attempt.outcome)}<span class="muted"
            >${attemptDetails(log.attempt)}</span
          >
        </header>
        ${logPanels(log)}
      </div>`;
    };
    return { title, view, reloadAfterMs: reloadInterval(log) };
  };
