// Preserves the user's position on a page: the focus when the page is rendered again, and both the
// focus and the scroll position on Back and Forward.

/**
 * The scroll offset and focused item of each visited entry in the browser's history.
 * @type {Map<string, {top: number, item: string | null}>}
 */
const savedPositions = new Map();
let historyEntryId = "";

const main = () => document.querySelector("main");
const focusedItemHref = () =>
  document.activeElement?.closest("main [data-item]")?.getAttribute("href") ?? null;

/** @param {string | null} href */
function findItem(href) {
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a[data-item]")]);
  return items.find((item) => item.getAttribute("href") === href);
}

/**
 * Calls `draw`, and restores the focus if that replaced the focused item. For example, a card that
 * moves to another column becomes a new element.
 * @param {() => void} draw
 */
export function drawKeepingFocus(draw) {
  const item = focusedItemHref();
  draw();
  if (item && document.activeElement === document.body) findItem(item)?.focus();
}

/**
 * Saves the position on the page that the user is leaving, and calls `draw` to render the new page.
 * If the user has returned to an earlier history entry, restores its position.
 * @param {() => void} draw
 * @returns {boolean} Whether a saved position was restored.
 */
export function drawAfterNavigation(draw) {
  savedPositions.set(historyEntryId, { top: main()?.scrollTop ?? 0, item: focusedItemHref() });
  historyEntryId = history.state ?? String(Math.random());
  history.replaceState(historyEntryId, "");
  draw();
  const position = savedPositions.get(historyEntryId);
  if (!position) return false;
  main()?.scrollTo({ top: position.top });
  findItem(position.item)?.focus({ preventScroll: true });
  return true;
}
