// Entries of the journal, as a timeline.

import { dollars, words } from "../format.js";
import { link } from "../route.js";
import { html, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";
import { plainText, when } from "./parts.js";

/** @import { Entry } from "../types.js" */
/** @import { IconName } from "./icons.js" */

/** @type {Record<string, [string, IconName]>} each action's tone and picture */
const LOOKS = {
  started: ["running", "running"],
  resumed: ["running", "running"],
  submitted: ["review", "review"],
  passed: ["done", "done"],
  "sent back": ["rework", "rework"],
  cancelled: ["cancelled", "cancelled"],
  parked: ["parked", "parked"],
  asked: ["accent", "question"],
  answered: ["accent", "comment"],
  approved: ["done", "shield"],
  denied: ["rework", "shield"],
  "step failed": ["failed", "failed"],
  synced: ["ready", "branch"],
  merged: ["done", "merge"],
  closed: ["cancelled", "cancelled"],
  "run started": ["running", "terminal"],
  "run ended": ["cancelled", "terminal"],
};

/** @param {Entry} entry */
function subjectLink({ task_id, dag_id, title }) {
  const address = task_id ? link("task", task_id) : dag_id && link("review", dag_id);
  return address ? html`<a href=${address} data-item>${title}</a>` : nothing;
}

/** @param {Entry} entry */
function byline({ actor: name, actor_kind, run_id }) {
  const actor = name || (actor_kind === "agent" ? "an agent" : "");
  const run = run_id && html`<a href=${link("run", run_id)}>${actor === run_id ? "a workflow" : "in a workflow"}</a>`;
  const who = actor === run_id ? nothing : actor;
  return actor ? html`<span class="muted actor">by ${who} ${run}</span>` : nothing;
}

/**
 * @param {Entry} entry
 * @param {boolean} namesSubject
 */
function line(entry, namesSubject) {
  const [tone, picture] = LOOKS[entry.action] ?? ["ready", "ready"];
  return html`<li>
    <span class="mark" data-tone=${tone}>${icon(picture)}</span>
    <div class="grow">
      <p>
        <span class=${namesSubject ? "muted" : "strong"}>${words(entry.action)}</span>
        ${namesSubject ? subjectLink(entry) : nothing} ${byline(entry)}
        ${entry.cost_usd ? html`<span class="tag">${dollars(entry.cost_usd)}</span>` : nothing}
      </p>
      ${entry.reason ? html`<blockquote>${plainText(entry.reason)}</blockquote>` : nothing}
    </div>
    ${when(entry.at)}
  </li>`;
}

/**
 * The newest on top.
 * @param {Entry[]} entries oldest first
 * @param {{namesSubjects: boolean}} options
 */
export const feed = (entries, { namesSubjects }) =>
  html`<ol class="timeline ${namesSubjects ? "brief" : ""}">
    ${repeat(
      entries.toReversed(),
      ({ id }) => id,
      (entry) => line(entry, namesSubjects),
    )}
  </ol>`;
