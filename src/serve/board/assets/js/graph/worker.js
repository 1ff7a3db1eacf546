// Runs dagre off the page's thread, so that a dense graph never freezes the board.

import { Graph, layout } from "../../vendor/dagre/dagre.esm.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{nodes: number, edges: [number, number][], width: number, height: number}} Shape */
/** @typedef {{width: number, height: number, centres: Point[], routes: Point[][]}} Layout */

addEventListener("message", (/** @type {MessageEvent<Shape>} */ { data: { nodes, edges, width, height } }) => {
  const graph = new Graph();
  // A small graph has room for gentler curves.
  const ranksep = nodes <= 8 ? 100 : 60;
  graph.setGraph({ rankdir: "LR", nodesep: 20, edgesep: 10, ranksep, marginx: 28, marginy: 28 });
  const names = Array.from({ length: nodes }, (_, at) => `n${at}`);
  for (const name of names) graph.setNode(name, { width, height });
  for (const [from, to] of edges) graph.setEdge(`n${from}`, `n${to}`, {});
  layout(graph);
  /** @type {Layout} */
  const result = {
    width: graph.graph().width,
    height: graph.graph().height,
    centres: names.map((name) => graph.node(name)),
    // Between its ends, an edge has a point in each gap and one in each column that it crosses. These are the latter.
    routes: edges.map(([from, to]) => {
      /** @type {Point[]} */
      const points = graph.edge(`n${from}`, `n${to}`).points;
      return points.slice(1, -1).filter((_, at) => at % 2 === 1);
    }),
  };
  postMessage(result);
});
