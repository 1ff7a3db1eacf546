// The agents that a runner started on a task, and what one of them said and did.

import { get } from "../api.js";
import { dollars, duration, words } from "../format.js";
import { variant } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { outcomeMark } from "../ui/outcome.js";
import { empty, panel, plainText, when } from "../ui/parts.js";

/** @import { Attempt, LogLine, Route, Story } from "../types.js" */

const RELOAD_MS = 700;

/**
 * @param {Attempt} attempt
 * @param {boolean} current
 */
function attemptRow({ id, role, runtime, model, outcome, started_at, ended_at, cost_usd }, current) {
  const took = duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
  const details = [words(outcome), runtime, model, took, cost_usd !== null && dollars(cost_usd)];
  return html`<a class="row" href=${variant({ attempt: String(id) })} aria-current=${current} data-item>
    ${outcomeMark(outcome)}<b>${words(role)}</b
    ><span class="grow clip muted">${details.filter(Boolean).join(" · ")}</span>${when(started_at)}
  </a>`;
}

/** @param {LogLine[]} lines */
const logView = (lines) =>
  html`<div class="log" tabindex="0">
    <ol>
      ${lines.map(({ kind, text }) => html`<li class="${kind} lines">${text}</li>`)}
    </ol>
  </div>`;

/**
 * @param {Route} route
 * @param {Story} story
 */
export async function loadLogTab({ project, query }, { attempts }) {
  const chosen = attempts.find(({ id }) => String(id) === query.attempt) ?? attempts.at(-1);
  if (!chosen) {
    const why = html`Logs are kept for the agents that <code>agentflow run</code> starts.`;
    return { main: () => panel("Attempts", empty("terminal", "No agent log", why)) };
  }
  /** @type {{lines: LogLine[]}} */
  const { lines } = await get("log", { project, attempt: chosen.id });
  const main = () => [
    panel(
      "Attempts",
      attempts.map((attempt) => attemptRow(attempt, attempt === chosen)),
    ),
    chosen.summary ? panel("How it ended", html`<p class="padded">${plainText(chosen.summary)}</p>`) : nothing,
    panel("Log", lines.length ? logView(lines) : html`<p class="quiet">Nothing printed.</p>`),
  ];
  return { main, reloadAfterMs: chosen.outcome === "running" ? RELOAD_MS : undefined };
}
