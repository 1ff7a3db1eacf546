// Renders entries of the project's journal as a timeline. The Activity page, the Inbox and a task's
// History tab use it.

import { dollars, humanize, withLocalTimes } from "../format.js";
import { link } from "../route.js";
import { plainText, relativeTime } from "./components.js";
import { html, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";

/** @import { FeedEntry } from "../types.js" */
/** @import { IconName } from "./icons.js" */

/**
 * The colour and icon for each action in the journal.
 * @type {Record<string, [string, IconName]>}
 */
const ACTION_STYLES = {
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
  "approval voided": ["rework", "shield"],
  waited: ["rework", "clock"],
  "step failed": ["failed", "failed"],
  overruled: ["review", "review"],
  "went red": ["failed", "failed"],
  "went green": ["done", "done"],
  amended: ["accent", "comment"],
  pushed: ["review", "branch"],
  synced: ["ready", "branch"],
  merged: ["done", "merge"],
  closed: ["cancelled", "cancelled"],
  "run started": ["running", "terminal"],
  "run ended": ["cancelled", "terminal"],
};

/**
 * Renders a link to the task or DAG that the entry is about.
 * @param {FeedEntry} entry
 */
function subjectLink({ task_id, dag_id, title }) {
  const address = task_id ? link("task", task_id) : dag_id && link("review", dag_id);
  return address ? html`<a href=${address} data-item>${title}</a>` : nothing;
}

/**
 * Renders who performed the action, with a link to the workflow run if it happened in one.
 * @param {FeedEntry} entry
 */
function byline({ actor: name, actor_kind, run_id }) {
  const actor = name || (actor_kind === "agent" ? "an agent" : "");
  const workflowLink =
    run_id &&
    html`<a href=${link("run", run_id)}>${actor === run_id ? "a workflow" : "in a workflow"}</a>`;
  const who = actor === run_id ? nothing : actor;
  return actor ? html`<span class="muted actor">by ${who} ${workflowLink}</span>` : nothing;
}

/**
 * @param {FeedEntry} entry
 * @param {boolean} showsSubject
 */
function entryView(entry, showsSubject) {
  const [tone, iconName] = ACTION_STYLES[entry.action] ?? ["ready", "ready"];
  // A person's or an agent's words are shown as they were written.
  const reason = entry.actor_kind === "run" ? withLocalTimes(entry.reason) : entry.reason;
  return html`<li>
    <span class="mark" data-tone=${tone}>${icon(iconName)}</span>
    <div class="grow">
      <p>
        <span class=${showsSubject ? "muted" : "strong"}>${humanize(entry.action)}</span>
        ${showsSubject ? subjectLink(entry) : nothing} ${byline(entry)}
        ${entry.cost_usd ? html`<span class="tag">${dollars(entry.cost_usd)}</span>` : nothing}
      </p>
      ${reason ? html`<blockquote>${plainText(reason)}</blockquote>` : nothing}
    </div>
    ${relativeTime(entry.at)}
  </li>`;
}

/**
 * Renders the entries with the newest first.
 * @param {FeedEntry[]} entries The entries with the oldest first.
 * @param {{showsSubjects: boolean}} options Whether each entry links to its task or DAG.
 */
export const feed = (entries, { showsSubjects }) =>
  html`<ol class="timeline ${showsSubjects ? "brief" : ""}">
    ${repeat(
      entries.toReversed(),
      ({ id }) => id,
      (entry) => entryView(entry, showsSubjects),
    )}
  </ol>`;
