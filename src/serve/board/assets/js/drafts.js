// What a person has typed and not yet sent. The database keeps it, so that it outlives the tab and the server's port.
// Until the server has taken a change, the browser's storage holds it, so that typing while it is down loses nothing.

import { get, post } from "./api.js";

/** @import { Comment } from "./types.js" */
/** @typedef {Comment & {project: string}} Draft */

const UNSAVED = "agentflow.unsaved";
const PAUSE_IN_TYPING_MS = 300;

let project = "";
/** @type {Map<string, Draft>} */
let saved = new Map();
let savesSoFar = 0;
let saving = Promise.resolve();
let timer = 0;

/** @param {Pick<Draft, "project" | "subject" | "slot">} draft */
const keyOf = ({ project, subject, slot }) => JSON.stringify([project, subject, slot]);

/** @returns {Map<string, Draft>} */
const unsaved = () => new Map(JSON.parse(localStorage.getItem(UNSAVED) ?? "[]"));

/** @param {Map<string, Draft>} all */
const setUnsaved = (all) => localStorage.setItem(UNSAVED, JSON.stringify([...all]));

/** @param {string} subject */
export const draftsOn = (subject) =>
  [...new Map([...saved, ...unsaved()]).values()].filter(
    (draft) => draft.project === project && draft.subject === subject && draft.text,
  );

/** @param {string} subject */
export const lineComments = (subject) => draftsOn(subject).filter(({ place, text }) => place && text.trim());

/**
 * @param {string} subject
 * @param {string} slot
 */
export const draftText = (subject, slot) => draftsOn(subject).find((draft) => draft.slot === slot)?.text ?? "";

/** @param {Comment} comment with an empty text, the draft in its slot is discarded */
export function keepDraft(comment) {
  const draft = { ...comment, project };
  setUnsaved(unsaved().set(keyOf(draft), draft));
  clearTimeout(timer);
  timer = setTimeout(saveDrafts, PAUSE_IN_TYPING_MS);
}

/** @param {{subject: string, slot: string}} draft */
export const discardDraft = ({ subject, slot }) => keepDraft({ subject, slot, text: "", place: null });

async function saveEach() {
  for (const [key, draft] of unsaved()) {
    const [outcome] = await Promise.allSettled([post("draft", draft)]);
    if (outcome.status === "rejected") continue;
    saved.set(key, draft);
    savesSoFar++;
    const left = unsaved();
    if (left.get(key)?.text === draft.text) left.delete(key);
    setUnsaved(left);
  }
}

/** One save at a time, so that an older text never overtakes a newer one. */
export const saveDrafts = () => (saving = saving.then(saveEach));

/** @param {string} id the project's */
export async function loadDrafts(id) {
  project = id;
  await saveDrafts();
  const savesBefore = savesSoFar;
  /** @type {Comment[]} */
  const comments = await get("drafts", { project: id });
  // An answer from before the latest save would put old text back under the cursor.
  if (savesSoFar !== savesBefore) return;
  saved = new Map(comments.map((comment) => [keyOf({ ...comment, project: id }), { ...comment, project: id }]));
}
