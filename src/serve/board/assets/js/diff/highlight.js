// Renders the code on the lines of a diff. It adds syntax colours, highlights the words that
// changed, makes invisible characters visible, and labels line endings where they matter.

import highlighter from "../../vendor/highlight/highlight.min.js";
import { html, nothing } from "../ui/html.js";

/** @import { Line } from "./parse.js" */

/**
 * A stretch of a line with one syntax colour. It starts where the previous token ends.
 * @typedef {object} Token
 * @property {number} end The offset in the line just after the token.
 * @property {string} scope The CSS class from highlight.js, or "" for plain text.
 */

/**
 * Longer lines get no syntax colours. They are usually generated or minified, and would be slow to
 * highlight.
 */
const MAX_HIGHLIGHTED_LENGTH = 2000;

/**
 * The languages of the file extensions and file names that highlight.js does not recognise.
 * @type {Record<string, string>}
 */
const EXTRA_LANGUAGES = {
  vue: "xml",
  svelte: "xml",
  htm: "xml",
  pyi: "python",
  gemfile: "ruby",
  rakefile: "ruby",
};

/**
 * Returns the highlight.js language for a file, or undefined if there is none.
 * @param {string} path
 */
function languageOf(path) {
  const extension = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  const language = Object.hasOwn(EXTRA_LANGUAGES, extension)
    ? EXTRA_LANGUAGES[extension]
    : extension;
  return language && highlighter.getLanguage(language) ? language : undefined;
}

/**
 * Returns the syntax tokens of each line. Only positions and class names are read from the HTML
 * that highlight.js produces. That HTML is never inserted into the page.
 * @param {string[]} texts Consecutive lines of one file.
 * @param {string} language
 */
function tokenize(texts, language) {
  const markup = highlighter.highlight(texts.join("\n"), { language, ignoreIllegals: true }).value;
  /** @type {Token[][]} */
  const lines = [[]];
  /** @type {string[]} */
  const scopes = [];
  let end = 0;
  for (const [piece, scope] of markup.matchAll(
    /<span class="([^"]*)">|<\/span>|\n|&[#\w]+;|[^<&\n]+/g,
  )) {
    if (scope !== undefined) {
      scopes.push(scope);
    } else if (piece === "</span>") {
      scopes.pop();
    } else if (piece === "\n") {
      lines.push([]);
      end = 0;
    } else {
      // An HTML entity such as `&lt;` is one character of the source.
      end += piece.startsWith("&") ? 1 : piece.length;
      const line = lines.at(-1) ?? [];
      const scope = scopes.at(-1) ?? "";
      // Adjacent text with the same scope becomes one token.
      if (line.at(-1)?.scope === scope) line.pop();
      line.push({ end, scope });
    }
  }
  return lines;
}

/**
 * Returns the syntax tokens of each line of a file's diff. The old and new sides of each hunk are
 * highlighted separately, so that multi-line strings and comments span the same lines as they do in
 * the file.
 * @param {string} path
 * @param {Line[]} lines
 */
function syntaxTokens(path, lines) {
  /** @type {Map<Line, Token[]>} */
  const tokens = new Map();
  const language = languageOf(path);
  if (!language) return tokens;
  /** @type {Line[][]} */
  const hunks = [[]];
  for (const line of lines) {
    if (line.kind === "hunk") hunks.push([]);
    else if (line.text.length <= MAX_HIGHLIGHTED_LENGTH) hunks.at(-1)?.push(line);
  }
  for (const hunk of hunks) {
    for (const side of ["remove", "add"]) {
      const sideLines = hunk.filter(({ kind }) => kind === side || kind === "same");
      const sideTokens = tokenize(
        sideLines.map((line) => line.text),
        language,
      );
      sideLines.forEach((line, index) => tokens.set(line, sideTokens[index] ?? []));
    }
  }
  return tokens;
}

/**
 * Splits text into whole words and single other characters.
 * @param {string} text
 */
const splitIntoWords = (text) => text.match(/[\p{L}\p{N}_]+|[^]/gu) ?? [];

/**
 * @param {string[]} a
 * @param {string[]} b
 */
function commonPrefix(a, b) {
  const firstDifference = a.findIndex((word, index) => word !== b[index]);
  return firstDifference < 0 ? a : a.slice(0, firstDifference);
}

