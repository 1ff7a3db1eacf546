import { currentRoute } from "./route.js";
import { token } from "./token.js";
import { toast } from "./ui/toast.js";

/** The server said no. Any other error means that it was not reached. */
export class Refusal extends Error {
  /** @param {{code: string, message: string, hint: string}} error */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} request
 */
async function send(path, request) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...request, headers });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}

/**
 * @param {string} name
 * @param {Record<string, string | number | undefined>} [args]
 * @param {AbortSignal} [signal]
 */
export function get(name, args = {}, signal) {
  const given = Object.entries(args).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return send(`${name}?${new URLSearchParams(given)}`, { signal });
}

/**
 * Acts in the project of the page, unless `args` names another.
 * @param {string} name
 * @param {object} args
 */
export async function post(name, args) {
  const reply = await send(name, {
    method: "POST",
    body: JSON.stringify({ project: currentRoute().project, ...args }),
  });
  for (const notice of [reply.kept ?? [], reply.warnings].flat()) toast(notice);
  return reply;
}
