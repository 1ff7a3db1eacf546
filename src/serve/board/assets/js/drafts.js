// Stores drafts: text that the user has typed but not yet sent. A draft is identified by its
// project, its `subject` (such as "task/a") and its `slot` (which text box it belongs to).
//
// Drafts are saved in the server's database, so they survive closing the tab and restarting the
// server on another port. Each change is first written to local storage and stays there until the
// server has saved it. Local storage belongs to one port, so a warning is shown while a save fails.

import { ApiError, get, post } from "./api.js";
import { shownProject } from "./route.js";
import { pinMessage } from "./ui/toast.js";

/** @import { Comment } from "./types.js" */
/** @typedef {Comment & {project: string}} Draft */

const UNSAVED_KEY = "agentflow.unsaved";
/** How long the user must stop typing before drafts are sent to the server. */
const SAVE_DELAY_MS = 300;
/** The codes of the errors for which sending the same draft again cannot help. */
const PERMANENT_ERRORS = ["invalid_argument", "limit_exceeded", "not_found"];

/**
 * The drafts that the server refused, by `keyOf`. They are not sent again until their text changes.
 * @type {Map<string, {text: string, reason: string}>}
 */
const refused = new Map();
/**
 * The drafts that the server has, by `keyOf`.
 * @type {Map<string, Draft>}
 */
let saved = new Map();
/**
 * The unsaved drafts, while they are too large for local storage.
 * @type {Map<string, Draft> | undefined}
 */
let overflow;
let saveCount = 0;
let saveQueue = Promise.resolve();
let saveTimer = 0;

/** @param {Pick<Draft, "project" | "subject" | "slot">} draft */
const keyOf = ({ project, subject, slot }) => JSON.stringify([project, subject, slot]);

/**
 * Returns the drafts in local storage that the server has not saved yet.
 * @returns {Map<string, Draft>}
 */
const unsaved = () => new Map(overflow ?? JSON.parse(localStorage.getItem(UNSAVED_KEY) ?? "[]"));

/** @param {Map<string, Draft>} drafts */
function setUnsaved(drafts) {
  try {
    localStorage.setItem(UNSAVED_KEY, JSON.stringify([...drafts]));
    overflow = undefined;
  } catch {
    overflow = drafts;
  }
}

/** Returns the shown project's non-empty drafts. An unsaved draft replaces its saved version. */
export const projectDrafts = () =>
  [...new Map([...saved, ...unsaved()]).values()].filter(
    (draft) => draft.project === shownProject() && draft.text,
  );

/** @param {string} subject */
export const draftsFor = (subject) => projectDrafts().filter((draft) => draft.subject === subject);

/** @param {Draft} draft */
export const isSaved = (draft) => !unsaved().has(keyOf(draft));

/**
 * Returns the slot for a draft that answers or edits `text`. If that text changes, so does the slot,
 * and the old draft is not offered for the new text.
 * @param {string} name
 * @param {string} text
 */
export function slotAbout(name, text) {
  const hash = [...text].reduce(
    (sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) >>> 0,
    0,
  );
  return `${name} ${hash}`;
}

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
export function updateDraft(comment, project = shownProject()) {
  const draft = { ...comment, project };
  setUnsaved(unsaved().set(keyOf(draft), draft));
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveDrafts, SAVE_DELAY_MS);
}

/** @param {{subject: string, slot: string}} draft */
export const discardDraft = ({ subject, slot }) =>
  updateDraft({ subject, slot, text: "", place: null });

/**
 * Deletes the drafts that an action has sent, except those that the user has changed since.
 * @param {Draft[]} sent
 */
export function discardSentDrafts(sent) {
  const current = new Map([...saved, ...unsaved()]);
  for (const draft of sent) {
    if (current.get(keyOf(draft))?.text === draft.text)
      updateDraft({ ...draft, text: "" }, draft.project);
  }
  return saveDrafts();
}

/**
 * Sends one draft to the server. It stays in local storage if the request fails, or if the user
 * changed it again during the request.
 * @param {string} key
 * @param {Draft} draft
 * @returns {Promise<string>} Why the draft was not saved, or "" if it was.
 */
async function sendDraft(key, draft) {
  const refusal = refused.get(key);
  if (refusal?.text === draft.text) return refusal.reason;
  try {
    await post("draft", draft.project, draft);
  } catch (error) {
    if (!(error instanceof ApiError && PERMANENT_ERRORS.includes(error.code)))
      return `Keep a copy, or start the server again on port ${location.port}.`;
    if (draft.text) {
      refused.set(key, { text: draft.text, reason: error.summary });
      return error.summary;
    }
  }
  saved.set(key, draft);
  saveCount++;
  const stillUnsaved = unsaved();
  if (stillUnsaved.get(key)?.text === draft.text) stillUnsaved.delete(key);
  setUnsaved(stillUnsaved);
  return "";
}

async function sendUnsavedDrafts() {
  let warning = "";
  for (const key of unsaved().keys()) {
    // Read it again. Another tab may have saved, sent and deleted it during the last request.
    const draft = unsaved().get(key);
    if (!draft) continue;
    const reason = await sendDraft(key, draft);
    if (reason && draft.text && draft.project === shownProject())
      warning = `What you typed is not saved on the server. ${reason}`;
  }
  pinMessage("unsaved", warning);
}

/**
 * Saves all unsaved drafts. Saves run one after another, so that older text never overwrites newer
 * text.
 */
export const saveDrafts = () => (saveQueue = saveQueue.then(sendUnsavedDrafts));

/**
 * Saves pending drafts, and fetches a project's drafts.
 * @param {string} id The id of the project.
 */
export async function loadDrafts(id) {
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
