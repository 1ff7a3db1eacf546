// The only place where markup from the server enters the page. It has been made safe there, in markdown.rs.

import { link } from "../route.js";
import { Directive, directive, html, noChange, nothing } from "./html.js";
import { markMatches, withMatches } from "./matches.js";
import { tags, when } from "./parts.js";

/** As in markdown.rs. */
const HEADING_PREFIX = "heading-";

/**
 * The board's own address is a fragment, so a link to a heading or a footnote is followed here.
 * @param {MouseEvent} event
 */
function followAnchor(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a[href^='#']") : null;
  if (!anchor) return;
  event.preventDefault();
  const name = anchor.getAttribute("href")?.slice(1) ?? "";
  const ids = [name, HEADING_PREFIX + name].map((id) => id.toLowerCase());
  const places = [...(anchor.closest(".prose")?.querySelectorAll("[id]") ?? [])];
  places.find(({ id }) => [id, encodeURI(id)].some((form) => ids.includes(form.toLowerCase())))?.scrollIntoView();
}

class Prose extends Directive {
  #drawn = { safeHtml: "", search: "" };

  /**
   * @param {string} safeHtml
   * @param {string} [search] its words are marked
   */
  render(safeHtml, search = "") {
    if (safeHtml === this.#drawn.safeHtml && search === this.#drawn.search) return noChange;
    this.#drawn = { safeHtml, search };
    const element = Object.assign(document.createElement("div"), { className: "prose", innerHTML: safeHtml });
    element.addEventListener("click", followAnchor);
    markMatches(element, search);
    return element;
  }
}

export const prose = directive(Prose);

/** @param {import("../types.js").Passage} passage */
export function passageView({ label, heading, html: text, tags: names, task_id, at }, search = "") {
  const task = task_id ? html`<a class="id" href=${link("task", task_id)}>${task_id}</a>` : nothing;
  const head = html`<header>
    ${label ? html`<span class="label">${label}</span>` : nothing}
    ${heading ? html`<h3>${withMatches(heading, search)}</h3>` : nothing}
    ${task}${tags(names)}${at ? when(at) : nothing}
  </header>`;
  return html`<section class="passage">
    ${label || heading || at || names.length ? head : nothing}${prose(text, search)}
  </section>`;
}
