// Links from a text, such as a requirement or a flag, to its places in the diff. The URL names the
// place in its `at` query, as `path` or `path:line`.

import { linkWithQuery } from "../route.js";
import { html, nothing } from "../ui/html.js";
import { showInvisibleCharacters } from "./highlight.js";

/** @import { DiffView } from "./view.js" */
/** @typedef {{path: string, line?: number | null, label?: string}} Place */

const MAX_PLACES = 6;

/** @param {Place} place */
const formatPlace = ({ path, line }) => (line ? `${path}:${line}` : path);

/**
 * Returns the changed files that `text` names, in its order, each with the first line that it gives.
 * A file's name without its folder counts too, unless several changed files have it.
 * @param {string} text
 * @param {string[]} paths The paths of the changed files.
 * @returns {Place[]}
 */
export function placesIn(text, paths) {
  /** @type {Map<string, Place>} */
  const places = new Map();
  for (const [, word = "", line] of text.matchAll(
    /([\p{L}\p{N}_@./-]+)(?:(?::|", line )(\d+))?/gu,
  )) {
    const name = word.replace(/^\.\/|\.+$/g, "");
    const named = paths.includes(name) ? [name] : paths.filter((it) => it.endsWith(`/${name}`));
    const path = named.length === 1 ? named[0] : undefined;
    if (path && !places.get(path)?.line) places.set(path, { path, line: Number(line) });
  }
  return [...places.values()].slice(0, MAX_PLACES);
}

/**
 * Scrolls to the place that the URL's `at` query names, if there is one.
 * @param {DiffView | undefined} diffView
 * @param {string | undefined} at
 */
export function revealPlace(diffView, at) {
  const [, path, line] = /^(.+?)(?::(\d+))?$/s.exec(at ?? "") ?? [];
  if (path) diffView?.reveal(path, Number(line ?? 0));
}

/**
 * Renders a link to each place, or nothing if there are none.
 * @param {Place[]} places
 * @param {DiffView | undefined} diffView
 */
export function placeLinks(places, diffView) {
  const links = places.map((place) => {
    const at = formatPlace(place);
    const href = linkWithQuery({ commit: "", at });
    // Following a link to the current URL does not load the page again.
    const revealAgain = () => href === location.hash && revealPlace(diffView, at);
    return html`<a class="mono path" href=${href} @click=${revealAgain}
      >${place.label ?? showInvisibleCharacters(at)}</a
    >`;
  });
  return links.length ? html`<p class="places">${links}</p>` : nothing;
}
