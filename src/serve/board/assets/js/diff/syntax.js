// Asks highlight.js where the syntax of each line lies. Only positions are taken from its markup, never text.

import highlighter from "../../vendor/highlight/highlight.min.js";

/** @import { Line } from "./parse.js" */
/** @typedef {{end: number, scope: string}} Token it starts where the one before it ends */

/** A longer line is generated or minified, and would take the highlighter long. */
const LONGEST_LINE = 2000;

/** @type {Record<string, string>} the endings and names that the highlighter does not know by itself */
const LANGUAGES = { vue: "xml", svelte: "xml", htm: "xml", pyi: "python", gemfile: "ruby", rakefile: "ruby" };

/** @param {string} path */
function languageOf(path) {
  const ending = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  const language = Object.hasOwn(LANGUAGES, ending) ? LANGUAGES[ending] : ending;
  return language && highlighter.getLanguage(language) ? language : undefined;
}

/**
 * @param {string[]} texts consecutive lines
 * @param {string} language
 */
function tokenize(texts, language) {
  const markup = highlighter.highlight(texts.join("\n"), { language, ignoreIllegals: true }).value;
  /** @type {Token[][]} */
  const lines = [[]];
  /** @type {string[]} */
  const scopes = [];
  let end = 0;
  for (const [piece, scope] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|&[#\w]+;|[^<&\n]+/g)) {
    if (scope !== undefined) {
      scopes.push(scope);
    } else if (piece === "</span>") {
      scopes.pop();
    } else if (piece === "\n") {
      lines.push([]);
      end = 0;
    } else {
      end += piece.startsWith("&") ? 1 : piece.length;
      const [line = [], scope = ""] = [lines.at(-1), scopes.at(-1)];
      if (line.at(-1)?.scope === scope) line.pop();
      line.push({ end, scope });
    }
  }
  return lines;
}

/**
 * The old and the new text of each hunk are read apart, so that a string or comment spans lines as it does in its file.
 * @param {string} path
 * @param {Line[]} lines
 */
export function syntaxOf(path, lines) {
  /** @type {Map<Line, Token[]>} */
  const tokens = new Map();
  const language = languageOf(path);
  if (!language) return tokens;
  /** @type {Line[][]} */
  const hunks = [[]];
  for (const line of lines) {
    if (line.kind === "hunk") hunks.push([]);
    else if (line.text.length <= LONGEST_LINE) hunks.at(-1)?.push(line);
  }
  for (const hunk of hunks) {
    for (const side of ["remove", "add"]) {
      const own = hunk.filter(({ kind }) => kind === side || kind === "same");
      const found = tokenize(
        own.map((line) => line.text),
        language,
      );
      own.forEach((line, at) => tokens.set(line, found[at] ?? []));
    }
  }
  return tokens;
}
