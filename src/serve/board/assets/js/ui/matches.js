// Highlights the words of a search wherever they occur in a text.

import { html } from "./html.js";

/**
 * Returns a regular expression that matches any word of the search, or undefined if the search is
 * blank. It allows a line break between any two characters, because Chinese text can be wrapped
 * anywhere.
 * @param {string} search
 */
function searchPattern(search) {
  const escapeCharacter = (/** @type {string} */ character) =>
    `\\u{${character.codePointAt(0)?.toString(16)}}`;
  const wordPattern = (/** @type {string} */ text) =>
    [...text].map(escapeCharacter).join("(?:[ \\t]*\\n[ \\t]*)?");
  const words = search.match(/\S+/g)?.sort((a, b) => b.length - a.length);
  return words && new RegExp(`(${words.map(wordPattern).join("|")})`, "giu");
}

/**
 * Renders plain text with each match in a `<mark>` element.
 * @param {string} text
 * @param {string} search
 */
export function highlightText(text, search) {
  const regex = searchPattern(search);
  return regex
    ? text.split(regex).map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part))
    : text;
}

/**
 * Wraps the matches inside `root` in `<mark>` elements. A match may span several elements.
 * @param {HTMLElement} root
 * @param {string} search
 */
export function highlightElement(root, search) {
  const regex = searchPattern(search);
  if (!regex) return;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let start = 0; walker.nextNode(); start += walker.currentNode.nodeValue?.length ?? 0) {
    nodes.push({ node: /** @type {Text} */ (walker.currentNode), start });
  }
  // Work backwards. Adding a mark splits its text node, which would invalidate later offsets.
  for (const { index, 0: match } of [...(root.textContent ?? "").matchAll(regex)].reverse()) {
    while ((nodes.at(-1)?.start ?? 0) >= index + match.length) nodes.pop();
    const first = nodes.findLastIndex(({ start }) => start <= index);
    for (const { node, start } of nodes.slice(first)) {
      const range = new Range();
      range.setStart(node, Math.max(0, index - start));
      range.setEnd(node, Math.min(node.length, index + match.length - start));
      if (range.toString().trim()) range.surroundContents(document.createElement("mark"));
    }
  }
}

export const scrollToFirstMatch = () =>
  document.querySelector("main :is(.prose, .passage) mark")?.scrollIntoView({ block: "center" });
