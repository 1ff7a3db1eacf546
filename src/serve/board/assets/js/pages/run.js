// One workflow run: its steps, and the evidence that a decision rests on.

import { get } from "../api.js";
import { diffSummary, lineCounts } from "../diff/view.js";
import { shortCommit, words } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { checkList, outcomeBadge, outcomeMark } from "../ui/outcome.js";
import { facts, notice, panel, plainText, remainder } from "../ui/parts.js";
import { questionView } from "./run-question.js";
import { Changes } from "./task-tabs.js";

/** @import { Evidence, Step } from "../types.js" */

const MOST_FILES = 300;

/** @param {unknown} value */
const hasContent = (value) => value !== undefined && value !== null && JSON.stringify(value) !== "{}";

/** @param {unknown} value */
const json = (value) => html`<pre class="output">${JSON.stringify(value, null, 2)}</pre>`;

/** @param {Step} step */
function stepView({ node_id, type, state, attempts, reason, output, decision }) {
  const remark = decision?.comment ?? (state === "waiting" ? "" : reason);
  const kind = type === "deterministic_command" ? "command" : type;
  const notes = [kind !== node_id && kind, attempts > 1 && `attempt ${attempts}`].filter(Boolean).join(", ");
  return html`<li>
    ${outcomeMark(state)}
    <div class="grow">
      <p><b>${node_id}</b> <span class="muted">${notes}</span></p>
      ${remark ? html`<blockquote>${plainText(remark)}</blockquote>` : nothing}
      ${
        hasContent(output)
          ? html`<details>
              <summary class="muted">Output</summary>
              ${json(output)}
            </details>`
          : nothing
      }
    </div>
    <span class="muted">${words(state)}</span>
  </li>`;
}

/** @param {Evidence} evidence */
function fileList({ files, commit }) {
  if (!files.length) return commit ? panel("Changes", html`<p class="quiet">No file changes.</p>`) : nothing;
  const rows = files
    .slice(0, MOST_FILES)
    .map((file) => html`<div class="row"><span class="grow mono path">${file.path}</span>${lineCounts(file)}</div>`);
  return html`<div class="diff">
    <p class="diff-summary">${diffSummary(files)}</p>
    <div class="panel-body">${rows}${remainder(rows.length, files.length)}</div>
  </div>`;
}

/** @param {Evidence} evidence */
const details = ({ run, task, dag, commit }) =>
  facts([
    ["Task", task && html`<a href=${link("task", task.task_id)}>${task.title}</a>`],
    ["DAG", dag && html`<a href=${link("dag", dag.dag_id)}>${dag.title}</a>`],
    ["Lands on", dag && html`<span class="mono">${task ? dag.branch : dag.base_branch}</span>`],
    ["Commit", commit && html`<span class="mono copyable">${shortCommit(commit)}</span>`],
    ["Workflow", `${run.workflow_id}, revision ${run.revision}`],
  ]);

/** @param {Evidence} evidence */
function ending({ run }) {
  if (run.halted && run.state !== "succeeded" && run.state !== "failed" && run.state !== "cancelled")
    return notice("rework", "parked", "No step can start", run.halted);
  if (run.state !== "failed" && run.state !== "cancelled") return nothing;
  const held = `Its work stays held until a new run succeeds or you run \`agentflow workflow release ${run.run_id}\`.`;
  return notice("failed", "alert", words(run.failure_reason ?? run.state), run.holding ? held : "");
}

/** @type {import("../types.js").Page} */
export function run() {
  const changes = new Changes();
  /** @type {Map<string, string>} the fingerprint that each step had when this page first showed it */
  const firstSeen = new Map();
  return async ({ project, id }) => {
    /** @type {Evidence} */
    const evidence = await get("run", { project, run: id });
    const { run, task, dag, commit, questions, input } = evidence;
    const diff = task && commit ? await changes.load(project, task.task_id, commit) : undefined;
    for (const { node_id, fingerprint } of questions) if (!firstSeen.has(node_id)) firstSeen.set(node_id, fingerprint);
    const changed = questions.some(({ node_id, fingerprint }) => firstSeen.get(node_id) !== fingerprint);
    const checks = evidence.checks.map(({ name, passed, detail }) => ({ name, passed, output: detail }));
    const title = task?.title ?? dag?.title ?? run.workflow_id;
    const view = () =>
      html`<div class="page">
        <nav class="trail" aria-label="Breadcrumb">
          <a href=${link("runs")}>Workflows</a>${icon("chevron")}<span class="id">${run.run_id}</span>
        </nav>
        <header class="page-head">
          <h1>${title}</h1>
          ${outcomeBadge(questions.length ? "waiting" : run.state)}
        </header>
        ${changed ? notice("review", "alert", "What you are asked about changed while this page was open", "Read it again before you decide.") : nothing}
        ${ending(evidence)} ${questions.map((question) => questionView(project, evidence, question))}
        <div class="split">
          <div class="stack">
            ${checks.length ? panel("Checks", checkList(checks)) : nothing}
            ${diff && diff.commit === commit ? diff.view : fileList(evidence)}
            ${hasContent(input) || !commit ? panel("Input", hasContent(input) ? json(input) : html`<p class="quiet">This run has no input.</p>`) : nothing}
          </div>
          <div class="stack">
            ${panel(
              "Steps",
              html`<ol class="timeline">
                ${run.steps.map(stepView)}
              </ol>`,
            )}
            ${panel("Details", details(evidence))}
          </div>
        </div>
      </div>`;
    return { title, view };
  };
}
