// The page of one workflow run. It shows the steps, the decisions that are waiting for the user,
// and the changes and check results that the user needs in order to decide.

import { confirmAddTask, dagRemedies } from "../actions/dag.js";
import { mergeNotice } from "../actions/merge-status.js";
import { dagSubject, reviewPanel, taskSubject } from "../actions/review-form.js";
import {
  confirmApprove,
  confirmDeny,
  confirmStartWorkflow,
  confirmWorkflowControl,
  stepsAfterApproval,
} from "../actions/workflow-run.js";
import { get } from "../api.js";
import { humanize, shortCommit, timeLeft } from "../format.js";
import { link } from "../route.js";
import { button, notice, panel, propertyList } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { checkList, outcomeBadge, workflowRunOutcome } from "../ui/outcome.js";
import { DagChanges } from "./dag-changes.js";
import { TaskChanges } from "./task-changes.js";
import { recordView, stepList } from "./workflow-steps.js";

/** @import { Evidence, PendingDecision, RenderedReview } from "../types.js" */
/** @import { Page, Route } from "../ui-types.js" */

/**
 * The heading for each kind of decision that a step can wait for.
 * @type {Record<string, string>}
 */
const DECISION_HEADINGS = {
  review: "Your review is needed",
  approval: "Your approval is needed",
  agent: "Your approval is needed to start an agent",
  external: "Your approval is needed to repeat an interrupted operation",
};

/** @param {Evidence} details */
const titleOf = ({ run, task, dag }) => task?.title ?? dag?.title ?? run.workflow_id;

/**
 * Returns whether the workflow run has not ended yet.
 * @param {Evidence} details
 */
const isOpen = ({ run }) => ["planned", "running", "paused"].includes(run.state);

/**
 * Renders a step that is waiting for the user's decision, with its Deny and Approve buttons.
 * @param {Evidence} details
 * @param {PendingDecision} question
 * @param {RenderedReview | undefined} review The DAG's review data, if the workflow run is about a DAG's
 *   current commit.
 */
function pendingDecisionView(details, question, review) {
  const { node_id, kind, required_role: role, expires_at, merges } = question;
  const terms = [
    `Step “${node_id}”`,
    role && `as ${role}`,
    expires_at && `expires in ${timeLeft(expires_at)}`,
  ];
  const approveButton = button(
    [icon("check"), "Approve"],
    () => confirmApprove(details, question, merges ? review : undefined),
    { key: "p", className: "primary" },
  );
  return html`<section class="decision" data-tone="accent" aria-label="Step ${node_id}">
    <span class="tile">${icon("shield")}</span>
    <div class="grow">
      <h2>${DECISION_HEADINGS[kind] ?? question.reason}</h2>
      <p class="muted">${terms.filter(Boolean).join(" · ")}</p>
      ${stepsAfterApproval(question)}
    </div>
    <div class="actions">
      ${button("Deny", () => confirmDeny(details, question), { key: "r" })} ${approveButton}
    </div>
  </section>`;
}

/** @param {Evidence} details */
const workflowDetails = ({ run, task, dag, commit }) =>
  propertyList([
    ["Task", task && html`<a href=${link("task", task.task_id)}>${task.title}</a>`],
    ["DAG", dag && html`<a href=${link("review", dag.dag_id)}>${dag.title}</a>`],
    ["Lands on", dag && html`<span class="mono">${task ? dag.branch : dag.base_branch}</span>`],
    ["Commit", commit && html`<span class="mono copyable">${shortCommit(commit)}</span>`],
    ["Workflow", `${run.workflow_id}, revision ${run.revision}`],
  ]);

/**
 * @param {Evidence} details
 * @param {string} label
 * @param {Parameters<typeof confirmWorkflowControl>[2]} action
 */
const controlButton = (details, label, action, className = "") =>
  button(label, () => confirmWorkflowControl(titleOf(details), details.run.run_id, action), {
    className,
  });

/**
 * Renders the Cancel, Pause and Wake buttons of a workflow run that has not ended.
 * @param {Evidence} details
 */
function controlButtons(details) {
  const { run, is_paused } = details;
  const waitingSteps = run.steps.filter(
    ({ type, state }) => type === "wait" && state === "waiting",
  );
  const wakeButtons = waitingSteps.map(({ node_id }) =>
    button(waitingSteps.length > 1 ? `Wake ${node_id}` : "Wake", () =>
      confirmWorkflowControl(titleOf(details), run.run_id, "wake", node_id),
    ),
  );
  const pauseButton = is_paused ? nothing : controlButton(details, "Pause", "pause", "plain");
  return html`<div class="actions">
    ${controlButton(details, "Cancel run", "cancel", "plain")}${pauseButton}${wakeButtons}
  </div>`;
}

/**
 * Renders a notice if the workflow run is paused or cannot start steps for another reason.
 * @param {Evidence} details
 */
function pauseNotice(details) {
  const { run, is_paused } = details;
  if (run.halted) return notice("rework", "parked", "No step can start", run.halted);
  const text = "No step starts until you resume it, even if a step is approved in the meantime.";
  const controls = controlButton(details, "Resume", "resume");
  return is_paused
    ? notice("rework", "parked", "This workflow run is paused", text, { controls })
    : nothing;
}

/**
 * Renders a notice for a workflow run that ended without success. It says why, and what the user
 * can do next, which the server reports as `aftermath`.
 * @param {Evidence} details
 */
