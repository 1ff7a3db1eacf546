// The only place where markup from the server enters the page. It has been made safe there, in markdown.rs.

import { link } from "../route.js";
import { html, nothing } from "./html.js";
import { tags, when } from "./parts.js";

/** @param {string} safeHtml */
export const prose = (safeHtml) => html`<div class="prose" .innerHTML=${safeHtml}></div>`;

/** @param {import("../types.js").Passage} passage */
export function passageView({ label, heading, html: text, tags: names, task_id, at }) {
  const task = task_id ? html`<a class="id" href=${link("task", task_id)}>${task_id}</a>` : nothing;
  const head = html`<header>
    ${label ? html`<span class="label">${label}</span>` : nothing} ${heading ? html`<h3>${heading}</h3>` : nothing}
    ${task}${tags(names)}${at ? when(at) : nothing}
  </header>`;
  return html`<section class="passage">
    ${label || heading || at || names.length ? head : nothing}${prose(text)}
  </section>`;
}
