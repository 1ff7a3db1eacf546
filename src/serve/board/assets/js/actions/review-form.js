// The forms for writing a review of a task or a DAG. A review consists of one overall comment and
// the draft comments that the user has written on lines of the diff.

import { lineComments } from "../drafts.js";
import { count } from "../format.js";
import { panel } from "../ui/components.js";
import { draftList } from "../ui/draft-list.js";
import { commentField, draftBox, hiddenDraft } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";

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

/**
 * Returns the review `fields` for a dialog, and the line `comments` that they list.
 * @param {string} subject
 * @param {string} label
 */
export function reviewForm(subject, label, { isOptional = false } = {}) {
  const comments = lineComments(subject);
  const lineCommentsField = html`<div class="field">
    <span>${count(comments.length, "line comment")}</span>
    ${draftList(comments)}${comments.map(hiddenDraft)}
  </div>`;
  const overallComment = commentField(label, {
    subject,
    slot: OVERALL_COMMENT_SLOT,
    required: !comments.length && !isOptional,
  });
  return { fields: [overallComment, comments.length ? lineCommentsField : nothing], comments };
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
    ${comments.length ? draftList(comments) : hint} ${sendButton}
  </div>`;
  return panel("Your review", body, comments.length);
}
