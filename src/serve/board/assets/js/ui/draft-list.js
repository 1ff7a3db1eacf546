// Lists drafts outside their text boxes: in the dialog that sends them, in the warning of a dialog
// that does not, and in the Inbox. The Inbox lists every draft, so a text can still be read when
// its box is gone, for example because an agent has passed the task.

import { formatLocation } from "../diff/comments.js";
import { discardDraft, projectDrafts } from "../drafts.js";
import { link } from "../route.js";
import { button, panel } from "./components.js";
import { html, nothing } from "./html.js";

/** @import { Comment } from "../types.js" */

/** The page for each kind of subject, if it has another name. */
const PAGES = new Map([
  ["dag", "review"],
  ["goal", "backlog"],
  ["project", "inbox"],
]);

/**
 * Renders a short list of drafts.
 * @param {Comment[]} drafts
 */
export const draftList = (drafts) =>
  html`<ul class="comment-list">
    ${drafts.map(
      ({ place, text }) =>
        html`<li>
          ${place ? html`<span class="id">${formatLocation(place)}</span>` : nothing}
          <span>${text}</span>
        </li>`,
    )}
  </ul>`;

/**
 * Renders the warning of a dialog that leaves `drafts` behind, or nothing if there are none.
 * @param {Comment[]} drafts
 */
export const unsentWarning = (drafts) =>
  drafts.length
    ? html`<div class="caution">
        <p>
          This does not send what you typed earlier. It stays in the Inbox, under Unsent drafts.
        </p>
        ${draftList(drafts)}
      </div>`
    : nothing;

/** @param {Comment} draft */
function draftRow(draft) {
  const [kind = "", ...rest] = draft.subject.split("/");
  const id = rest.join("/");
  return html`<div class="row draft">
    <div class="grow">
      <a class="id" href=${link(PAGES.get(kind) ?? kind, id)}
        >${id || "A new goal"} ${draft.place ? formatLocation(draft.place) : nothing}</a
      >
      <p class="lines scrollable">${draft.text}</p>
    </div>
    ${button("Delete", () => discardDraft(draft), { className: "small plain" })}
  </div>`;
}

/**
 * Renders the panel with the project's drafts, or nothing if there are none.
 * @param {(draft: Comment) => boolean} isOnPage Whether the page has a box that shows the draft.
 */
export function unsentDraftsPanel(isOnPage) {
  const drafts = projectDrafts().filter((draft) => draft.text.trim() && !isOnPage(draft));
  return drafts.length ? panel("Unsent drafts", drafts.map(draftRow), drafts.length) : nothing;
}
