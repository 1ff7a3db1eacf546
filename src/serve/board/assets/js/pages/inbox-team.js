// The parts of the Inbox that show current activity: the runners (`agentflow run`), the working
// agents, and the queues of tasks that are waiting to land on a branch.

import { runButton, stopButton, workAwaitingRunner } from "../actions/runner.js";
import { dollars, elapsed, timeLeft, withLocalTimes } from "../format.js";
import { link } from "../route.js";
import { moreRow, notice, panel, workerLabel } from "../ui/components.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { ACTIVITY_LABELS, statusIcon } from "../ui/task-status.js";
import { roleLabel } from "./agent.js";

/** @import { ActiveTask, Agent, LandingQueue, LiveRun } from "../types.js" */
/** @import { Status } from "../ui-types.js" */

/** The maximum number of "Work is waiting for a run" notices. */
const MAX_IDLE_DAGS = 3;
/** How long an agent must print nothing before its row says so. */
const SILENCE_MS = 60_000;

/**
 * Renders for how long an agent has printed nothing, once that is unusual.
 * @param {Agent | undefined} agent
 */
function silenceBadge(agent) {
  const since = agent && (agent.printed_at ?? agent.started_at);
  return since && Date.now() - Date.parse(since) > SILENCE_MS
    ? html`<span class="badge" data-tone="rework">Silent for ${elapsed(since)}</span>`
    : nothing;
}

/**
 * Renders the status of an active runner: waiting after an error, waiting for the user, or working.
 * @param {LiveRun} run
 * @param {Status} status
 */
function runNotice(
  { dag_id, runtime, started_at, cost_usd, max_cost_usd, jobs, waits, is_staying },
  { dags, team },
) {
  const dag = dags.find((candidate) => candidate.dag_id === dag_id);
  const budget = max_cost_usd === null ? "" : ` of ${dollars(max_cost_usd)}`;
  const cost = cost_usd !== null && `${dollars(cost_usd)}${budget} so far`;
  const summary = [dag?.title, runtime, `for ${elapsed(started_at)}`, cost]
    .filter(Boolean)
    .join(" · ");
  const options = { controls: dag && stopButton(dag, team) };
  const waiting = waits.map(
    ({ why, until }) => `${withLocalTimes(why)}\nThe run will try again in ${timeLeft(until)}.`,
  );
  if (waiting.length)
    return notice(
      "rework",
      "clock",
      "A run is waiting to retry after an error",
      [summary, ...waiting].join("\n"),
      options,
    );
  if (is_staying) return notice("accent", "parked", "A run is waiting for you", summary, options);
  const queuedTasks = jobs
    .filter(({ activity }) => activity === "awaiting_turn")
    .map(({ task_id }) => `${task_id} is waiting for another task to land first.`);
  return notice(
    "running",
    "running",
    "A run is in progress",
    [summary, ...queuedTasks].join("\n"),
    options,
  );
}

/**
 * Renders a notice for each active runner, and for DAGs that have ready tasks but no runner.
 * @param {Status} status
 */
export function runNotices(status) {
  const { dags, needs, team } = status;
  // Skip DAGs whose last run halted. They already have an inbox item that explains why.
  const halted = needs.filter(({ kind }) => kind === "halted").map(({ dag_id }) => dag_id);
  const idle = dags
    .filter((dag) => workAwaitingRunner(dag, status) && !halted.includes(dag.dag_id))
    .slice(0, MAX_IDLE_DAGS);
  return [
    team.runs.map((run) => runNotice(run, status)),
    idle.map((dag) =>
      notice(
        "ready",
        "ready",
        "Work is waiting for a run",
        `${dag.title} · ${workAwaitingRunner(dag, status)} can start`,
        {
          controls: runButton(dag, team, { className: "primary" }),
        },
      ),
    ),
  ];
}

/**
 * Renders a task that an agent has claimed, with what the agent is doing now.
 * @param {ActiveTask} task
 * @param {Status} status
 */
function claimedTaskRow(task, { needs, team }) {
  const inboxKind = needs.find(({ task_id }) => task_id === task.task_id)?.kind;
  const agent = team.agents.find(({ task_id }) => task_id === task.task_id);
  const step = agent?.step;
  const role = task.standing === "review" && "Reviewing";
  const activity = task.chore
    ? ACTIVITY_LABELS[task.chore]
    : [role, step].filter(Boolean).join(": ");
  const href = link("task", task.task_id, step === undefined ? {} : { tab: "log" });
  return html`<a class="row two-lines" href=${href} data-item>
    ${statusIcon({ standing: task.standing, need: inboxKind })}
    <span class="grow"
      ><b class="truncate">${task.title}</b><span class="truncate muted">${activity}</span></span
    >
    ${task.chore ? nothing : silenceBadge(agent)}
    <span class="id">${task.agent_id}</span>${workerLabel(task.worker)}<span class="duration"
      >${elapsed(task.since)}</span
    >
  </a>`;
}

/**
 * Renders a planner or a final reviewer. These agents work on a whole DAG and own no task.
 * @param {Agent} agent
 * @param {Status} status
 */
function dagAgentRow(agent, { dags }) {
  const title = [roleLabel(agent), dags.find(({ dag_id }) => dag_id === agent.dag_id)?.title]
    .filter(Boolean)
    .join(": ");
  return html`<a class="row two-lines" href=${link("agent", String(agent.id))} data-item>
    ${statusIcon({ standing: agent.role === "planner" ? "running" : "review" })}
    <span class="grow"
      ><b class="truncate">${title}</b><span class="truncate muted">${agent.step}</span></span
    >
    ${silenceBadge(agent)}
    <span class="id">${agent.runtime}</span
    ><span class="duration">${elapsed(agent.started_at)}</span>
  </a>`;
}

/**
 * Renders the "At work" panel. In the server's status, `held` lists the claimed tasks.
 * @param {Status} status
 */
export function workingAgentsPanel(status) {
  const { held, held_total, team } = status;
  const dagAgents = team.agents.filter(({ task_id }) => !task_id);
  const rows = [
    dagAgents.map((agent) => dagAgentRow(agent, status)),
    repeat(
      held,
      (task) => task.task_id,
      (task) => claimedTaskRow(task, status),
    ),
    moreRow(held.length, held_total, link("tasks")),
  ];
  const total = held_total + dagAgents.length;
  return panel(
    "At work",
    total ? rows : html`<p class="placeholder">No agent is working.</p>`,
    total,
  );
}

/**
 * Renders the tasks that are waiting to land on one branch, in order.
 * @param {LandingQueue} landings
 * @param {Status} status
 */
function landingQueueView({ branch, lock_holder, queue }, { held, needs }) {
  /** @type {(id: string, at: number) => unknown} */
  const row = (id, index) =>
    html`<a class="row" href=${link("task", id)} data-item>
      <span class="count">${index + 1}</span>
      <span class="grow truncate"
        >${[...held, ...needs].find(({ task_id }) => task_id === id)?.title ?? id}</span
      >
      <span class="id">${id}</span>
    </a>`;
  return html`<p class="row muted">
      ${icon("branch")}<span class="grow mono path">${branch}</span
      >${lock_holder && `Locked by ${lock_holder}`}
    </p>
    ${queue.map(row)}`;
}

/** @param {Status} status */
export function landingQueuePanel(status) {
  const queues = status.landings.map((landings) => landingQueueView(landings, status));
  return queues.length ? panel("Landing queue", queues) : nothing;
}
