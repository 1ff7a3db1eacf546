// The search and filter boxes. Their text is stored in the URL, so it survives a reload.

import { currentRoute } from "../route.js";
import { html, live } from "./html.js";
import { icon } from "./icons.js";

/**
 * Set when the user presses Enter before the results have loaded. The first result gets the focus
 * as soon as this URL has been rendered.
 */
let urlAwaitingFocus = "";
let renderedUrl = "";

/** Focuses the exact match if there is one, and otherwise the first result. */
function focusFirstResult() {
  const first =
    document.querySelector("main [data-exact-match]") ?? document.querySelector("main [data-item]");
  if (first instanceof HTMLElement) first.focus();
}

/**
 * Records that a page has been rendered, and focuses its first result if the user is waiting for
 * that.
 * @param {string} url The URL fragment of that page.
 */
export function onPageRendered(url) {
  renderedUrl = url;
  if (urlAwaitingFocus !== url) return;
  urlAwaitingFocus = "";
  focusFirstResult();
}

/**
 * Renders a search box. Enter and the Down key go to the first result. Escape clears the box and
 * leaves it.
 * @param {object} box
 * @param {string} box.label
 * @param {string} box.key The keyboard shortcut that focuses the box.
 * @param {string} box.text
 * @param {(text: string) => void} box.search Called whenever the text changes.
 */
export function searchBox({ label, key, text, search }) {
  /** @param {KeyboardEvent & {target: HTMLInputElement}} event */
  function onKey(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") {
      if (event.target.value) search("");
      event.target.value = "";
    } else if (event.key === "Enter" || event.key === "ArrowDown") {
      event.preventDefault();
      if (renderedUrl === location.hash) focusFirstResult();
      else urlAwaitingFocus = location.hash;
    }
  }
  return html`<label class="field-search">
    ${icon("search")}
    <input
      type="search"
      placeholder=${label}
      aria-label=${label}
      autocomplete="off"
      data-key=${key}
      .value=${live(text)}
      @input=${(/** @type {{target: HTMLInputElement}} */ event) => search(event.target.value)}
      @keydown=${onKey}
    />
    <kbd>${key}</kbd>
  </label>`;
}

/**
 * Renders the box that filters the current page.
 * @param {string} label
 * @param {(text: string) => string} urlFor Returns the page's URL for a filter text.
 */
export const filterBox = (label, urlFor) =>
  searchBox({
    label,
    key: "f",
    text: currentRoute().query.q ?? "",
    search: (text) => location.replace(urlFor(text)),
  });
