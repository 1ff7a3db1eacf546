// The first page: what waits for a person, who is at work, and how far the project is.

import { KINDS, answerForm, controlsFor, destination } from "../actions/needs.js";
import { get } from "../api.js";
import { dollars, elapsed, timeLeft, uncoloured } from "../format.js";
import { link, variant } from "../route.js";
import { feed } from "../ui/feed.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty, notice, panel, plainText, remainder, when, worker } from "../ui/parts.js";
import { CHORES, fraction, hasEnded, legend, mark, percentDone, progressBar, total } from "../ui/standing.js";

/** @import { DagSummary, Entry, Held, Landings, LiveRun, Need, Status, Team } from "../types.js" */

const RECENT_EVENTS = 10;
const NEEDS_AT_ONCE = 50;
/** Agents write their logs without a word to the database. */
const TEAM_RELOAD_MS = 800;

/**
 * @param {Need} need
 * @param {Status} status
 */
function needRow(need, status) {
  const { label, tone, picture } = KINDS[need.kind];
  const asks = need.kind === "question";
  const controls = controlsFor(need, status);
  return html`<div class="need-item">
    <a class="row two-lines need" href=${destination(need)} data-item>
      <span class="tile" data-tone=${tone}>${icon(picture)}</span>
      <span class="grow"
        ><b class="clip">${need.title}</b
        >${asks ? plainText(need.detail) : html`<span class="excerpt">${uncoloured(need.detail)}</span>`}</span
      >
      ${need.since ? when(need.since) : nothing}<span class="badge" data-tone=${tone}>${label}</span>
    </a>
    ${asks ? answerForm(need) : controls.length ? html`<div class="actions">${controls}</div>` : nothing}
  </div>`;
}

/**
 * @param {Held} held
 * @param {Status} status
 * @param {Team} team
 */
function heldRow(held, { needs }, team) {
  const need = needs.find(({ task_id }) => task_id === held.task_id)?.kind;
  const step = team.agents.find(({ task_id }) => task_id === held.task_id)?.step;
  const role = held.standing === "review" && "Reviewing";
  const doing = held.chore ? CHORES[held.chore] : [role, step].filter(Boolean).join(": ");
  const address = link("task", held.task_id, step === undefined ? {} : { tab: "log" });
  return html`<a class="row two-lines" href=${address} data-item>
    ${mark({ standing: held.standing, need })}
    <span class="grow"><b class="clip">${held.title}</b><span class="clip muted">${doing}</span></span>
    <span class="id">${held.agent_id}</span>${worker(held.worker)}<span class="span">${elapsed(held.since)}</span>
  </a>`;
}

/**
 * @param {Landings} landings
 * @param {Status} status
 */
function queueView({ branch, lock_holder, queue }, { held, needs }) {
  /** @type {(id: string, at: number) => unknown} */
  const row = (id, at) =>
    html`<a class="row" href=${link("task", id)} data-item>
      <span class="count">${at + 1}</span>
      <span class="grow clip">${[...held, ...needs].find(({ task_id }) => task_id === id)?.title ?? id}</span>
      <span class="id">${id}</span>
    </a>`;
  return html`<p class="row muted">
      ${icon("branch")}<span class="grow mono path">${branch}</span>${lock_holder && `Locked by ${lock_holder}`}
    </p>
    ${queue.map(row)}`;
}

/**
 * @param {LiveRun} run
 * @param {Status} status
 * @param {Team} team
 */
function runNotice(
  { dag_id, runtime, started_at, cost_usd, max_cost_usd, jobs, waits, is_staying },
  status,
  { agents },
) {
  const title = status.dags.find((dag) => dag.dag_id === dag_id)?.title;
  const budget = max_cost_usd === null ? "" : ` of ${dollars(max_cost_usd)}`;
  const cost = cost_usd !== null && `${dollars(cost_usd)}${budget} so far`;
  const line = [title, runtime, `for ${elapsed(started_at)}`, cost].filter(Boolean).join(" · ");
  const waiting = waits.map(({ why, until }) => `${why}\nIt tries again in ${timeLeft(until)}.`);
  if (waiting.length) return notice("rework", "clock", "A run is waiting out a fault", [line, ...waiting].join("\n"));
  if (is_staying) return notice("accent", "parked", "A run is waiting for you", line);
  const turns = jobs
    .filter(({ activity }) => activity === "awaiting_turn")
    .map(({ task_id }) => `${task_id} waits for another task to land first.`);
  const untasked = agents.filter(({ task_id }) => !task_id).map(({ step }) => `On the whole DAG: ${step}`);
  return notice("running", "running", "A run is under way", [line, ...untasked, ...turns].join("\n"));
}

