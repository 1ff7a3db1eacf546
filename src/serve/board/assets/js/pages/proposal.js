// All that a DAG would put into its base. Its review page and a workflow's sign-off on its merge both show this.

import { ofDag, ofTask } from "../actions/review.js";
import { get } from "../api.js";
import { DiffView } from "../diff/view.js";
import { count, dollars, shortCommit } from "../format.js";
import { link, variant } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { checkList } from "../ui/outcome.js";
import { facts, notice, panel, plainText, remainder, switcher, when } from "../ui/parts.js";
import { prose } from "../ui/prose.js";
import { mark } from "../ui/standing.js";
import { attemptRow } from "./agent.js";

/** @import { Commit, DagReview, Delivery, Diff, Evidence, Remark, Route } from "../types.js" */

/** A branch can move, and a checkout change, without a word to the database. */
const RELOAD_MS = 1000;
const MOST_NAMED_FILES = 20;

/** @type {Record<string, import("../types.js").Standing>} */
const STANDINGS = {
  done: "done",
  cancelled: "cancelled",
  executing: "running",
  review_pending: "review",
  rework_needed: "rework",
};

/**
 * Why the merge would not go through now; nothing if it would.
 * @param {DagReview} review
 * @param {unknown} syncing the control that mends a conflict
 */
export function mergeNotice({ merge: obstacle, base_branch, sync_task }, syncing) {
  if (!obstacle?.files) return nothing;
  const left = obstacle.files.length - MOST_NAMED_FILES;
  const output = [...obstacle.files.slice(0, MOST_NAMED_FILES), left > 0 ? `and ${left} more` : ""].join("\n");
  if (obstacle.status === "conflict" && sync_task) {
    const controls = html`<a class="button" href=${link("task", sync_task)}>Show the task</a>`;
    const heading = `A task is to resolve the conflict with ${base_branch}`;
    return notice("rework", "branch", heading, "These files conflict:", { output, controls });
  }
  if (obstacle.status === "conflict") {
    const text = "A sync hands the conflict to an agent. These files conflict:";
    return notice("failed", "alert", `It conflicts with ${base_branch}`, text, { output, controls: syncing });
  }
  const text = `Commit them or move them away, in the checkout of ${base_branch}:`;
  return notice("rework", "alert", "Local edits are in the way", text, { output });
}

/** @param {DagReview} review */
function verdictView({ verdict, verdict_html, commit }) {
  if (!verdict) return nothing;
  const [tone, heading] = verdict.passed ? ["done", "Passed"] : ["rework", "Asked for changes"];
  const age = verdict.commit === commit ? "on this commit" : `on an earlier commit, ${shortCommit(verdict.commit)}`;
  const body = html`<div class="padded verdict">
    <p><span class="badge" data-tone=${tone}>${heading}</span> <span class="muted">${age}</span></p>
    ${prose(verdict_html)}
  </div>`;
  return panel("Final review", body);
}

/**
 * @param {Delivery} task
 * @param {string} account
 */
const deliveryRow = ({ task_id, title, state }, account) =>
  html`<div class="delivery">
    <a class="row" href=${link("task", task_id)} data-item>
      ${mark({ standing: STANDINGS[state] ?? "blocked" })}<b class="grow">${title}</b>
      ${state === "cancelled" ? html`<span class="tag">cancelled</span>` : nothing}<span class="id">${task_id}</span>
    </a>
    ${account ? prose(account) : nothing}
  </div>`;

/** @param {Remark} remark */
const remarkRow = ({ task_id, text }) =>
  html`<div class="row">
    <span class="grow">${plainText(text)}</span>
    ${task_id ? html`<a class="id" href=${link("task", task_id)}>${task_id}</a>` : nothing}
  </div>`;

/**
 * @param {Commit} commit
 * @param {boolean} isChosen whether the diff is of it alone
 */
const commitRow = ({ id, subject, author, at, origin }, isChosen) =>
  html`<a
    class="row commit ${origin}"
    href=${variant({ commit: isChosen ? "" : id })}
    aria-current=${isChosen}
    data-item
  >
    <span class="mark muted">${icon("commit")}</span><span class="grow clip" title=${subject}>${subject}</span>
    ${origin !== "unreviewed" ? nothing : html`<span class="badge" data-tone="rework">${icon("alert")}Not reviewed</span>`}
    <span class="id author">${author}</span>${when(at)}<span class="mono muted">${shortCommit(id)}</span>
  </a>`;

