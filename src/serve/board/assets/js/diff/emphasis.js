// Finds the words that differ between a removed line and the added line that replaces it.

/** @import { Line } from "./parse.js" */

/** @param {string} text */
const pieces = (text) => text.match(/[\p{L}\p{N}_]+|[^]/gu) ?? [];

/**
 * @param {string[]} a
 * @param {string[]} b
 */
function sharedStart(a, b) {
  const differs = a.findIndex((piece, at) => piece !== b[at]);
  return differs < 0 ? a : a.slice(0, differs);
}

/**
 * How many characters each changed line shares with its counterpart, at its start and at its end.
 * @param {Line[]} lines
 */
export function sharedEnds(lines) {
  /** @type {Map<Line, [number, number]>} */
  const ends = new Map();
  /** @type {Line[]} */
  let removed = [];
  /** @type {Line[]} */
  let added = [];
  for (const line of [...lines, undefined]) {
    if (line?.kind === "remove") removed.push(line);
    else if (line?.kind === "add") added.push(line);
    else {
      // With unequal numbers there is no telling which line became which.
      for (const [at, old] of removed.length === added.length ? removed.entries() : []) {
        const fresh = /** @type {Line} */ (added[at]);
        const [a, b] = [pieces(old.text), pieces(fresh.text)];
        const start = sharedStart(a, b);
        const end = sharedStart(a.slice(start.length).reverse(), b.slice(start.length).reverse());
        if (![...start, ...end].join("").trim()) continue;
        for (const each of [old, fresh]) ends.set(each, [start.join("").length, end.join("").length]);
      }
      [removed, added] = [[], []];
    }
  }
  return ends;
}
