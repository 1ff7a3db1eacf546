// A form on a page that has one text box and one button, such as the answer to a question.

import { shownProject } from "../route.js";
import { bindAction } from "./action.js";
import { draftBox, readForm, submitOnCtrlEnter } from "./fields.js";
import { html, nothing } from "./html.js";
import { toast, toastError } from "./toast.js";

/** @import { Send } from "./action.js" */

/**
 * @param {object} form
 * @param {{subject: string, slot: string}} form.draft
 * @param {string} form.label The accessible name and placeholder of the box.
 * @param {string} form.verb The label of the button.
 * @param {string} [form.name] The accessible name of the form.
 * @param {(send: Send, text: string) => Promise<string>} form.onSubmit Performs the action, and
 *   returns the message to show.
 */
export function inlineForm({ draft, label, verb, name, onSubmit }) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const form = event.target;
    const fields = readForm(form);
    if (!fields || form.ariaBusy) return;
    const send = bindAction(form, shownProject());
    // Leave the box, so that the page is updated again.
    form.querySelector("button")?.focus();
    form.ariaBusy = "true";
    await onSubmit(send, fields.comment ?? "").then(toast, toastError);
    form.ariaBusy = null;
  }
  return html`<form
    class="answer"
    aria-label=${name ?? nothing}
    @submit=${submit}
    @keydown=${submitOnCtrlEnter}
  >
    ${draftBox({ ...draft, label, required: true })}<button class="button primary">${verb}</button>
  </form>`;
}
