// What a person can do to a DAG.

import { get, post } from "../api.js";
import { count, shortCommit } from "../format.js";
import { currentRoute, link } from "../route.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, commentField, field } from "../ui/fields.js";
import { html } from "../ui/html.js";
import { button, subjectLine } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { ofDag, reviewForm, unsentWarning } from "./review.js";

/** @import { Refusal } from "../api.js" */
/** @import { DagReview } from "../types.js" */
/** @typedef {{dag_id: string, title: string, branch: string, base_branch: string}} Named */

/** @param {Named} dag */
export const sync = ({ dag_id, title, branch, base_branch }) =>
  confirmAction({
    title: `Sync with ${base_branch}`,
    verb: "Sync",
    body: html`${subjectLine(title)}
      <p>
        Brings <code>${base_branch}</code> into <code>${branch}</code>. If they conflict, or the result fails the
        checks, a task is added for an agent to mend that.
      </p>`,
    async act() {
      const { task_id } = await post("sync", { dag: dag_id });
      return task_id ? `The task ${task_id} will resolve it.` : `${branch} has all of ${base_branch}.`;
    },
  });

/**
 * What a person should know before the branch goes in.
 * @param {DagReview} review
 */
export function cautions({ unreviewed, cancelled, tasks, verdict, commit, attempts }) {
  const dropped = tasks.filter(({ state }) => state === "cancelled").slice(0, 3);
  const names = [...dropped.map(({ title }) => title), ...(cancelled > dropped.length ? ["…"] : [])].join("; ");
  const isCurrent = verdict?.commit === commit;
  const texts = [
    unreviewed && `${count(unreviewed, "commit")} that nobody reviewed would go in.`,
    cancelled && `${count(cancelled, "task")} will be missing, as cancelled: ${names}`,
    attempts.some(({ role, outcome }) => role === "reviewer" && outcome === "running") &&
      "The final review is still under way.",
    verdict && isCurrent && !verdict.passed && "The final review asked for changes.",
    verdict && !isCurrent && "The final review was of an earlier commit.",
  ];
  return texts.filter(Boolean).map((text) => html`<p class="caution">${text}</p>`);
}

/** @param {DagReview} review */
export function merge(review) {
  const { dag_id, title, branch, base_branch, commit, commits_total } = review;
  /** @param {Refusal} refusal */
  const remedy = ({ code }) =>
    code === "merge_conflict" || code === "check_failed"
      ? [button("Sync", () => sync(review)), button("Add a task", () => addTask(review))]
      : undefined;
  confirmAction({
    title: `Merge into ${base_branch}`,
    verb: "Merge",
    remedy,
    body: html`${subjectLine(title, commit)}
      <p>
        Lands <code>${branch}</code> as this page shows it, with ${count(commits_total, "commit")}, on
        <code>${base_branch}</code>. The project's checks run on the result first. Nothing is pushed.
      </p>
      ${cautions(review)} ${unsentWarning(ofDag(dag_id))}
      ${choiceField("History", "strategy", [
        ["merge", "Keep every commit"],
        ["squash", "Squash into one commit"],
      ])}`,
    async act({ strategy }) {
      const merged = await post("merge", { dag: dag_id, commit, strategy });
      if (merged.commit) return `Merged into ${base_branch} as ${shortCommit(merged.commit)}.`;
      location.assign(link("run", merged.run_id));
      return merged.warnings.length ? "" : "This project merges through a workflow, which has started.";
    },
  });
}

/** @param {Named} dag */
export const close = ({ dag_id, title }) =>
  confirmAction({
    title: "Close this DAG",
    verb: "Close the DAG",
    destructive: true,
    body: html`${subjectLine(title)}
      <p>
        For work that was merged elsewhere or given up. Unfinished tasks are cancelled. No branch moves, and no commit
        is lost.
      </p>
      ${commentField("Reason", { subject: ofDag(dag_id), slot: "close" })}`,
    async act({ comment }) {
      const { merged_commit } = await post("close", { dag: dag_id, comment });
      return merged_commit ? "It was merged meanwhile, so there was nothing to close." : "Closed.";
    },
  });

/**
 * Adds one task, which carries the comments drafted on the DAG's diff.
 * @param {Named} dag
 */
export function addTask({ dag_id }, title = "") {
  const review = reviewForm(ofDag(dag_id), "What should it do?");
  confirmAction({
    title: "Add a follow-up task",
    verb: "Add the task",
    body: [field("Title", html`<input name="title" required .value=${title} />`), review.fields],
    async act(fields) {
      const { task_id } = await review.send((comments) => post("add_task", { dag: dag_id, ...fields, comments }));
      return `Added as ${task_id}.`;
    },
  });
}

/** @param {Named} dag */
export async function copyDescription({ dag_id }) {
  const report = get("report", { project: currentRoute().project, dag: dag_id });
  // A browser allows the copy only during the click, so it is given the text to come.
  const text = report.then(({ markdown }) => new Blob([markdown], { type: "text/plain" }));
  const [copied] = await Promise.allSettled([navigator.clipboard.write([new ClipboardItem({ "text/plain": text })])]);
  if (copied.status === "fulfilled") toast("The pull request's description is on the clipboard.");
  else toast("The browser did not allow the copy. `agentflow dag report` prints the same.");
}
