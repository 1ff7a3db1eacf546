// Keeps the page up to date by long polling. The server answers a `changes` request as soon as any
// process writes to the database, or after a timeout.

import { get } from "./api.js";

/** The pause between polls, so that frequent writes do not make the page render constantly. */
const MIN_POLL_INTERVAL_MS = 120;
/** The pause after a poll that failed. */
const RETRY_MS = 1000;
/**
 * The pause between polls in a hidden tab. A hidden tab does not keep a request open, because
 * browsers allow only six connections to one server.
 */
const HIDDEN_POLL_INTERVAL_MS = 10_000;

/**
 * Waits for `ms` milliseconds, or until the tab is shown or hidden.
 * @param {number} ms
 * @returns {Promise<void>}
 */
function sleep(ms) {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, ms);
    document.addEventListener("visibilitychange", wake);
    function wake() {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", wake);
      resolve();
    }
  });
}

/**
 * Calls `refresh` immediately, after each change and after each poll that times out. The last case
 * matters because a task can become stale without any write to the database. Never returns.
 * @param {() => Promise<void>} refresh
 */
export async function watchForChanges(refresh) {
  /** @type {number | undefined} */
  let version;
  let poll = new AbortController();
  document.addEventListener("visibilitychange", () => poll.abort());
  for (;;) {
    poll = new AbortController();
    try {
      version = (
        await get("changes", { after: document.hidden ? undefined : version }, poll.signal)
      ).version;
    } catch {
      version = undefined;
    }
    await refresh();
    const hasFailed = version === undefined && !poll.signal.aborted;
    if (document.hidden) await sleep(HIDDEN_POLL_INTERVAL_MS);
    else await sleep(hasFailed ? RETRY_MS : MIN_POLL_INTERVAL_MS);
  }
}
