// Modal dialogs. A dialog is rendered outside the page and is not refreshed with it, so what it
// shows and what it sends are fixed when it opens.

import { ApiError } from "../api.js";
import { discardDraft, saveDrafts } from "../drafts.js";
import { notice } from "./components.js";
import { readForm, submitOnCtrlEnter } from "./fields.js";
import { html, nothing, render } from "./html.js";
import { toast } from "./toast.js";

/**
 * Adds an empty dialog to the document. Closing it removes it and saves the drafts.
 * @param {string} title
 */
function createDialog(title) {
  // A button in one dialog may open another dialog, which replaces the first.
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
 * Opens a dialog that only shows information.
 * @param {string} title
 * @param {unknown} body Clicking a link in the body closes the dialog.
 */
export function showDialog(title, body) {
  const dialog = createDialog(title);
  const closeOnLinkClick = (/** @type {{target: Element}} */ { target }) =>
    target.closest("a") && dialog.close();
  const form = html`<form method="dialog" @click=${closeOnLinkClick}>
    <h2>${title}</h2>
    ${body}
    <footer><button class="button">Close</button></footer>
  </form>`;
  render(form, dialog);
  dialog.showModal();
}

/**
 * Returns the buttons that help the user recover from an error, or undefined if there are none.
 * @typedef {(error: ApiError) => unknown} RecoveryButtons
 */

/**
 * Renders the error of a failed action. Recovery buttons, if there are any, replace the server's
 * hint.
 * @param {unknown} error
 * @param {RecoveryButtons} [recoveryButtons]
 */
function errorNotice(error, recoveryButtons) {
  if (!(error instanceof ApiError))
    return notice(
      "failed",
      "alert",
      "The server did not answer.",
      "The action may still have succeeded. Check the page before you try again.",
    );
  const controls = recoveryButtons?.(error);
  return notice("failed", "alert", error.summary, controls ? "" : error.hint, {
    output: error.output,
    controls,
  });
}

/**
 * Opens a dialog that asks the user to confirm an action. If the action succeeds, the dialog closes
 * and its drafts are deleted. If it fails, the dialog stays open and shows the error.
 * @param {object} request
 * @param {string} request.title
 * @param {unknown} request.body The text and the named form fields.
 * @param {string} request.confirmLabel
 * @param {boolean} [request.destructive] Whether the confirm button is red.
 * @param {RecoveryButtons} [request.recoveryButtons]
 * @param {(fields: Record<string, string>) => Promise<string>} request.onConfirm Performs the
 *   action with the form's values. Returns the message to show in a toast, or "" for none.
 */
export function confirmAction({
  title,
  body,
  confirmLabel,
  destructive,
  recoveryButtons,
  onConfirm,
}) {
  const dialog = createDialog(title);
  let busy = false;

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const fields = readForm(event.target);
    if (busy || !fields) return;
    busy = true;
    draw();
    try {
      await saveDrafts();
      const message = await onConfirm(fields);
      if (message) toast(message);
      for (const { dataset } of dialog.querySelectorAll("textarea")) {
        if (dataset.subject && dataset.slot)
          discardDraft({ subject: dataset.subject, slot: dataset.slot });
      }
      dialog.close();
    } catch (error) {
      busy = false;
      if (dialog.open) draw(errorNotice(error, recoveryButtons));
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
          ${busy ? "Working…" : confirmLabel}
        </button>
      </footer>
    </form>`;
    render(form, dialog);
  }

  draw();
  dialog.showModal();
}