function endNotice(details) {
  const { run, task, aftermath } = details;
  if (run.state === "succeeded") return nothing;
  const runAgainButton = button(
    "Run again",
    () => confirmStartWorkflow(titleOf(details), { run: run.run_id }),
    { className: "primary" },
  );
  /** @type {Record<Evidence["aftermath"], [string, unknown?]>} */
  const adviceByAftermath = {
    free: ["", runAgainButton],
    held: [
      "The work stays held, and cannot land, until a new workflow run succeeds or you release it.",
      [controlButton(details, "Release", "release", "plain"), runAgainButton],
    ],
    required: [
      "The project requires this workflow, so the work cannot land until a new workflow run succeeds.",
      runAgainButton,
    ],
    sent_back: ["The task was sent back to its worker."],
    replaced: ["A newer workflow run has replaced this one."],
    finished: [task ? `The task is ${task.state}.` : "The DAG has ended."],
  };
  const [text, controls] = adviceByAftermath[aftermath];
  const tone = workflowRunOutcome(run) === "failed" ? "failed" : "rework";
  const failed = tone === "failed" && run.steps.find(({ state }) => state === "failed");
  const heading = failed
    ? `The step “${failed.node_id}” failed`
    : humanize(run.failure_reason ?? run.state);
  return notice(tone, "alert", heading, text, { controls });
}

/**
 * Renders the review panel for a task, if denying `question` would send the task back.
 * @param {Evidence} details
 * @param {PendingDecision | undefined} question
 */
function taskReviewPanel(details, question) {
  if (!details.task || !question) return nothing;
  return reviewPanel(
    taskSubject(details.task.task_id),
    button("Deny with this review", () => confirmDeny(details, question)),
  );
}

/**
 * Renders the review panel for a DAG, whose comments become a follow-up task.
 * @param {RenderedReview} review
 */
const dagReviewPanel = (review) =>
  reviewPanel(
    dagSubject(review.dag_id),
    button("Send as a follow-up task", () =>
      confirmAddTask(review, "Address the review's comments"),
    ),
  );

/** @type {Page} */
export function workflowRunPage() {
  const taskChanges = new TaskChanges();
  const dagChanges = new DagChanges();
  /**
   * The fingerprint of each waiting step when this page first showed it. A different fingerprint
   * later means that what the user is deciding on has changed.
   * @type {Map<string, string>}
   */
  const firstFingerprints = new Map();

  /**
   * Loads the changes that the workflow run is about. If its task or DAG is still at the same
   * commit, they are shown as on that task's or DAG's own page. Otherwise only the diff is shown.
   * @param {Route} route
   * @param {Evidence} details
   * @returns {Promise<{main: () => unknown, side: () => unknown, review?: RenderedReview, reloadAfterMs?: number, onArrival?: () => void}>}
   */
  async function loadWork(route, details) {
    const { task, dag, commit, is_about_dag } = details;
    const { project } = route;
    if (commit && dag && is_about_dag) {
      const shown = await dagChanges.load(route, dag.dag_id);
      if (shown.review.commit === commit) return shown;
    } else if (commit && task) {
      const shown = await taskChanges.load(
        route,
        await get("task", { project, task: task.task_id }),
      );
      if (shown.commit === commit) return shown;
    }
    return dagChanges.loadEarlier(project, details);
  }

  return async (route) => {
    const details = await get("run", { project: route.project, run: route.id });
    const { run, questions } = details;
    const work = await loadWork(route, details);
    for (const { node_id, fingerprint } of questions)
      if (!firstFingerprints.has(node_id)) firstFingerprints.set(node_id, fingerprint);
    const hasChanged = questions.some(
      ({ node_id, fingerprint }) => firstFingerprints.get(node_id) !== fingerprint,
    );
    const warning = "What you are asked to approve changed while this page was open";
    const checks = details.checks.map(({ name, passed, detail }) => ({
      name,
      passed,
      output: detail,
    }));
    const input = recordView(details.input);
    const outcome = questions.length && !details.is_paused ? "waiting" : workflowRunOutcome(run);
    const decisionThatSendsBack = questions.find((question) => question.denial_sends_back);
    const view = () =>
      html`<div class="page">
        <nav class="breadcrumb" aria-label="Breadcrumb">
          <a href=${link("runs")}>Workflows</a>${icon("chevron")}<span class="id"
            >${run.run_id}</span
          >
        </nav>
        <header class="page-head">
          <h1>${titleOf(details)}</h1>
          ${outcomeBadge(outcome)}<span class="grow"></span
          >${isOpen(details) ? controlButtons(details) : nothing}
        </header>
        ${hasChanged ? notice("review", "alert", warning, "Read it again before you decide.") : nothing}
        ${isOpen(details) ? pauseNotice(details) : endNotice(details)}
        ${work.review && isOpen(details) ? mergeNotice(work.review, dagRemedies(work.review)) : nothing}
        ${questions.map((question) => pendingDecisionView(details, question, work.review))}
        <div class="split">
          <div class="stack">
            ${panel("Steps", stepList(run.steps, details.commit))} ${work.main()}
          </div>
          <div class="stack side">
            ${taskReviewPanel(details, decisionThatSendsBack)}
            ${work.review && !work.review.has_ended ? dagReviewPanel(work.review) : nothing}
            ${checks.length && !work.review ? panel("Checks", checkList(checks)) : nothing}
            ${work.side()} ${input ? panel("Input", input) : nothing}
            ${panel("Details", workflowDetails(details))}
          </div>
        </div>
      </div>`;
    return {
      title: titleOf(details),
      view,
      reloadAfterMs: isOpen(details) ? work.reloadAfterMs : undefined,
      onArrival: work.onArrival,
    };
  };
}
