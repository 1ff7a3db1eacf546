// Reads git's unified diff.

/** @typedef {{kind: "add" | "remove" | "same" | "hunk" | "note", text: string, before?: number, after?: number}} Line */
/** @typedef {{path: string, notes: string[], added: number, removed: number, lines: Line[]}} File */

/** @type {[RegExp, string][]} what a file's header can say, in plain words */
const NOTES = [
  [/^new file mode 120000$/, "new link"],
  [/^new file mode .*/, "new"],
  [/^deleted file mode .*/, "deleted"],
  [/^rename from (.*)/, "renamed from $1"],
  [/^copy from (.*)/, "copied from $1"],
  [/^new mode (.*)/, "mode $1"],
  [/^(Binary files|GIT binary patch).*/, "binary"],
];

/**
 * Git quotes a name with unusual characters, and puts a tab after one with spaces.
 * @param {string} name
 */
const unquote = (name) => name.replace(/\t$/, "").replace(/^"(.*)"$/, "$1");

/**
 * @param {File} file
 * @param {string} text
 */
function readHeader(file, text) {
  const named = /^(?:\+\+\+ (?="?b\/)|rename to |copy to )(.*)/.exec(text)?.[1];
  if (named) file.path = text.startsWith("+") ? unquote(named).slice(2) : unquote(named);
  const note = NOTES.find(([pattern]) => pattern.test(text));
  if (note) file.notes.push(text.replace(...note));
}

/**
 * @param {string} diff
 * @returns {File[]}
 */
export function parseDiff(diff) {
  /** @type {File[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (text.startsWith("diff --git ")) {
      // Both names are the same unless a later header line gives the new one.
      const names = text.slice("diff --git ".length);
      const path = unquote(names.slice(Math.ceil(names.length / 2))).slice(2);
      files.push({ path, notes: [], added: 0, removed: 0, lines: [] });
    } else if (!file) {
      continue;
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text });
    } else if (file.lines.length === 0) {
      readHeader(file, text);
    } else if (text.startsWith("+")) {
      file.added++;
      file.lines.push({ kind: "add", text: text.slice(1), after: after++ });
    } else if (text.startsWith("-")) {
      file.removed++;
      file.lines.push({ kind: "remove", text: text.slice(1), before: before++ });
    } else if (text.startsWith(" ")) {
      file.lines.push({ kind: "same", text: text.slice(1), before: before++, after: after++ });
    } else {
      file.lines.push({ kind: "note", text });
    }
  }
  return files;
}
