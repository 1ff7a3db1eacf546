// Form fields, and helpers for reading and submitting forms.

import { draftText, updateDraft } from "../drafts.js";
import { Directive, directive, html, noChange, nothing } from "./html.js";

/** @import { Comment, DiffLine } from "../types.js" */
/** @typedef {HTMLTextAreaElement | HTMLInputElement} Box */

/**
 * The draft that each box shows, as the JSON of its subject, slot and text.
 * @type {WeakMap<Box, string>}
 */
const shownDrafts = new WeakMap();

/**
 * A lit-html directive that puts a draft into its box, if the draft was changed somewhere else. It
 * never changes a box that the user is typing in.
 */
class ShowDraft extends Directive {
  /**
   * @param {string} subject
   * @param {string} slot
   * @param {string} initial
   */
  render(subject, slot, initial) {
    return draftText(subject, slot) || initial;
  }

  /**
   * @override
   * @param {any} part
   * @param {[string, string, string]} values
   */
  update({ element: box }, [subject, slot, initial]) {
    const draft = JSON.stringify([subject, slot, draftText(subject, slot)]);
    if (shownDrafts.get(box) !== draft && box !== document.activeElement) {
      shownDrafts.set(box, draft);
      box.value = this.render(subject, slot, initial);
    }
    return noChange;
  }
}

const showDraft = directive(ShowDraft);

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
 * @param {boolean} [box.isOneLine]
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
  isOneLine,
}) {
  /** @param {{target: Box}} event */
  function saveText({ target }) {
    const text = target.value === initial ? "" : target.value;
    shownDrafts.set(target, JSON.stringify([subject, slot, text]));
    updateDraft({ subject, slot, place, text });
  }
  if (isOneLine) {
    return html`<input
      name=${name}
      data-subject=${subject}
      data-slot=${slot}
      data-initial=${initial}
      ?required=${required}
      ${showDraft(subject, slot, initial)}
      @input=${saveText}
    />`;
  }
  return html`<textarea
    name=${name}
    rows="3"
    aria-label=${label ?? nothing}
    placeholder=${label ?? nothing}
    data-subject=${subject}
    data-slot=${slot}
    data-initial=${initial}
    ?required=${required}
    ?autofocus=${autofocus}
    ${showDraft(subject, slot, initial)}
    @input=${saveText}
  ></textarea>`;
}

/**
 * Renders a hidden field, which makes a draft part of a form that has no box for it.
 * @param {Comment} draft
 */
export const hiddenDraft = ({ subject, slot, text }) =>
  html`<input type="hidden" data-subject=${subject} data-slot=${slot} value=${text} />`;

/**
 * Returns the drafts that a form holds.
 * @param {Element} form
 * @returns {Comment[]}
 */
export const draftsIn = (form) =>
  /** @type {Box[]} */ ([...form.querySelectorAll("[data-slot]")]).flatMap(
    ({ value: text, dataset: { subject = "", slot = "", initial } }) =>
      text && text !== initial ? [{ subject, slot, text, place: null }] : [],
  );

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

/**
 * Renders a checkbox. The form has a value for `name` only if it is checked.
 * @param {string} label
 * @param {string} name
 */
export const checkField = (label, name, checked = false) =>
  html`<label class="check"
    ><input type="checkbox" name=${name} ?checked=${checked} />${label}</label
  >`;

/** @param {KeyboardEvent} event A key press in a form, or in a dialog that contains one. */
export function submitOnCtrlEnter({ key, ctrlKey, metaKey, currentTarget }) {
  if (key === "Enter" && (ctrlKey || metaKey) && currentTarget instanceof Element)
    (currentTarget.closest("form") ?? currentTarget.querySelector("form"))?.requestSubmit();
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
