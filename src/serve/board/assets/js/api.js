// The client for the board's JSON API under `/api/`, including the access token that every request
// must carry.

import { currentRoute } from "./route.js";
import { toast } from "./ui/toast.js";

/** @import { ErrorDetails, GetEndpoints, PostEndpoints, WithWarnings } from "./types.js" */

/**
 * The arguments of the action `Name`, in which the project is optional.
 * @template {keyof PostEndpoints} Name
 * @typedef {Omit<PostEndpoints[Name]["args"], "project"> & {project?: string}} PostArgs
 */

const TOKEN_KEY = "agentflow.token";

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
 * Sends a request with the token and returns the parsed reply. Throws an `ApiError` if the server
 * rejects the request.
 * @param {string} path
 * @param {RequestInit} request
 */
async function send(path, request) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...request, headers });
  const reply = await response.json();
  if (!response.ok) throw new ApiError(reply.error);
  return reply;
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
 * Performs the action `name` in the current project, unless `args` names another project. Shows a
 * toast for each warning in the reply, and for `kept`, which says why a worktree was not removed.
 * @template {keyof PostEndpoints} Name
 * @param {Name} name
 * @param {PostArgs<Name>} args
 * @returns {Promise<PostEndpoints[Name]["reply"] & WithWarnings>}
 */
export async function post(name, args) {
  const reply = await send(name, {
    method: "POST",
    body: JSON.stringify({ project: currentRoute().project, ...args }),
  });
  for (const message of [reply.kept ?? [], reply.warnings].flat()) toast(message);
  return reply;
}
