// Keeps a person's place: the focus through a redraw, and the scrolling and the focus through Back and Forward.

/** @type {Map<string, {top: number, item: string | null}>} by entry in the browser's history */
const places = new Map();
let entry = "";

const main = () => document.querySelector("main");
const focusedItem = () => document.activeElement?.closest("main [data-item]")?.getAttribute("href") ?? null;

/** @param {string | null} address */
function itemAt(address) {
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a[data-item]")]);
  return items.find((item) => item.getAttribute("href") === address);
}

/**
 * An item that `draw` moves, such as a card to another column, is a new element, and gets the focus back.
 * @param {() => void} draw
 */
export function keepingFocus(draw) {
  const item = focusedItem();
  draw();
  if (item && document.activeElement === document.body) itemAt(item)?.focus();
}

/**
 * Draws the page of another address.
 * @param {() => void} draw
 * @returns {boolean} whether the person has been there before, and is back where they were
 */
export function travel(draw) {
  places.set(entry, { top: main()?.scrollTop ?? 0, item: focusedItem() });
  entry = history.state ?? String(Math.random());
  history.replaceState(entry, "");
  draw();
  const place = places.get(entry);
  if (!place) return false;
  main()?.scrollTo({ top: place.top });
  itemAt(place.item)?.focus({ preventScroll: true });
  return true;
}
