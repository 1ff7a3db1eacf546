import { openDialog } from "./dialog.js";
import { html, render } from "./html.js";

const SHORTCUTS = {
  "Go to": {
    "g i": "Inbox",
    "g t": "Tasks",
    "g w": "Workflows",
    "g a": "Activity",
    "g d": "Docs",
    "g h": "Handbooks",
    "g y": "Diaries",
  },
  Anywhere: {
    "/": "Search",
    f: "Filter this page",
    "j k": "Next, previous item",
    "← ↑ ↓ →": "Nearest item",
    t: "Light or dark",
    "?": "This list",
  },
  "On a DAG": { v: "Graph or columns", "+ -": "Zoom", z: "Fit the graph", m: "Merge" },
  "On a task or run": { "1 … 6": "Tabs", p: "Pass or approve", r: "Rework or deny", a: "Reassign", x: "Cancel" },
};

/** @param {[string, string]} shortcut */
const row = ([keys, meaning]) =>
  html`<li><span class="grow">${meaning}</span>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}</li>`;

export function showHelp() {
  const dialog = openDialog("Keyboard shortcuts");
  const groups = Object.entries(SHORTCUTS).map(
    ([name, group]) =>
      html`<section>
        <h3>${name}</h3>
        <ul>
          ${Object.entries(group).map(row)}
        </ul>
      </section>`,
  );
  const form = html`<form method="dialog">
    <h2>Keyboard shortcuts</h2>
    <div class="shortcuts">${groups}</div>
    <footer><button class="button">Close</button></footer>
  </form>`;
  render(form, dialog);
  dialog.showModal();
}
