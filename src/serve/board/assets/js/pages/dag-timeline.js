// The Timeline view of a DAG. For each run it shows when the jobs, checks and waits happened, and
// what the agents of each role used.

import { stopButton } from "../actions/runner.js";
import { get } from "../api.js";
import { dollars, duration, humanize, number, totalCost, withLocalTimes } from "../format.js";
import { link } from "../route.js";
import { emptyState, moreRow, panel, plainText } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { outcomeIcon, toneOf } from "../ui/outcome.js";
import { dagHeader } from "./dag-header.js";

/** @import { TimelineRun, TimelineSpan, UsageByRole, WaitCause } from "../types.js" */
/** @import { Page, Status } from "../ui-types.js" */

/** @type {Record<WaitCause, string>} */
const WAIT_LABELS = {
  outage: "Waiting out an outage",
  question: "Waiting for your answer",
  parked: "Parked",
  red_branch: "The branch is red",
};

/**
 * Returns a span's label, its state as one of those in outcome.js, and the page with its details.
 * @param {TimelineSpan} span
 * @returns {{label: string, state: string, result: string, href?: string}}
 */
function describe(span) {
  const href = span.task_id ? link("task", span.task_id) : undefined;
  if (span.type === "amendment") return { label: "Your amendment", state: "asked", result: "" };
  if (span.type === "wait")
    return { label: WAIT_LABELS[span.cause], state: "paused", result: "", href };
  if (span.type === "check") {
    const state = span.passed ? "passed" : "failed";
    return { label: `Check ${span.name}`, state, result: span.passed ? "" : "Failed", href };
  }
  const job = { label: humanize(span.role), href: link("agent", String(span.attempt_id)) };
  if (span.has_failed_evidence) return { ...job, state: "failed", result: "Evidence failed" };
  if (span.decision === "rework") return { ...job, state: "denied", result: "Sent back" };
  const isPlain = ["succeeded", "running"].includes(span.outcome);
  return { ...job, state: span.outcome, result: isPlain ? "" : humanize(span.outcome) };
}

/** @param {string | null} time */
const timeOrNow = (time) => (time ? Date.parse(time) : Date.now());

/**
 * Renders a span as a row, with a bar on the axis from `from` to `to`.
 * @param {TimelineSpan} span
 * @param {number} from
 * @param {number} to
 */
function spanRow(span, from, to) {
  const { label, state, result, href } = describe(span);
  const start = Date.parse(span.started_at);
  const end = timeOrNow(span.ended_at);
  const percent = (/** @type {number} */ time) => (100 * (time - from)) / Math.max(to - from, 1);
  const bar = `--from: ${percent(start)}%; --to: ${percent(Math.min(end, to))}%`;
  const cost = "cost_usd" in span && span.cost_usd !== null ? dollars(span.cost_usd) : "";
  const took = end - start < 1000 ? "<1s" : duration(end - start);
  // A job's own words are left out if it went well, or if its evidence has disproved them.
  const hasDetail = span.type !== "job" || (result && !span.has_failed_evidence);
  const detail =
    "cause" in span && span.cause === "outage" ? withLocalTimes(span.detail) : span.detail;
  const note = [result, hasDetail && detail].filter(Boolean).join(": ");
  const tone = state === "passed" ? "ready" : toneOf(state);
  return html`<a
    class="row span"
    href=${href ?? nothing}
    title=${`${new Date(start).toLocaleString()}\n${span.detail}`}
    ?data-item=${href}
  >
    ${outcomeIcon(state)}
    <span class="grow">
      <span class="truncate"><b>${label}</b> <span class="id">${span.task_id}</span></span>
      ${note ? html`<span class="truncate muted">${note}</span>` : nothing}
    </span>
    <span class="track" data-tone=${tone} .style=${bar}></span>
    <span class="duration">${span.type === "amendment" ? "" : took}</span>
    <span class="duration">${cost}</span>
  </a>`;
}

/** @param {UsageByRole} usage */
function usageTable(usage) {
  const rows = Object.entries(usage.roles).map(
    ([role, { agents, input_tokens, cached_input_tokens, output_tokens, cost_usd }]) =>
      html`<tr>
        <th scope="row">${humanize(role)}</th>
        ${[agents, input_tokens, cached_input_tokens, output_tokens].map(
          (amount) => html`<td>${amount ? number(amount) : "–"}</td>`,
        )}
        <td>${cost_usd === null ? "–" : dollars(cost_usd)}</td>
      </tr>`,
  );
  if (!rows.length) return nothing;
  const headings = ["Role", "Agents", "Input tokens", "Cached input", "Output tokens", "Cost"];
  return html`<div class="usage" tabindex="0">
    <table>
      <thead>
        <tr>
          ${headings.map((heading) => html`<th scope="col">${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows}
      </tbody>
      <tfoot>
        <tr>
          <th scope="row">Total</th>
          <td colspan="5">${totalCost(usage) || "No cost was reported"}</td>
        </tr>
      </tfoot>
    </table>
  </div>`;
}

/**
 * @param {TimelineRun} run
 * @param {number} index
 */
function runPanel({ started_at, ended_at, ending, usage, spans, spans_total }, index) {
  const starts = spans.map((span) => Date.parse(span.started_at));
  const from = Math.min(timeOrNow(started_at ?? ended_at), ...starts);
  const isRun = Boolean(started_at ?? ended_at);
  const to = isRun ? timeOrNow(ended_at) : Math.max(...spans.map((it) => timeOrNow(it.ended_at)));
  const when = new Date(from).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const state = isRun && !ended_at ? "It is still running." : ending;
  return panel(isRun ? `Run ${index + 1}` : "Outside a run", [
    html`<p class="padded">
      <span class="muted">${when} · ${duration(to - from)}${state && " ·"}</span>
      ${plainText(withLocalTimes(state))}
    </p>`,
    moreRow(spans.length, spans_total),
    spans.map((span) => spanRow(span, from, to)),
    usageTable(usage),
  ]);
}

/** @type {Page} */
export const timelinePage =
  () =>
  async ({ project, id }) => {
    const { total, runs } = await get("timeline", { project, dag: id });
    const noRun = emptyState("clock", "No run yet", "Jobs, checks and waits appear here.");
    const hasTotal = runs.length > 1 && Object.keys(total.roles).length > 0;
    const view = (/** @type {Status} */ { dags, team }) => {
      const dag = dags.find(({ dag_id }) => dag_id === id);
      if (!dag) return emptyState("alert", "Not found", "This project has no such DAG.");
      return html`${dagHeader(dag, "timeline", stopButton(dag, team))}
        <div class="page below-head">
          ${hasTotal ? panel("All runs", usageTable(total)) : nothing}
          ${runs.length ? runs.map(runPanel).reverse() : noRun}
        </div>`;
    };
    return { title: id, view, showsTeam: true };
  };
