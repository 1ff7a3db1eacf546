// A search box whose text lives in the address.

import { currentRoute } from "../route.js";
import { html, live } from "./html.js";
import { icon } from "./icons.js";

/** The address whose first result gets the focus, as soon as it has been drawn. */
let awaited = "";
let drawn = "";

function enterResults() {
  const first = document.querySelector("main [data-best]") ?? document.querySelector("main [data-item]");
  if (first instanceof HTMLElement) first.focus();
}

/** @param {string} address that of the page that has just been drawn */
export function resultsDrawn(address) {
  drawn = address;
  if (awaited !== address) return;
  awaited = "";
  enterResults();
}

/**
 * Enter and Down go to the first result. Esc empties the box and leaves it.
 * @param {object} box
 * @param {string} box.label
 * @param {string} box.key
 * @param {string} box.text
 * @param {(text: string) => void} box.search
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
      if (drawn === location.hash) enterResults();
      else awaited = location.hash;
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
 * A page's own filter.
 * @param {string} label
 * @param {(text: string) => string} addressFor
 */
export const filterBox = (label, addressFor) =>
  searchBox({
    label,
    key: "f",
    text: currentRoute().query.q ?? "",
    search: (text) => location.replace(addressFor(text)),
  });
