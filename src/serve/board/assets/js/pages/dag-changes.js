// Shows everything that merging a DAG would add to its base branch: the summary, requirements,
// flags, goal, tasks, commits, diff and checks. Both the DAG review page and the page of a workflow
// run that approves the merge use this module.

import { dagSubject, taskSubject } from "../actions/review-form.js";
import { get } from "../api.js";
import { revealPlace } from "../diff/places.js";
import { DiffView } from "../diff/view.js";
import { count, shortCommit, totalCost } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import {
  moreRow,
  panel,
  plainText,
  propertyList,
  relativeTime,
  switcher,
} from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { checkList } from "../ui/outcome.js";
import { prose } from "../ui/prose.js";
import { statusIcon } from "../ui/task-status.js";
import { verificationPanels } from "./dag-verification.js";

/**
 * @import {
 *   DisplayStatus, Evidence, Flag, RenderedReview, TaskNote, TaskReport, TracedCommit
 * } from "../types.js"
 */
/** @import { Route } from "../ui-types.js" */

/** How often to reload. A branch or a checkout can change without any write to the database. */
const RELOAD_MS = 1000;

/**
 * The status icon to show for each task state. Any other state is shown as blocked.
 * @type {Record<string, DisplayStatus>}
 */
const STANDING_BY_STATE = {
  done: "done",
  cancelled: "cancelled",
  executing: "running",
  review_pending: "review",
  rework_needed: "rework",
};

/**
 * Renders the verdict of the agent that reviewed the whole DAG, if there is one.
 * @param {RenderedReview} review
 */
function finalReviewPanel({ verdict, verdict_html, commit }) {
  if (!verdict) return nothing;
  const tone = verdict.passed ? "done" : "rework";
  const heading = verdict.passed ? "Passed" : "Asked for changes";
  const reviewedCommit =
    verdict.commit === commit
      ? "on this commit"
      : `on an earlier commit, ${shortCommit(verdict.commit)}`;
  const body = html`<div class="padded verdict">
    <p>
      <span class="badge" data-tone=${tone}>${heading}</span>
      <span class="muted">${reviewedCommit}</span>
    </p>
    ${prose(verdict_html)}
  </div>`;
  return panel("Final review", body);
}

/**
 * Renders what the user asked for, followed by their amendments.
 * @param {RenderedReview} review
 */
function goalPanel({ goal_html, amendments }) {
  const parts = amendments.map(
    (text, index) =>
      html`<p class="padded scrollable"><b>Amendment ${index + 1}:</b> ${plainText(text)}</p>`,
  );
  if (goal_html) parts.unshift(html`<div class="padded scrollable">${prose(goal_html)}</div>`);
  return parts.length ? panel("Goal", parts) : nothing;
}

/**
 * Renders a task with its worker's summary of the work.
 * @param {TaskReport} task
 * @param {string} summaryHtml
 */
const taskSummaryRow = ({ task_id, title, state }, summaryHtml) =>
  html`<div class="task-summary">
    <a class="row" href=${link("task", task_id)} data-item>
      ${statusIcon({ standing: STANDING_BY_STATE[state] ?? "blocked" })}<b class="grow">${title}</b>
      ${state === "cancelled" ? html`<span class="tag">cancelled</span>` : nothing}<span class="id"
        >${task_id}</span
      >
    </a>
    ${summaryHtml ? prose(summaryHtml) : nothing}
  </div>`;

/**
 * Renders an open question, a worker's concern or a flaky check, with a link to its task.
 * @param {TaskNote} note
 */
const taskNoteRow = ({ task_id, text }) =>
  html`<div class="row">
    <span class="grow">${plainText(text)}</span>
    ${task_id ? html`<a class="id" href=${link("task", task_id)}>${task_id}</a>` : nothing}
  </div>`;

const unreviewedBadge = () =>
  html`<span class="badge" data-tone="rework">${icon("alert")}Not reviewed</span>`;

/**
 * Renders a commit. Clicking it switches between that commit's diff and the whole diff.
 * @param {TracedCommit} commit
 * @param {boolean} isSelected Whether the page shows only this commit's diff.
 */
const commitRow = ({ id, subject, author, at, origin }, isSelected) =>
  html`<a
    class="row commit ${origin}"
    href=${linkWithQuery({ commit: isSelected ? "" : id })}
    aria-current=${isSelected}
    data-item
  >
    <span class="mark muted">${icon("commit")}</span
    ><span class="grow truncate" title=${subject}>${subject}</span>
    ${origin === "unreviewed" ? unreviewedBadge() : nothing}
    <span class="id author">${author}</span>${relativeTime(at)}<span class="mono muted"
      >${shortCommit(id)}</span
    >
  </a>`;

/** @param {TracedCommit} commit */
const commitSwitcher = ({ id }) =>
  switcher("Which changes", [
    { label: `Only ${shortCommit(id)}`, href: linkWithQuery({ commit: id }), current: true },
    { label: "All commits", href: linkWithQuery({ commit: "" }), current: false },
  ]);

