// The first page: what waits for a person, who is at work, and how far the project is.

import { KINDS, answerForm, controlsFor, destination } from "../actions/needs.js";
import { idleWork } from "../actions/runner.js";
import { get } from "../api.js";
import { dollars, uncoloured } from "../format.js";
import { link, variant } from "../route.js";
import { feed } from "../ui/feed.js";
import { html, nothing, repeat } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { empty, panel, plainText, remainder, when } from "../ui/parts.js";
import { fraction, hasEnded, legend, percentDone, progressBar, total } from "../ui/standing.js";
import { queuePanel, runNotices, workPanel } from "./team.js";

/** @import { DagSummary, Entry, Need, Status } from "../types.js" */

const RECENT_EVENTS = 10;
const NEEDS_AT_ONCE = 50;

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

/** @param {DagSummary} dag */
const dagRow = (dag) =>
  html`<a class="row dag-row" href=${link("dag", dag.dag_id)} data-item>
    <b class="clip">${dag.title}</b>
    <span class="muted">${total(dag.progress) ? fraction(dag.progress) : "No tasks"}</span>${progressBar(dag.progress)}
  </a>`;

/** @param {Status} status */
const overall = ({ progress, team: { cost_usd } }) =>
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
  const heading = status.dags.some((dag) => idleWork(dag, status.team))
    ? "Nothing else needs you"
    : "Nothing needs you";
  const none = empty("check", heading, "Questions, approvals, reviews and stuck tasks appear here.");
  const rows = repeat(
    needs,
    ({ kind, task_id, dag_id, run_id }) => [kind, task_id, dag_id, run_id].join(" "),
    (need) => needRow(need, status),
  );
  const more = remainder(needs.length, status.needs_total, variant({ most: String(most + NEEDS_AT_ONCE) }));
  return panel("Needs you", needs.length ? [rows, more] : none, status.needs_total);
}

/** @type {import("../types.js").Page} */
export const inbox =
  () =>
  async ({ project, query }) => {
    const most = Number(query.most) || NEEDS_AT_ONCE;
    /** @type {[Entry[], Need[] | undefined]} */
    const [recent, longer] = await Promise.all([
      get("feed", { project, most: RECENT_EVENTS }),
      query.most ? get("needs", { project, most }) : undefined,
    ]);
    const noDag = html`<p class="quiet">None is open. Start one with <code>agentflow run "GOAL"</code></p>`;
    const noEvent = html`<p class="quiet">Nothing has happened yet.</p>`;
    const view = (/** @type {Status} */ status) => {
      const open = status.dags.filter((dag) => !hasEnded(dag) && dag.status !== "cancelled");
      return html`<div class="page">
        <header class="page-head">
          <h1>Inbox</h1>
          <span class="tag" title="Phase">${status.phase_name}</span>
        </header>
        ${total(status.progress) ? overall(status) : nothing} ${runNotices(status)}
        <div class="split wide-side">
          <div class="stack">
            ${needsPanel(status, longer ?? status.needs, most)} ${workPanel(status)} ${queuePanel(status)}
          </div>
          <div class="stack">
            ${panel("Open DAGs", open.length ? repeat(open, (dag) => dag.dag_id, dagRow) : noDag)}
            ${panel("Latest", recent.length ? feed(recent, { namesSubjects: true }) : noEvent)}
          </div>
        </div>
      </div>`;
    };
    return { title: "Inbox", view, showsTeam: true };
  };
