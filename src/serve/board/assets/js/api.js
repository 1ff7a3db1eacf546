// The client for the board's JSON API under `/api/`, including the access token that every request
// must carry.

import { toast } from "./ui/toast.js";

/** @import { ErrorDetails, GetEndpoints, PostEndpoints, Shown, WithWarnings } from "./types.js" */

const TOKEN_KEY = "agentflow.token";
/** How much of a reply that is not JSON is shown. */
const MAX_QUOTED_LENGTH = 300;

// The URL that the server prints contains the token. Move it to local storage, so that it does not
// stay in the address bar or in the browser's history.
const tokenInUrl = new URLSearchParams(location.search).get("token");
if (tokenInUrl) {
  localStorage.setItem(TOKEN_KEY, tokenInUrl);
  history.replaceState(null, "", location.pathname + location.hash);
}

/**
 * Returns the token. It is read from storage for every request, so after a server restart, opening
 * the new URL in one tab makes the other tabs work again.
 */
const token = () => localStorage.getItem(TOKEN_KEY) ?? "";

/**
 * An error reply from the server. Any other error from a request means that the server could not be
 * reached.
 */
export class ApiError extends Error {
  /** @param {ErrorDetails} error */
  constructor({ code, message, output, hint, action }) {
    super(output ? `${message}\n${output}` : message);
    /** The message without the output of the command that failed. */
    this.summary = message;
    this.code = code;
    this.output = output ?? "";
    this.hint = hint;
    this.action = action;
  }
}

/**
 * Returns undefined if `text` is not JSON.
 * @param {string} text
 */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Sends a request with the token and returns the parsed reply. Throws an `ApiError` if the server
 * rejects the request.
 * @param {string} path
 * @param {RequestInit} request
 */
async function send(path, request) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...request, headers });
  const text = await response.text();
  const reply = parseJson(text);
  if (response.ok && reply !== undefined) return reply;
  // A proxy or a forwarded port can answer in the server's place, with a page of its own.
  throw new ApiError(
    reply?.error?.message
      ? reply.error
      : {
          code: "internal",
          message: `The server's reply could not be read. Its HTTP status is ${response.status}.`,
          output: text.slice(0, MAX_QUOTED_LENGTH),
          hint: "Reload the board, then try again.",
          action: null,
        },
  );
}

/**
 * Reads from the endpoint `name`. Arguments that are undefined are left out of the query.
 * @template {keyof GetEndpoints} Name
 * @param {Name} name
 * @param {GetEndpoints[Name]["args"]} args
 * @param {AbortSignal} [signal]
 * @returns {Promise<GetEndpoints[Name]["reply"]>}
 */
export function get(name, args, signal) {
  const params = Object.entries(args).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return send(`${name}?${new URLSearchParams(params)}`, { signal });
}

/**
 * Performs the action `name`. Shows a toast for each warning in the reply, and for `kept`, which
 * says why a worktree was not removed.
 * @template {keyof PostEndpoints} Name
 * @param {Name} name
 * @param {string} project
 * @param {Omit<PostEndpoints[Name]["args"], "project">} args
 * @param {Partial<Shown>} [shown] What the user saw. The server checks that it is still true.
 * @returns {Promise<PostEndpoints[Name]["reply"] & WithWarnings>}
 */
export async function post(name, project, args, shown) {
  const reply = await send(name, {
    method: "POST",
    body: JSON.stringify({ ...args, project, shown }),
  });
  for (const message of [reply.kept ?? [], reply.warnings].flat()) toast(message);
  return reply;
}