/** @param {Commit} commit */
const rangeSwitch = ({ id }) =>
  switcher("Which changes", [
    { label: `Only ${shortCommit(id)}`, href: variant({ commit: id }), current: true },
    { label: "All commits", href: variant({ commit: "" }), current: false },
  ]);

/**
 * @param {string} heading
 * @param {unknown[]} rows
 * @param {number} [total]
 */
const listPanel = (heading, rows, total = rows.length) =>
  total ? panel(heading, html`<div class="capped">${rows}${remainder(rows.length, total)}</div>`, total) : nothing;

/** @param {DagReview} review */
const summary = ({ commit, commits_total, unreviewed, cost_usd }) =>
  facts([
    ["Commit", commit && html`<span class="mono copyable">${shortCommit(commit)}</span>`],
    ["Holds", `${count(commits_total, "commit")}${unreviewed ? `, ${unreviewed} not reviewed` : ""}`],
    ["Cost", cost_usd && dollars(cost_usd)],
  ]);

export class Proposal {
  /** @type {{span: string, drawing: DiffView} | undefined} */
  #loaded;

  /**
   * @param {string} project
   * @param {string} from
   * @param {string} to
   * @param {string} subject
   */
  async #drawing(project, from, to, subject) {
    const span = `${from} ${to}`;
    if (this.#loaded?.span === span) return this.#loaded.drawing;
    /** @type {Diff} */
    const diff = await get("compare", { project, from, to });
    this.#loaded = { span, drawing: new DiffView(project, diff, subject) };
    return this.#loaded.drawing;
  }

  /**
   * @param {Route} route
   * @param {string} dag
   */
  async load({ project, query }, dag) {
    /** @type {DagReview} */
    const review = await get("review", { project, dag });
    const { from, commit, goal_html, tasks, commits, checks, has_ended } = review;
    const chosen = commits.find(({ id }) => id === query.commit);
    const [start, end] = chosen ? ["", chosen.id] : [from ?? "", commit];
    const drawing = end ? await this.#drawing(project, start, end, ofDag(dag)) : undefined;
    // A comment names a line of the branch's tip, which one commit's diff may number otherwise.
    const shown = chosen
      ? { takesComments: false, none: "That commit changed no file.", controls: rangeSwitch(chosen) }
      : { takesComments: !has_ended, none: "Nothing has landed that the base lacks." };
    const commitRows = () => commits.map((each) => commitRow(each, each === chosen));
    const attemptRows = () => review.attempts.map((each) => attemptRow(each, link("agent", String(each.id))));
    const deliveries = () => tasks.map((task, at) => deliveryRow(task, review.accounts_html[at] ?? ""));
    const main = () => [
      goal_html ? panel("Goal", html`<div class="padded capped">${prose(goal_html)}</div>`) : nothing,
      verdictView(review),
      listPanel("Open questions", review.questions.map(remarkRow)),
      listPanel("The workers' concerns", review.concerns.map(remarkRow)),
      listPanel("What the tasks delivered", deliveries(), review.tasks_total),
      listPanel("Commits", commitRows(), review.commits_total),
      drawing?.whole(shown),
    ];
    const side = () => [
      panel("Summary", summary(review)),
      checks.length ? panel("Checks", checkList(checks)) : nothing,
      listPanel("Flaky checks", review.flakes.map(remarkRow)),
      drawing?.index(),
      listPanel("Planning and final review", attemptRows()),
    ];
    return { review, main, side, reloadAfterMs: has_ended ? undefined : RELOAD_MS };
  }

  /**
   * Only the diff, for a run whose task or DAG has since moved on.
   * @param {string} project
   * @param {Evidence} evidence
   */
  async loadEarlier(project, { run, base, commit }) {
    const subject = run.task_id ? ofTask(run.task_id) : ofDag(run.dag_id ?? "");
    const drawing = base && commit ? await this.#drawing(project, base, commit, subject) : undefined;
    const main = () => drawing?.whole({ takesComments: false, none: "That commit changed no file." });
    return { main, side: () => drawing?.index() };
  }
}
