const SHORTEST_MS = 6000;
const MS_A_CHARACTER = 70;

// Screen readers announce only changes to a region that was there before.
const region = document.createElement("div");
region.className = "toasts";
region.role = "status";
document.body.append(region);

/** @param {string} text */
export function toast(text) {
  const message = document.createElement("p");
  message.textContent = text.replaceAll("`", "");
  region.append(message);
  setTimeout(() => message.remove(), Math.max(SHORTEST_MS, text.length * MS_A_CHARACTER));
}

/** @param {unknown} error a refusal has a hint; anything else means that the server was not reached */
export const toastFailure = (error) =>
  toast(error instanceof Error && "hint" in error ? `${error.message} ${error.hint}` : "The server did not answer.");
