const SHOWN_MS = 6000;

// Screen readers announce only changes to a region that was there before.
const region = document.createElement("div");
region.className = "toasts";
region.role = "status";
document.body.append(region);

/** @param {string} text */
export function toast(text) {
  const message = document.createElement("p");
  message.textContent = text;
  region.append(message);
  setTimeout(() => message.remove(), SHOWN_MS);
}
