// Comments on the lines of a diff: the drafts of this review, and those sent with the last one.

import { discardDraft, draftsOn, saveDrafts } from "../drafts.js";
import { shortCommit } from "../format.js";
import { draftBox, submitOnCtrlEnter } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { plainText } from "../ui/parts.js";

/** @import { Comment, Place } from "../types.js" */
/** @import { Line } from "./parse.js" */
/** @typedef {Comment & {place: Place, isSent?: boolean}} LineComment */

/** @param {Place} place */
export const placeName = ({ path, line }) => `${path}:${line}`;

/**
 * The line that a comment is about, if it is among `lines` and still reads the same.
 * @param {LineComment} comment
 * @param {Line[]} lines
 * @param {string} commit the one that the lines lead to
 */
export function lineOf({ place }, lines, commit) {
  const alike = lines.filter(({ text }) => text === place.code);
  const old = alike.find(({ before }) => before === place.line);
  const fresh = alike.find(({ after }) => after === place.line);
  if (place.is_removed) return old;
  return place.commit === commit ? fresh : (old ?? fresh);
}

export class Comments {
  /** @type {LineComment | undefined} it is no draft until something has been typed */
  #editing;

  /**
   * @param {string} subject
   * @param {string} commit
   * @param {Comment[]} sent
   * @param {() => void} redraw
   */
  constructor(subject, commit, sent, redraw) {
    this.subject = subject;
    this.commit = commit;
    this.sent = sent.map((comment) => ({ ...comment, isSent: true }));
    this.redraw = redraw;
  }

  /** The sent ones first. */
  all() {
    const drafts = draftsOn(this.subject);
    const isNew = this.#editing && !drafts.some(({ slot }) => slot === this.#editing?.slot);
    const comments = [...this.sent, ...drafts, ...(isNew ? [this.#editing] : [])];
    return /** @type {LineComment[]} */ (comments.filter((comment) => comment?.place));
  }

  /** @param {LineComment} comment */
  isOpen = (comment) => !comment.isSent && comment.slot === this.#editing?.slot;

  /**
   * @param {string} path
   * @param {Line} line
   */
  begin(path, { kind, text, before = 0, after = before }) {
    const place = { commit: this.commit, path, line: after, is_removed: kind === "remove", code: text };
    const slot = `${shortCommit(this.commit)} ${place.is_removed ? "-" : "+"}${placeName(place)}`;
    this.#edit({ subject: this.subject, slot, text: "", place });
  }

  /** @param {LineComment | undefined} comment */
  #edit(comment) {
    this.#editing = comment;
    this.redraw();
    /** @type {HTMLElement | null} */ (document.querySelector("form.comment textarea"))?.focus();
  }

  /** @param {Event & {currentTarget: HTMLElement}} event */
  #finish(event) {
    event.preventDefault();
    const line = event.currentTarget.closest(".thread")?.previousElementSibling?.querySelector("button");
    this.#edit(undefined);
    line?.focus();
    saveDrafts();
  }

  /** @param {LineComment} comment */
  #editor(comment) {
    /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
    const onKey = (event) =>
      event.key === "Escape" && !event.isComposing ? this.#finish(event) : submitOnCtrlEnter(event);
    return html`<form class="comment" @submit=${this.#finish.bind(this)} @keydown=${onKey}>
      ${draftBox({ ...comment, label: `Comment on ${placeName(comment.place)}` })}
      <footer>
        <span class="grow muted">Kept as a draft until you send the review.</span>
        <button class="button small">Done</button>
      </footer>
    </form>`;
  }

  /** @param {LineComment} comment */
  #controls(comment) {
    const discard = () => {
      discardDraft(comment);
      this.redraw();
    };
    return html`<button class="button small plain" @click=${() => this.#edit(comment)}>Edit</button>
      <button class="button small plain" @click=${discard}>Delete</button>`;
  }

  /**
   * @param {LineComment[]} comments
   * @param {{quotes: boolean}} options away from its line, a comment quotes it
   */
  thread(comments, { quotes }) {
    /** @param {LineComment} comment */
    const view = (comment) =>
      html`<article class="comment" data-tone=${comment.isSent ? "cancelled" : "rework"}>
        <header>
          <span class="badge">${comment.isSent ? "Last review" : "Draft"}</span>
          <span class="grow id">${placeName(comment.place)}</span>
          ${comment.isSent ? nothing : this.#controls(comment)}
        </header>
        ${quotes ? html`<code class="quoted clip">${comment.place.code}</code>` : nothing}
        <p>${plainText(comment.text)}</p>
      </article>`;
    const views = comments.map((comment) => (this.isOpen(comment) ? this.#editor(comment) : view(comment)));
    return comments.length ? html`<div class="thread">${views}</div>` : nothing;
  }
}
