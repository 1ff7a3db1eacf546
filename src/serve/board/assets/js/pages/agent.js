// What a spawned agent said and did: as a tab of its task, or as a page for a planner or a final reviewer.

import { get } from "../api.js";
import { dollars, duration, words } from "../format.js";
import { link, variant } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { outcomeBadge, outcomeMark } from "../ui/outcome.js";
import { empty, panel, plainText, when } from "../ui/parts.js";

/** @import { Attempt, Log, Route, Status, Story } from "../types.js" */

const RELOAD_MS = 700;

/** @param {Attempt} attempt */
export const roleOf = ({ role, task_id }) => (role === "reviewer" && !task_id ? "Final review" : words(role));

/** @param {Attempt} attempt */
function details({ runtime, model, started_at, ended_at, cost_usd }) {
  const took = duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
  return [runtime, model, took, cost_usd !== null && dollars(cost_usd)].filter(Boolean).join(" · ");
}

/**
 * @param {Attempt} attempt
 * @param {string} address
 */
export const attemptRow = (attempt, address, current = false) =>
  html`<a class="row two-lines" href=${address} aria-current=${current} data-item>
    ${outcomeMark(attempt.outcome)}
    <span class="grow">
      <b>${roleOf(attempt)}</b><span class="clip muted">${words(attempt.outcome)} · ${details(attempt)}</span>
    </span>
    ${when(attempt.started_at)}
  </a>`;

/** @param {Log} log */
function logPanels({ attempt, lines }) {
  const list = html`<div class="log" tabindex="0">
    <ol>
      ${lines.map(({ kind, text }) => html`<li class="lines" data-kind=${kind}>${text}</li>`)}
    </ol>
  </div>`;
  return [
    attempt.summary ? panel("How it ended", html`<p class="padded capped">${plainText(attempt.summary)}</p>`) : nothing,
    panel("Log", lines.length ? list : html`<p class="quiet">Nothing printed.</p>`),
  ];
}

/** @param {Log} log */
const reloadOf = ({ attempt }) => (attempt.outcome === "running" ? RELOAD_MS : undefined);

/**
 * @param {Route} route
 * @param {Story} story
 */
export async function loadLogTab({ project, query }, { attempts }) {
  const chosen = attempts.find(({ id }) => String(id) === query.attempt) ?? attempts.at(-1);
  if (!chosen) {
    const why = html`Logs are kept for the agents that <code>agentflow run</code> starts.`;
    return { main: () => panel("Attempts", empty("terminal", "No agent log", why)) };
  }
  /** @type {Log} */
  const log = await get("log", { project, attempt: chosen.id });
  const rows = () => attempts.map((each) => attemptRow(each, variant({ attempt: String(each.id) }), each === chosen));
  return { main: () => logPanels(log), side: () => panel("Attempts", rows()), reloadAfterMs: reloadOf(log) };
}

/** @type {import("../types.js").Page} */
export const agent =
  () =>
  async ({ project, id }) => {
    /** @type {Log} */
    const log = await get("log", { project, attempt: id });
    const title = roleOf(log.attempt);
    const view = (/** @type {Status} */ { dags }) => {
      const dag = dags.find(({ dag_id }) => dag_id === log.dag_id);
      return html`<div class="page narrow">
        <nav class="trail" aria-label="Breadcrumb">
          <a class="clip" href=${dag ? link("review", dag.dag_id) : link("inbox")}>${dag?.title ?? "Inbox"}</a
          >${icon("chevron")}<span class="id">${log.attempt.agent_id}</span>
        </nav>
        <header class="page-head">
          <h1>${title}</h1>
          ${outcomeBadge(log.attempt.outcome)}<span class="muted">${details(log.attempt)}</span>
        </header>
        ${logPanels(log)}
      </div>`;
    };
    return { title, view, reloadAfterMs: reloadOf(log) };
  };
