// Toasts: short messages at the bottom of the window that disappear by themselves, and pinned
// messages that stay for as long as they are true.

const MIN_DURATION_MS = 6000;
const MS_PER_CHARACTER = 70;

// Create the region at startup, because screen readers announce only changes to a region that
// already exists.
const region = document.createElement("div");
region.className = "toasts";
region.role = "status";
document.body.append(region);

/**
 * Shows a message. Longer messages stay longer.
 * @param {string} text
 */
export function toast(text) {
  const message = document.createElement("p");
  message.textContent = text.replaceAll("`", "");
  region.append(message);
  setTimeout(() => message.remove(), Math.max(MIN_DURATION_MS, text.length * MS_PER_CHARACTER));
}

/** @type {Map<unknown, HTMLElement>} */
const pinned = new Map();

/**
 * Shows a message until this is called again with the same `key`. An empty `text` removes it.
 * @param {unknown} key
 * @param {string} text
 */
export function pinMessage(key, text, { isDismissible = false } = {}) {
  if (pinned.get(key)?.textContent === text) return;
  pinned.get(key)?.remove();
  pinned.delete(key);
  if (!text) return;
  const message = document.createElement("p");
  message.textContent = text;
  if (isDismissible) {
    const onclick = () => pinMessage(key, "");
    message.append(
      Object.assign(document.createElement("button"), { textContent: "Dismiss", onclick }),
    );
  }
  pinned.set(key, message);
  region.append(message);
}

/**
 * Describes a failed request. Only an `ApiError` has a hint. Any other error means that the server
 * could not be reached.
 * @param {unknown} error
 */
export const errorText = (error) =>
  error instanceof Error && "hint" in error
    ? `${error.message} ${error.hint}`
    : "The server did not answer.";

/** @param {unknown} error */
export const toastError = (error) => toast(errorText(error));
