// Zoom and drag over the browser's own scrolling, which already follows the keyboard's focus.

const [SMALLEST, LARGEST] = [0.08, 1.6];
/** Below the first, titles are hard to read; below the second they are left out. */
const [READABLE, FAR] = [0.72, 0.42];

export class Viewport {
  scale = 1;
  size = { width: 1, height: 1 };

  /** @param {HTMLElement} frame the element that scrolls; the style sheet scales its content by `--scale` */
  constructor(frame) {
    this.frame = frame;
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      const onBackground = event.target instanceof Element && !event.target.closest("a");
      const onScrollbar =
        event.target === frame && (event.offsetX > frame.clientWidth || event.offsetY > frame.clientHeight);
      if (event.pointerType === "mouse" && onBackground && !onScrollbar) frame.setPointerCapture(event.pointerId);
    });
    frame.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && frame.hasPointerCapture(event.pointerId))
        frame.scrollBy(-event.movementX, -event.movementY);
    });
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  }

  /** @param {number} scale */
  #setScale(scale) {
    this.scale = Math.min(LARGEST, Math.max(SMALLEST, scale));
    this.frame.style.setProperty("--scale", String(this.scale));
    this.frame.classList.toggle("far", this.scale < FAR);
  }

  #fitting() {
    return Math.min(1, this.frame.clientWidth / this.size.width, this.frame.clientHeight / this.size.height);
  }

  /**
   * Keeps the point `x`, `y` of the frame where it is.
   * @param {number} factor
   */
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const { scrollLeft, scrollTop } = this.frame;
    const before = this.scale;
    this.#setScale(before * factor);
    const ratio = this.scale / before;
    this.frame.scrollTo((scrollLeft + x) * ratio - x, (scrollTop + y) * ratio - y);
  }

  fit() {
    this.#setScale(this.#fitting());
  }

  /**
   * Shows all of the drawing if it stays readable, and otherwise the part around a point.
   * @param {{x: number, y: number}} point
   */
  open({ x, y }) {
    this.#setScale(Math.max(READABLE, this.#fitting()));
    this.frame.scrollTo(x * this.scale - this.frame.clientWidth / 2, y * this.scale - this.frame.clientHeight / 2);
  }
}
