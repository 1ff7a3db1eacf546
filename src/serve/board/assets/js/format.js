/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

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
