// Dialogs live outside the live page, so what one shows, and sends, is fixed at the moment it opens.

import { Refusal } from "../api.js";
import { html, nothing, render } from "./html.js";
import { notice } from "./parts.js";
import { toast } from "./toast.js";

/** @param {string} title */
export function openDialog(title) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  return dialog;
}

/** @param {unknown} error */
const failure = (error) =>
  error instanceof Refusal
    ? notice("failed", "alert", error.message, error.hint)
    : notice("failed", "alert", "The server did not answer.", "Look at the page before you try again.");

/**
 * Asks before doing something, and stays open with the reason if that is refused.
 * @param {object} request
 * @param {string} request.title
 * @param {unknown} request.body text and named form fields
 * @param {string} request.verb
 * @param {boolean} [request.destructive]
 * @param {(fields: Record<string, string>) => Promise<string>} request.act answers with what to tell the person
 */
export function confirmAction({ title, body, verb, destructive, act }) {
  const dialog = openDialog(title);
  let busy = false;

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const fields = Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, String(value)]));
    busy = true;
    draw();
    try {
      toast(await act(fields));
      dialog.close();
    } catch (error) {
      busy = false;
      if (dialog.open) draw(failure(error));
      else toast(`${title}: ${error instanceof Error ? error.message : error}`);
    }
  }

  /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
  function submitOnCtrlEnter(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  }

  /** @param {unknown} [problem] */
  function draw(problem = nothing) {
    const form = html`<form @submit=${submit} @keydown=${submitOnCtrlEnter}>
      <h2>${title}</h2>
      ${body} ${problem}
      <footer>
        <span class="grow muted"><kbd>Ctrl</kbd> <kbd>Enter</kbd> to confirm</span>
        <button type="button" class="button" @click=${() => dialog.close()}>Close</button>
        <button class="button ${destructive ? "danger" : "primary"}" aria-disabled=${busy}>
          ${busy ? "Working…" : verb}
        </button>
      </footer>
    </form>`;
    render(form, dialog);
  }

  draw();
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {{required: boolean}} options
 */
export const commentField = (label, { required }) =>
  html`<label class="field">
    <span>${label} ${required ? nothing : html`<span class="muted">(optional)</span>`}</span>
    <textarea name="comment" rows=${required ? 5 : 2} ?required=${required} autofocus></textarea>
  </label>`;
