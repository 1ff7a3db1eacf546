// How each kind of inbox item is shown, and the buttons that unblock it. An inbox item is something
// that waits for the user, such as a question or a failed merge. The Inbox, the task page and the
// DAG review page all use this module, so they offer the same actions.

import { get } from "../api.js";
import { slotAbout } from "../drafts.js";
import { withLocalTimes } from "../format.js";
import { link, shownProject } from "../route.js";
import { button, commandOutput, notice } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { inlineForm } from "../ui/inline-form.js";
import { toastError } from "../ui/toast.js";
import { addFixButton, confirmAddTask, confirmClose, confirmSync } from "./dag.js";
import { commandNotices } from "./commands.js";
import { pullRequestNotice } from "./pull-request.js";
import { taskSubject } from "./review-form.js";
import { continueButton } from "./runner.js";
import {
  confirmAssignWorker,
  confirmCancel,
  confirmDropDependencies,
  confirmRetry,
  openTaskEditor,
} from "./task.js";
import { confirmStartWorkflow, confirmWorkflowControl } from "./workflow-run.js";

/** @import { DagOverview, InboxItem, RenderedTask } from "../types.js" */
/** @import { Status } from "../ui-types.js" */
/** @import { IconName } from "../ui/icons.js" */

/**
 * The label, colour and icon of each kind of inbox item.
 *
 * - `red`: the DAG's branch fails the checks even without any new work.
 * - `halted`: the last `agentflow run` stopped before the DAG was done.
 * - `stale`: the task's agent was lost, or has been silent for too long.
 * - `parked`: the task was set aside because its setup failed or it has no attempts left.
 * - `stuck`: the task cannot continue, for example because it has no worker.
 * @type {Record<InboxItem["kind"], {label: string, tone: string, iconName: IconName}>}
 */
export const INBOX_KINDS = {
  question: { label: "Question", tone: "accent", iconName: "question" },
  approval: { label: "Approval", tone: "accent", iconName: "shield" },
  review: { label: "Review", tone: "review", iconName: "eye" },
  red: { label: "Red branch", tone: "failed", iconName: "failed" },
  halted: { label: "Halted", tone: "rework", iconName: "parked" },
  stale: { label: "Stale", tone: "rework", iconName: "clock" },
  parked: { label: "Parked", tone: "parked", iconName: "parked" },
  stuck: { label: "Stuck", tone: "parked", iconName: "alert" },
  merge: { label: "Merge", tone: "done", iconName: "merge" },
};

/**
 * Returns whether the item reports a failed merge, rather than a DAG that is ready to merge.
 * @param {InboxItem} item
 */
const isFailedMerge = ({ kind, action }) => kind === "merge" && action.type === "sync_dag";

/**
 * Returns the URL of the page that shows the item's workflow run, task or DAG.
 * @param {InboxItem} item
 */
export function inboxItemLink({ run_id, task_id, dag_id, action }) {
  if (action.type === "answer_goal") return link("backlog");
  if (run_id) return link("run", run_id);
  if (task_id) return link("task", task_id);
  return dag_id ? link("review", dag_id) : link("activity");
}

/**
 * Returns a click handler that fetches the item's task and passes it to `open`. Some dialogs
 * require details that an inbox item does not include.
 * @param {InboxItem} item
 * @param {(task: RenderedTask) => void} open
 */
const withTaskDetails = (item, open) => () => {
  const project = shownProject();
  return get("task", { project, task: item.task_id }).then(
    (task) => project === shownProject() && open(task),
    toastError,
  );
};

/**
 * Returns the button that unblocks a task held by a workflow, or undefined if the item has another
 * cause.
 * @param {InboxItem} item
 */
function heldTaskButtons({ title, task_id, run_id, cause, action }) {
  if (cause?.type !== "held") return undefined;
  if (!run_id)
    return [
      button("Start the workflow", () =>
        confirmStartWorkflow(title, { workflow: cause.workflow_id, task: task_id }),
      ),
    ];
  if (cause.halt === "ended")
    return [button("Run again", () => confirmStartWorkflow(title, { run: run_id }))];
  if (action.type === "resume_workflow_run")
    return [button("Resume", () => confirmWorkflowControl(title, run_id, "resume"))];
  if (action.type === "wake_workflow_run")
    return [button("Wake", () => confirmWorkflowControl(title, run_id, "wake"))];
  return [button("Cancel the workflow run", () => confirmWorkflowControl(title, run_id, "cancel"))];
}

/**
 * Returns the buttons that unblock an inbox item. Approvals and reviews have none, because the user
 * must decide those on the page that shows the work. Questions use `answerForm` instead.
 * @param {InboxItem} item
 * @param {Status} status
 * @returns {unknown[]}
 */
