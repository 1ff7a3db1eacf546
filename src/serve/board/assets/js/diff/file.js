// One file of a diff, in an element of its own. Its lines are drawn, and if need be fetched, only once it is opened.

import { bytes, count, number } from "../format.js";
import { html, nothing, render } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { tags } from "../ui/parts.js";
import { toastFailure } from "../ui/toast.js";
import { codeOf, revealed } from "./code.js";
import { lineOf } from "./comments.js";
import { filled, gapAt } from "./gaps.js";
import { parseDiff } from "./parse.js";

/** @import { FileChange, Patch } from "../types.js" */
/** @import { Comments, LineComment } from "./comments.js" */
/** @import { Gap } from "./gaps.js" */
/** @import { Line, Section } from "./parse.js" */

/** Files start open until this many lines are on the page, and a long file grows by as many at a time. */
export const LINES_AT_ONCE = 1500;
const SIGNS = { add: "+", remove: "−", same: "", hunk: "", note: "" };

/** @param {{added: number, removed: number}} change */
export const lineCounts = ({ added, removed }) =>
  html`<span class="line-counts"><ins>+${number(added)}</ins> <del>−${number(removed)}</del></span>`;

/** @param {FileChange} change */
function sizes({ old_size, new_size }) {
  const known = [old_size, new_size].flatMap((size) => (size === null ? [] : [bytes(size)]));
  return html`<span class="line-counts muted">${known.join(" → ")}</span>`;
}

/** @param {FileChange} change */
export const extent = (change) => (change.binary ? sizes(change) : lineCounts(change));

/**
 * @param {FileChange} change
 * @param {string[]} notes
 */
function labels({ status, old_path, binary }, notes) {
  const badge = (/** @type {string} */ tone, /** @type {unknown} */ text) =>
    html`<span class="badge" data-tone=${tone}>${text}</span>`;
  return [
    status === "added" ? badge("done", "new") : nothing,
    status === "deleted" ? badge("failed", "deleted") : nothing,
    old_path ? html`<span class="muted moved">renamed from ${revealed(old_path)}</span>` : nothing,
    tags(binary ? ["binary", ...notes] : notes),
  ];
}

export class FileView {
  element = Object.assign(document.createElement("details"), { className: "fold diff-file" });
  #most = LINES_AT_ONCE;
  /** @type {Map<Line, unknown> | undefined} the lines on show, with their code */
  #shown;
  /** Why lines are missing. */
  #lack = "";
  #showsEnd = false;
  /** @type {LineComment[]} */
  #comments = [];
  #drawnComments = "[]";

  /**
   * @param {FileChange} change
   * @param {Section | undefined} section nothing if it has yet to be fetched
   * @param {object} diff
   * @param {(change: FileChange) => Promise<Patch>} diff.fetchPatch
   * @param {((path: string, gap: Gap) => Promise<{text: string}>) | undefined} diff.fetchLines
   * @param {Comments} diff.comments
   */
  constructor(change, section, diff) {
    this.change = change;
    this.lines = section?.lines;
    this.notes = section?.notes ?? [];
    this.diff = diff;
    this.element.addEventListener("toggle", () => this.element.open && !this.#shown && this.open());
    this.#draw();
  }

  async open() {
    this.element.open = true;
    if (!this.lines) await this.#fetch();
    this.#show(this.#most);
  }

  async #fetch() {
    [this.lines, this.#lack] = [[], "Loading…"];
    this.#show(this.#most);
    try {
      const { text, is_whole } = await this.diff.fetchPatch(this.change);
      const sections = [...parseDiff(text).values()];
      this.lines = sections.flatMap(({ lines }) => lines);
      this.notes = sections.flatMap(({ notes }) => notes);
      this.#lack = is_whole ? "" : "The rest of this file's diff is too large for a page. Read it with git.";
    } catch (error) {
      this.#lack = `Its lines could not be read. ${error instanceof Error ? error.message : error}`;
    }
  }

  /** @param {number} most */
  #show(most) {
    this.#most = most;
    this.#shown = codeOf(this.change.path, this.lines?.slice(0, most) ?? []);
    this.#draw();
  }

