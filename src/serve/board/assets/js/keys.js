// The keyboard. An element with `data-key` is pressed by that key; `data-item` marks what j, k and the arrows visit.

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {number} by */
function step(by) {
  const items = all("main [data-item]");
  const at = items.findIndex((item) => item === document.activeElement);
  (at < 0 ? items[0] : items[at + by])?.focus();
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
  const target = all("[data-key]").find((element) => element.dataset.key === keys);
  if (target instanceof HTMLInputElement) target.select();
  else target?.click();
  return Boolean(target);
}

export function listenToKeys() {
  let afterG = false;
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (!(target instanceof HTMLElement)) return;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const keys = afterG ? `g ${key}` : key;
    afterG = keys === "g";
    const arrow = ARROWS[keys];
    if (keys === "j" || keys === "k") step(keys === "j" ? 1 : -1);
    else if (arrow && target.matches("[data-item]")) move(target, arrow);
    else if (!press(keys)) return;
    event.preventDefault();
  });
}
