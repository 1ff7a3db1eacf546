// A DAG, drawn. It is laid out again only when its shape changes; a change of state only recolours it.

import { link } from "../route.js";
import { html, render, repeat, svg } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { cardFace, empty } from "../ui/parts.js";
import { lookOf } from "../ui/standing.js";
import { NODE, edgePath, layOut } from "./layout.js";
import { Viewport } from "./viewport.js";

/** @import { Card, Graph } from "../types.js" */
/** @import { Layout } from "./worker.js" */

const ZOOM_STEP = 1.25;
const ORIGIN = { x: 0, y: 0 };

/** @param {Graph} graph */
const shapeOf = ({ nodes, edges }) => JSON.stringify([nodes.map((node) => node.task_id), edges]);

export class GraphView {
  #frame = Object.assign(document.createElement("div"), { className: "graph-frame" });
  #viewport = new Viewport(this.#frame);
  #shape = "";
  /** @type {Graph} */
  #graph = { nodes: [], edges: [], total: 0, around: "" };
  /** @type {Layout | undefined} */
  #layout;
  /** The task whose edges stand out. */
  #pointedAt = "";
  #opened = false;
  /** The task that a person asked to be shown. */
  #sought = "";

  /**
   * @param {Graph} graph
   * @param {string} sought
   */
  view(graph, sought) {
    this.#sought = sought;
    if (graph !== this.#graph) this.#update(graph);
    const viewport = this.#viewport;
    return html`<div class="graph">
      ${this.#frame}
      <div class="graph-tools">
        <button class="tool" aria-label="Zoom out" data-key="-" @click=${() => viewport.zoom(1 / ZOOM_STEP)}>
          ${icon("minus")}
        </button>
        <button class="tool" aria-label="Zoom in" data-key="+" @click=${() => viewport.zoom(ZOOM_STEP)}>
          ${icon("plus")}
        </button>
        <button class="tool" aria-label="Fit the graph" data-key="z" @click=${() => viewport.fit()}>
          ${icon("fit")}
        </button>
      </div>
    </div>`;
  }

  /** @param {Graph} graph */
  async #update(graph) {
    this.#graph = graph;
    if (shapeOf(graph) === this.#shape) return this.#draw();
    [this.#shape, this.#layout] = [shapeOf(graph), undefined];
    if (!this.#opened) render(html`<p class="muted">Laying out the graph…</p>`, this.#frame);
    try {
      this.#layout = await layOut(graph);
    } catch {
      render(empty("graph", "This graph could not be laid out", "The columns list every task."), this.#frame);
      return;
    }
    this.#viewport.size = this.#layout;
    this.#draw();
    const centre = this.#layout.centres[graph.nodes.findIndex((node) => node.task_id === graph.around)];
    if (this.#opened) return;
    this.#opened = true;
    this.#viewport.open(centre ?? ORIGIN);
    /** @type {HTMLElement | null} */ (this.#frame.querySelector("[aria-current=true]"))?.focus();
  }

  /** @param {string} task */
  #point(task) {
    this.#pointedAt = task;
    this.#draw();
  }

  #draw() {
    if (!this.#layout) return;
    const { width, height, centres, routes } = this.#layout;
    const { nodes, edges } = this.#graph;
    const centre = (/** @type {number} */ at) => centres[at] ?? ORIGIN;
    const paths = edges.map(([from, to], at) => {
      const lit = [from, to].some((end) => nodes[end]?.task_id === this.#pointedAt);
      const kind = lit ? "lit" : nodes[from]?.standing === "done" ? "met" : "open";
      return svg`<path class="edge ${kind}" marker-end="url(#arrow)" d=${edgePath(centre(from), routes[at] ?? [], centre(to))}/>`;
    });
    // In reading order, which is also the order of Tab.
    const placed = nodes.map((card, at) => ({ card, ...centre(at) })).sort((a, b) => a.x - b.x || a.y - b.y);
    const drawing = html`<div class="graph-extent" .style=${`--width: ${width}px; --height: ${height}px`}>
      <div class="graph-drawing">
        <svg width=${width} height=${height} aria-hidden="true">
          <marker id="arrow" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="5" markerHeight="5" orient="auto">
            <path d="M0 0 6 3 0 6z" />
          </marker>
          ${paths}
        </svg>
        ${repeat(
          placed,
          ({ card }) => card.task_id,
          (node) => this.#node(node),
        )}
      </div>
    </div>`;
    render(drawing, this.#frame);
  }

  /** @param {{card: Card, x: number, y: number}} node */
  #node({ card, x, y }) {
    const { width, height } = NODE;
    const [enter, leave] = [() => this.#point(card.task_id), () => this.#point("")];
    return html`<a
      class="card node"
      href=${link("task", card.task_id)}
      title=${card.title}
      data-tone=${lookOf(card).tone}
      aria-current=${card.task_id === this.#sought}
      data-item
      .style=${`left: ${x - width / 2}px; top: ${y - height / 2}px; width: ${width}px; height: ${height}px`}
      @pointerenter=${enter}
      @pointerleave=${leave}
      @focus=${enter}
      >${cardFace(card)}</a
    >`;
  }
}
