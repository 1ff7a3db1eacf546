// Small pieces that several pages use.

import { ago, number, shortCommit, uncoloured } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "./html.js";
import { icon } from "./icons.js";
import { mark } from "./standing.js";

/** @import { Card } from "../types.js" */
/** @import { IconName } from "./icons.js" */

/** @param {string} time */
export const when = (time) => html`<time datetime=${time} title=${new Date(time).toLocaleString()}>${ago(time)}</time>`;

/**
 * A worker keeps one colour everywhere.
 * @param {string} name
 */
export function worker(name) {
  const letters = [...name];
  const hue = letters.reduce((hash, letter) => (hash * 47 + (letter.codePointAt(0) ?? 0)) % 360, 0);
  const avatar = html`<span class="avatar" aria-hidden="true" .style=${`--hue: ${hue}`}>${letters[0]}</span>`;
  return name ? html`<span class="worker">${avatar}<span class="clip">${name}</span></span>` : nothing;
}

/**
 * Text with its line ends, and with what stands in backticks set as code. Nothing else in it is markup.
 * @param {string} text
 */
export function plainText(text) {
  const parts = uncoloured(text)
    .split(/`([^`\n]+)`/)
    .map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));
  return html`<span class="lines">${parts}</span>`;
}

/** @param {string} text what a command printed */
export const output = (text) => html`<pre class="output" tabindex="0">${uncoloured(text).trimEnd()}</pre>`;

/**
 * @param {unknown} label
 * @param {() => unknown} act
 * @param {{key?: string, look?: string}} [options]
 */
export const button = (label, act, { key, look = "" } = {}) =>
  html`<button
    type="button"
    class="button ${look}"
    data-key=${key ?? nothing}
    aria-keyshortcuts=${key ?? nothing}
    @click=${() => act()}
  >
    ${label}
  </button>`;

/**
 * Links to the views of one thing.
 * @param {string} name
 * @param {{label: unknown, href: string, current: boolean, key?: string}[]} choices
 */
export const switcher = (name, choices) =>
  html`<nav class="switch" aria-label=${name}>
    ${choices.map(
      ({ label, href, current, key }) =>
        html`<a href=${href} aria-current=${current} data-key=${key ?? nothing}>${label}</a>`,
    )}
  </nav>`;

/**
 * What a dialog is about.
 * @param {string} title
 * @param {string | null} [commit]
 */
export const subjectLine = (title, commit) =>
  html`<p class="subject">${title} ${commit ? html`<code>${shortCommit(commit)}</code>` : nothing}</p>`;

/** @param {string[]} names */
export const tags = (names) => [...new Set(names)].map((name) => html`<span class="tag">${name}</span>`);

/**
 * @param {IconName} picture
 * @param {string} heading
 * @param {unknown} text
 */
export const empty = (picture, heading, text) =>
  html`<div class="empty">
    <span class="empty-icon">${icon(picture)}</span>
    <h3>${heading}</h3>
    <p>${text}</p>
  </div>`;

/**
 * @param {string} heading
 * @param {unknown} content
 * @param {number} [amount]
 */
export const panel = (heading, content, amount) =>
  html`<section class="panel" aria-label=${heading}>
    <h2>${heading}${amount ? html`<span class="count">${number(amount)}</span>` : nothing}</h2>
    <div class="panel-body">${content}</div>
  </section>`;

/**
 * @param {string} tone
 * @param {IconName} picture
 * @param {string} heading
 * @param {string} text
 * @param {{output?: string, controls?: unknown, below?: unknown}} [more] what a command printed, and the ways on
 */
export const notice = (tone, picture, heading, text, { output: printed, controls, below } = {}) =>
  html`<div class="notice" data-tone=${tone} role="status">
    ${icon(picture)}
    <div class="grow">
      <b>${heading}</b>
      ${text ? html`<p>${plainText(text)}</p>` : nothing} ${printed?.trim() ? output(printed) : nothing} ${below}
    </div>
    ${controls && controls !== nothing ? html`<div class="actions">${controls}</div>` : nothing}
  </div>`;

/** @param {Card} card */
export const taskRow = (card) =>
  html`<a class="row" href=${link("task", card.task_id)} data-item>
    ${mark(card)}<span class="grow clip">${card.title}</span><span class="id">${card.task_id}</span>
  </a>`;

/**
 * A task as the graph and the columns show it.
 * @param {Card} card
 */
export const cardFace = (card) =>
  html`${mark(card)}<span class="card-title">${card.title}</span>
    <span class="card-foot"><span class="id">${card.task_id}</span>${worker(card.worker)}</span>`;

/**
 * The rows that have a value.
 * @param {[string, unknown][]} rows
 */
export const facts = (rows) =>
  html`<dl class="facts">
    ${rows.map(([name, value]) =>
      value
        ? html`<dt>${name}</dt>
            <dd>${value}</dd>`
        : nothing,
    )}
  </dl>`;

/**
 * @param {number} shown
 * @param {number} total
 * @param {string} [more] the address that shows more
 */
export function remainder(shown, total, more) {
  if (shown >= total) return nothing;
  const text = `${number(total - shown)} more`;
  return more ? html`<a class="more" href=${more} data-item>${text}</a>` : html`<p class="more">and ${text}</p>`;
}
