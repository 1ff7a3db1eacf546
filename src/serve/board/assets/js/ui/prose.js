// Shows Markdown that the server has converted to HTML. This is the only module that inserts HTML
// from the server into the page. The server makes that HTML safe in markdown.rs.

import { link } from "../route.js";
import { relativeTime, tags } from "./components.js";
import { Directive, directive, html, noChange, nothing } from "./html.js";
import { highlightElement, highlightText } from "./matches.js";

/** @import { RenderedPassage } from "../types.js" */

/** The prefix that the server adds to the ids of headings. It must match markdown.rs. */
const HEADING_PREFIX = "heading-";

/**
 * Handles a click on a link to a heading or footnote by scrolling to it. The browser must not
 * follow the link itself, because the board uses the URL's fragment for routing.
 * @param {MouseEvent} event
 */
function followAnchor(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a[href^='#']") : null;
  if (!anchor) return;
  event.preventDefault();
  const name = anchor.getAttribute("href")?.slice(1) ?? "";
  const ids = [name, HEADING_PREFIX + name].map((id) => id.toLowerCase());
  const targets = [...(anchor.closest(".prose")?.querySelectorAll("[id]") ?? [])];
  targets
    .find(({ id }) => [id, encodeURI(id)].some((form) => ids.includes(form.toLowerCase())))
    ?.scrollIntoView();
}

/** A lit-html directive that rebuilds its element only when the HTML or the search text changes. */
class Prose extends Directive {
  #rendered = { safeHtml: "", search: "" };

  /**
   * @param {string} safeHtml
   * @param {string} [search] The search text to highlight.
   */
  render(safeHtml, search = "") {
    if (safeHtml === this.#rendered.safeHtml && search === this.#rendered.search) return noChange;
    this.#rendered = { safeHtml, search };
    const element = Object.assign(document.createElement("div"), {
      className: "prose",
      innerHTML: safeHtml,
    });
    element.addEventListener("click", followAnchor);
    highlightElement(element, search);
    return element;
  }
}

/** Renders HTML from the server in a template: `prose(safeHtml, search)`. */
export const prose = directive(Prose);

/**
 * Renders one section of a doc, handbook or diary, with the search text highlighted.
 * @param {RenderedPassage} passage
 */
export function passageView({ label, heading, html: text, tags: names, task_id, at }, search = "") {
  const task = task_id ? html`<a class="id" href=${link("task", task_id)}>${task_id}</a>` : nothing;
  const head = html`<header>
    ${label ? html`<span class="label">${label}</span>` : nothing}
    ${heading ? html`<h3>${highlightText(heading, search)}</h3>` : nothing}
    ${task}${tags(names)}${at ? relativeTime(at) : nothing}
  </header>`;
  return html`<section class="passage">
    ${label || heading || at || names.length ? head : nothing}${prose(text, search)}
  </section>`;
}
