// The forms for writing a review of a task or a DAG. A review consists of one overall comment and
// the draft comments that the user has written on lines of the diff.

import { formatLocation } from "../diff/comments.js";
import { discardDraft, lineComments } from "../drafts.js";
import { count } from "../format.js";
import { panel } from "../ui/components.js";
import { commentField, draftBox } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";

/** @import { Comment } from "../types.js" */

/** The draft slot of the overall comment. Stored drafts use this value, so it must not change. */
const OVERALL_COMMENT_SLOT = "remark";

/**
 * Returns the `subject` under which the drafts about a task are stored.
 * @param {string} id
 */
export const taskSubject = (id) => `task/${id}`;

/**
 * Returns the `subject` under which the drafts about a DAG are stored.
 * @param {string} id
 */
export const dagSubject = (id) => `dag/${id}`;

/** @param {Comment[]} comments */
const commentList = (comments) =>
  html`<ul class="comment-list">
    ${comments.map(
      ({ place, text }) =>
        html`<li>
          <span class="id">${place && formatLocation(place)}</span><span>${text}</span>
        </li>`,
    )}
  </ul>`;

/**
 * Returns the review `fields` for a dialog, and a `send` function. `send` passes the line comments
 * to the given request, and deletes their drafts once the request has succeeded.
 * @param {string} subject
 * @param {string} label
 */
export function reviewForm(subject, label) {
  const comments = lineComments(subject);
  const lineCommentsField = html`<div class="field">
    <span>${count(comments.length, "line comment")}</span>${commentList(comments)}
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
  const overallComment = commentField(label, {
    subject,
    slot: OVERALL_COMMENT_SLOT,
    required: !comments.length,
  });
  return { fields: [overallComment, comments.length ? lineCommentsField : nothing], send };
}

/**
 * Renders a warning if there are draft line comments. Dialogs that accept the work show it, because
 * they do not send those comments.
 * @param {string} subject
 */
export function unsentCommentsWarning(subject) {
  const { length } = lineComments(subject);
  return length
    ? html`<p class="caution">Your ${count(length, "draft line comment")} will not be sent.</p>`
    : nothing;
}

/**
 * Renders the "Your review" panel beside a diff, with the review as written so far.
 * @param {string} subject
 * @param {unknown} sendButton The button that sends the review.
 */
export function reviewPanel(subject, sendButton) {
  const comments = lineComments(subject);
  const hint = html`<p class="muted">Press + beside a line to comment on it.</p>`;
  const body = html`<div class="padded field">
    ${draftBox({ subject, slot: OVERALL_COMMENT_SLOT, label: "Overall comment" })}
    ${comments.length ? commentList(comments) : hint} ${sendButton}
  </div>`;
  return panel("Your review", body, comments.length);
}