/**
 * Renders a panel with a scrollable list, or nothing if the list is empty.
 * @param {string} heading
 * @param {unknown[]} rows
 * @param {number} [total]
 */
const listPanel = (heading, rows, total = rows.length) =>
  total
    ? panel(
        heading,
        html`<div class="scrollable">${rows}${moreRow(rows.length, total)}</div>`,
        total,
      )
    : nothing;

/** @param {RenderedReview} review */
const dagDetails = ({ dag_id, commit, commits_total, unreviewed, cost_usd, cost_is_partial }) =>
  propertyList([
    ["Commit", commit && html`<span class="mono copyable">${shortCommit(commit)}</span>`],
    [
      "Contains",
      `${count(commits_total, "commit")}${unreviewed ? `, ${unreviewed} not reviewed` : ""}`,
    ],
    [
      "Cost",
      cost_usd &&
        html`<a href=${link("timeline", dag_id)}>${totalCost({ cost_usd, cost_is_partial })}</a>`,
    ],
  ]);

/**
 * Loads a DAG's changes. A page keeps one instance, so that the diff is reused between refreshes.
 */
export class DagChanges {
  /** @type {{range: string, diffView: DiffView} | undefined} */
  #cached;
  /** The flags of the whole diff. They are fetched again only when its commits change. */
  #flags = { range: "", list: /** @type {Flag[]} */ ([]) };

  /**
   * Returns the view of the diff between two commits. Fetches it only if the commits differ from
   * the previous call's.
   * @param {string} project
   * @param {string} from
   * @param {string} to
   * @param {string} subject
   */
  async #loadDiffView(project, from, to, subject) {
    const range = `${from} ${to}`;
    if (this.#cached?.range === range) return this.#cached.diffView;
    const diff = await get("compare", { project, from, to });
    this.#cached = { range, diffView: new DiffView(project, diff, subject) };
    return this.#cached.diffView;
  }

  /**
   * Fetches the DAG's review data. Returns it with functions that render the `main` and `side`
   * columns of the page.
   * @param {Route} route
   * @param {string} dag
   */
  async load({ project, query }, dag) {
    const fetched = await get("review", { project, dag });
    const range = `${fetched.from} ${fetched.commit}`;
    if (this.#flags.range !== range)
      this.#flags = { range, list: fetched.commit ? await get("flags", { project, dag }) : [] };
    const review = { ...fetched, flags: this.#flags.list };
    const { from, commit, tasks, commits, checks, has_ended } = review;
    const selected = commits.find(({ id }) => id === query.commit);
    // With an empty start, the server returns the diff of the one commit.
    const start = selected ? "" : (from ?? "");
    const end = selected ? selected.id : commit;
    const diffView = end
      ? await this.#loadDiffView(project, start, end, dagSubject(dag))
      : undefined;
    // Comments use the line numbers of the branch's tip. A single commit's diff may number its
    // lines differently, so it does not accept comments.
    const diffOptions = selected
      ? {
          allowsComments: false,
          emptyMessage: "This commit changed no files.",
          controls: commitSwitcher(selected),
        }
      : {
          allowsComments: !has_ended,
          emptyMessage: "The DAG's branch adds no changes to its base branch.",
        };
    const commitRows = () => commits.map((listed) => commitRow(listed, listed === selected));
    const taskRows = () =>
      tasks.map((task, at) => taskSummaryRow(task, review.accounts_html[at] ?? ""));
    const main = () => [
      verificationPanels(review, diffView),
      listPanel("Open questions", review.questions.map(taskNoteRow)),
      listPanel("Notes and concerns", review.notes.map(taskNoteRow)),
      finalReviewPanel(review),
      goalPanel(review),
      listPanel("What the tasks delivered", taskRows(), review.tasks_total),
      listPanel("Commits", commitRows(), review.commits_total),
      diffView?.view(diffOptions),
    ];
    const side = () => [
      panel("Details", dagDetails(review)),
      checks.length ? panel("Checks", checkList(checks)) : nothing,
      listPanel(
        "Not checked",
        review.not_checked.map((text) => taskNoteRow({ task_id: null, text })),
      ),
      listPanel("Flaky checks", review.flakes.map(taskNoteRow)),
      diffView?.fileListPanel(),
    ];
    const onArrival = () => revealPlace(diffView, query.at);
    return { review, main, side, onArrival, reloadAfterMs: has_ended ? undefined : RELOAD_MS };
  }

  /**
   * Loads only the diff that a workflow run was about. This is used when its task or DAG is no
   * longer at that commit.
   * @param {string} project
   * @param {Evidence} evidence
   */
  async loadEarlier(project, { run, base, commit }) {
    const subject = run.task_id ? taskSubject(run.task_id) : dagSubject(run.dag_id ?? "");
    const diffView =
      base && commit ? await this.#loadDiffView(project, base, commit, subject) : undefined;
    const main = () =>
      diffView?.view({ allowsComments: false, emptyMessage: "This commit changed no files." });
    return { main, side: () => diffView?.fileListPanel() };
  }
}
