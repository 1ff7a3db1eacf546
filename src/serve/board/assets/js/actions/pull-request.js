// Opens or updates a DAG's pull request, and shows its state.

import { button, commandOutput, notice, subjectLine } from "../ui/components.js";
import { confirmAction } from "../ui/dialog.js";
import { checkField } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { agentFields, confirmStop, liveCommands, readAgentFields } from "./commands.js";
import { dagSubject } from "./review-form.js";

/** @import { DagOverview, PullRequestStage, RenderedReview, TeamReply } from "../types.js" */

/**
 * The colour of each stage, and the words that complete "Pull request #1 …".
 * @type {Record<PullRequestStage, [string, string]>}
 */
const STAGES = {
  pushed: ["review", "waits for CI and reviewers"],
  checks: ["running", "waits for its checks"],
  work: ["running", "waits for agents' work"],
  help: ["rework", "needs your help"],
  draft: ["ready", "is a draft"],
  review: ["review", "waits for a review"],
  merge: ["done", "waits to be merged"],
  merged: ["done", "was merged"],
  closed: ["cancelled", "was closed without a merge"],
};

/** @param {DagOverview} dag */
export const openPullRequest = ({ pull_request: pull }) =>
  pull && !["merged", "closed"].includes(pull.stage) ? pull : undefined;

/**
 * Opens the dialog that pushes the commit that the page shows.
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {TeamReply} team
 * @param {{reasons: string, draft: boolean, watch: boolean}} [caution] Why the server refused to
 *   push without a confirmation, and what the user had chosen.
 */
function confirmPush(review, dag, team, caution) {
  const { dag_id, title, branch, commit } = review;
  const pull = openPullRequest(dag);
  const cautionView = (/** @type {string} */ reasons) =>
    html`<div class="caution">
      <p>A push cannot be taken back. By confirming, you accept this:</p>
      ${commandOutput(reasons)}
    </div>`;
  const watchLabel = "Watch it, and have agents deal with failed checks and comments";
  confirmAction({
    title: pull ? `Update pull request #${pull.number}` : "Open a pull request",
    confirmLabel: caution ? "Push anyway" : "Push",
    destructive: Boolean(caution),
    subject: dagSubject(dag_id),
    shown: { dag: { id: dag_id, fields: { commit } } },
    body: [
      subjectLine(title, commit),
      html`<p>
        This pushes <code>${branch}</code> with your own git and <code>gh</code>, never by force.
        The report becomes the pull request's description.
      </p>`,
      caution ? cautionView(caution.reasons) : nothing,
      pull ? nothing : checkField("Open it as a draft", "draft", caution?.draft),
      team.runtimes.length ? checkField(watchLabel, "watch", caution?.watch) : nothing,
      html`<div class="if-watched">${agentFields(team)}</div>`,
    ],
    recoveryButtons: ({ action, output: reasons }) =>
      action?.type === "push_dag" && action.yes
        ? button("Continue", () => confirmPush(review, dag, team, { ...action, reasons }))
        : undefined,
    async onConfirm(send, fields) {
      const { link } = await send("push", {
        dag: dag_id,
        draft: Boolean(fields.draft),
        watch: Boolean(fields.watch),
        confirmed: caution?.reasons,
        ...readAgentFields(fields),
      });
      return link ? `Pushed. The pull request is #${link.number}.` : "Pushed.";
    },
  });
}

/**
 * Renders the button that opens or updates the pull request, unless a watch does that.
 * @param {RenderedReview} review
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export function pushButton(review, dag, team) {
  if (!review.commits_total || dag.pull_request?.is_watched) return nothing;
  const label = openPullRequest(dag) ? "Update the PR" : "Open a PR";
  return button([icon("branch"), label], () => confirmPush(review, dag, team));
}

/**
 * Renders the state of the DAG's pull request, or nothing if it has none.
 * @param {DagOverview} dag
 * @param {TeamReply} team
 */
export function pullRequestNotice(dag, team) {
  const { pull_request: pull, dag_id } = dag;
  if (!pull) return nothing;
  const [tone, state] = STAGES[pull.stage];
  const watch = liveCommands(team).find((it) => it.kind === "watch" && it.dag_id === dag_id);
  const freshness = pull.is_watched
    ? "agentflow is watching it."
    : "Nothing is watching it, so this may be out of date.";
  const controls = [
    watch ? button("Stop watching", () => confirmStop(watch), { className: "plain" }) : nothing,
    /^https?:\/\//.test(pull.url)
      ? html`<a class="button" href=${pull.url} target="_blank" rel="noreferrer">View it</a>`
      : nothing,
  ];
  const text = openPullRequest(dag) ? `${dag.title} · ${freshness}` : "";
  return notice(tone, "branch", `Pull request #${pull.number} ${state}`, text, { controls });
}
