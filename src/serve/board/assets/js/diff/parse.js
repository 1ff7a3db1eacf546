// Parses git's unified diff format into lines. The status and line counts of each file normally
// come from a separate list from the server, because the diff text may be truncated.

/** @import { ChangedFile } from "../types.js" */

/**
 * One line of a diff.
 * @typedef {object} Line
 * @property {"add" | "remove" | "same" | "hunk" | "note"} kind "hunk" is an `@@` header, and "note"
 *   is a message from git such as "No newline at end of file".
 * @property {string} text The text without its line ending.
 * @property {boolean} [hasCr] Whether the line ends in CRLF.
 * @property {number} [before] The line's number in the old file.
 * @property {number} [after] The line's number in the new file.
 * @property {{before: number, after: number}} [starts] For a hunk header, the numbers of the hunk's
 *   first line.
 */

/**
 * The diff of one file. `notes` are labels for it, such as "executable".
 * @typedef {{notes: string[], lines: Line[]}} Section
 */

/**
 * The label to show for each file mode line in a diff header.
 * @type {[RegExp, string][]}
 */
const FILE_MODE_NOTES = [
  [/^new file mode 120000$/, "link"],
  [/^new file mode 160000$/, "submodule"],
  [/^new (?:file )?mode 100755$/, "executable"],
  [/^old mode 100755$/, "no longer executable"],
];

/**
 * Removes the quotes that git puts around a file name with unusual characters, and the tab that it
 * puts after a name with spaces.
 * @param {string} name
 */
const unquote = (name) => name.replace(/\t$/, "").replace(/^"(.*)"$/, "$1");

/**
 * Returns the new path of a file, given the header lines of its diff.
 * @param {string[]} header
 */
function pathOf(header) {
  const renamed = header.find((line) => line.startsWith("rename to "));
  if (renamed) return unquote(renamed.slice("rename to ".length));
  // Without a rename, the first line is "a/PATH b/PATH", so its second half contains the path.
  const names = header[0] ?? "";
  return unquote(names.slice(Math.ceil(names.length / 2))).slice("b/".length);
}

/**
 * Parses the lines after a file's header, and gives each its old and new line number.
 * @param {string[]} hunks
 */
function parseHunks(hunks) {
  let before = 0;
  let after = 0;
  /** @type {(raw: string) => Line} */
  const read = (raw) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(raw);
    const code = { text: raw.slice(1).replace(/\r$/, ""), hasCr: raw.endsWith("\r") };
    if (raw.startsWith("+")) return { kind: "add", ...code, after: after++ };
    if (raw.startsWith("-")) return { kind: "remove", ...code, before: before++ };
    if (raw.startsWith(" ")) return { kind: "same", ...code, before: before++, after: after++ };
    if (!hunk) return { kind: "note", text: raw.replace(/^\\ /, "") };
    before = Number(hunk[1]);
    after = Number(hunk[2]);
    return { kind: "hunk", text: raw, starts: { before, after } };
  };
  return hunks.map(read);
}

/**
 * Returns each file's section by path, in the order of the diff. Escape sequences that git put in a
 * path are not decoded.
 * @param {string} diff
 */
export function parseDiff(diff) {
  /** @type {Map<string, Section>} */
  const files = new Map();
  for (const part of `\n${diff}`.replace(/\n$/, "").split("\ndiff --git ").slice(1)) {
    const raw = part.split("\n");
    const firstHunk = raw.findIndex((line) => line.startsWith("@@ "));
    const header = firstHunk < 0 ? raw : raw.slice(0, firstHunk);
    const notes = FILE_MODE_NOTES.filter(([pattern]) =>
      header.some((line) => pattern.test(line)),
    ).map(([, note]) => note);
    // The server replaces each byte that is not UTF-8, so two different lines can look the same.
    if (part.includes("\uFFFD")) notes.push("not UTF-8: \uFFFD stands for other bytes");
    // A file that became a symbolic link appears twice in the diff, so join both parts.
    const earlier = files.get(pathOf(header))?.lines ?? [];
    files.set(pathOf(header), {
      notes,
      lines: earlier.concat(parseHunks(raw.slice(header.length))),
    });
  }
  return files;
}

/**
 * Builds the list of changed files from the parsed diff, for a diff that the server sent without
 * one.
 * @param {Map<string, Section>} sections
 * @returns {ChangedFile[]}
 */
export const deriveFileList = (sections) =>
  [...sections].map(([path, { lines }]) => {
    const count = (/** @type {string} */ kind) => lines.filter((line) => line.kind === kind).length;
    const unknown = { old_path: null, binary: false, old_size: null, new_size: null };
    return { path, status: "modified", added: count("add"), removed: count("remove"), ...unknown };
  });
