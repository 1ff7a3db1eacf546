// Re-exports the parts of the lit-html template library that the board uses. A value placed in an
// `html` template is always inserted as text, and is never parsed as HTML.

export { Directive, directive } from "../../vendor/lit-html/directive.js";
export { html, noChange, nothing, render, svg } from "../../vendor/lit-html/lit-html.js";
export { live } from "../../vendor/lit-html/directives/live.js";
export { repeat } from "../../vendor/lit-html/directives/repeat.js";
