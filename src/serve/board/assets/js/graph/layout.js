/** @import { Layout, Point } from "./worker.js" */

export const NODE = { width: 200, height: 82 };

/** Leaves room for the arrowhead. */
const ARROW_GAP = 2;

/** @type {Worker | undefined} */
let worker;
let busy = false;

/**
 * Never settles if a later call overtakes it.
 * @param {import("../types.js").Graph} graph
 * @returns {Promise<Layout>}
 */
export function layOut({ nodes, edges }) {
  if (busy) worker?.terminate();
  if (busy || !worker) worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const current = worker;
  busy = true;
  return new Promise((resolve, reject) => {
    current.onmessage = ({ data }) => {
      busy = false;
      resolve(data);
    };
    current.onerror = reject;
    current.postMessage({ nodes: nodes.length, edges, ...NODE });
  });
}

/**
 * An SVG path that runs level through each column and bends only in the gaps, so that it crosses no node.
 * @param {Point} from
 * @param {Point[]} via
 * @param {Point} to
 */
export function edgePath(from, via, to) {
  const half = NODE.width / 2;
  let [x, y] = [from.x + half, from.y];
  let path = `M${x} ${y}`;
  for (const next of [...via, to]) {
    const entry = next.x - half - (next === to ? ARROW_GAP + 5 : 0);
    const middle = (x + entry) / 2;
    [x, path] = [
      next === to ? entry + 5 : next.x + half,
      `${path}C${middle} ${y} ${middle} ${next.y} ${entry} ${next.y}`,
    ];
    y = next.y;
    path += `H${x}`;
  }
  return path;
}
