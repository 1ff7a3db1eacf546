// Handles the keyboard shortcuts. Pages take part by setting these attributes on their elements:
//
// - `data-key` lists the keys, separated by commas, that click the element.
// - `data-item` marks an element that j, k and the arrow keys can move the focus to.
// - `data-line` marks the comment button of a diff line, which c moves the focus to.

/** @type {Record<string, [number, number]>} */
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
/** @type {Record<string, number>} */
const LIST_STEPS = { j: 1, k: -1 };
/** The selector for the lines that the user can comment on in open diff files. */
const DIFF_LINES = ".allows-comments [open] [data-line]";

/** @param {string} selector */
const queryAll = (selector) =>
  /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/**
 * Moves the focus `offset` places among the elements that match `selector`. If none of them has the
 * focus, focuses the first.
 * @param {number} offset
 * @param {string} selector
 */
function moveFocusBy(offset, selector) {
  const items = queryAll(selector);
  const index = items.findIndex((item) => item === document.activeElement);
  (index < 0 ? items[0] : items[index + offset])?.focus();
}

/**
 * Focuses a changed line of the diff: the first after `from` if `from` is inside the diff, and
 * otherwise the first below the top of the window.
 * @param {HTMLElement} from
 */
function focusChangedLine(from) {
  const changed = queryAll(DIFF_LINES).filter((line) => line.closest(".add, .remove"));
  const follows = (/** @type {Node} */ line) =>
    from.compareDocumentPosition(line) & Node.DOCUMENT_POSITION_FOLLOWING;
  changed
    .find((line) => (from.closest(".diff") ? follows(line) : line.getBoundingClientRect().top > 0))
    ?.focus();
}

/** @param {Element} element */
function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/**
 * Focuses the nearest item in a direction. Sideways distance counts three times, so an item in the
 * same row or column is preferred.
 * @param {HTMLElement} from
 * @param {[number, number]} direction
 */
function focusNearestItem(from, [dx, dy]) {
  const origin = centre(from);
  const ahead = queryAll("main [data-item]").flatMap((item) => {
    const { x, y } = centre(item);
    const along = (x - origin.x) * dx + (y - origin.y) * dy;
    const across = Math.abs((x - origin.x) * dy + (y - origin.y) * dx);
    return along > 1 ? [{ item, distance: along + across * 3 }] : [];
  });
  ahead.sort((a, b) => a.distance - b.distance)[0]?.item.focus();
}

/**
 * Clicks the element whose `data-key` lists `keys`, or selects its text if it is an input. Returns
 * whether there is such an element.
 * @param {string} keys
 */
function activateShortcut(keys) {
  const target = queryAll("[data-key]").find((element) =>
    element.dataset.key?.split(",").includes(keys),
  );
  if (target instanceof HTMLInputElement) target.select();
  else target?.click();
  return Boolean(target);
}

/**
 * Performs the shortcut for `keys`, and returns whether there is one.
 * @param {string} keys One key such as "j", or a sequence such as "g i".
 * @param {HTMLElement} target The element that has the focus.
 */
function handleKeys(keys, target) {
  const arrow = ARROW_DIRECTIONS[keys];
  const offset = LIST_STEPS[keys];
  const vertical = offset ?? arrow?.[1];
  if (target.matches(DIFF_LINES) && vertical) moveFocusBy(vertical, DIFF_LINES);
  else if (target.matches(DIFF_LINES) && keys === "c") target.click();
  else if (target.matches(DIFF_LINES) && keys === "Escape")
    target.closest("details")?.querySelector("summary")?.focus();
  else if (keys === "c") focusChangedLine(target);
  else if (offset) moveFocusBy(offset, "main [data-item]");
  else if (arrow && target.matches("[data-item]")) focusNearestItem(target, arrow);
  else return activateShortcut(keys);
  return true;
}

/**
 * Installs the global key handler. In a dialog, only moving between items works. In a form field,
 * only Escape works.
 */
export function listenToKeys() {
  let afterG = false;
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      event.isComposing ||
      event.defaultPrevented
    )
      return;
    if (!(target instanceof HTMLElement)) return;
    if (document.querySelector("dialog[open]")) {
      const offset = ARROW_DIRECTIONS[key]?.[1] ?? LIST_STEPS[key];
      if (!offset || !target.matches("[data-item]")) return;
      moveFocusBy(offset, "dialog [data-item]");
      return event.preventDefault();
    }
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const keys = afterG ? `g ${key}` : key;
    afterG = keys === "g";
    if (handleKeys(keys, target)) event.preventDefault();
  });
}
