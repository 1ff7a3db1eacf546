// The web worker that lays out a graph with the dagre library. It runs outside the main thread, so
// that a dense graph never freezes the page. It receives a `Shape` and replies with a `Layout`.

import { Graph, layout } from "../../vendor/dagre/dagre.esm.js";

/** @typedef {{x: number, y: number}} Point */

/**
 * The number of nodes, the edges as pairs of node indexes, and the size of one node.
 * @typedef {{nodes: number, edges: [number, number][], width: number, height: number}} Shape
 */

/**
 * The size of the drawing, the centre of each node, and the points that each edge passes through.
 * @typedef {{width: number, height: number, centres: Point[], routes: Point[][]}} Layout
 */

addEventListener(
  "message",
  (/** @type {MessageEvent<Shape>} */ { data: { nodes, edges, width, height } }) => {
    const graph = new Graph();
    // `ranksep` is the space between columns. A small graph has room for wider, smoother curves.
    const ranksep = nodes <= 8 ? 100 : 60;
    graph.setGraph({ rankdir: "LR", nodesep: 20, edgesep: 10, ranksep, marginx: 28, marginy: 28 });
    const names = Array.from({ length: nodes }, (_, index) => `n${index}`);
    for (const name of names) graph.setNode(name, { width, height });
    for (const [from, to] of edges) graph.setEdge(`n${from}`, `n${to}`, {});
    layout(graph);
    /** @type {Layout} */
    const result = {
      width: graph.graph().width,
      height: graph.graph().height,
      centres: names.map((name) => graph.node(name)),
      // Between the two ends of an edge, dagre's points alternate: one between two columns, then
      // one inside a column that the edge crosses. Keep only the points inside columns.
      routes: edges.map(([from, to]) => {
        /** @type {Point[]} */
        const points = graph.edge(`n${from}`, `n${to}`).points;
        return points.slice(1, -1).filter((_, index) => index % 2 === 1);
      }),
    };
    postMessage(result);
  },
);
