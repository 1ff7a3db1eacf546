// Comments on the lines of a diff: the user's drafts for the current review, and the comments that
// were sent with the previous review.

import { discardDraft, draftsFor, saveDrafts } from "../drafts.js";
import { shortCommit } from "../format.js";
import { plainText } from "../ui/components.js";
import { draftBox, submitOnCtrlEnter } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";

/** @import { Comment, DiffLine } from "../types.js" */
/** @import { Line } from "./parse.js" */
/** @typedef {Comment & {place: DiffLine, isSent?: boolean}} LineComment */

/** The most characters of a line that a comment stores. A generated file can have huge lines. */
const MAX_QUOTED_LENGTH = 200;

/** @param {string} code */
const quote = (code) => code.slice(0, MAX_QUOTED_LENGTH).toWellFormed();

/**
 * Formats the location of a comment as `path:line`.
 * @param {DiffLine} place
 */
export const formatLocation = ({ path, line }) => `${path}:${line}`;

/**
 * Returns the line that a comment is about, or undefined if no line has the same number and text. A
 * comment on an earlier commit is looked for on the old side of the diff first.
 * @param {LineComment} comment
 * @param {Line[]} lines
 * @param {string} commit The commit on the new side of the diff.
 */
export function findCommentedLine({ place }, lines, commit) {
  const sameText = lines.filter(({ text }) => quote(text) === quote(place.code));
  const onOldSide = sameText.find(({ before }) => before === place.line);
  const onNewSide = sameText.find(({ after }) => after === place.line);
  if (place.is_removed) return onOldSide;
  return place.commit === commit ? onNewSide : (onOldSide ?? onNewSide);
}

/** Lists, renders and edits the line comments of one diff. Only one comment is edited at a time. */
export class DiffComments {
  /**
   * The comment whose editor is open. A new comment is not stored as a draft until the user types
   * something.
   * @type {LineComment | undefined}
   */
  #editing;

  /**
   * @param {string} subject The task or DAG under which the drafts are stored. See drafts.js.
   * @param {string} commit The commit on the new side of the diff.
   * @param {Comment[]} sent The comments that were sent with the previous review.
   * @param {() => void} redraw
   */
  constructor(subject, commit, sent, redraw) {
    this.subject = subject;
    this.commit = commit;
    this.sent = sent.map((comment) => ({ ...comment, isSent: true }));
    this.redraw = redraw;
  }

  /** Returns all line comments: first the sent ones, then the drafts. */
  all() {
    const drafts = draftsFor(this.subject);
    const isNew = this.#editing && !drafts.some(({ slot }) => slot === this.#editing?.slot);
    const comments = [...this.sent, ...drafts, ...(isNew ? [this.#editing] : [])];
    return /** @type {LineComment[]} */ (comments.filter((comment) => comment?.place));
  }

  /** @param {LineComment} comment */
  isEditing = (comment) => !comment.isSent && comment.slot === this.#editing?.slot;

  /**
   * Opens the editor for a comment on a line. A removed line is identified by its old number, and
   * any other line by its new number.
   * @param {string} path
   * @param {Line} line
   */
  startComment(path, { kind, text, before = 0, after = before }) {
    const place = {
      commit: this.commit,
      path,
      line: after,
      is_removed: kind === "remove",
      code: quote(text),
    };
    const sign = place.is_removed ? "-" : "+";
    const slot = `${shortCommit(this.commit)} ${sign}${formatLocation(place)}`;
    this.#setEditing({ subject: this.subject, slot, text: "", place });
  }

  /**
   * Opens and focuses the editor for `comment`, or closes the editor if `comment` is undefined.
   * @param {LineComment | undefined} comment
   */
  #setEditing(comment) {
    this.#editing = comment;
    this.redraw();
    /** @type {HTMLElement | null} */ (document.querySelector("form.comment textarea"))?.focus();
  }

  /**
   * Closes the editor, saves the draft and returns the focus to the commented line.
   * @param {Event & {currentTarget: HTMLElement}} event
   */
  #closeEditor(event) {
    event.preventDefault();
    const line = event.currentTarget
      .closest(".thread")
      ?.previousElementSibling?.querySelector("button");
    this.#setEditing(undefined);
    line?.focus();
    saveDrafts();
  }

  /** @param {LineComment} comment */
  #editor(comment) {
    /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
    const onKey = (event) =>
      event.key === "Escape" && !event.isComposing
        ? this.#closeEditor(event)
        : submitOnCtrlEnter(event);
    return html`<form class="comment" @submit=${this.#closeEditor.bind(this)} @keydown=${onKey}>
      ${draftBox({ ...comment, label: `Comment on ${formatLocation(comment.place)}` })}
      <footer>
        <span class="grow muted">This comment is kept as a draft until you send the review.</span>
        <button class="button small">Done</button>
      </footer>
    </form>`;
  }

  /** @param {LineComment} comment */
  #draftButtons(comment) {
    const discard = () => {
      discardDraft(comment);
      this.redraw();
    };
    return html`<button class="button small plain" @click=${() => this.#setEditing(comment)}>
        Edit
      </button>
      <button class="button small plain" @click=${discard}>Delete</button>`;
  }

  /**
   * Renders a group of comments. Set `quotesLine` if they are not shown under their line, so that
   * each one includes the code that it is about.
   * @param {LineComment[]} comments
   * @param {{quotesLine: boolean}} options
   */
  thread(comments, { quotesLine }) {
    /** @param {LineComment} comment */
    const view = (comment) =>
      html`<article class="comment" data-tone=${comment.isSent ? "cancelled" : "rework"}>
        <header>
          <span class="badge">${comment.isSent ? "Last review" : "Draft"}</span>
          <span class="grow id">${formatLocation(comment.place)}</span>
          ${comment.isSent ? nothing : this.#draftButtons(comment)}
        </header>
        ${quotesLine ? html`<code class="quoted truncate">${comment.place.code}</code>` : nothing}
        <p>${plainText(comment.text)}</p>
      </article>`;
    const views = comments.map((comment) =>
      this.isEditing(comment) ? this.#editor(comment) : view(comment),
    );
    return comments.length ? html`<div class="thread">${views}</div>` : nothing;
  }
}
