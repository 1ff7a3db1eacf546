// Finds the unchanged lines that a diff omits between and after its hunks, and inserts them into
// the diff when the user asks to see them.

/** @import { Line } from "./parse.js" */

/**
 * A range of unchanged lines that the diff omits.
 * @typedef {object} Gap
 * @property {number} first The number of the first line in the new file.
 * @property {number} amount The number of lines.
 * @property {number} shift What to add to a line's new number to get its old number.
 */

const LINES_PER_EXPANSION = 40;
/**
 * The number of unchanged lines that git shows after a change. Fewer means that the file has ended.
 */
const CONTEXT_LINES = 3;

/**
 * Returns the next omitted lines to show before the hunk header at `index`. If `index` is
 * `lines.length`, returns those after the last hunk. Returns undefined if no lines are omitted
 * there.
 * @param {Line[]} lines
 * @param {number} index
 * @returns {Gap | undefined}
 */
export function gapAt(lines, index) {
  let previous = index - 1;
  while (previous >= 0 && lines[previous]?.after === undefined) previous--;
  const { before = 0, after = 0 } = lines[previous] ?? {};
  const starts = lines[index]?.starts;
  if (starts) {
    const amount = Math.min(starts.after - after - 1, LINES_PER_EXPANSION);
    return amount > 0
      ? { first: starts.after - amount, amount, shift: starts.before - starts.after }
      : undefined;
  }
  const mayHaveMoreLines =
    after > 0 && lines.slice(-CONTEXT_LINES).every(({ kind }) => kind === "same");
  return index === lines.length && mayHaveMoreLines
    ? { first: after + 1, amount: LINES_PER_EXPANSION, shift: before - after }
    : undefined;
}

/**
 * Returns a copy of `lines` with the gap's lines inserted, and whether the end of the file was
 * reached. The hunk header is kept only if more omitted lines remain above it.
 * @param {Line[]} lines
 * @param {number} index The index that was passed to `gapAt`.
 * @param {Gap} gap
 * @param {string} text The file's content for the lines of the gap.
 * @returns {{lines: Line[], reachedEnd: boolean}}
 */
export function fillGap(lines, index, { first, amount, shift }, text) {
  /** @type {Line[]} */
  const fetched = (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((raw, offset) => {
    const after = first + offset;
    const hasCr = raw.endsWith("\r\n");
    return { kind: "same", text: raw.replace(/\r?\n$/, ""), hasCr, before: after + shift, after };
  });
  /** @type {Line} */
  const hunk = { kind: "hunk", text: "", starts: { before: first + shift, after: first } };
  const gapRemains = index < lines.length && gapAt(lines.with(index, hunk), index);
  return {
    lines: lines.toSpliced(index, 1, ...(gapRemains ? [hunk] : []), ...fetched),
    reachedEnd: fetched.length < amount,
  };
}
