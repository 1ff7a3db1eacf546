// Reads git's unified diff. What happened to each file, and its true counts, come from the server's list.

/**
 * @typedef {object} Line
 * @property {"add" | "remove" | "same" | "hunk" | "note"} kind
 * @property {string} text without its line end
 * @property {boolean} [hasCr] whether it ends in CRLF
 * @property {number} [before]
 * @property {number} [after]
 * @property {{before: number, after: number}} [starts] the numbers of a hunk's first line
 */

/** @typedef {{notes: string[], lines: Line[]}} Section */

/** @type {[RegExp, string][]} what only a file's header says, in plain words */
const NOTES = [
  [/^new file mode 120000$/, "link"],
  [/^new file mode 160000$/, "submodule"],
  [/^new (?:file )?mode 100755$/, "executable"],
  [/^old mode 100755$/, "no longer executable"],
];

/**
 * Git quotes a name with unusual characters, and puts a tab after one with spaces.
 * @param {string} name
 */
const unquote = (name) => name.replace(/\t$/, "").replace(/^"(.*)"$/, "$1");

/** @param {string[]} header */
function pathOf(header) {
  const renamed = header.find((line) => line.startsWith("rename to "));
  if (renamed) return unquote(renamed.slice("rename to ".length));
  // Otherwise both names on the first line are the same.
  const names = header[0] ?? "";
  return unquote(names.slice(Math.ceil(names.length / 2))).slice("b/".length);
}

/** @param {string[]} hunks */
function readLines(hunks) {
  let [before, after] = [0, 0];
  /** @type {(raw: string) => Line} */
  const read = (raw) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const code = { text: raw.slice(1).replace(/\r$/, ""), hasCr: raw.endsWith("\r") };
    if (raw.startsWith("+")) return { kind: "add", ...code, after: after++ };
    if (raw.startsWith("-")) return { kind: "remove", ...code, before: before++ };
    if (raw.startsWith(" ")) return { kind: "same", ...code, before: before++, after: after++ };
    if (!hunk) return { kind: "note", text: raw.replace(/^\\ /, "") };
    [before, after] = [Number(hunk[1]), Number(hunk[2])];
    return { kind: "hunk", text: raw, starts: { before, after } };
  };
  return hunks.map(read);
}

/**
 * Each file's part by its path, in the order of the diff. A name that git had to escape is left escaped.
 * @param {string} diff
 */
export function parseDiff(diff) {
  /** @type {Map<string, Section>} */
  const files = new Map();
  for (const part of `\n${diff}`.replace(/\n$/, "").split("\ndiff --git ").slice(1)) {
    const raw = part.split("\n");
    const firstHunk = raw.findIndex((line) => line.startsWith("@@ "));
    const header = firstHunk < 0 ? raw : raw.slice(0, firstHunk);
    const notes = NOTES.filter(([pattern]) => header.some((line) => pattern.test(line))).map(([, note]) => note);
    // A file that became a link has two parts.
    const earlier = files.get(pathOf(header))?.lines ?? [];
    files.set(pathOf(header), { notes, lines: earlier.concat(readLines(raw.slice(header.length))) });
  }
  return files;
}

/**
 * For a diff that came without a list.
 * @param {Map<string, Section>} sections
 * @returns {import("../types.js").FileChange[]}
 */
export const filesOf = (sections) =>
  [...sections].map(([path, { lines }]) => {
    const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
    const unknown = { old_path: null, binary: false, old_size: null, new_size: null };
    return { path, status: "modified", added: count("add"), removed: count("remove"), ...unknown };
  });
