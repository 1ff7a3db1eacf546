// The actions that a user can take on a DAG: sync, merge, close, add a follow-up task and copy a
// pull request description. Each one that changes something asks for confirmation in a dialog.

import { get, post } from "../api.js";
import { count, shortCommit } from "../format.js";
import { currentRoute, link } from "../route.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, field } from "../ui/fields.js";
import { html } from "../ui/html.js";
import { toast } from "../ui/toast.js";
import { dagSubject, reviewForm, unsentCommentsWarning } from "./review-form.js";

/** @import { ApiError } from "../api.js" */
/** @import { RenderedReview } from "../types.js" */
/** @typedef {{dag_id: string, title: string, branch: string, base_branch: string}} DagRef */

/**
 * Opens the dialog that merges the base branch into the DAG's branch.
 * @param {DagRef} dag
 */
export const confirmSync = ({ dag_id, title, branch, base_branch }) =>
  confirmAction({
    title: `Sync with ${base_branch}`,
    confirmLabel: "Sync",
    body: html`${subjectLine(title)}
      <p>
        This merges <code>${base_branch}</code> into <code>${branch}</code>. If they conflict, or
        the result fails the checks, agentflow adds a task for an agent to fix the problem.
      </p>`,
    async onConfirm() {
      const reply = await post("sync", { dag: dag_id });
      return "task_id" in reply
        ? `The sync needs a fix, which the task ${reply.task_id} will make.`
        : `${branch} is up to date with ${base_branch}.`;
    },
  });

/**
 * Renders the warnings that the user should read before merging the DAG.
 * @param {RenderedReview} review
 */
export function mergeWarnings({ unreviewed, cancelled, tasks, verdict, commit, attempts }) {
  const cancelledTasks = tasks.filter(({ state }) => state === "cancelled").slice(0, 3);
  const titles = cancelledTasks.map(({ title }) => title);
  if (cancelled > titles.length) titles.push("…");
  const isVerdictCurrent = verdict?.commit === commit;
  const texts = [
    unreviewed && `The merge would include ${count(unreviewed, "commit")} that nobody reviewed.`,
    cancelled &&
      `The merge would not include ${count(cancelled, "cancelled task")}: ${titles.join("; ")}`,
    attempts.some(({ role, outcome }) => role === "reviewer" && outcome === "running") &&
      "The final review is still running.",
    verdict && isVerdictCurrent && !verdict.passed && "The final review asked for changes.",
    verdict &&
      !isVerdictCurrent &&
      "The final review covered an earlier commit, not the current one.",
  ];
  return texts.filter(Boolean).map((text) => html`<p class="caution">${text}</p>`);
}

/**
 * Opens the dialog that merges the DAG into its base branch. The request names the commit that the
 * page shows, so the server rejects it if the branch has moved since.
 * @param {RenderedReview} review
 */
export function confirmMerge(review) {
  const { dag_id, title, branch, base_branch, commit, commits_total } = review;
  /** @param {ApiError} error */
  const recoveryButtons = ({ action }) =>
    action?.type === "sync_dag"
      ? [
          button("Sync", () => confirmSync(review)),
          button("Add a task", () => confirmAddTask(review)),
        ]
      : undefined;
  confirmAction({
    title: `Merge into ${base_branch}`,
    confirmLabel: "Merge",
    recoveryButtons,
    body: html`${subjectLine(title, commit)}
      <p>
        This merges <code>${branch}</code> as shown on this page, with
        ${count(commits_total, "commit")}, into <code>${base_branch}</code>. The project's checks
        run on the result first. Nothing is pushed.
      </p>
      ${mergeWarnings(review)} ${unsentCommentsWarning(dagSubject(dag_id))}
      ${choiceField("History", "strategy", [
        ["merge", "Keep every commit"],
        ["squash", "Squash into one commit"],
      ])}`,
    async onConfirm(fields) {
      const strategy = fields.strategy === "squash" ? "squash" : "merge";
      const merged = await post("merge", { dag: dag_id, commit, strategy });
      if (merged.commit && review.merge?.status === "no_changes")
        return "The DAG is closed. There was nothing to merge.";
      if (merged.commit) return `Merged into ${base_branch} as ${shortCommit(merged.commit)}.`;
      // Without a commit, the server has started the project's merge workflow instead.
      if (merged.run_id) location.assign(link("run", merged.run_id));
      return merged.warnings.length
        ? ""
        : "This project merges through a workflow, which has started.";
    },
  });
}

/**
 * Opens the dialog that closes the DAG without merging it.
 * @param {DagRef} dag
 */
export const confirmClose = ({ dag_id, title }) =>
  confirmAction({
    title: "Close this DAG",
    confirmLabel: "Close the DAG",
    destructive: true,
    body: html`${subjectLine(title)}
      <p>
        Close a DAG if its work was merged elsewhere or abandoned. Its unfinished tasks are
        cancelled. No branch is changed, and no commit is lost.
      </p>
      ${commentField("Reason", { subject: dagSubject(dag_id), slot: "close" })}`,
    async onConfirm({ comment }) {
      const { merged_commit } = await post("close", { dag: dag_id, comment });
      return merged_commit
        ? "The DAG was merged in the meantime, so there was nothing to close."
        : "Closed.";
    },
  });

/**
 * Opens the dialog that adds a follow-up task to the DAG. The task includes the draft comments on
 * the DAG's diff.
 * @param {DagRef} dag
 */
export function confirmAddTask({ dag_id }, title = "") {
  const review = reviewForm(dagSubject(dag_id), "What should the task do?");
  confirmAction({
    title: "Add a follow-up task",
    confirmLabel: "Add the task",
    body: [field("Title", html`<input name="title" required .value=${title} />`), review.fields],
    async onConfirm(fields) {
      const { task_id } = await review.send((comments) =>
        post("add_task", { dag: dag_id, ...fields, comments }),
      );
      return `Added the task ${task_id}.`;
    },
  });
}

/**
 * Copies the DAG's report to the clipboard as Markdown.
 * @param {DagRef} dag
 */
export async function copyPullRequestDescription({ dag_id }) {
  const report = get("report", { project: currentRoute().project, dag: dag_id });
  // Browsers allow a clipboard write only during the click. So the write starts now, with a promise
  // of the text, rather than after the server has replied.
  const text = report.then(({ markdown }) => new Blob([markdown ?? ""], { type: "text/plain" }));
  const [copied] = await Promise.allSettled([
    navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]),
  ]);
  if (copied.status === "fulfilled") toast("The pull request's description is on the clipboard.");
  else
    toast(
      "The browser did not allow copying. Run `agentflow dag report` to print the description.",
    );
}
