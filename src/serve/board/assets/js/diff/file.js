// Renders one file of a diff as a collapsible element. To keep large diffs fast, a file's lines are
// rendered, and fetched if necessary, only when the file is opened.

import { bytes, count, number } from "../format.js";
import { tags } from "../ui/components.js";
import { html, nothing, render } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { toastError } from "../ui/toast.js";
import { findCommentedLine } from "./comments.js";
import { fillGap, gapAt } from "./gaps.js";
import { highlightLines, showInvisibleCharacters } from "./highlight.js";
import { parseDiff } from "./parse.js";

/** @import { ChangedFile } from "../types.js" */
/** @import { Patch } from "../ui-types.js" */
/** @import { DiffComments, LineComment } from "./comments.js" */
/** @import { Gap } from "./gaps.js" */
/** @import { Line, Section } from "./parse.js" */

/**
 * The number of diff lines to render at a time. Files start open until this many lines are on the
 * page, and the "more lines" button of a long file adds this many.
 */
export const LINES_PER_PAGE = 1500;
const SIGNS = { add: "+", remove: "−", same: "", hunk: "", note: "" };

/** @param {{added: number, removed: number}} change */
export const lineCounts = ({ added, removed }) =>
  html`<span class="line-counts"
    ><ins>+${number(added)}</ins> <del>−${number(removed)}</del></span
  >`;

/**
 * Renders the old and new size of a binary file.
 * @param {ChangedFile} change
 */
function binarySizes({ old_size, new_size }) {
  const known = [old_size, new_size].flatMap((size) => (size === null ? [] : [bytes(size)]));
  return html`<span class="line-counts muted">${known.join(" → ")}</span>`;
}

/**
 * Renders how much a file changed: line counts for text, or sizes for a binary file.
 * @param {ChangedFile} change
 */
export const changeSize = (change) => (change.binary ? binarySizes(change) : lineCounts(change));

/**
 * Renders the labels beside a file's name, such as "new", "renamed from …" or "executable".
 * @param {ChangedFile} change
 * @param {string[]} notes
 */
function fileLabels({ status, old_path, binary }, notes) {
  const badge = (/** @type {string} */ tone, /** @type {unknown} */ text) =>
    html`<span class="badge" data-tone=${tone}>${text}</span>`;
  return [
    status === "added" ? badge("done", "new") : nothing,
    status === "deleted" ? badge("failed", "deleted") : nothing,
    old_path
      ? html`<span class="muted old-path">renamed from ${showInvisibleCharacters(old_path)}</span>`
      : nothing,
    tags(binary ? ["binary", ...notes] : notes),
  ];
}

/** One file of a diff. It renders into its own `element`, which the `DiffView` puts on the page. */
export class FileView {
  element = Object.assign(document.createElement("details"), {
    className: "collapsible diff-file",
  });
  #lineLimit = LINES_PER_PAGE;
  /**
   * The visible lines with their rendered code. Undefined until the file is first opened.
   * @type {Map<Line, unknown> | undefined}
   */
  #visibleLines;
  /** The message that explains why lines are missing, or "" if none are missing. */
  #missingLinesMessage = "";
  #reachedEndOfFile = false;
  /** @type {LineComment[]} */
  #comments = [];
  /** A summary of the comments as last rendered, used to skip needless rendering. */
  #commentsSignature = "[]";

  /**
   * @param {ChangedFile} change
   * @param {Section | undefined} section The file's parsed diff, or undefined if it must be
   *   fetched.
   * @param {object} diff
   * @param {(change: ChangedFile) => Promise<Patch>} diff.fetchPatch
   * @param {((path: string, gap: Gap) => Promise<{text: string}>) | undefined} diff.fetchLines
   * @param {DiffComments} diff.comments
   */
  constructor(change, section, diff) {
    this.change = change;
    this.lines = section?.lines;
    this.notes = section?.notes ?? [];
    this.diff = diff;
    this.element.addEventListener(
      "toggle",
      () => this.element.open && !this.#visibleLines && this.open(),
    );
    this.#draw();
  }

  async open() {
    this.element.open = true;
    if (!this.lines) await this.#fetch();
    this.#showLines(this.#lineLimit);
  }

  /**
   * Opens the file and moves the focus to a line of its new version. If the diff does not show that
   * line, the focus goes to the file's heading.
   * @param {number} line
   */
  async reveal(line) {
    await this.open();
    const index = this.lines?.findIndex(({ after }) => after === line) ?? -1;
    if (index >= this.#lineLimit) this.#showLines(index + LINES_PER_PAGE);
    const row = this.element.querySelector(`[data-after="${line}"]`);
    const target = row instanceof HTMLElement ? row : this.element.querySelector("summary");
    if (row) row.setAttribute("tabindex", "-1");
    (row ?? this.element).scrollIntoView({ block: row ? "center" : "start" });
    target?.focus({ preventScroll: true });
  }

  async #fetch() {
    this.lines = [];
    this.#missingLinesMessage = "Loading…";
    this.#showLines(this.#lineLimit);
    try {
      const { text, is_whole } = await this.diff.fetchPatch(this.change);
      const sections = [...parseDiff(text).values()];
      this.lines = sections.flatMap(({ lines }) => lines);
      this.notes = sections.flatMap(({ notes }) => notes);
      this.#missingLinesMessage = is_whole
        ? ""
        : "The rest of this file's diff is too large to show. Use git to read it.";
    } catch (error) {
      const reason = error instanceof Error ? error.message : error;
      this.#missingLinesMessage = `This file's diff could not be loaded. ${reason}`;
    }
  }

