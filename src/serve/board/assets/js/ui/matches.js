// Marks where the words of a search stand in a text.

import { html } from "./html.js";

/**
 * A line of Chinese may be wrapped between any two characters.
 * @param {string} search
 */
function pattern(search) {
  const letter = (/** @type {string} */ each) => `\\u{${each.codePointAt(0)?.toString(16)}}`;
  const word = (/** @type {string} */ each) => [...each].map(letter).join("(?:[ \\t]*\\n[ \\t]*)?");
  const words = search.match(/\S+/g)?.sort((a, b) => b.length - a.length);
  return words && new RegExp(`(${words.map(word).join("|")})`, "giu");
}

/**
 * @param {string} text
 * @param {string} search
 */
export function withMatches(text, search) {
  const found = pattern(search);
  return found ? text.split(found).map((part, at) => (at % 2 ? html`<mark>${part}</mark>` : part)) : text;
}

/**
 * Marks the matches in rendered text, where one may run through several elements.
 * @param {HTMLElement} root
 * @param {string} search
 */
export function markMatches(root, search) {
  const found = pattern(search);
  if (!found) return;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let start = 0; walker.nextNode(); start += walker.currentNode.nodeValue?.length ?? 0) {
    nodes.push({ node: /** @type {Text} */ (walker.currentNode), start });
  }
  // From the end, since each mark cuts its node short.
  for (const { index, 0: match } of [...(root.textContent ?? "").matchAll(found)].reverse()) {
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

export const showFirstMatch = () =>
  document.querySelector("main :is(.prose, .passage) mark")?.scrollIntoView({ block: "center" });
