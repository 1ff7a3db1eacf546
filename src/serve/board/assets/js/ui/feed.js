import { words } from "../format.js";
import { link } from "../route.js";
import { html, nothing, repeat } from "./html.js";
import { icon } from "./icons.js";
import { plainText, when } from "./parts.js";

/** @import { Entry, Standing } from "../types.js" */

/** @type {Record<string, Standing>} */
const LOOK_OF_STATE = {
  assigned: "ready",
  executing: "running",
  review_pending: "review",
  rework_needed: "rework",
  done: "done",
  cancelled: "cancelled",
};

/**
 * @param {Entry} entry
 * @param {boolean} namesTask
 */
function line(entry, namesTask) {
  const look = LOOK_OF_STATE[entry.to_state] ?? "ready";
  const task = html`<a href=${link("task", entry.task_id)} data-item>${entry.title}</a>`;
  return html`<li>
    <span class="mark" data-tone=${look}>${icon(look)}</span>
    <div class="grow">
      <p class="clip">
        <span class=${namesTask ? "muted" : "strong"}>${words(entry.action)}</span> ${namesTask ? task : nothing}
        ${entry.actor ? html`<span class="muted actor">by ${entry.actor}</span>` : nothing}
      </p>
      ${entry.reason ? html`<blockquote>${plainText(entry.reason)}</blockquote>` : nothing}
    </div>
    ${when(entry.at)}
  </li>`;
}

/**
 * Events, the newest on top.
 * @param {Entry[]} entries oldest first
 * @param {{namesTasks: boolean}} options
 */
export const feed = (entries, { namesTasks }) =>
  html`<ol class="timeline ${namesTasks ? "brief" : ""}">
    ${repeat(
      entries.toReversed(),
      ({ id }) => id,
      (entry) => line(entry, namesTasks),
    )}
  </ol>`;