/**
 * Pairs each removed line with the added line that replaces it. For both lines of a pair, returns
 * the lengths of their common prefix and common suffix. The text in between is what changed.
 * @param {Line[]} lines
 */
function commonPrefixesAndSuffixes(lines) {
  /** @type {Map<Line, [number, number]>} */
  const lengths = new Map();
  /** @type {Line[]} */
  let removed = [];
  /** @type {Line[]} */
  let added = [];
  // The final `undefined` ends the last block of changed lines.
  for (const line of [...lines, undefined]) {
    if (line?.kind === "remove") removed.push(line);
    else if (line?.kind === "add") added.push(line);
    else {
      // If the counts differ, there is no way to know which line replaced which.
      const pairs = removed.length === added.length ? removed.entries() : [];
      for (const [index, oldLine] of pairs) {
        const newLine = /** @type {Line} */ (added[index]);
        const oldWords = splitIntoWords(oldLine.text);
        const newWords = splitIntoWords(newLine.text);
        const prefix = commonPrefix(oldWords, newWords);
        const suffix = commonPrefix(
          oldWords.slice(prefix.length).reverse(),
          newWords.slice(prefix.length).reverse(),
        );
        // Lines that have only whitespace in common get no highlight.
        if (![...prefix, ...suffix].join("").trim()) continue;
        for (const paired of [oldLine, newLine])
          lengths.set(paired, [prefix.join("").length, suffix.join("").length]);
      }
      removed = [];
      added = [];
    }
  }
  return lengths;
}

/**
 * Matches a character that is invisible or that reorders the text around it. Such characters can
 * make code look different from what it really does.
 */
const INVISIBLE_CHARACTER = /((?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff])/u;

/**
 * Renders `text` with each invisible character replaced by its code point, such as "U+202E".
 * @param {string} text
 */
export function showInvisibleCharacters(text) {
  const codePointName = (/** @type {string} */ part) =>
    `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  // The pattern has a capture group, so `split` puts the matches at the odd indexes.
  return text
    .split(INVISIBLE_CHARACTER)
    .map((part, index) =>
      index % 2 ? html`<span class="invisible-character">${codePointName(part)}</span>` : part,
    );
}

/**
 * Renders the characters of `text` from `from` up to `to` in the syntax colours of `tokens`.
 * @param {string} text
 * @param {Token[]} tokens
 * @param {number} from
 * @param {number} to
 */
function colourRange(text, tokens, from, to) {
  const parts = [];
  for (const { end, scope } of [...tokens, { end: text.length, scope: "" }]) {
    const part = text.slice(from, Math.min(end, to));
    if (part)
      parts.push(
        scope
          ? html`<span class=${scope}>${showInvisibleCharacters(part)}</span>`
          : showInvisibleCharacters(part),
      );
    from += part.length;
  }
  return parts;
}

/**
 * Returns the rendered code of each line. Changed lines are labelled "LF" or "CRLF" only if the
 * diff has both endings, because the ending may then be the only thing that changed.
 * @param {string} path
 * @param {Line[]} lines
 * @returns {Map<Line, unknown>}
 */
export function highlightLines(path, lines) {
  const unchangedEnds = commonPrefixesAndSuffixes(lines);
  const syntax = syntaxTokens(path, lines);
  // `hasCr` is undefined on lines that are not code, so it is compared with both values.
  const hasMixedEndings =
    lines.some(({ hasCr }) => hasCr === true) && lines.some(({ hasCr }) => hasCr === false);
  /** @param {Line} line */
  function highlightLine(line) {
    const { text, kind, hasCr } = line;
    const [start, suffixLength] = unchangedEnds.get(line) ?? [text.length, 0];
    const end = text.length - suffixLength;
    const part = (/** @type {number} */ from, /** @type {number} */ to) =>
      colourRange(text, syntax.get(line) ?? [], from, to);
    const showsEnding = hasMixedEndings && (kind === "add" || kind === "remove");
    return [
      part(0, start),
      start < end ? html`<mark>${part(start, end)}</mark>` : nothing,
      part(end, text.length),
      showsEnding ? html`<span class="line-end">${hasCr ? "CRLF" : "LF"}</span>` : nothing,
    ];
  }
  return new Map(lines.map((line) => [line, highlightLine(line)]));
}
