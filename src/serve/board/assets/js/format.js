/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} usd */
export const dollars = (usd) => usd.toLocaleString("en", { style: "currency", currency: "USD" });

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return count(size, "byte");
  return size < 1024 ** 2 ? `${(size / 1024).toFixed(1)} KiB` : `${(size / 1024 ** 2).toFixed(1)} MiB`;
}

/** @param {string} commit */
export const shortCommit = (commit) => commit.slice(0, 8);

/**
 * `timed_out` as "Timed out".
 * @param {string} name
 */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}

/** @param {string} time */
export const elapsed = (time) => duration(Date.now() - Date.parse(time));

/** @param {string} time */
export const ago = (time) => (Date.now() - Date.parse(time) < 5000 ? "just now" : `${elapsed(time)} ago`);

/** @param {string} time */
export const timeLeft = (time) => duration(Date.parse(time) - Date.now());

/**
 * A command's output, without the codes that colour it in a terminal.
 * @param {string} text
 */
// eslint-disable-next-line no-control-regex
export const uncoloured = (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
