// The ways on from each thing that needs a person. The Inbox, a task's page and a DAG's page offer the same ones.

import { get, post } from "../api.js";
import { discardDraft, saveDrafts } from "../drafts.js";
import { currentRoute, link } from "../route.js";
import { draftBox, submitOnCtrlEnter, valuesOf } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { button, notice } from "../ui/parts.js";
import { toast, toastFailure } from "../ui/toast.js";
import { addTask, close, sync } from "./dag.js";
import { edit } from "./edit.js";
import { ofTask } from "./review.js";
import { control, runWorkflow } from "./run.js";
import { runControl } from "./runner.js";
import { assign, cancel, dropDependencies, retry } from "./task.js";

/** @import { Need, Status, Story } from "../types.js" */

/** @type {Record<Need["kind"], {label: string, tone: string, picture: import("../ui/icons.js").IconName}>} */
export const KINDS = {
  question: { label: "Question", tone: "accent", picture: "question" },
  approval: { label: "Approval", tone: "accent", picture: "shield" },
  review: { label: "Review", tone: "review", picture: "eye" },
  red: { label: "Red branch", tone: "failed", picture: "failed" },
  halted: { label: "Halted", tone: "rework", picture: "parked" },
  stale: { label: "Stale", tone: "rework", picture: "clock" },
  parked: { label: "Parked", tone: "parked", picture: "parked" },
  stuck: { label: "Stuck", tone: "parked", picture: "alert" },
  merge: { label: "Merge", tone: "done", picture: "merge" },
};

/**
 * Only a merge that was tried has a time.
 * @param {Need} need
 */
export const isFailedMerge = ({ kind, since }) => kind === "merge" && since !== null;

/** @param {Need} need */
export function destination({ run_id, task_id, dag_id }) {
  if (run_id) return link("run", run_id);
  return task_id ? link("task", task_id) : dag_id ? link("review", dag_id) : link("activity");
}

/**
 * For a dialog that has to know more of the task than a list does.
 * @param {Need} need
 * @param {(story: Story) => void} open
 */
const withStory = (need, open) => () =>
  get("task", { project: currentRoute().project, task: need.task_id }).then(open, toastFailure);

/** @param {Need} need */
function heldControls({ title, task_id, run_id, cause }) {
  if (cause?.type !== "held") return undefined;
  if (!run_id)
    return [button("Start the workflow", () => runWorkflow(title, { workflow: cause.workflow_id, task: task_id }))];
  if (cause.halt === "ended") return [button("Run again", () => runWorkflow(title, { run: run_id }))];
  if (cause.halt === "paused") return [button("Resume", () => control(title, run_id, "resume"))];
  if (cause.halt === "asleep") return [button("Wake", () => control(title, run_id, "wake"))];
  return [button("Cancel the run", () => control(title, run_id, "cancel"))];
}

/**
 * A verdict is not among them: that is given on the page which shows the work.
 * @param {Need} need
 * @param {Status} status
 * @returns {unknown[]}
 */
export function controlsFor(need, status) {
  const { kind, cause, task_id } = need;
  const dag = status.dags.find(({ dag_id }) => dag_id === need.dag_id);
  const giveUp = button("Cancel", () => cancel(need), { look: "plain" });
  if (kind === "approval" || kind === "review" || kind === "question") return [];
  if (cause?.type === "no_dag") return [giveUp];
  if (cause?.type === "no_worker") return [button("Give it a worker", withStory(need, assign)), giveUp];
  if (cause?.type === "dead_dependencies")
    return [button("Drop the dependency", () => dropDependencies(need, cause.ids)), giveUp];
  const held = heldControls(need);
  if (held) return held;
  if (task_id && kind !== "red")
    return [button("Retry", () => retry(need)), button("Edit", withStory(need, edit)), giveUp];
  if (!dag) return [];
  const [syncing, closing] = [button("Sync", () => sync(dag)), button("Close", () => close(dag), { look: "plain" })];
  const reviewing = html`<a class="button primary" href=${link("review", dag.dag_id)}>Review and merge</a>`;
  if (kind === "merge" && !isFailedMerge(need)) return [reviewing, syncing, closing];
  if (kind === "merge") return [syncing, button("Add a task", () => addTask(dag)), closing];
  const running = runControl(dag, status.team, { retry: need.command.includes(" --retry ") });
  const adding = button("Add a task", () => addTask(dag, kind === "red" ? "Make the checks pass" : ""));
  return [running, adding, syncing, closing];
}

/** @param {Need} need */
export function answerForm({ task_id, title, detail }) {
  const draft = { subject: ofTask(task_id), slot: "answer" };
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const fields = valuesOf(event.target);
    if (!fields) return;
    try {
      await saveDrafts();
      await post("answer", { task: task_id, answer: fields.comment, question: detail });
      discardDraft(draft);
      toast("Answered. The task is back in the queue.");
    } catch (error) {
      toastFailure(error);
    }
  }
  return html`<form class="answer" aria-label="Answer for ${title}" @submit=${submit} @keydown=${submitOnCtrlEnter}>
    ${draftBox({ ...draft, label: "Your answer", required: true })}<button class="button primary">Answer</button>
  </form>`;
}

/**
 * A need, whole, on the page of its task or DAG.
 * @param {Need} need
 * @param {Status} status
 */
export function needNotice(need, status) {
  const { label, tone, picture } = KINDS[need.kind];
  if (need.kind === "question")
    return notice(tone, picture, "Its agent asks", need.detail, { below: answerForm(need) });
  const [headline = "", ...output] = need.detail.split("\n");
  const run = need.run_id ? html`<a class="button" href=${link("run", need.run_id)}>Show the run</a>` : nothing;
  return notice(tone, picture, label, headline, {
    output: output.join("\n"),
    controls: [controlsFor(need, status), run],
  });
}
