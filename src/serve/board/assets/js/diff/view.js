// A diff, drawn once into an element of its own. Lines are drawn only when their file is opened.

import { count, number } from "../format.js";
import { html, nothing, render } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { tags } from "../ui/parts.js";
import { sharedEnds } from "./emphasis.js";
import { parseDiff } from "./parse.js";

/** @import { File, Line } from "./parse.js" */

/** Files start open until this many lines are on the page, and a long file grows by as many at a time. */
const LINES_AT_ONCE = 1500;
const SIGNS = { add: "+", remove: "−", same: "", hunk: "", note: "" };
/** Characters that show as nothing or reorder their line, by which code can read otherwise than it runs. */
const UNSEEN = /((?![\t\r])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff])/u;

/** @param {string} text */
function revealed(text) {
  const name = (/** @type {string} */ part) => `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(UNSEEN).map((part, at) => (at % 2 ? html`<span class="unseen">${name(part)}</span>` : part));
}

/**
 * @param {Line} line
 * @param {[number, number] | undefined} shared
 */
function row({ kind, text, before, after }, shared) {
  const [start, end] = shared ? [shared[0], text.length - shared[1]] : [text.length, text.length];
  const changed = start < end ? html`<mark>${revealed(text.slice(start, end))}</mark>` : nothing;
  const code = [revealed(text.slice(0, start)), changed, revealed(text.slice(end))];
  return html`<div class="diff-line ${kind}">
    <span>${before}</span><span>${after}</span><span>${SIGNS[kind]}</span><code>${code}</code>
  </div>`;
}

/**
 * @param {File} file
 * @param {HTMLElement} body
 * @param {number} most
 */
function drawLines(file, body, most) {
  const lines = file.lines.slice(0, most);
  const shared = sharedEnds(lines);
  const more = html`<button class="more" @click=${() => drawLines(file, body, most + LINES_AT_ONCE)}>
    ${count(file.lines.length - most, "more line")}
  </button>`;
  render([lines.map((line) => row(line, shared.get(line))), most < file.lines.length ? more : nothing], body);
}

/** @param {{added: number, removed: number}} change */
export const lineCounts = ({ added, removed }) =>
  html`<span class="line-counts"><ins>+${number(added)}</ins> <del>−${number(removed)}</del></span>`;

/** @param {{added: number, removed: number}[]} files */
export function diffSummary(files) {
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((lines, file) => lines + file[side], 0);
  return html`${count(files.length, "file")} ${lineCounts({ added: sum("added"), removed: sum("removed") })}`;
}

/** @param {string} diff */
export function diffElement(diff) {
  const files = parseDiff(diff);
  let linesSoFar = 0;
  const sections = files.map((file) => {
    const body = document.createElement("div");
    const open = linesSoFar + file.lines.length <= LINES_AT_ONCE;
    if (open) {
      linesSoFar += file.lines.length;
      drawLines(file, body, LINES_AT_ONCE);
    }
    const drawOnce = () => body.childElementCount || drawLines(file, body, LINES_AT_ONCE);
    return html`<details class="fold diff-file" ?open=${open} @toggle=${drawOnce}>
      <summary class="row" data-item>
        ${icon("chevron")}<span class="mono path">${revealed(file.path)}</span>${tags(file.notes)}
        <span class="grow"></span>${lineCounts(file)}
      </summary>
      ${body}
    </details>`;
  });
  const element = Object.assign(document.createElement("div"), { className: "diff" });
  render([html`<p class="diff-summary">${diffSummary(files)}</p>`, sections], element);
  return element;
}
