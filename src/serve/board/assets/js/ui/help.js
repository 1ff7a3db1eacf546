// The dialog that lists the keyboard shortcuts. The shortcuts themselves are handled in keys.js.

import { showDialog } from "./dialog.js";
import { html } from "./html.js";

const SHORTCUTS = {
  "Go to": {
    "g i": "Inbox",
    "g b": "Backlog",
    "g t": "Tasks",
    "g w": "Workflows",
    "g a": "Activity",
    "g d": "Docs",
    "g h": "Handbooks",
    "g y": "Diaries",
    "g p": "Another project",
  },
  Anywhere: {
    "/": "Search",
    f: "Filter this page",
    "j k": "Next, previous item",
    "← ↑ ↓ →": "Nearest item",
    n: "New goal, in the Inbox or Backlog",
    t: "Light or dark",
    "?": "This list",
  },
  "On a DAG": {
    "1 … 4": "Views",
    v: "Graph or columns",
    "+ -": "Zoom",
    z: "Fit the graph",
    e: "Amend",
    m: "Merge",
  },
  "On a task, plan or workflow run": {
    "1 … 6": "Tabs",
    p: "Pass or approve",
    r: "Rework or deny",
    a: "Reassign",
    e: "Edit",
    x: "Cancel",
  },
  "In a diff": {
    c: "Go to a changed line",
    "↑ ↓": "Another line",
    Enter: "Comment on it",
    Esc: "Close and keep the draft",
  },
};

/** @param {[string, string]} shortcut */
const shortcutRow = ([keys, meaning]) =>
  html`<li>
    <span class="grow">${meaning}</span>${keys.split(" ").map((key) => html`<kbd>${key}</kbd>`)}
  </li>`;

export function showHelp() {
  const groups = Object.entries(SHORTCUTS).map(
    ([name, group]) =>
      html`<section>
        <h3>${name}</h3>
        <ul>
          ${Object.entries(group).map(shortcutRow)}
        </ul>
      </section>`,
  );
  showDialog("Keyboard shortcuts", html`<div class="shortcuts">${groups}</div>`);
}