  /**
   * Renders the first `limit` lines.
   * @param {number} limit
   */
  #showLines(limit) {
    this.#lineLimit = limit;
    this.#visibleLines = highlightLines(this.change.path, this.lines?.slice(0, limit) ?? []);
    this.#draw();
  }

  /**
   * Sets the file's comments, and renders the file again only if they changed. Typing in the open
   * editor does not count as a change.
   * @param {LineComment[]} comments
   */
  setComments(comments) {
    const signature = JSON.stringify(
      comments.map((comment) => [
        comment.slot,
        this.diff.comments.isEditing(comment) || comment.text,
      ]),
    );
    if (signature === this.#commentsSignature) return;
    this.#comments = comments;
    this.#commentsSignature = signature;
    this.#draw();
  }

  /**
   * Fetches the unchanged lines of `gap` and inserts them at `index`.
   * @param {number} index
   * @param {Gap} gap
   */
  async #expandGap(index, gap) {
    const linesBefore = this.lines;
    const reply = await this.diff.fetchLines?.(this.change.path, gap).catch(toastError);
    // If another click changed the lines while this request was in flight, `index` is out of date.
    if (!reply || !linesBefore || linesBefore !== this.lines) return;
    const { lines, reachedEnd } = fillGap(linesBefore, index, gap, reply.text);
    this.lines = lines;
    this.#reachedEndOfFile ||= reachedEnd;
    this.#showLines(this.#lineLimit + gap.amount);
  }

  /**
   * Renders the button that shows the unchanged lines omitted at `index`, or nothing if there are
   * none.
   * @param {number} index
   * @param {unknown} code
   */
  #expandButton(index, code) {
    const isEnd = index === this.lines?.length;
    const gap =
      this.diff.fetchLines &&
      this.lines &&
      !(isEnd && this.#reachedEndOfFile) &&
      gapAt(this.lines, index);
    if (!gap) return nothing;
    const label = isEnd
      ? "Show the lines that follow"
      : `Show the lines before line ${gap.first + gap.amount}`;
    return html`<button
      class="diff-line hunk"
      aria-label=${label}
      title=${label}
      @click=${() => this.#expandGap(index, gap)}
    >
      ${icon("unfold")}<code>${code}</code>
    </button>`;
  }

  /**
   * Renders one line: its old and new numbers, its sign, its comment button and its code.
   * @param {Line} line
   * @param {unknown} code
   * @param {number} index
   */
  #row(line, code, index) {
    const expandButton = line.starts ? this.#expandButton(index, code) : nothing;
    if (expandButton !== nothing) return expandButton;
    const { kind, before, after } = line;
    const commentButton = html`<button
      tabindex="-1"
      data-line
      aria-label="Comment on ${kind === "remove" ? "removed line" : "line"} ${after ?? before}"
      @click=${() => this.diff.comments.startComment(this.change.path, line)}
    ></button>`;
    return html`<div class="diff-line ${kind}" data-after=${after ?? nothing}>
      <span>${before}</span><span>${after}</span
      ><span>${SIGNS[kind]}${before || after ? commentButton : nothing}</span><code>${code}</code>
    </div>`;
  }

  /**
   * Renders the visible lines with their comments. Comments whose line is not visible come first.
   * @param {Map<Line, unknown>} shown
   */
  #body(shown) {
    const { comments } = this.diff;
    const lines = [...shown.keys()];
    const threads = Map.groupBy(this.#comments, (comment) =>
      findCommentedLine(comment, lines, comments.commit),
    );
    const thread = (/** @type {Line | undefined} */ line) =>
      comments.thread(threads.get(line) ?? [], { quotesLine: !line });
    const remaining = (this.lines?.length ?? 0) - lines.length;
    const moreButton = html`<button
      class="more"
      @click=${() => this.#showLines(this.#lineLimit + LINES_PER_PAGE)}
    >
      ${count(remaining, "more line")}
    </button>`;
    const noLinesMessage = this.change.binary
      ? "A binary file has no lines to show."
      : "No line has changed.";
    const message = this.#missingLinesMessage || (lines.length ? "" : noLinesMessage);
    const footer = message
      ? html`<p class="more">${message}</p>`
      : this.#expandButton(lines.length, "");
    return [
      thread(undefined),
      [...shown].map(([line, code], index) => [this.#row(line, code, index), thread(line)]),
      remaining ? moreButton : footer,
    ];
  }

  #draw() {
    const comments = this.#comments.length;
    const view = html`<summary class="row" data-item>
        ${icon("chevron")}<span class="mono path">${showInvisibleCharacters(this.change.path)}</span
        >${fileLabels(this.change, this.notes)}
        <span class="grow"></span
        >${comments ? html`<span class="tag">${count(comments, "comment")}</span>` : nothing}
        ${changeSize(this.change)}
      </summary>
      ${this.#visibleLines ? this.#body(this.#visibleLines) : nothing}`;
    render(view, this.element);
  }
}
