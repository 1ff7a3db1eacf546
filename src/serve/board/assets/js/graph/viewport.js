// Adds zooming and drag-to-pan to the graph. Panning uses the browser's own scrolling, which
// already keeps the element with the keyboard focus in view.

const MIN_SCALE = 0.08;
const MAX_SCALE = 1.6;
/** Below this scale, task titles are hard to read. */
const MIN_READABLE_SCALE = 0.72;
/** Below this scale, the cards hide their text and show only their colour. */
const MIN_TEXT_SCALE = 0.42;

/** The zoom level and scroll position of a graph. */
export class Viewport {
  scale = 1;
  /** The size of the drawing at scale 1, in pixels. */
  size = { width: 1, height: 1 };

  /**
   * @param {HTMLElement} frame The element that scrolls. The style sheet scales its content by
   *   `--scale`.
   */
  constructor(frame) {
    this.frame = frame;
    frame.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      const onBackground = event.target instanceof Element && !event.target.closest("a");
      const onScrollbar =
        event.target === frame &&
        (event.offsetX > frame.clientWidth || event.offsetY > frame.clientHeight);
      if (event.pointerType === "mouse" && onBackground && !onScrollbar)
        frame.setPointerCapture(event.pointerId);
    });
    frame.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && frame.hasPointerCapture(event.pointerId))
        frame.scrollBy(-event.movementX, -event.movementY);
    });
  }

  /**
   * Zooms around the pointer while Ctrl or Cmd is pressed. Otherwise the wheel scrolls as usual.
   * @param {WheelEvent} event
   */
  #onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  }

  /** @param {number} scale */
  #setScale(scale) {
    this.scale = Math.min(MAX_SCALE, Math.max(MIN_SCALE, scale));
    this.frame.style.setProperty("--scale", String(this.scale));
    this.frame.classList.toggle("zoomed-out", this.scale < MIN_TEXT_SCALE);
  }

  /** Returns the largest scale, up to 1, at which the whole drawing is visible. */
  #scaleToFit() {
    return Math.min(
      1,
      this.frame.clientWidth / this.size.width,
      this.frame.clientHeight / this.size.height,
    );
  }

  /**
   * Multiplies the scale by `factor`. The content at the point (`x`, `y`) of the frame stays in
   * place.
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
    this.#setScale(this.#scaleToFit());
  }

  /**
   * Sets the initial view. Shows the whole drawing if its text is readable at that scale, and
   * otherwise the area around the given point.
   * @param {{x: number, y: number}} point
   */
  open({ x, y }) {
    this.#setScale(Math.max(MIN_READABLE_SCALE, this.#scaleToFit()));
    this.frame.scrollTo(
      x * this.scale - this.frame.clientWidth / 2,
      y * this.scale - this.frame.clientHeight / 2,
    );
  }
}
