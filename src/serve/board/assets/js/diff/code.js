// The code of a diff's lines: coloured by syntax, with what changed, what cannot be seen and line ends marked.

import { html, nothing } from "../ui/html.js";
import { sharedEnds } from "./emphasis.js";
import { syntaxOf } from "./syntax.js";

/** @import { Line } from "./parse.js" */
/** @import { Token } from "./syntax.js" */

/** Characters that show as nothing or reorder their line, by which code can read otherwise than it runs. */
const UNSEEN = /((?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff])/u;

/** @param {string} text */
export function revealed(text) {
  const name = (/** @type {string} */ part) => `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(UNSEEN).map((part, at) => (at % 2 ? html`<span class="unseen">${name(part)}</span>` : part));
}

/**
 * @param {string} text
 * @param {Token[]} tokens
 * @param {number} from
 * @param {number} to
 */
function coloured(text, tokens, from, to) {
  const parts = [];
  for (const { end, scope } of [...tokens, { end: text.length, scope: "" }]) {
    const part = text.slice(from, Math.min(end, to));
    if (part) parts.push(scope ? html`<span class=${scope}>${revealed(part)}</span>` : revealed(part));
    from += part.length;
  }
  return parts;
}

/**
 * Line ends are named only in a file that has both kinds, where they may be all that differs.
 * @param {string} path
 * @param {Line[]} lines
 * @returns {Map<Line, unknown>}
 */
export function codeOf(path, lines) {
  const [shared, syntax] = [sharedEnds(lines), syntaxOf(path, lines)];
  const hasBothEnds = [true, false].every((kind) => lines.some(({ hasCr }) => hasCr === kind));
  /** @param {Line} line */
  function code(line) {
    const { text, kind, hasCr } = line;
    const [start, fromEnd] = shared.get(line) ?? [text.length, 0];
    const end = text.length - fromEnd;
    const part = (/** @type {number} */ from, /** @type {number} */ to) =>
      coloured(text, syntax.get(line) ?? [], from, to);
    const namesEnd = hasBothEnds && (kind === "add" || kind === "remove");
    return [
      part(0, start),
      start < end ? html`<mark>${part(start, end)}</mark>` : nothing,
      part(end, text.length),
      namesEnd ? html`<span class="line-end">${hasCr ? "CRLF" : "LF"}</span>` : nothing,
    ];
  }
  return new Map(lines.map((line) => [line, code(line)]));
}
