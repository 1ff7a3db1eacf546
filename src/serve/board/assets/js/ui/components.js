// Small UI components that several pages use, such as buttons, panels and notices.

import { ago, number, shortCommit, stripAnsi } from "../format.js";
import { link } from "../route.js";
import { html, nothing } from "./html.js";
import { icon } from "./icons.js";
import { statusIcon } from "./task-status.js";

/** @import { Card } from "../types.js" */
/** @import { IconName } from "./icons.js" */

/**
 * Renders a timestamp as "3m ago", with the exact time as its tooltip.
 * @param {string} time
 */
export const relativeTime = (time) =>
  html`<time datetime=${time} title=${new Date(time).toLocaleString()}>${ago(time)}</time>`;

/**
 * Renders a worker's name and avatar. The colour is a hash of the name, so it is the same on every
 * page.
 * @param {string} name
 */
export function workerLabel(name) {
  const letters = [...name];
  const hue = letters.reduce((hash, letter) => (hash * 47 + (letter.codePointAt(0) ?? 0)) % 360, 0);
  const avatar = html`<span class="avatar" aria-hidden="true" .style=${`--hue: ${hue}`}
    >${letters[0]}</span
  >`;
  return name
    ? html`<span class="worker">${avatar}<span class="truncate">${name}</span></span>`
    : nothing;
}

/**
 * Renders text with its line breaks kept and with `backticked` parts shown as code. No other markup
 * is interpreted.
 * @param {string} text
 */
export function plainText(text) {
  const parts = stripAnsi(text)
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
  return html`<span class="lines">${parts}</span>`;
}

/**
 * Renders what a command printed, without terminal colour codes.
 * @param {string} text
 */
export const commandOutput = (text) =>
  html`<pre class="output" tabindex="0">${stripAnsi(text).trimEnd()}</pre>`;

/**
 * Renders a button.
 * @param {unknown} label
 * @param {() => unknown} onClick
 * @param {{key?: string, className?: string}} [options] The keyboard shortcut, and CSS classes
 *   such as "primary" or "plain".
 */
export const button = (label, onClick, { key, className = "" } = {}) =>
  html`<button
    type="button"
    class="button ${className}"
    data-key=${key ?? nothing}
    aria-keyshortcuts=${key ?? nothing}
    @click=${() => onClick()}
  >
    ${label}
  </button>`;

/**
 * Renders a group of links that switch between views of the same thing.
 * @param {string} name The accessible name of the group.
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
 * Renders the line in a dialog that names the task or DAG, and optionally the commit, that it acts
 * on.
 * @param {string} title
 * @param {string | null} [commit]
 */
export const subjectLine = (title, commit) =>
  html`<p class="subject">
    ${title} ${commit ? html`<code>${shortCommit(commit)}</code>` : nothing}
  </p>`;

/** @param {string[]} names */
export const tags = (names) =>
  [...new Set(names)].map((name) => html`<span class="tag">${name}</span>`);

/**
 * Renders the placeholder for a page or panel that has no content.
 * @param {IconName} iconName
 * @param {string} heading
 * @param {unknown} text
 */
export const emptyState = (iconName, heading, text) =>
  html`<div class="empty">
    <span class="empty-icon">${icon(iconName)}</span>
    <h3>${heading}</h3>
    <p>${text}</p>
  </div>`;

/**
 * Renders a box with a heading.
 * @param {string} heading
 * @param {unknown} content
 * @param {number} [amount] A count to show beside the heading.
 */
export const panel = (heading, content, amount) =>
  html`<section class="panel" aria-label=${heading}>
    <h2>${heading}${amount ? html`<span class="count">${number(amount)}</span>` : nothing}</h2>
    <div class="panel-body">${content}</div>
  </section>`;

/**
 * Renders a coloured banner with an icon, a heading and a text.
 * @param {string} tone The colour, as one of the `data-tone` values in theme.css.
 * @param {IconName} iconName
 * @param {string} heading
 * @param {string} text
 * @param {{output?: string, controls?: unknown, below?: unknown}} [more] A command's output,
 *   buttons, and extra content to show under the text.
 */
export const notice = (tone, iconName, heading, text, { output: printed, controls, below } = {}) =>
  html`<div class="notice" data-tone=${tone} role="status">
    ${icon(iconName)}
    <div class="grow">
      <b>${heading}</b>
      ${text ? html`<p>${plainText(text)}</p>` : nothing}
      ${printed?.trim() ? commandOutput(printed) : nothing} ${below}
    </div>
    ${controls && controls !== nothing ? html`<div class="actions">${controls}</div>` : nothing}
  </div>`;

/**
 * Renders a task as a row that links to its page.
 * @param {Card} card
 */
export const taskRow = (card) =>
  html`<a class="row task-row" href=${link("task", card.task_id)} data-item>
    ${statusIcon(card)}<span class="grow truncate">${card.title}</span
    ><span class="id">${card.task_id}</span>
  </a>`;

/**
 * Renders the inside of a task's card, for the graph and the columns.
 * @param {Card} card
 */
export const cardContent = (card) =>
  html`${statusIcon(card)}<span class="card-title">${card.title}</span>
    <span class="card-foot"
      ><span class="id">${card.task_id}</span>${workerLabel(card.worker)}</span
    >`;

/**
 * Renders a list of labels and values. Rows with a falsy value are left out.
 * @param {[string, unknown][]} rows
 */
export const propertyList = (rows) =>
  html`<dl class="properties">
    ${rows.map(([name, value]) =>
      value
        ? html`<dt>${name}</dt>
            <dd>${value}</dd>`
        : nothing,
    )}
  </dl>`;

/**
 * Renders the "N more" row at the end of a shortened list, or nothing if the list is complete.
 * @param {number} shown
 * @param {number} total
 * @param {string} [more] The URL that shows more. Without it, the row is not a link.
 */
export function moreRow(shown, total, more) {
  if (shown >= total) return nothing;
  const text = `${number(total - shown)} more`;
  return more
    ? html`<a class="more" href=${more} data-item>${text}</a>`
    : html`<p class="more">and ${text}</p>`;
}
