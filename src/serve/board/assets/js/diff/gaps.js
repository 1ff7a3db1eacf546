// The unchanged lines that a diff leaves out, and putting some of them back.

/** @import { Line } from "./parse.js" */
/** @typedef {{first: number, amount: number, shift: number}} Gap by new line numbers; an old one is `shift` more */

const LINES_A_STEP = 40;
/** Git shows as many after a change, unless the file ends first. */
const CONTEXT_LINES = 3;

/**
 * The lines that come just before the hunk at `at`; or with `at` past the end, just after the last one.
 * @param {Line[]} lines
 * @param {number} at
 * @returns {Gap | undefined}
 */
export function gapAt(lines, at) {
  let previous = at - 1;
  while (previous >= 0 && lines[previous]?.after === undefined) previous--;
  const { before = 0, after = 0 } = lines[previous] ?? {};
  const starts = lines[at]?.starts;
  if (starts) {
    const amount = Math.min(starts.after - after - 1, LINES_A_STEP);
    return amount > 0 ? { first: starts.after - amount, amount, shift: starts.before - starts.after } : undefined;
  }
  const mayGoOn = after > 0 && lines.slice(-CONTEXT_LINES).every(({ kind }) => kind === "same");
  return at === lines.length && mayGoOn ? { first: after + 1, amount: LINES_A_STEP, shift: before - after } : undefined;
}

/**
 * @param {Line[]} lines
 * @param {number} at as for `gapAt`
 * @param {Gap} gap
 * @param {string} text what the file has there
 * @returns {{lines: Line[], reachedEnd: boolean}}
 */
export function filled(lines, at, { first, amount, shift }, text) {
  /** @type {Line[]} */
  const found = (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((raw, n) => {
    const [after, hasCr] = [first + n, raw.endsWith("\r\n")];
    return { kind: "same", text: raw.replace(/\r?\n$/, ""), hasCr, before: after + shift, after };
  });
  /** @type {Line} */
  const hunk = { kind: "hunk", text: "", starts: { before: first + shift, after: first } };
  const keepsHunk = at < lines.length && gapAt(lines.with(at, hunk), at);
  return { lines: lines.toSpliced(at, 1, ...(keepsHunk ? [hunk] : []), ...found), reachedEnd: found.length < amount };
}
