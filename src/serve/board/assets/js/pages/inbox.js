// The first page: what waits for a person, who is at work, and how far the project is.

import { get } from "../api.js";
import { elapsed } from "../format.js";
import { link } from "../route.js";
import { feed } from "../ui/feed.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty, panel, remainder, when, worker } from "../ui/parts.js";
import { fraction, legend, mark, percentDone, progressBar, total } from "../ui/standing.js";

/** @import { DagSummary, Entry, Held, Need, Status } from "../types.js" */

const RECENT_EVENTS = 10;

/** @type {Record<Need["kind"], {label: string, tone: string, picture: import("../ui/icons.js").IconName}>} */
const KINDS = {
  approval: { label: "Approval", tone: "accent", picture: "shield" },
  review: { label: "Review", tone: "review", picture: "eye" },
  stale: { label: "Stale", tone: "rework", picture: "clock" },
  parked: { label: "Parked", tone: "parked", picture: "parked" },
  stuck: { label: "Stuck", tone: "parked", picture: "alert" },
  merge: { label: "Merge", tone: "done", picture: "merge" },
};

/** @param {Need} need */
function destination({ run_id, task_id, dag_id }) {
  if (run_id) return link("run", run_id);
  return task_id ? link("task", task_id) : link("dag", dag_id);
}

/** @param {Need} need */
function needRow(need) {
  const { label, tone, picture } = KINDS[need.kind];
  return html`<a class="row need" href=${destination(need)} data-item>
    <span class="tile" data-tone=${tone}>${icon(picture)}</span>
    <span class="grow"
      ><b class="clip">${need.title}</b><span class="clip muted" title=${need.detail}>${need.detail}</span></span
    >
    ${need.since ? when(need.since) : nothing}<span class="badge" data-tone=${tone}>${label}</span>
  </a>`;
}

/** @param {Held} held */
const heldRow = (held) =>
  html`<a class="row" href=${link("task", held.task_id)} data-item>
    ${mark(held.standing)}<span class="grow clip">${held.title}</span>
    <span class="id">${held.agent_id}</span>${worker(held.worker)}<span class="span">${elapsed(held.since)}</span>
  </a>`;

/** @param {DagSummary} dag */
const dagRow = (dag) =>
  html`<a class="row dag-row" href=${link("dag", dag.dag_id)} data-item>
    <b class="clip">${dag.title}</b>
    <span class="muted">${total(dag.progress) ? fraction(dag.progress) : "No tasks"}</span>${progressBar(dag.progress)}
  </a>`;

/**
 * @param {Status} status
 * @param {Entry[]} recent
 */
function view(status, recent) {
  const { needs, held, progress } = status;
  const open = status.dags.filter((dag) => !dag.merged_commit && dag.status !== "cancelled");
  const needRows = needs.length
    ? [
        repeat(needs, (need, at) => `${need.kind} ${need.task_id || at}`, needRow),
        remainder(needs.length, status.needs_total),
      ]
    : empty("check", "Nothing needs you", "Approvals, reviews, and stale or stuck tasks appear here.");
  const heldRows = held.length
    ? [repeat(held, (task) => task.task_id, heldRow), remainder(held.length, status.held_total)]
    : html`<p class="quiet">No agent holds a task.</p>`;
  const overall = html`<section class="overall" aria-label="Progress">
    <p><b>${percentDone(progress)}%</b> ${fraction(progress)} tasks done</p>
    ${legend(progress)}${progressBar(progress)}
  </section>`;
  const noDag = html`<p class="quiet">None is open. Ask your agent for <code>/agentflow goal …</code></p>`;
  return html`<div class="page">
    <header class="page-head">
      <h1>Inbox</h1>
      <span class="tag" title="Phase">${status.phase_name}</span>
    </header>
    ${total(progress) ? overall : nothing}
    <div class="split wide-side">
      <div class="stack">
        ${panel("Needs you", needRows, status.needs_total)} ${panel("At work", heldRows, status.held_total)}
      </div>
      <div class="stack">
        ${panel("Open DAGs", open.length ? repeat(open, (dag) => dag.dag_id, dagRow) : noDag)}
        ${panel("Latest", recent.length ? feed(recent, { namesTasks: true }) : html`<p class="quiet">Nothing has happened yet.</p>`)}
      </div>
    </div>
  </div>`;
}

/** @type {import("../types.js").Page} */
export const inbox =
  () =>
  async ({ project }) => {
    const recent = await get("feed", { project, most: RECENT_EVENTS });
    return { title: "Inbox", view: (status) => view(status, recent) };
  };
