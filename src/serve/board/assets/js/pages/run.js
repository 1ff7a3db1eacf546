// One workflow run: its steps, and the evidence that a decision rests on.

import { addTask, cautions, sync } from "../actions/dag.js";
import { ofDag, ofTask, reviewPanel } from "../actions/review.js";
import { approve, consequences, control, deny, runWorkflow } from "../actions/run.js";
import { get } from "../api.js";
import { shortCommit, timeLeft, words } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { checkList, outcomeBadge, runOutcome } from "../ui/outcome.js";
import { button, facts, notice, panel } from "../ui/parts.js";
import { Proposal, mergeNotice } from "./proposal.js";
import { recordView, stepList } from "./run-steps.js";
import { Changes } from "./task-changes.js";

/** @import { DagReview, Evidence, Question, Route } from "../types.js" */

/** @type {Record<string, string>} */
const HEADINGS = {
  review: "Your review is needed",
  approval: "Your approval is needed",
  agent: "An agent waits for your leave to start",
  external: "An interrupted operation waits for your leave to run again",
};

/** @param {Evidence} evidence */
const titleOf = ({ run, task, dag }) => task?.title ?? dag?.title ?? run.workflow_id;

/** @param {DagReview} review */
const syncing = (review) => button("Sync", () => sync(review));

/** @param {Evidence} evidence */
const isOpen = ({ run }) => ["planned", "running", "paused"].includes(run.state);

/**
 * @param {Evidence} evidence
 * @param {Question} question
 * @param {DagReview | undefined} review
 */
function questionView(evidence, question, review) {
  const { node_id, kind, required_role: role, expires_at, merges } = question;
  const terms = [`Step “${node_id}”`, role && `as ${role}`, expires_at && `expires in ${timeLeft(expires_at)}`];
  if (merges && review?.merge?.status === "clean") terms.push(`merges cleanly into ${review.base_branch}`);
  const warnings = merges && review ? [cautions(review), mergeNotice(review, syncing(review))] : nothing;
  return html`<section class="question" data-tone="accent" aria-label="Step ${node_id}">
    <span class="tile">${icon("shield")}</span>
    <div class="grow">
      <h2>${HEADINGS[kind] ?? question.reason}</h2>
      <p class="muted">${terms.filter(Boolean).join(" · ")}</p>
      ${consequences(question)} ${merges && review ? html`<div>${cautions(review)}</div>` : nothing}
    </div>
    <div class="actions">
      ${button("Deny", () => deny(evidence, question), { key: "r" })}
      ${button([icon("check"), "Approve"], () => approve(evidence, question, warnings), { key: "p", look: "primary" })}
    </div>
  </section>`;
}

/** @param {Evidence} evidence */
const details = ({ run, task, dag, commit }) =>
  facts([
    ["Task", task && html`<a href=${link("task", task.task_id)}>${task.title}</a>`],
    ["DAG", dag && html`<a href=${link("review", dag.dag_id)}>${dag.title}</a>`],
    ["Lands on", dag && html`<span class="mono">${task ? dag.branch : dag.base_branch}</span>`],
    ["Commit", commit && html`<span class="mono copyable">${shortCommit(commit)}</span>`],
    ["Workflow", `${run.workflow_id}, revision ${run.revision}`],
  ]);

/**
 * @param {Evidence} evidence
 * @param {string} label
 * @param {Parameters<typeof control>[2]} action
 */
const steer = (evidence, label, action, look = "") =>
  button(label, () => control(titleOf(evidence), evidence.run.run_id, action), { look });

/** @param {Evidence} evidence */
function steering(evidence) {
  const { run, is_paused } = evidence;
  const asleep = run.steps.filter(({ type, state }) => type === "wait" && state === "waiting");
  const wake = asleep.map(({ node_id }) =>
    button(asleep.length > 1 ? `Wake ${node_id}` : "Wake", () =>
      control(titleOf(evidence), run.run_id, "wake", node_id),
    ),
  );
  const pause = is_paused ? nothing : steer(evidence, "Pause", "pause", "plain");
  return html`<div class="actions">${steer(evidence, "Cancel run", "cancel", "plain")}${pause}${wake}</div>`;
}

/** @param {Evidence} evidence */
function pauseNotice(evidence) {
  const { run, is_paused } = evidence;
  if (run.halted) return notice("rework", "parked", "No step can start", run.halted);
  const text = "No step starts until it is resumed, whatever is decided meanwhile.";
  const controls = steer(evidence, "Resume", "resume");
  return is_paused ? notice("rework", "parked", "This run is paused", text, { controls }) : nothing;
}