  /** @param {LineComment[]} comments */
  setComments(comments) {
    const state = JSON.stringify(comments.map((each) => [each.slot, this.diff.comments.isOpen(each) || each.text]));
    if (state === this.#drawnComments) return;
    [this.#comments, this.#drawnComments] = [comments, state];
    this.#draw();
  }

  /**
   * @param {number} at
   * @param {Gap} gap
   */
  async #unfold(at, gap) {
    const earlier = this.lines;
    const reply = await this.diff.fetchLines?.(this.change.path, gap).catch(toastFailure);
    // A second press may have been answered first.
    if (!reply || !earlier || earlier !== this.lines) return;
    const { lines, reachedEnd } = filled(earlier, at, gap, reply.text);
    this.lines = lines;
    this.#showsEnd ||= reachedEnd;
    this.#show(this.#most + gap.amount);
  }

  /**
   * The button that shows the lines left out at `at`; nothing if there are none.
   * @param {number} at
   * @param {unknown} code
   */
  #unfolder(at, code) {
    const isEnd = at === this.lines?.length;
    const gap = this.diff.fetchLines && this.lines && !(isEnd && this.#showsEnd) && gapAt(this.lines, at);
    if (!gap) return nothing;
    const label = isEnd ? "Show the lines that follow" : `Show the lines before line ${gap.first + gap.amount}`;
    return html`<button class="diff-line hunk" aria-label=${label} title=${label} @click=${() => this.#unfold(at, gap)}>
      ${icon("unfold")}<code>${code}</code>
    </button>`;
  }

  /**
   * @param {Line} line
   * @param {unknown} code
   * @param {number} at
   */
  #row(line, code, at) {
    const unfolder = line.starts ? this.#unfolder(at, code) : nothing;
    if (unfolder !== nothing) return unfolder;
    const { kind, before, after } = line;
    const add = html`<button
      tabindex="-1"
      data-line
      aria-label="Comment on ${kind === "remove" ? "removed line" : "line"} ${after ?? before}"
      @click=${() => this.diff.comments.begin(this.change.path, line)}
    ></button>`;
    return html`<div class="diff-line ${kind}">
      <span>${before}</span><span>${after}</span><span>${SIGNS[kind]}${before || after ? add : nothing}</span
      ><code>${code}</code>
    </div>`;
  }

  /** @param {Map<Line, unknown>} shown */
  #body(shown) {
    const { comments } = this.diff;
    const lines = [...shown.keys()];
    const threads = Map.groupBy(this.#comments, (comment) => lineOf(comment, lines, comments.commit));
    const thread = (/** @type {Line | undefined} */ line) =>
      comments.thread(threads.get(line) ?? [], { quotes: !line });
    const left = (this.lines?.length ?? 0) - lines.length;
    const more = html`<button class="more" @click=${() => this.#show(this.#most + LINES_AT_ONCE)}>
      ${count(left, "more line")}
    </button>`;
    const none = this.change.binary ? "A binary file has no lines to show." : "No line has changed.";
    const lack = this.#lack || (lines.length ? "" : none);
    return [
      thread(undefined),
      [...shown].map(([line, code], at) => [this.#row(line, code, at), thread(line)]),
      left ? more : lack ? html`<p class="more">${lack}</p>` : this.#unfolder(lines.length, ""),
    ];
  }

  #draw() {
    const comments = this.#comments.length;
    const view = html`<summary class="row" data-item>
        ${icon("chevron")}<span class="mono path">${revealed(this.change.path)}</span>${labels(this.change, this.notes)}
        <span class="grow"></span>${comments ? html`<span class="tag">${count(comments, "comment")}</span>` : nothing}
        ${extent(this.change)}
      </summary>
      ${this.#shown ? this.#body(this.#shown) : nothing}`;
    render(view, this.element);
  }
}
