// Toasts: short messages at the bottom of the window that disappear by themselves.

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

/**
 * Shows a failed request's error. Only an `ApiError` has a hint. Any other error means that the
 * server could not be reached.
 * @param {unknown} error
 */
export const toastError = (error) =>
  toast(
    error instanceof Error && "hint" in error
      ? `${error.message} ${error.hint}`
      : "The server did not answer.",
  );