/** @param {Evidence} evidence */
function endNotice(evidence) {
  const { run, task, aftermath } = evidence;
  if (run.state === "succeeded") return nothing;
  const again = button("Run again", () => runWorkflow(titleOf(evidence), { run: run.run_id }), { look: "primary" });
  /** @type {Record<Evidence["aftermath"], [string, unknown?]>} */
  const ways = {
    free: ["", again],
    held: ["Its work stays held until a new run succeeds.", [steer(evidence, "Release", "release", "plain"), again]],
    required: ["Its work can land only through this workflow.", again],
    sent_back: ["The task is back with its worker."],
    replaced: ["A later run has taken its place."],
    finished: [task ? `The task is ${task.state}.` : "The DAG has ended."],
  };
  const [text, controls] = ways[aftermath];
  const tone = runOutcome(run) === "failed" ? "failed" : "rework";
  const failed = tone === "failed" && run.steps.find(({ state }) => state === "failed");
  const heading = failed ? `The step “${failed.node_id}” failed` : words(run.failure_reason ?? run.state);
  return notice(tone, "alert", heading, text, { controls });
}

/**
 * @param {Evidence} evidence
 * @param {Question | undefined} question
 */
function reviewOfTask(evidence, question) {
  if (!evidence.task || !question) return nothing;
  return reviewPanel(
    ofTask(evidence.task.task_id),
    button("Deny with this review", () => deny(evidence, question)),
  );
}

/** @param {DagReview} review */
const reviewOfDag = (review) =>
  reviewPanel(
    ofDag(review.dag_id),
    button("Send as a follow-up task", () => addTask(review, "Address the review's comments")),
  );

/** @type {import("../types.js").Page} */
export function run() {
  const [changes, proposal] = [new Changes(), new Proposal()];
  /** @type {Map<string, string>} the fingerprint that each step had when this page first showed it */
  const firstSeen = new Map();

  /**
   * The work at the run's own commit, as its task's or its DAG's page shows it.
   * @param {Route} route
   * @param {Evidence} evidence
   * @returns {Promise<{main: () => unknown, side: () => unknown, review?: DagReview, reloadAfterMs?: number}>}
   */
  async function loadWork(route, evidence) {
    const { task, dag, commit, is_about_dag } = evidence;
    const { project } = route;
    if (commit && dag && is_about_dag) {
      const shown = await proposal.load(route, dag.dag_id);
      if (shown.review.commit === commit) return shown;
    } else if (commit && task) {
      const shown = await changes.load(route, await get("task", { project, task: task.task_id }));
      if (shown.commit === commit) return shown;
    }
    return proposal.loadEarlier(project, evidence);
  }

  return async (route) => {
    /** @type {Evidence} */
    const evidence = await get("run", { project: route.project, run: route.id });
    const { run, questions } = evidence;
    const work = await loadWork(route, evidence);
    for (const { node_id, fingerprint } of questions) if (!firstSeen.has(node_id)) firstSeen.set(node_id, fingerprint);
    const changed = questions.some(({ node_id, fingerprint }) => firstSeen.get(node_id) !== fingerprint);
    const warning = "What you are asked about changed while this page was open";
    const checks = evidence.checks.map(({ name, passed, detail }) => ({ name, passed, output: detail }));
    const input = recordView(evidence.input);
    const outcome = questions.length && !evidence.is_paused ? "waiting" : runOutcome(run);
    const sendingBack = questions.find((question) => question.denial_sends_back);
    const view = () =>
      html`<div class="page">
        <nav class="trail" aria-label="Breadcrumb">
          <a href=${link("runs")}>Workflows</a>${icon("chevron")}<span class="id">${run.run_id}</span>
        </nav>
        <header class="page-head">
          <h1>${titleOf(evidence)}</h1>
          ${outcomeBadge(outcome)}<span class="grow"></span>${isOpen(evidence) ? steering(evidence) : nothing}
        </header>
        ${changed ? notice("review", "alert", warning, "Read it again before you decide.") : nothing}
        ${isOpen(evidence) ? pauseNotice(evidence) : endNotice(evidence)}
        ${work.review && isOpen(evidence) ? mergeNotice(work.review, syncing(work.review)) : nothing}
        ${questions.map((question) => questionView(evidence, question, work.review))}
        <div class="split">
          <div class="stack">${panel("Steps", stepList(run.steps))} ${work.main()}</div>
          <div class="stack side">
            ${reviewOfTask(evidence, sendingBack)}
            ${work.review && !work.review.has_ended ? reviewOfDag(work.review) : nothing}
            ${checks.length && !work.review ? panel("Checks", checkList(checks)) : nothing} ${work.side()}
            ${input ? panel("Input", input) : nothing} ${panel("Details", details(evidence))}
          </div>
        </div>
      </div>`;
    return { title: titleOf(evidence), view, reloadAfterMs: isOpen(evidence) ? work.reloadAfterMs : undefined };
  };
}
