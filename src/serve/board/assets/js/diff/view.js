// A diff between two commits. It keeps its elements, so that what is folded or being typed survives a change to the page.

import { get } from "../api.js";
import { count } from "../format.js";
import { html, nothing, render } from "../ui/html.js";
import { empty, panel } from "../ui/parts.js";
import { revealed } from "./code.js";
import { Comments } from "./comments.js";
import { FileView, LINES_AT_ONCE, extent, lineCounts } from "./file.js";
import { filesOf, parseDiff } from "./parse.js";

/** @import { Comment, Diff, FileChange } from "../types.js" */

const FILES_AT_ONCE = 200;
/** So that only a few of the files that have to be fetched start open. */
const LINES_A_FETCH_COUNTS = 200;

/** @param {FileChange[]} files */
function diffSummary(files) {
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((lines, file) => lines + file[side], 0);
  return html`${count(files.length, "file")} ${lineCounts({ added: sum("added"), removed: sum("removed") })}`;
}

export class DiffView {
  #element = Object.assign(document.createElement("div"), { className: "diff" });
  /** @type {FileView[]} */
  #files = [];
  #openLines = 0;
  #project;
  #diff;
  #patches;
  #comments;

  /**
   * @param {string} project
   * @param {Diff} diff
   * @param {string} subject whose drafts the comments are
   * @param {Comment[]} [sent] with the last review
   */
  constructor(project, diff, subject, sent = []) {
    this.#project = project;
    this.#patches = parseDiff(diff.text);
    this.#diff = diff.from ? diff : { ...diff, files: filesOf(this.#patches) };
    // The last file of a diff that was cut is fetched like those after it.
    if (!diff.is_whole) this.#patches.delete([...this.#patches.keys()].at(-1) ?? "");
    this.#comments = new Comments(subject, diff.to, sent, () => this.#draw());
    this.#addFiles();
  }

  /** @param {FileChange} change */
  #fetchPatch = ({ path, old_path }) =>
    get("compare", {
      project: this.#project,
      from: this.#diff.from,
      to: this.#diff.to,
      path,
      old_path: old_path ?? "",
    });

  /**
   * @param {string} path
   * @param {import("./gaps.js").Gap} gap
   */
  #fetchLines = (path, { first, amount }) =>
    get("lines", { project: this.#project, to: this.#diff.to, path, line: first, most: amount });

  #addFiles() {
    const fetchLines = this.#diff.to ? this.#fetchLines : undefined;
    for (const change of this.#diff.files.slice(this.#files.length, this.#files.length + FILES_AT_ONCE)) {
      const section = this.#patches.get(change.path);
      const file = new FileView(change, section, {
        fetchPatch: this.#fetchPatch,
        fetchLines,
        comments: this.#comments,
      });
      const changed = change.added + change.removed;
      const size = section?.lines.length ?? Math.max(changed, LINES_A_FETCH_COUNTS);
      if (changed && this.#openLines + size <= LINES_AT_ONCE) {
        this.#openLines += size;
        file.open();
      }
      this.#files.push(file);
    }
    this.#draw();
  }

  #draw() {
    const byPath = Map.groupBy(this.#comments.all(), ({ place }) => place.path);
    for (const file of this.#files) {
      file.setComments(byPath.get(file.change.path) ?? []);
      byPath.delete(file.change.path);
    }
    const elsewhere = [...byPath.values()].flat();
    const left = this.#diff.files.length - this.#files.length;
    const more = html`<button class="more" @click=${() => this.#addFiles()}>${count(left, "more file")}</button>`;
    const parts = [
      elsewhere.length
        ? panel("Comments on files that are not below", this.#comments.thread(elsewhere, { quotes: true }))
        : nothing,
      this.#files.map((file) => file.element),
      left ? more : nothing,
    ];
    render(parts, this.#element);
  }

  /**
   * @param {object} options
   * @param {boolean} options.takesComments
   * @param {string} options.none what it means if no file has changed
   * @param {unknown} [options.controls]
   */
  whole({ takesComments, none, controls }) {
    this.#element.classList.toggle("takes-comments", takesComments);
    this.#draw();
    return html`<section class="diff-whole" aria-label="Changes">
      <header>
        <h2>${diffSummary(this.#diff.files)}</h2>
        ${controls}
      </header>
      ${this.#element}
      ${this.#files.length ? nothing : html`<div class="panel-body">${empty("doc", "No changes", none)}</div>`}
    </section>`;
  }

  /** A list of the files, to jump by. */
  index() {
    /** @param {FileView} file */
    function entry(file) {
      const { path, status } = file.change;
      function jump() {
        file.element.open = true;
        file.element.scrollIntoView();
        file.element.querySelector("summary")?.focus();
      }
      return html`<button class="row file-entry ${status}" title=${path} @click=${jump}>
        <span class="grow clip mono"><bdi>${revealed(path)}</bdi></span
        >${extent(file.change)}
      </button>`;
    }
    const list = html`<div class="file-index">${this.#files.map(entry)}</div>`;
    return this.#files.length > 1 ? panel("Files", list, this.#diff.files.length) : nothing;
  }
}
