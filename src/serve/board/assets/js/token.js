// The token arrives in the address and moves to this origin's storage, out of the address bar and the history.

const KEY = "agentflow.token";

const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem(KEY, given);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** Read each time, so that opening a restarted server's address in one tab revives the others. */
export const token = () => localStorage.getItem(KEY) ?? "";
