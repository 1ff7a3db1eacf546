// Editing a task. Only the fields that the person changed are sent, so that nobody else's change is undone.

import { post } from "../api.js";
import { draftText } from "../drafts.js";
import { confirmAction } from "../ui/dialog.js";
import { draftBox, field } from "../ui/fields.js";
import { html, nothing } from "../ui/html.js";
import { ofTask } from "./review.js";

/** @param {string} text */
const items = (text) => text.split("\n").flatMap((line) => line.trim() || []);

/** @param {import("../types.js").Story} story */
export function edit(story) {
  const subject = ofTask(story.task_id);
  /** @type {Record<string, string>} */
  const shown = {
    title: story.title,
    description: story.description.replaceAll("\r\n", "\n"),
    acceptance_criteria: story.acceptance_criteria.join("\n"),
    output_files: story.output_files.join("\n"),
  };
  const box = (/** @type {string} */ name) => draftBox({ subject, slot: name, name, initial: shown[name] });
  const atWork = html`<p class="caution">An agent is at work on it, and reads the change only at its next start.</p>`;
  const resumed = html`<p class="caution">This goes on from an edit that you did not save.</p>`;
  confirmAction({
    title: "Edit this task",
    verb: "Save",
    body: [
      story.standing === "running" ? atWork : nothing,
      Object.keys(shown).some((name) => draftText(subject, name)) ? resumed : nothing,
      field("Title", html`<input name="title" required .value=${story.title} />`),
      field("Description", box("description"), "(Markdown)"),
      field("Acceptance criteria", box("acceptance_criteria"), "(one on each line)"),
      field("Files", box("output_files"), "(one on each line)"),
    ],
    async act(fields) {
      const changed = Object.entries(fields).filter(([name, text]) => text !== shown[name]);
      const values = changed.map(([name, text]) => [
        name,
        ["title", "description"].includes(name) ? text : items(text),
      ]);
      await post("edit", { task: story.task_id, ...Object.fromEntries(values) });
      return "Saved.";
    },
  });
}
