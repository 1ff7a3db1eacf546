// Form fields, and helpers for reading and submitting forms.

import { draftText, updateDraft } from "../drafts.js";
import { html, live, nothing } from "./html.js";

/** @import { DiffLine } from "../types.js" */

/**
 * Renders a form control with its label.
 * @param {string} label
 * @param {unknown} control
 * @param {string} [hint] Muted text after the label, such as "(optional)".
 */
export const field = (label, control, hint) =>
  html`<label class="field"
    ><span>${label} ${hint ? html`<span class="muted">${hint}</span>` : nothing}</span
    >${control}</label
  >`;

/**
 * Renders a text area whose content is saved as a draft. See drafts.js for `subject` and `slot`.
 * @param {object} box
 * @param {string} box.subject
 * @param {string} box.slot
 * @param {DiffLine | null} [box.place] The diff line, for a line comment.
 * @param {string} [box.name]
 * @param {string} [box.initial] The text to show while there is no draft.
 * @param {string} [box.label] The accessible name and placeholder, for a text area that is not
 *   inside a `field`.
 * @param {boolean} [box.required]
 * @param {boolean} [box.autofocus]
 */
export function draftBox({
  subject,
  slot,
  place = null,
  name = "comment",
  initial = "",
  label,
  required,
  autofocus,
}) {
  /** @param {{target: HTMLTextAreaElement}} event */
  const saveText = ({ target }) => updateDraft({ subject, slot, place, text: target.value });
  return html`<textarea
    name=${name}
    rows="3"
    aria-label=${label ?? nothing}
    placeholder=${label ?? nothing}
    data-subject=${subject}
    data-slot=${slot}
    ?required=${required}
    ?autofocus=${autofocus}
    .value=${initial ? draftText(subject, slot) || initial : live(draftText(subject, slot))}
    @input=${saveText}
  ></textarea>`;
}

/**
 * Renders a labelled draft text area that gets the focus when its dialog opens.
 * @param {string} label
 * @param {{subject: string, slot: string, required?: boolean}} draft
 */
export const commentField = (label, draft) =>
  field(label, draftBox({ ...draft, autofocus: true }), draft.required ? "" : "(optional)");

/**
 * Renders a labelled drop-down list.
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} options The value and label of each option.
 * @param {string} [chosen]
 */
export const choiceField = (label, name, options, chosen) =>
  field(
    label,
    html`<select name=${name}>
      ${options.map(([value, text]) => html`<option value=${value} ?selected=${value === chosen}>${text}</option>`)}
    </select>`,
  );

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
export function submitOnCtrlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
    event.currentTarget.requestSubmit();
}

/**
 * Returns the form's values by name. If the form is invalid, lets the browser show why and returns
 * undefined. A required text area that contains only whitespace counts as empty.
 * @param {HTMLFormElement} form
 */
export function readForm(form) {
  for (const box of form.querySelectorAll("textarea"))
    if (box.required && !box.value.trim()) box.value = "";
  if (!form.reportValidity()) return undefined;
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}
