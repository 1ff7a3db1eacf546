// The actions that a user can take on a DAG: sync, merge, close, add a follow-up task and copy a
// pull request description. Each one that changes something asks for confirmation in a dialog.

import { get } from "../api.js";
import { count, shortCommit } from "../format.js";
import { link, shownProject } from "../route.js";
import { button, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, draftBox, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { toast, toastError } from "../ui/toast.js";
import { mergeNotice } from "./merge-status.js";
import { dagSubject, reviewForm } from "./review-form.js";

/** @import { ErrorDetails, RenderedReview } from "../types.js" */
/** @typedef {{dag_id: string, title: string, branch: string, base_branch: string}} DagRef */

/**
 * The commits that the user's own syncs have made in this tab.
 * @type {Set<string | null>}
 */
export const ownSyncs = new Set();

/**
 * Returns a function that gives the buttons which deal with a refusal about the DAG. That function
 * returns undefined if the board has no button for the refusal.
 * @param {DagRef | RenderedReview} dag
 */
export const dagRemedies =
  (dag) =>
  (/** @type {Pick<ErrorDetails, "action" | "code">} */ { action, code }) => {
    const syncButton = button("Sync now", () => confirmSync(dag));
    if (action?.type === "sync_dag")
      return code === "check_failed" ? [syncButton, addFixButton(dag)] : syncButton;
    if (action?.type === "close_dag") return button("Close the DAG", () => confirmClose(dag));
    if (action?.type !== "accept_rewrite") return undefined;
    return "commits" in dag
      ? button("Accept the rewrite", () => confirmAcceptRewrite(dag))
      : html`<a class="button" href=${link("review", dag.dag_id)}>Review the branch</a>`;
  };

/**
 * Renders the button that adds a task to fix the DAG's failed checks.
 * @param {DagRef} dag
 */
export const addFixButton = (dag) =>
  button("Add a task", () => confirmAddTask(dag, "Make the checks pass", { fixesFailure: true }));

/**
 * Opens the dialog that accepts a branch whose history was rewritten by hand.
 * @param {RenderedReview} review
 */
const confirmAcceptRewrite = ({ dag_id, title, branch, commit }) =>
  confirmAction({
    title: "Accept the rewrite",
    confirmLabel: "Accept",
    shown: { dag: { id: dag_id, fields: { commit } } },
    body: html`${subjectLine(title, commit)}
      <p>
        agentflow continues from <code>${branch}</code> as this page shows it. Its new commits are
        marked as not reviewed. The old ones are kept under <code>refs/agentflow/replaced/</code>.
      </p>`,
    onConfirm: (send) => send("accept_rewrite", { dag: dag_id }).then(() => "Accepted."),
  });

/**
 * Opens the dialog that merges the base branch into the DAG's branch.
 * @param {DagRef} dag
 */
export function confirmSync(dag) {
  const { dag_id, title, branch, base_branch } = dag;
  confirmAction({
    recoveryButtons: dagRemedies(dag),
    title: `Sync with ${base_branch}`,
    confirmLabel: "Sync",
    body: html`${subjectLine(title)}
      <p>
        This merges <code>${base_branch}</code> into <code>${branch}</code>. If they conflict, or
        the result fails the checks, agentflow adds a task for an agent to fix the problem.
      </p>`,
    async onConfirm(send) {
      const reply = await send("sync", { dag: dag_id });
      if ("commit" in reply) ownSyncs.add(reply.commit);
      return "task_id" in reply
        ? `The sync needs a fix, which the task ${reply.task_id} will make.`
        : `${branch} is up to date with ${base_branch}.`;
    },
  });
}

/**
 * Opens the dialog that merges the DAG into its base branch. The request names the commit that the
 * page shows, so the server rejects it if the branch has moved since.
 * @param {RenderedReview} review
 */
export function confirmMerge(review) {
  const { dag_id, title, branch, base_branch, commit, commits_total } = review;
  confirmAction({
    title: `Merge into ${base_branch}`,
    confirmLabel: "Merge",
    subject: dagSubject(dag_id),
    recoveryButtons: dagRemedies(review),
    body: html`${subjectLine(title, commit)}
      <p>
        This merges <code>${branch}</code> as shown on this page, with
        ${count(commits_total, "commit")}, into <code>${base_branch}</code>. The project's checks
        run on the result first. Nothing is pushed.
      </p>
      ${mergeNotice(review, dagRemedies(review))}
      ${choiceField("History", "strategy", [
        ["merge", "Keep every commit"],
        ["squash", "Squash into one commit"],
      ])}`,
    async onConfirm(send, fields) {
      const strategy = fields.strategy === "squash" ? "squash" : "merge";
      const merged = await send("merge", { dag: dag_id, commit, strategy });
      if (merged.commit && review.merge?.status === "no_changes")
        return "The DAG is closed. There was nothing to merge.";
      if (merged.commit) return `Merged into ${base_branch} as ${shortCommit(merged.commit)}.`;
      // Without a commit, the server has started the project's merge workflow instead.
      const message = merged.warnings.length
        ? ""
        : "This project merges through a workflow, which has started.";
      return { message, goTo: link("run", merged.run_id ?? "") };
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
    subject: dagSubject(dag_id),
    body: html`${subjectLine(title)}
      <p>
        Close a DAG if its work was merged elsewhere or abandoned. Its unfinished tasks are
        cancelled. No branch is changed, and no commit is lost.
      </p>
      ${commentField("Reason", { subject: dagSubject(dag_id), slot: "close" })}`,
    async onConfirm(send, { comment }) {
      const { merged_commit } = await send("close", { dag: dag_id, comment });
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
export function confirmAddTask({ dag_id }, title = "", { fixesFailure = false } = {}) {
  const subject = dagSubject(dag_id);
  const review = reviewForm(subject, "What should the task do?", { isOptional: fixesFailure });
  const titleBox = { subject, slot: "title", name: "title", initial: title };
  confirmAction({
    title: "Add a follow-up task",
    confirmLabel: "Add the task",
    subject,
    body: [
      fixesFailure ? html`<p>The task gets the output of the check that failed.</p>` : nothing,
      field("Title", draftBox({ ...titleBox, isOneLine: true, required: true })),
      review.fields,
    ],
    async onConfirm(send, fields) {
      const { task_id } = await send("add_task", {
        ...fields,
        dag: dag_id,
        comments: review.comments,
        fixes_failure: fixesFailure,
      });
      return `Added the task ${task_id}.`;
    },
  });
}

/**
 * Copies the DAG's report to the clipboard as Markdown.
 * @param {DagRef} dag
 */
export async function copyPullRequestDescription({ dag_id }) {
  const report = get("report", { project: shownProject(), dag: dag_id });
  // Browsers allow a clipboard write only during the click. So the write starts now, with a promise
  // of the text, rather than after the server has replied.
  const text = report.then(({ markdown }) => new Blob([markdown ?? ""], { type: "text/plain" }));
  // This is async so that a browser without a clipboard API causes a rejection, not an exception.
  const copy = async () => navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  const [fetched, copied] = await Promise.allSettled([text, copy()]);
  if (fetched.status === "rejected") toastError(fetched.reason);
  else if (copied.status === "fulfilled")
    toast("The pull request's description is on the clipboard.");
  else
    toast(
      "The browser did not allow copying. Run `agentflow dag report` to print the description.",
    );
}
