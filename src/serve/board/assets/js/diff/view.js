// Renders the diff between two commits as a list of files. A `DiffView` keeps its DOM elements when
// the page is rendered again, so collapsed files and half-typed comments are preserved.

import { get } from "../api.js";
import { count } from "../format.js";
import { emptyState, panel } from "../ui/components.js";
import { html, nothing, render } from "../ui/html.js";
import { DiffComments } from "./comments.js";
import { FileView, LINES_PER_PAGE, changeSize, lineCounts } from "./file.js";
import { showInvisibleCharacters } from "./highlight.js";
import { deriveFileList, parseDiff } from "./parse.js";

/** @import { ChangedFile, Comment, Comparison } from "../types.js" */

const FILES_PER_PAGE = 200;
/**
 * A file whose diff must be fetched counts as at least this many lines when deciding which files
 * start open. This limits the number of requests when the page loads.
 */
const MIN_LINES_PER_FETCHED_FILE = 200;

/** @param {ChangedFile[]} files */
function diffSummary(files) {
  const sum = (/** @type {"added" | "removed"} */ side) =>
    files.reduce((lines, file) => lines + file[side], 0);
  return html`${count(files.length, "file")}
  ${lineCounts({ added: sum("added"), removed: sum("removed") })}`;
}

/** The changed files of one diff, with their line comments. */
export class DiffView {
  #element = Object.assign(document.createElement("div"), { className: "diff" });
  /** @type {FileView[]} */
  #files = [];
  /** The total number of lines in the files that were opened automatically. */
  #openLines = 0;
  #project;
  #diff;
  #patches;
  #comments;

  /**
   * @param {string} project
   * @param {Comparison} diff
   * @param {string} subject The task or DAG under which draft comments are stored.
   * @param {Comment[]} [sent] The comments that were sent with the previous review.
   */
  constructor(project, diff, subject, sent = []) {
    this.#project = project;
    this.#patches = parseDiff(diff.text);
    this.#diff = diff.from ? diff : { ...diff, files: deriveFileList(this.#patches) };
    // In a truncated diff the last file is incomplete. Drop it, so that it is fetched when opened.
    if (!diff.is_whole) this.#patches.delete([...this.#patches.keys()].at(-1) ?? "");
    this.#comments = new DiffComments(subject, diff.to, sent, () => this.#draw());
    this.#addFiles();
  }

  /** @param {ChangedFile} change */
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

  /** Adds the next page of files, and opens those that fit within `LINES_PER_PAGE`. */
  #addFiles() {
    const fetchLines = this.#diff.to ? this.#fetchLines : undefined;
    for (const change of this.#diff.files.slice(
      this.#files.length,
      this.#files.length + FILES_PER_PAGE,
    )) {
      const section = this.#patches.get(change.path);
      const file = new FileView(change, section, {
        fetchPatch: this.#fetchPatch,
        fetchLines,
        comments: this.#comments,
      });
      const changed = change.added + change.removed;
      const size = section?.lines.length ?? Math.max(changed, MIN_LINES_PER_FETCHED_FILE);
      if (changed && this.#openLines + size <= LINES_PER_PAGE) {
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
    const commentsOnOtherFiles = [...byPath.values()].flat();
    const remaining = this.#diff.files.length - this.#files.length;
    const moreButton = html`<button class="more" @click=${() => this.#addFiles()}>
      ${count(remaining, "more file")}
    </button>`;
    const parts = [
      commentsOnOtherFiles.length
        ? panel(
            "Comments on files that are not shown below",
            this.#comments.thread(commentsOnOtherFiles, { quotesLine: true }),
          )
        : nothing,
      this.#files.map((file) => file.element),
      remaining ? moreButton : nothing,
    ];
    render(parts, this.#element);
  }

  /**
   * Renders the whole diff with its heading.
   * @param {object} options
   * @param {boolean} options.allowsComments Whether the user can add line comments.
   * @param {string} options.emptyMessage The message to show if no file has changed.
   * @param {unknown} [options.controls] Extra controls to show beside the heading.
   */
  view({ allowsComments, emptyMessage, controls }) {
    this.#element.classList.toggle("allows-comments", allowsComments);
    this.#draw();
    const noChanges = html`<div class="panel-body">
      ${emptyState("doc", "No changes", emptyMessage)}
    </div>`;
    return html`<section class="diff-section" aria-label="Changes">
      <header>
        <h2>${diffSummary(this.#diff.files)}</h2>
        ${controls}
      </header>
      ${this.#element} ${this.#files.length ? nothing : noChanges}
    </section>`;
  }

  get paths() {
    return this.#diff.files.map(({ path }) => path);
  }

  /**
   * Returns the position of the changed file at `path`, or of the first one in that folder, or -1.
   * @param {string} path
   */
  indexOf = (path) =>
    this.#diff.files.findIndex((file) => file.path === path || file.path.startsWith(`${path}/`));

  /**
   * Opens a file, and scrolls to `line` of its new version, or to its start if that is 0.
   * @param {string} path
   * @param {number} line
   */
  reveal(path, line) {
    const index = this.indexOf(path);
    while (this.#files.length <= index) this.#addFiles();
    return this.#files[index]?.reveal(line);
  }

  /** Renders a panel that lists the files. Clicking one opens it and scrolls to it. */
  fileListPanel() {
    /** @param {FileView} file */
    function entry(file) {
      const { path, status } = file.change;
      return html`<button
        class="row file-entry ${status}"
        title=${path}
        @click=${() => file.reveal(0)}
      >
        <span class="grow truncate mono"><bdi>${showInvisibleCharacters(path)}</bdi></span
        >${changeSize(file.change)}
      </button>`;
    }
    const list = html`<div class="file-index">${this.#files.map(entry)}</div>`;
    return this.#files.length > 1 ? panel("Files", list, this.#diff.files.length) : nothing;
  }
}
