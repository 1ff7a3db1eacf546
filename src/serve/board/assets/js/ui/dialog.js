// Modal dialogs. A dialog is rendered outside the page and is not refreshed with it, so what it
// shows and what it sends are fixed when it opens.

import { ApiError } from "../api.js";
import { draftsFor, saveDrafts } from "../drafts.js";
import { shownProject } from "../route.js";
import { bindAction } from "./action.js";
import { notice } from "./components.js";
import { unsentWarning } from "./draft-list.js";
import { draftsIn, readForm, submitOnCtrlEnter } from "./fields.js";
import { html, nothing, render } from "./html.js";
import { errorText, pinMessage, toast } from "./toast.js";

/** @import { Comment, Shown } from "../types.js" */
/** @import { Send } from "./action.js" */

export function closeDialogs() {
  for (const open of document.querySelectorAll("dialog")) open.close();
}

/**
 * Adds an empty dialog to the document. Closing it removes it and saves the drafts.
 * @param {string} title
 */
function createDialog(title) {
  // A button in one dialog may open another dialog, which replaces the first.
  closeDialogs();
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
 *
 * An action that has started cannot be taken back. If the user closes the dialog then, a pinned
 * message follows the action to its end.
 * @param {object} request
 * @param {string} request.title
 * @param {unknown} request.body The text and the named form fields.
 * @param {string} request.confirmLabel
 * @param {boolean} [request.destructive] Whether the confirm button is red.
 * @param {Partial<Shown>} [request.shown] The state that must still hold when the user confirms.
 * @param {string} [request.subject] The dialog warns of the drafts about this subject that it does
 *   not send. See drafts.js.
 * @param {RecoveryButtons} [request.recoveryButtons]
 * @param {(send: Send, fields: Record<string, string>) => Promise<string | {message: string, goTo: string}>} request.onConfirm
 *   Performs the action with the form's values. Returns the message to show in a toast, or "" for
 *   none, and optionally the URL of the page to show next.
 */
export function confirmAction({
  title,
  body,
  confirmLabel,
  destructive,
  shown,
  subject,
  recoveryButtons,
  onConfirm,
}) {
  const project = shownProject();
  const dialog = createDialog(title);
  let busy = false;
  /** @type {Comment[]} */
  let unsent = [];

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function submit(event) {
    event.preventDefault();
    const fields = readForm(event.target);
    if (busy || !fields) return;
    const send = bindAction(dialog, project, shown);
    busy = true;
    draw();
    try {
      const outcome = await onConfirm(send, fields);
      const { message, goTo } = typeof outcome === "string" ? { message: outcome } : outcome;
      busy = false;
      pinMessage(dialog, "");
      if (message) toast(message);
      if (goTo && dialog.open) location.assign(goTo);
      dialog.close();
    } catch (error) {
      busy = false;
      if (dialog.open) draw(errorNotice(error, recoveryButtons));
      else pinMessage(dialog, `${title}: ${errorText(error)}`, { isDismissible: true });
    }
  }

  /** @param {unknown} [problem] */
  function draw(problem) {
    const hint = busy
      ? "This has started, and continues if you hide it."
      : html`<kbd>Ctrl</kbd> <kbd>Enter</kbd> to confirm`;
    const form = html`<form @submit=${submit}>
      <h2>${title}</h2>
      ${body} ${unsentWarning(unsent)}
      ${problem ? html`<div role="alert">${problem}</div>` : nothing}
      <footer>
        <span class="grow muted">${hint}</span>
        <button type="button" class="button" @click=${() => dialog.close()}>
          ${busy ? "Hide" : "Not now"}
        </button>
        <button class="button ${destructive ? "danger" : "primary"}" aria-disabled=${busy}>
          ${busy ? "Working…" : confirmLabel}
        </button>
      </footer>
    </form>`;
    render(form, dialog);
  }

  dialog.addEventListener("keydown", submitOnCtrlEnter);
  dialog.addEventListener("close", () => busy && pinMessage(dialog, `${title}: still working…`));
  // Only the rendered form says which drafts the dialog sends.
  draw();
  const sent = draftsIn(dialog).map(({ slot }) => slot);
  unsent = draftsFor(subject ?? "").filter(({ slot, text }) => text.trim() && !sent.includes(slot));
  draw();
  dialog.showModal();
}
