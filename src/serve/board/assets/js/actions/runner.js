// Starting and stopping the agents that work through a DAG.

import { post } from "../api.js";
import { count } from "../format.js";
import { confirmAction } from "../ui/dialog.js";
import { choiceField, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { button, subjectLine } from "../ui/parts.js";
import { hasEnded } from "../ui/standing.js";

/** @import { DagSummary, Team } from "../types.js" */

/**
 * @param {DagSummary} dag
 * @param {Team} team
 * @param {boolean} retry whether the final review's findings get one more task
 */
function start({ dag_id, title }, { runtimes }, retry) {
  /** @type {[string, string][]} */
  const choices = runtimes.map((name) => [name, name]);
  confirmAction({
    title: "Run this DAG",
    verb: "Start the agents",
    body: html`${subjectLine(title)}
      <p>
        Agents work until it is done, and wait when they need you. They stop when this server does. Nothing is merged.
      </p>
      ${retry ? html`<p class="caution">The final review's findings get one more task.</p>` : nothing}
      <div class="fields">
        ${choiceField("Runtime", "runtime", choices)}
        ${field("Agents at once", html`<input name="jobs" type="number" min="1" value="2" required />`)}
        ${field("Budget in US dollars", html`<input name="cost" type="number" min="0" step="any" placeholder="No limit" />`)}
      </div>`,
    async act({ runtime, jobs, cost }) {
      const limits = { jobs: Number(jobs), max_cost_usd: cost ? Number(cost) : null };
      await post("start_runner", { dag: dag_id, runtime, retry, ...limits });
      return "The run has started.";
    },
  });
}

/** @param {DagSummary} dag */
const stop = ({ dag_id, title }) =>
  confirmAction({
    title: "Stop this run",
    verb: "Stop the agents",
    destructive: true,
    body: html`${subjectLine(title)}
      <p>Its agents end now. Their work is kept, and the next run goes on from it.</p>`,
    act: () => post("stop_runner", { dag: dag_id }).then(() => "The run is ending."),
  });

/**
 * @param {DagSummary} dag
 * @param {Team} team
 */
const canRun = (dag, { runtimes, runs, own_runs }) =>
  runtimes.length > 0 &&
  !hasEnded(dag) &&
  !own_runs.includes(dag.dag_id) &&
  !runs.some(({ dag_id }) => dag_id === dag.dag_id);

/**
 * What waits for a run that nobody has started; empty if nothing does.
 * @param {DagSummary} dag
 * @param {Team} team
 */
export function idleWork(dag, team) {
  const { ready, rework, running } = dag.progress;
  return canRun(dag, team) && !running && ready + rework ? count(ready + rework, "task") : "";
}

/**
 * @param {DagSummary} dag
 * @param {Team} team
 */
export const runControl = (dag, team, { look = "", retry = false } = {}) =>
  canRun(dag, team) ? button([icon("play"), "Run"], () => start(dag, team, retry), { look }) : nothing;

/**
 * A run that was started in a terminal is ended there.
 * @param {DagSummary} dag
 * @param {Team} team
 */
export const stopControl = (dag, { own_runs }) =>
  own_runs.includes(dag.dag_id) ? button("Stop", () => stop(dag)) : nothing;
