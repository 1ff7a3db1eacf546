// A review as it is sent: a remark on the whole, with the comments on lines that were drafted in the diff.

import { placeName } from "../diff/comments.js";
import { discardDraft, lineComments } from "../drafts.js";
import { count } from "../format.js";
import { commentField, draftBox } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { panel } from "../ui/parts.js";

/** @import { Comment } from "../types.js" */

const REMARK = "remark";

/** @param {string} id */
export const ofTask = (id) => `task/${id}`;

/** @param {string} id */
export const ofDag = (id) => `dag/${id}`;

/** @param {Comment[]} comments */
const commentList = (comments) =>
  html`<ul class="comment-list">
    ${comments.map(
      ({ place, text }) => html`<li><span class="id">${place && placeName(place)}</span><span>${text}</span></li>`,
    )}
  </ul>`;

/**
 * The fields of a dialog that sends the review, and what sends it.
 * @param {string} subject
 * @param {string} label
 */
export function reviewForm(subject, label) {
  const comments = lineComments(subject);
  const included = html`<div class="field">
    <span>${count(comments.length, "comment")} on lines</span>${commentList(comments)}
  </div>`;
  /**
   * @template T
   * @param {(comments: Comment[]) => Promise<T>} request
   */
  async function send(request) {
    const reply = await request(comments);
    comments.forEach(discardDraft);
    return reply;
  }
  const remark = commentField(label, { subject, slot: REMARK, required: !comments.length });
  return { fields: [remark, comments.length ? included : nothing], send };
}

/**
 * For a dialog that accepts the work, and so sends no comment on a line.
 * @param {string} subject
 */
export function unsentWarning(subject) {
  const { length } = lineComments(subject);
  return length
    ? html`<p class="caution">Not sent with this: ${count(length, "draft comment")} on lines.</p>`
    : nothing;
}

/**
 * The review so far, to be written beside the diff.
 * @param {string} subject
 * @param {unknown} button the one that sends it
 */
export function reviewPanel(subject, button) {
  const comments = lineComments(subject);
  const how = html`<p class="muted">Press + beside a line to comment on it.</p>`;
  const body = html`<div class="padded field">
    ${draftBox({ subject, slot: REMARK, label: "A remark on the whole" })}
    ${comments.length ? commentList(comments) : how} ${button}
  </div>`;
  return panel("Your review", body, comments.length);
}
