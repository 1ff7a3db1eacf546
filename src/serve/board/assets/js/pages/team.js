// The part of the Inbox that shows a team at work: the runs, the agents and the landing queues.

import { idleWork, runControl, stopControl } from "../actions/runner.js";
import { dollars, elapsed, timeLeft } from "../format.js";
import { link } from "../route.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { notice, panel, remainder, worker } from "../ui/parts.js";
import { CHORES, mark } from "../ui/standing.js";
import { roleOf } from "./agent.js";

/** @import { Agent, Held, Landings, LiveRun, Status } from "../types.js" */

const MOST_IDLE_DAGS = 3;

/**
 * @param {LiveRun} run
 * @param {Status} status
 */
function runNotice({ dag_id, runtime, started_at, cost_usd, max_cost_usd, jobs, waits, is_staying }, { dags, team }) {
  const dag = dags.find((each) => each.dag_id === dag_id);
  const budget = max_cost_usd === null ? "" : ` of ${dollars(max_cost_usd)}`;
  const cost = cost_usd !== null && `${dollars(cost_usd)}${budget} so far`;
  const line = [dag?.title, runtime, `for ${elapsed(started_at)}`, cost].filter(Boolean).join(" · ");
  const more = { controls: dag && stopControl(dag, team) };
  const waiting = waits.map(({ why, until }) => `${why}\nIt tries again in ${timeLeft(until)}.`);
  if (waiting.length)
    return notice("rework", "clock", "A run is waiting out a fault", [line, ...waiting].join("\n"), more);
  if (is_staying) return notice("accent", "parked", "A run is waiting for you", line, more);
  const turns = jobs
    .filter(({ activity }) => activity === "awaiting_turn")
    .map(({ task_id }) => `${task_id} waits for another task to land first.`);
  return notice("running", "running", "A run is under way", [line, ...turns].join("\n"), more);
}

/** @param {Status} status */
export function runNotices(status) {
  const { dags, needs, team } = status;
  // A halted run has its own row, which says why.
  const halted = needs.filter(({ kind }) => kind === "halted").map(({ dag_id }) => dag_id);
  const idle = dags.filter((dag) => idleWork(dag, team) && !halted.includes(dag.dag_id)).slice(0, MOST_IDLE_DAGS);
  return [
    team.runs.map((run) => runNotice(run, status)),
    idle.map((dag) =>
      notice("ready", "ready", "Work is waiting for a run", `${dag.title} · ${idleWork(dag, team)} can start`, {
        controls: runControl(dag, team, { look: "primary" }),
      }),
    ),
  ];
}

/**
 * @param {Held} held
 * @param {Status} status
 */
function heldRow(held, { needs, team }) {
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
 * @param {Agent} agent a planner or a final reviewer, which holds no task
 * @param {Status} status
 */
function consultantRow(agent, { dags }) {
  const title = [roleOf(agent), dags.find(({ dag_id }) => dag_id === agent.dag_id)?.title].filter(Boolean).join(": ");
  return html`<a class="row two-lines" href=${link("agent", String(agent.id))} data-item>
    ${mark({ standing: agent.role === "planner" ? "running" : "review" })}
    <span class="grow"><b class="clip">${title}</b><span class="clip muted">${agent.step}</span></span>
    <span class="id">${agent.runtime}</span><span class="span">${elapsed(agent.started_at)}</span>
  </a>`;
}

/** @param {Status} status */
export function workPanel(status) {
  const { held, held_total, team } = status;
  const consultants = team.agents.filter(({ task_id }) => !task_id);
  const rows = [
    consultants.map((agent) => consultantRow(agent, status)),
    repeat(
      held,
      (task) => task.task_id,
      (task) => heldRow(task, status),
    ),
    remainder(held.length, held_total, link("tasks")),
  ];
  const total = held_total + consultants.length;
  return panel("At work", total ? rows : html`<p class="quiet">No agent is at work.</p>`, total);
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

/** @param {Status} status */
export function queuePanel(status) {
  const queues = status.landings.map((landings) => queueView(landings, status));
  return queues.length ? panel("Landing queue", queues) : nothing;
}
