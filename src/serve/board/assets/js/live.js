// Follows the database: the server answers `changes` as soon as any process has written.

import { get } from "./api.js";

/** Keeps a busy team from redrawing the page without pause. */
const REST_MS = 120;
const RETRY_MS = 1000;
/** A hidden tab holds no connection open, as browsers allow only six to one server. */
const HIDDEN_MS = 10_000;

/**
 * @param {number} ms
 * @returns {Promise<void>} settles early when the tab is shown or hidden
 */
function rest(ms) {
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
 * Calls `refresh` at once and after each change, and now and then without one, since tasks go stale in silence.
 * @param {() => Promise<void>} refresh
 */
export async function follow(refresh) {
  /** @type {number | undefined} */
  let seen;
  let poll = new AbortController();
  document.addEventListener("visibilitychange", () => poll.abort());
  for (;;) {
    poll = new AbortController();
    try {
      seen = (await get("changes", { after: document.hidden ? undefined : seen }, poll.signal)).version;
    } catch {
      seen = undefined;
    }
    await refresh();
    await rest(document.hidden ? HIDDEN_MS : seen === undefined && !poll.signal.aborted ? RETRY_MS : REST_MS);
  }
}
