// Stores drafts: text that the user has typed but not yet sent. A draft is identified by its
// project, its `subject` (such as "task/a") and its `slot` (which text box it belongs to).
//
// Drafts are saved in the server's database, so they survive closing the tab and restarting the
// server on another port. Each change is first written to local storage and stays there until the
// server has saved it, so nothing is lost while the server is down.

import { get, post } from "./api.js";

/** @import { Comment } from "./types.js" */
/** @typedef {Comment & {project: string}} Draft */

const UNSAVED_KEY = "agentflow.unsaved";
/** How long the user must stop typing before drafts are sent to the server. */
const SAVE_DELAY_MS = 300;

let project = "";
/**
 * The drafts that the server has, by `keyOf`.
 * @type {Map<string, Draft>}
 */
let saved = new Map();
let saveCount = 0;
let saveQueue = Promise.resolve();
let saveTimer = 0;

/** @param {Pick<Draft, "project" | "subject" | "slot">} draft */
const keyOf = ({ project, subject, slot }) => JSON.stringify([project, subject, slot]);

/**
 * Returns the drafts in local storage that the server has not saved yet.
 * @returns {Map<string, Draft>}
 */
const unsaved = () => new Map(JSON.parse(localStorage.getItem(UNSAVED_KEY) ?? "[]"));

/** @param {Map<string, Draft>} drafts */
const setUnsaved = (drafts) => localStorage.setItem(UNSAVED_KEY, JSON.stringify([...drafts]));

/**
 * Returns the non-empty drafts about `subject` in the current project. An unsaved draft replaces
 * its saved version.
 * @param {string} subject
 */
export const draftsFor = (subject) =>
  [...new Map([...saved, ...unsaved()]).values()].filter(
    (draft) => draft.project === project && draft.subject === subject && draft.text,
  );

/**
 * Returns the drafts about `subject` that are comments on lines of a diff.
 * @param {string} subject
 */
export const lineComments = (subject) =>
  draftsFor(subject).filter(({ place, text }) => place && text.trim());

/**
 * @param {string} subject
 * @param {string} slot
 */
export const draftText = (subject, slot) =>
  draftsFor(subject).find((draft) => draft.slot === slot)?.text ?? "";

/**
 * Stores a draft locally and schedules saving it to the server.
 * @param {Comment} comment An empty `text` deletes the draft.
 */
export function updateDraft(comment) {
  const draft = { ...comment, project };
  setUnsaved(unsaved().set(keyOf(draft), draft));
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveDrafts, SAVE_DELAY_MS);
}

/** @param {{subject: string, slot: string}} draft */
export const discardDraft = ({ subject, slot }) =>
  updateDraft({ subject, slot, text: "", place: null });

/**
 * Sends each unsaved draft to the server. A draft stays in local storage if its request fails, or
 * if the user changed it again during the request.
 */
async function sendUnsavedDrafts() {
  for (const [key, draft] of unsaved()) {
    const [outcome] = await Promise.allSettled([post("draft", draft)]);
    if (outcome.status === "rejected") continue;
    saved.set(key, draft);
    saveCount++;
    const stillUnsaved = unsaved();
    if (stillUnsaved.get(key)?.text === draft.text) stillUnsaved.delete(key);
    setUnsaved(stillUnsaved);
  }
}

/**
 * Saves all unsaved drafts. Saves run one after another, so that older text never overwrites newer
 * text.
 */
export const saveDrafts = () => (saveQueue = saveQueue.then(sendUnsavedDrafts));

/**
 * Makes `id` the current project, saves pending drafts and fetches the project's drafts.
 * @param {string} id The id of the project.
 */
export async function loadDrafts(id) {
  project = id;
  await saveDrafts();
  const saveCountBefore = saveCount;
  const comments = await get("drafts", { project: id });
  // If a draft was saved during the request, the reply may be out of date. Using it would replace
  // what the user is typing with older text.
  if (saveCount !== saveCountBefore) return;
  saved = new Map(
    comments.map((comment) => [keyOf({ ...comment, project: id }), { ...comment, project: id }]),
  );
}
