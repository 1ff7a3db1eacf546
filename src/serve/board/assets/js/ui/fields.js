// The fields of forms.

import { draftText, keepDraft } from "../drafts.js";
import { html, live, nothing } from "./html.js";

/**
 * @param {string} label
 * @param {unknown} control
 * @param {string} [aside]
 */
export const field = (label, control, aside) =>
  html`<label class="field"
    ><span>${label} ${aside ? html`<span class="muted">${aside}</span>` : nothing}</span>${control}</label
  >`;

/**
 * A text box that keeps what is typed as a draft.
 * @param {object} box
 * @param {string} box.subject
 * @param {string} box.slot
 * @param {import("../types.js").Place | null} [box.place]
 * @param {string} [box.name]
 * @param {string} [box.initial] the text that it has until a draft is begun
 * @param {string} [box.label] if no field names it
 * @param {boolean} [box.required]
 * @param {boolean} [box.autofocus]
 */
export function draftBox({ subject, slot, place = null, name = "comment", initial = "", label, required, autofocus }) {
  /** @param {{target: HTMLTextAreaElement}} event */
  const keep = ({ target }) => keepDraft({ subject, slot, place, text: target.value });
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
    @input=${keep}
  ></textarea>`;
}

/**
 * @param {string} label
 * @param {{subject: string, slot: string, required?: boolean}} draft
 */
export const commentField = (label, draft) =>
  field(label, draftBox({ ...draft, autofocus: true }), draft.required ? "" : "(optional)");

/**
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} options each value with its words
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
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}

/**
 * The form's values, or nothing if a required one is only spaces, which the browser then says.
 * @param {HTMLFormElement} form
 */
export function valuesOf(form) {
  for (const box of form.querySelectorAll("textarea")) if (box.required && !box.value.trim()) box.value = "";
  if (!form.reportValidity()) return undefined;
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}
