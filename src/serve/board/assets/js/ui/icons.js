// The board's icons, as inline SVG.

import { html, svg } from "./html.js";

const ring = svg`<circle cx="8" cy="8" r="6"/>`;

/**
 * The shapes, drawn on a 16 by 16 grid. Each task status has its own shape, so that users do not
 * have to rely on colour.
 */
const SHAPES = {
  blocked: svg`<circle cx="8" cy="8" r="6" stroke-dasharray="1.7 3.01"/>`,
  ready: ring,
  running: svg`<circle cx="8" cy="8" r="6" opacity=".3"/><path class="spin" d="M8 2a6 6 0 0 1 6 6"/><circle class="solid" cx="8" cy="8" r="2"/>`,
  review: svg`${ring}<path class="solid" d="M8 8V4.2A3.8 3.8 0 1 1 4.2 8z"/>`,
  rework: svg`<path d="M2.4 10A6 6 0 1 0 3 4.7M2.5 2v3.2h3.2"/>`,
  parked: svg`${ring}<path d="M6.5 6v4M9.5 6v4"/>`,
  done: svg`<circle class="solid" cx="8" cy="8" r="6.8"/><path class="cutout" d="m5.2 8.2 2 2 3.7-4.2"/>`,
  cancelled: svg`${ring}<path d="m6 6 4 4m0-4-4 4"/>`,
  failed: svg`<circle class="solid" cx="8" cy="8" r="6.8"/><path class="cutout" d="m5.8 5.8 4.4 4.4m0-4.4-4.4 4.4"/>`,
  question: svg`${ring}<path d="M6.3 6.5a1.7 1.7 0 1 1 2.5 1.5c-.5.3-.8.6-.8 1.1m0 1.9v.1"/>`,
  comment: svg`<path d="M3 2.8h10a1 1 0 0 1 1 1v6.4a1 1 0 0 1-1 1H7.5l-3 2.6v-2.6H3a1 1 0 0 1-1-1V3.8a1 1 0 0 1 1-1z"/>`,
  commit: svg`<circle cx="8" cy="8" r="2.6"/><path d="M1.5 8h3.9m5.2 0h3.9"/>`,
  copy: svg`<rect x="5.5" y="5.5" width="8" height="8" rx="1.5"/><path d="M10.5 3.3a1 1 0 0 0-1-.8h-6a1 1 0 0 0-1 1v6a1 1 0 0 0 .8 1"/>`,
  inbox: svg`<path d="M2 9l1.6-5.3A1 1 0 0 1 4.6 3h6.8a1 1 0 0 1 1 .7L14 9v3a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1zm0 0h3.5l1 1.5h3l1-1.5H14"/>`,
  columns: svg`<rect x="2" y="2.5" width="12" height="11" rx="1.5"/><path d="M6 2.5v11m4-11v11"/>`,
  graph: svg`<circle cx="3.5" cy="8" r="1.8"/><circle cx="12.5" cy="4" r="1.8"/><circle cx="12.5" cy="12" r="1.8"/><path d="m5.2 7.2 5.6-2.4M5.2 8.8l5.6 2.4"/>`,
  shield: svg`<path d="M8 1.8 3 3.6v4c0 3 2 5.3 5 6.6 3-1.3 5-3.6 5-6.6v-4z"/><path d="m6 7.9 1.5 1.5 2.6-2.9"/>`,
  activity: svg`<path d="M1.5 8H4l2-5 4 10 2-5h2.5"/>`,
  doc: svg`<path d="M9 2H4.5a1 1 0 0 0-1 1v10a1 1 0 0 0 1 1h7a1 1 0 0 0 1-1V5.5zm0 0v3.5h3.5M6 8.5h4M6 11h4"/>`,
  book: svg`<path d="M8 4.2C6.5 3 4.5 2.8 2 3v9.5c2.5-.2 4.5 0 6 1.2 1.5-1.2 3.5-1.4 6-1.2V3c-2.5-.2-4.5 0-6 1.2zm0 0v9.5"/>`,
  calendar: svg`<rect x="2.5" y="3.2" width="11" height="10.3" rx="1.5"/><path d="M2.5 6.7h11M5.5 1.8v2.4m5-2.4v2.4"/>`,
  search: svg`<circle cx="7" cy="7" r="4.5"/><path d="m10.4 10.4 3.4 3.4"/>`,
  branch: svg`<circle cx="4.5" cy="12.5" r="1.7"/><circle cx="11.5" cy="4.5" r="1.7"/><path d="M4.5 2v8.8m7-4.6c0 3.5-2.5 5.8-5.3 6.2"/>`,
  merge: svg`<circle cx="4.5" cy="3.5" r="1.7"/><circle cx="12" cy="10" r="1.7"/><path d="M4.5 5.2V14m0-8.8c.5 3 3 4.8 5.8 4.8"/>`,
  eye: svg`<path d="M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8z"/><circle cx="8" cy="8" r="1.8"/>`,
  clock: svg`${ring}<path d="M8 4.8V8l2.2 1.4"/>`,
  alert: svg`<path d="M7.1 2.8a1 1 0 0 1 1.8 0l5.2 9.2a1 1 0 0 1-.9 1.5H2.8a1 1 0 0 1-.9-1.5zM8 6.5V9m0 2.2v.1"/>`,
  check: svg`<path d="m3.2 8.4 3.2 3.2 6.4-7.2"/>`,
  chevron: svg`<path d="m6 4 4 4-4 4"/>`,
  terminal: svg`<rect x="1.8" y="2.8" width="12.4" height="10.4" rx="1.5"/><path d="m4.6 6.2 2 1.8-2 1.8M8.4 10h2.8"/>`,
  theme: svg`${ring}<path class="solid" d="M8 2a6 6 0 0 1 0 12z"/>`,
  keyboard: svg`<rect x="1.5" y="4" width="13" height="8.5" rx="1.5"/><path d="M4.4 6.8h.1m2.3 0h.1m2.3 0h.1m2.3 0h.1M5.5 9.8h5"/>`,
  flag: svg`<path d="M3.5 14V2.5h9l-2 3 2 3h-9"/>`,
  play: svg`<path d="M5 3.2v9.6L12.6 8z"/>`,
  unfold: svg`<path d="m5.5 5 2.5-2.5L10.5 5m-5 6L8 13.5l2.5-2.5M3 8h1.5m2.7 0h1.6m2.7 0H13"/>`,
  plus: svg`<path d="M8 3.5v9M3.5 8h9"/>`,
  minus: svg`<path d="M3.5 8h9"/>`,
  fit: svg`<path d="M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10"/>`,
};

/** @typedef {keyof typeof SHAPES} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  html`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true">${SHAPES[name]}</svg>`;
