// Formats numbers, times and other values as text for display.

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * Formats an amount with its noun, such as "1 task" or "2 tasks".
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} usd */
export const dollars = (usd) =>
  usd > 0 && usd < 0.01
    ? "under $0.01"
    : usd.toLocaleString("en", { style: "currency", currency: "USD" });

/**
 * Formats a total, or returns "" if no cost is known.
 * @param {{cost_usd: number | null, cost_is_partial: boolean}} cost
 */
export const totalCost = ({ cost_usd, cost_is_partial }) =>
  cost_usd === null ? "" : `${cost_is_partial ? "at least " : ""}${dollars(cost_usd)}`;

/**
 * Replaces each UTC timestamp in one of agentflow's messages with the user's local time.
 * @param {string} text
 */
export const withLocalTimes = (text) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) =>
    new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  );

/**
 * Removes the most common Markdown marks from a search excerpt. An excerpt can start or end inside
 * any construct, so it cannot be parsed.
 * @param {string} excerpt
 */
export const withoutMarkdown = (excerpt) =>
  excerpt.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replace(/\*\*|~~|`|(?<=^|\s)#{1,6} /g, "");

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return count(size, "byte");
  return size < 1024 ** 2
    ? `${(size / 1024).toFixed(1)} KiB`
    : `${(size / 1024 ** 2).toFixed(1)} MiB`;
}

/** @param {string} commit */
export const shortCommit = (commit) => commit.slice(0, 8);

/**
 * Turns an identifier into a label. For example, `timed_out` becomes "Timed out".
 * @param {string} name
 */
export const humanize = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/**
 * Formats a length of time as "45s", "12m", "3h 5m" or "2d".
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(seconds / 3600);
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}

/**
 * Formats the time that has passed since an ISO timestamp.
 * @param {string} time
 */
export const elapsed = (time) => duration(Date.now() - Date.parse(time));

/** @param {string} time */
export const ago = (time) =>
  Date.now() - Date.parse(time) < 5000 ? "just now" : `${elapsed(time)} ago`;

/**
 * Formats the time that remains until an ISO timestamp.
 * @param {string} time
 */
export const timeLeft = (time) => duration(Date.parse(time) - Date.now());

/**
 * Removes terminal escape sequences, such as colour codes, from a command's output.
 * @param {string} text
 */
// eslint-disable-next-line no-control-regex
export const stripAnsi = (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
