// Sends a form's action to the server, bound to what the user saw: the project, the state of the
// task or DAG, and the drafts. The server refuses the action if any of that has changed.

import { post } from "../api.js";
import { discardSentDrafts, isSaved, saveDrafts } from "../drafts.js";
import { draftsIn } from "./fields.js";

/** @import { PostEndpoints, Shown, WithWarnings } from "../types.js" */

/**
 * Performs the action `name`.
 * @typedef {<Name extends keyof PostEndpoints>(
 *   name: Name,
 *   args: Omit<PostEndpoints[Name]["args"], "project">,
 * ) => Promise<PostEndpoints[Name]["reply"] & WithWarnings>} Send
 */

/**
 * Returns the function that sends the action of `form`. If the action succeeds, the drafts that the
 * form holds now are deleted.
 * @param {Element} form
 * @param {string} project
 * @param {Partial<Shown>} [shown]
 * @returns {Send}
 */
export function bindAction(form, project, shown = {}) {
  const drafts = draftsIn(form).map((draft) => ({ ...draft, project }));
  return async (name, args) => {
    await saveDrafts();
    const reply = await post(name, project, args, { ...shown, drafts: drafts.filter(isSaved) });
    await discardSentDrafts(drafts);
    return reply;
  };
}