export function inboxItemButtons(item, status) {
  const { kind, cause, task_id, action } = item;
  const dag = status.dags.find(({ dag_id }) => dag_id === item.dag_id);
  const cancelButton = button("Cancel", () => confirmCancel(item), { className: "plain" });
  if (kind === "approval" || kind === "review" || kind === "question") return [];
  if (cause?.type === "no_dag") return [cancelButton];
  if (cause?.type === "no_worker")
    return [button("Give it a worker", withTaskDetails(item, confirmAssignWorker)), cancelButton];
  if (cause?.type === "dead_dependencies")
    return [
      button("Drop the dependency", () => confirmDropDependencies(item, cause.ids)),
      cancelButton,
    ];
  const workflowButtons = heldTaskButtons(item);
  if (workflowButtons) return workflowButtons;
  if (task_id && kind !== "red")
    return [
      button("Retry", () => confirmRetry(item)),
      button("Edit", withTaskDetails(item, openTaskEditor)),
      cancelButton,
    ];
  if (action.type === "answer_goal")
    return [html`<a class="button primary" href=${link("backlog")}>Answer in the backlog</a>`];
  if (!dag) return [];
  if (action.type === "push_dag")
    return [html`<a class="button" href=${link("review", dag.dag_id)}>Review and push</a>`];
  const syncButton = button("Sync", () => confirmSync(dag));
  const closeButton = button("Close", () => confirmClose(dag), { className: "plain" });
  const reviewLink = html`<a class="button primary" href=${link("review", dag.dag_id)}
    >Review and merge</a
  >`;
  const retry = action.type === "run_dag" && action.retry;
  const startButton = continueButton(dag, status.team, retry);
  if (isFailedMerge(item)) return [syncButton, addFixButton(dag), closeButton];
  if (kind === "merge" && status.team.awaiting_final_review.includes(dag.dag_id))
    return [html`<span class="caution">The final review has not been done.</span>`, startButton];
  if (kind === "merge") return [reviewLink, syncButton, closeButton];
  const addButton =
    kind === "red" ? addFixButton(dag) : button("Add a task", () => confirmAddTask(dag));
  return [startButton, addButton, syncButton, closeButton];
}

/**
 * Returns the draft of the answer to an item's question.
 * @param {InboxItem} item
 */
export const answerDraft = ({ task_id, detail }) => ({
  subject: taskSubject(task_id),
  slot: slotAbout("answer", detail),
});

/**
 * Renders the form for answering an agent's question. The request repeats the question, so the
 * server rejects the answer if the agent has asked a different one since.
 * @param {InboxItem} item
 */
export const answerForm = (item) =>
  inlineForm({
    draft: answerDraft(item),
    name: `Answer for ${item.title}`,
    label: "Your answer",
    verb: "Answer",
    async onSubmit(send, answer) {
      await send("answer", { task: item.task_id, answer, question: item.detail });
      return "Answered. The task is back in the queue.";
    },
  });

/**
 * Renders the notices about a whole DAG, except for its merge: its planning, its inbox items and
 * its pull request.
 * @param {DagOverview} dag
 * @param {Status} status
 */
export const dagNotices = (dag, status) => [
  ...commandNotices(status.team.commands.filter(({ dag_id }) => dag_id === dag.dag_id)),
  ...status.needs
    .filter(({ dag_id, task_id, kind }) => dag_id === dag.dag_id && !task_id && kind !== "merge")
    .map((item) => inboxItemNotice(item, status)),
  ...(dag.pull_request ? [pullRequestNotice(dag, status.team)] : []),
];

/**
 * Renders an inbox item with its full text, for the page of its task or DAG.
 * @param {InboxItem} item
 * @param {Status} status
 */
export function inboxItemNotice(item, status) {
  const { label, tone, iconName } = INBOX_KINDS[item.kind];
  if (item.kind === "question")
    return notice(tone, iconName, "The agent has a question", item.detail, {
      below: answerForm(item),
    });
  const [headline = "", ...output] = withLocalTimes(item.detail).split("\n");
  const workflowLink = item.run_id
    ? html`<a class="button" href=${link("run", item.run_id)}>Show the workflow run</a>`
    : nothing;
  // The page itself shows most of what a run has halted for, so the details start folded.
  const isFolded = item.kind === "halted" && output.length > 0;
  const details = html`<details>
    <summary class="muted">Details</summary>
    ${commandOutput(output.join("\n").trim())}
  </details>`;
  return notice(tone, iconName, label, headline, {
    output: isFolded ? "" : output.join("\n"),
    below: isFolded ? details : nothing,
    controls: [inboxItemButtons(item, status), workflowLink],
  });
}
