// Computes the geometry of a DAG's graph: the node positions, which come from a web worker
// (worker.js), and the curves of the edges.

/** @import { Graph } from "../types.js" */
/** @import { Layout, Point } from "./worker.js" */

/** The size of a task's card in the graph, in pixels. */
export const NODE_SIZE = { width: 200, height: 82 };

/** The space between the tip of an arrow and the node that it points to, in pixels. */
const ARROW_GAP = 2;
/** The length of the straight end of an edge, which keeps its arrowhead horizontal. */
const ARROW_LENGTH = 5;

/** @type {Worker | undefined} */
let worker;
let busy = false;

/**
 * Lays out the graph in the web worker. A call made while the worker is busy cancels the earlier
 * layout, whose promise then never settles.
 * @param {Graph} graph
 * @returns {Promise<Layout>}
 */
export function layOut({ nodes, edges }) {
  if (busy) worker?.terminate();
  if (busy || !worker)
    worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const current = worker;
  busy = true;
  return new Promise((resolve, reject) => {
    current.onmessage = ({ data }) => {
      busy = false;
      resolve(data);
    };
    current.onerror = reject;
    current.postMessage({ nodes: nodes.length, edges, ...NODE_SIZE });
  });
}

/**
 * Returns the SVG path of an edge. The path is horizontal within each column of nodes and curves
 * only between columns, so that it never crosses a node.
 * @param {Point} from The centre of the dependency's node.
 * @param {Point[]} via One point in each column that the edge passes through.
 * @param {Point} to The centre of the dependent's node.
 */
export function edgePath(from, via, to) {
  const half = NODE_SIZE.width / 2;
  let x = from.x + half;
  let y = from.y;
  let path = `M${x} ${y}`;
  for (const next of [...via, to]) {
    const entry = next.x - half - (next === to ? ARROW_GAP + ARROW_LENGTH : 0);
    const middle = (x + entry) / 2;
    path += `C${middle} ${y} ${middle} ${next.y} ${entry} ${next.y}`;
    x = next === to ? entry + ARROW_LENGTH : next.x + half;
    y = next.y;
    path += `H${x}`;
  }
  return path;
}
