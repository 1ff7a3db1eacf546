// Dialogs live outside the live page, so what one shows, and sends, is fixed at the moment it opens.

import { Refusal } from "../api.js";
import { discardDraft, saveDrafts } from "../drafts.js";
import { submitOnCtrlEnter, valuesOf } from "./fields.js";
import { html, nothing, render } from "./html.js";
import { notice } from "./parts.js";
import { toast } from "./toast.js";

/** @param {string} title */
function openDialog(title) {
  // One dialog may lead to another, which takes its place.
  for (const open of document.querySelectorAll("dialog")) open.close();
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => {
    dialog.remove();
    saveDrafts();
  });
  document.body.append(dialog);
  return dialog;
}

/**
 * @param {string} title
 * @param {unknown} body a link in it closes the dialog
 */
export function showDialog(title, body) {
  const dialog = openDialog(title);
  const leave = (/** @type {{target: Element}} */ { target }) => target.closest("a") && dialog.close();
  const form = html`<form method="dialog" @click=${leave}>
    <h2>${title}</h2>
    ${body}
    <footer><button class="button">Close</button></footer>
  </form>`;
  render(form, dialog);
  dialog.showModal();
}

/** @typedef {(refusal: Refusal) => unknown} Remedy the controls that lead on from a refusal, if there are any */

/**
 * @param {unknown} error
 * @param {Remedy} [remedy]
 */
function failure(error, remedy) {
  if (!(error instanceof Refusal))
    return notice("failed", "alert", "The server did not answer.", "Look at the page before you try again.");
  const [headline = "", ...output] = error.message.split("\n");
  const controls = remedy?.(error);
  return notice("failed", "alert", headline, controls ? "" : error.hint, { output: output.join("\n"), controls });
}

/**
 * Asks before doing something, and stays open with the reason if that is refused. Its drafts go once it has been done.
 * @param {object} request
 * @param {string} request.title
 * @param {unknown} request.body text and named form fields
 * @param {string} request.verb
 * @param {boolean} [request.destructive]
 * @param {Remedy} [request.remedy]
 * @param {(fields: Record<string, string>) => Promise<string>} request.act answers with what to tell the person
 */
export function confirmAction({ title, body, verb, destructive, remedy, act }) {
  const dialog = openDialog(title);
  let busy = false;

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const fields = valuesOf(event.target);
    if (busy || !fields) return;
    busy = true;
    draw();
    try {
      await saveDrafts();
      const said = await act(fields);
      if (said) toast(said);
      for (const { dataset } of dialog.querySelectorAll("textarea")) {
        if (dataset.subject && dataset.slot) discardDraft({ subject: dataset.subject, slot: dataset.slot });
      }
      dialog.close();
    } catch (error) {
      busy = false;
      if (dialog.open) draw(failure(error, remedy));
      else toast(`${title}: ${error instanceof Error ? error.message : error}`);
    }
  }

  /** @param {unknown} [problem] */
  function draw(problem) {
    const form = html`<form @submit=${submit} @keydown=${submitOnCtrlEnter}>
      <h2>${title}</h2>
      ${body} ${problem ? html`<div role="alert">${problem}</div>` : nothing}
      <footer>
        <span class="grow muted"><kbd>Ctrl</kbd> <kbd>Enter</kbd> to confirm</span>
        <button type="button" class="button" @click=${() => dialog.close()}>Not now</button>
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
