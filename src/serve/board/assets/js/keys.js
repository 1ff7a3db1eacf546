// The keyboard. An element with `data-key` is pressed by that key; `data-item` marks what j, k and the arrows visit,
// and `data-line` the lines of a diff, which c enters.

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number>} */
const STEPS = { j: 1, k: -1 };
const LINES = ".takes-comments [open] [data-line]";

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/**
 * @param {number} by
 * @param {string} selector
 */
function step(by, selector) {
  const items = all(selector);
  const at = items.findIndex((item) => item === document.activeElement);
  (at < 0 ? items[0] : items[at + by])?.focus();
}

/**
 * Focuses the first changed line after `from`, or else on the screen.
 * @param {HTMLElement} from
 */
function enterLines(from) {
  const changed = all(LINES).filter((line) => line.closest(".add, .remove"));
  const follows = (/** @type {Node} */ line) => from.compareDocumentPosition(line) & Node.DOCUMENT_POSITION_FOLLOWING;
  changed.find((line) => (from.closest(".diff") ? follows(line) : line.getBoundingClientRect().top > 0))?.focus();
}

/** @param {Element} element */
function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

/**
 * Focuses the nearest item in a direction, preferring one that is in line.
 * @param {HTMLElement} from
 * @param {[number, number]} direction
 */
function move(from, [dx, dy]) {
  const origin = centre(from);
  const ahead = all("main [data-item]").flatMap((item) => {
    const { x, y } = centre(item);
    const along = (x - origin.x) * dx + (y - origin.y) * dy;
    const across = Math.abs((x - origin.x) * dy + (y - origin.y) * dx);
    return along > 1 ? [{ item, distance: along + across * 3 }] : [];
  });
  ahead.sort((a, b) => a.distance - b.distance)[0]?.item.focus();
}

/** @param {string} keys */
function press(keys) {
  const target = all("[data-key]").find((element) => element.dataset.key?.split(",").includes(keys));
  if (target instanceof HTMLInputElement) target.select();
  else target?.click();
  return Boolean(target);
}

/**
 * Whether the keys meant anything.
 * @param {string} keys
 * @param {HTMLElement} target
 */
function obey(keys, target) {
  const [arrow, by] = [ARROWS[keys], STEPS[keys]];
  const vertical = by ?? arrow?.[1];
  if (target.matches(LINES) && vertical) step(vertical, LINES);
  else if (target.matches(LINES) && keys === "c") target.click();
  else if (target.matches(LINES) && keys === "Escape") target.closest("details")?.querySelector("summary")?.focus();
  else if (keys === "c") enterLines(target);
  else if (by) step(by, "main [data-item]");
  else if (arrow && target.matches("[data-item]")) move(target, arrow);
  else return press(keys);
  return true;
}

export function listenToKeys() {
  let afterG = false;
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented) return;
    if (!(target instanceof HTMLElement)) return;
    if (document.querySelector("dialog[open]")) {
      const by = ARROWS[key]?.[1] ?? STEPS[key];
      if (!by || !target.matches("[data-item]")) return;
      step(by, "dialog [data-item]");
      return event.preventDefault();
    }
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const keys = afterG ? `g ${key}` : key;
    afterG = keys === "g";
    if (obey(keys, target)) event.preventDefault();
  });
}
