// Draws a DAG as a graph of task cards and dependency edges. The layout is computed again only when
// tasks or edges change. A change in a task's status only updates the colours.

import { link } from "../route.js";
import { cardContent, emptyState } from "../ui/components.js";
import { html, render, repeat, svg } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { statusStyle } from "../ui/task-status.js";
import { NODE_SIZE, edgePath, layOut } from "./layout.js";
import { Viewport } from "./viewport.js";

/** @import { Card, Graph } from "../types.js" */
/** @import { Layout } from "./worker.js" */

const ZOOM_STEP = 1.25;
const ORIGIN = { x: 0, y: 0 };

/**
 * Returns a string that changes whenever the graph needs a new layout.
 * @param {Graph} graph
 */
const shapeOf = ({ nodes, edges }) => JSON.stringify([nodes.map((node) => node.task_id), edges]);

/** An interactive graph. It keeps its elements, zoom and scroll position between renders. */
export class GraphView {
  #frame = Object.assign(document.createElement("div"), { className: "graph-frame" });
  #viewport = new Viewport(this.#frame);
  #shape = "";
  /** @type {Graph} */
  #graph = { nodes: [], edges: [], total: 0, around: "" };
  /** @type {Layout | undefined} */
  #layout;
  /** The id of the task that was last hovered or focused. Its edges are highlighted. */
  #hoveredTask = "";
  #hasBeenShown = false;
  /** The id of the task that the user chose with "Show in graph". */
  #selectedTask = "";

  /**
   * Renders the graph with its zoom buttons.
   * @param {Graph} graph
   * @param {string} selectedTask
   */
  view(graph, selectedTask) {
    this.#selectedTask = selectedTask;
    if (graph !== this.#graph) this.#update(graph);
    const viewport = this.#viewport;
    return html`<div class="graph">
      ${this.#frame}
      <div class="graph-tools">
        <button
          class="icon-button"
          aria-label="Zoom out"
          data-key="-"
          @click=${() => viewport.zoom(1 / ZOOM_STEP)}
        >
          ${icon("minus")}
        </button>
        <button
          class="icon-button"
          aria-label="Zoom in"
          data-key="+"
          @click=${() => viewport.zoom(ZOOM_STEP)}
        >
          ${icon("plus")}
        </button>
        <button
          class="icon-button"
          aria-label="Fit the graph"
          data-key="z"
          @click=${() => viewport.fit()}
        >
          ${icon("fit")}
        </button>
      </div>
    </div>`;
  }

  /**
   * Redraws the graph, with a new layout if its shape has changed. The first time, it also scrolls
   * to the task `graph.around` and focuses the selected task.
   * @param {Graph} graph
   */
  async #update(graph) {
    this.#graph = graph;
    if (shapeOf(graph) === this.#shape) return this.#draw();
    this.#shape = shapeOf(graph);
    this.#layout = undefined;
    if (!this.#hasBeenShown) render(html`<p class="muted">Laying out the graph…</p>`, this.#frame);
    try {
      this.#layout = await layOut(graph);
    } catch {
      render(
        emptyState(
          "graph",
          "This graph could not be laid out",
          "Use the Columns view to see the tasks.",
        ),
        this.#frame,
      );
      return;
    }
    this.#viewport.size = this.#layout;
    this.#draw();
    const centre =
      this.#layout.centres[graph.nodes.findIndex((node) => node.task_id === graph.around)];
    if (this.#hasBeenShown) return;
    this.#hasBeenShown = true;
    this.#viewport.open(centre ?? ORIGIN);
    /** @type {HTMLElement | null} */ (this.#frame.querySelector("[aria-current=true]"))?.focus();
  }

  /** @param {string} task */
  #setHoveredTask(task) {
    this.#hoveredTask = task;
    this.#draw();
  }

  #draw() {
    if (!this.#layout) return;
    const { width, height, centres, routes } = this.#layout;
    const { nodes, edges } = this.#graph;
    const centre = (/** @type {number} */ index) => centres[index] ?? ORIGIN;
    const paths = edges.map(([from, to], index) => {
      const isHighlighted = [from, to].some((end) => nodes[end]?.task_id === this.#hoveredTask);
      const state = nodes[from]?.standing === "done" ? "satisfied" : "open";
      const kind = isHighlighted ? "highlighted" : state;
      const path = edgePath(centre(from), routes[index] ?? [], centre(to));
      return svg`<path class="edge ${kind}" marker-end="url(#arrow)" d=${path}/>`;
    });
    // Sort from left to right, then top to bottom, because the Tab key follows the element order.
    const placed = nodes
      .map((card, index) => ({ card, ...centre(index) }))
      .sort((a, b) => a.x - b.x || a.y - b.y);
    const drawing = html`<div
      class="graph-extent"
      .style=${`--width: ${width}px; --height: ${height}px`}
    >
      <div class="graph-drawing">
        <svg width=${width} height=${height} aria-hidden="true">
          <marker
            id="arrow"
            viewBox="0 0 6 6"
            refX="5"
            refY="3"
            markerWidth="5"
            markerHeight="5"
            orient="auto"
          >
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
    const { width, height } = NODE_SIZE;
    const enter = () => this.#setHoveredTask(card.task_id);
    const leave = () => this.#setHoveredTask("");
    return html`<a
      class="card node"
      href=${link("task", card.task_id)}
      title=${card.title}
      data-tone=${statusStyle(card).tone}
      aria-current=${card.task_id === this.#selectedTask}
      data-item
      .style=${`left: ${x - width / 2}px; top: ${y - height / 2}px; width: ${width}px; height: ${height}px`}
      @pointerenter=${enter}
      @pointerleave=${leave}
      @focus=${enter}
      >${cardContent(card)}</a
    >`;
  }
}