/** @param {DagSummary} dag */
const dagRow = (dag) =>
  html`<a class="row dag-row" href=${link("dag", dag.dag_id)} data-item>
    <b class="clip">${dag.title}</b>
    <span class="muted">${total(dag.progress) ? fraction(dag.progress) : "No tasks"}</span>${progressBar(dag.progress)}
  </a>`;

/**
 * @param {Status} status
 * @param {Team} team
 */
const overall = ({ progress }, { cost_usd }) =>
  html`<section class="overall" aria-label="Progress">
    <p>
      <b>${percentDone(progress)}%</b> ${fraction(progress)} tasks done
      ${cost_usd ? html`· <span class="strong">${dollars(cost_usd)}</span> spent` : nothing}
    </p>
    ${legend(progress)}${progressBar(progress)}
  </section>`;

/**
 * @param {Status} status
 * @param {Need[]} needs
 * @param {number} most of each kind
 */
function needsPanel(status, needs, most) {
  const none = empty("check", "Nothing needs you", "Questions, approvals, reviews and stuck tasks appear here.");
  const rows = repeat(
    needs,
    ({ kind, task_id, dag_id, run_id }) => [kind, task_id, dag_id, run_id].join(" "),
    (need) => needRow(need, status),
  );
  const more = remainder(needs.length, status.needs_total, variant({ most: String(most + NEEDS_AT_ONCE) }));
  return panel("Needs you", needs.length ? [rows, more] : none, status.needs_total);
}

/**
 * @param {Status} status
 * @param {Team} team
 */
function workPanel(status, team) {
  const { held, held_total } = status;
  const rows = repeat(
    held,
    (task) => task.task_id,
    (task) => heldRow(task, status, team),
  );
  const more = remainder(held.length, held_total, link("tasks"));
  return panel("At work", held.length ? [rows, more] : html`<p class="quiet">No agent holds a task.</p>`, held_total);
}

/** @type {import("../types.js").Page} */
export const inbox =
  () =>
  async ({ project, query }) => {
    const most = Number(query.most) || NEEDS_AT_ONCE;
    /** @type {[Entry[], Team, Need[] | undefined]} */
    const [recent, team, longer] = await Promise.all([
      get("feed", { project, most: RECENT_EVENTS }),
      get("team", { project }),
      query.most ? get("needs", { project, most }) : undefined,
    ]);
    const noDag = html`<p class="quiet">None is open. Start one with <code>agentflow run "GOAL"</code></p>`;
    const noEvent = html`<p class="quiet">Nothing has happened yet.</p>`;
    const view = (/** @type {Status} */ status) => {
      const queues = status.landings.map((landings) => queueView(landings, status));
      const open = status.dags.filter((dag) => !hasEnded(dag) && dag.status !== "cancelled");
      return html`<div class="page">
        <header class="page-head">
          <h1>Inbox</h1>
          <span class="tag" title="Phase">${status.phase_name}</span>
        </header>
        ${total(status.progress) ? overall(status, team) : nothing}
        ${team.runs.map((run) => runNotice(run, status, team))}
        <div class="split wide-side">
          <div class="stack">
            ${needsPanel(status, longer ?? status.needs, most)} ${workPanel(status, team)}
            ${queues.length ? panel("Landing queue", queues) : nothing}
          </div>
          <div class="stack">
            ${panel("Open DAGs", open.length ? repeat(open, (dag) => dag.dag_id, dagRow) : noDag)}
            ${panel("Latest", recent.length ? feed(recent, { namesSubjects: true }) : noEvent)}
          </div>
        </div>
      </div>`;
    };
    const isLive = team.runs.length > 0 || team.agents.length > 0;
    return { title: "Inbox", view, reloadAfterMs: isLive ? TEAM_RELOAD_MS : undefined };
  };
