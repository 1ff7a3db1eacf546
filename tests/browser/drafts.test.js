// Tests that typed words are sent once, to the right place, or else are kept with a warning.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  commentOn,
  confirm,
  confirmExpectingError,
  diffFile,
  openBoard,
  press,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

test("Pass and Merge warn of the words that they do not send, and the Inbox keeps them", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { page, visit } = await openBoard(t, sandbox, "task/a");
  const warning = page.getByRole("dialog").locator(".caution", { hasText: "does not send" });
  await page.getByLabel("Overall comment").fill("About the task.");
  await button(page, "Pass").click();
  await waitForText(warning, "About the task.");
  // Ctrl-Enter also works when no field has the focus.
  await page.getByText("Exactly this commit").click();
  await press(page, "Control+Enter");
  await waitForText(page, "The work has landed");

  await visit("review/d");
  await waitForText(page.locator("h1"), "Feature");
  await commentOn(page, "a.txt", 1, "About a line.");
  await button(page, "Merge").click();
  await waitForText(warning, "About a line.");
  await confirm(page, "Merge");
  assert.equal(sandbox.git("show", "main:a.txt"), "a");

  await visit("inbox");
  const drafts = region(page, "Unsent drafts");
  await button(drafts.locator(".draft", { hasText: "About the task." }), "Delete").click();
  await page.reload();
  await waitForText(drafts, "About a line.");
  assert.equal(await drafts.locator(".draft").count(), 1);
});

test("a draft is not offered for a newer description or question", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a", { description: "First." })]);
  sandbox.ask("a", "Tabs?");
  const { page } = await openBoard(t, sandbox, "task/a");
  await page.getByLabel("Your answer").fill("Yes, tabs.");
  await button(page, "Edit task").click();
  await page.getByRole("dialog").getByLabel("Description").fill("Mine.");
  sandbox.call("task_update", { task_id: "a", description: "Newer." });
  await confirmExpectingError(page, "Save");
  assert.equal(await page.getByRole("dialog").getByLabel("Description").inputValue(), "Mine.");
  await button(page, "Not now").click();

  sandbox.call("task_answer", { task_id: "a", answer: "No." });
  sandbox.ask("a", `${"Some context. ".repeat(400)}Delete everything?`);
  await waitForText(page, "Delete everything?");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "");
  await button(page, "Edit task").click();
  await waitForText(page.getByRole("dialog").locator(".caution"), "Mine.");
  await page.getByLabel("Title").fill("Renamed");
  await confirm(page, "Save");
  const { title, description } = sandbox.call("task_get", { task_id: "a" });
  assert.deepEqual([title, description], ["Renamed", "Newer."]);
});

test("comments follow their lines when the branch moves, and two tabs send them once", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const huge = "x".repeat(2_600_000);
  sandbox.land("a", { "a.py": "__init__ * 2 * 3\ndoomed\n", "big.txt": `${huge}\n` });
  const { page } = await openBoard(t, sandbox, "review/d");
  await commentOn(page, "a.py", 1, "Moved.");
  await commentOn(page, "a.py", 2, "Changed.");
  await commentOn(page, "big.txt", 1, "Too long.");
  sandbox.commitTo("feat/d", { "a.py": "new\nnew\n__init__ * 2 * 3\n", "big.txt": "short\n" });
  await waitForText(diffFile(page, "a.py").locator(".thread"), "a.py:3");

  const other = await page.context().newPage();
  await other.goto(page.url());
  for (const tab of [other, page]) await button(tab, "Send as a follow-up task").click();
  await confirm(page, "Add the task");
  assert.match(await confirmExpectingError(other, "Add the task"), /another tab/);
  const added = sandbox.call("task_query", { states: ["assigned"] }).tasks;
  assert.equal(added.length, 1);
  const { description } = sandbox.call("task_get", { task_id: added[0].id });
  assert.match(description, /a\.py:2 \(in \w+; it has changed since\)\n> doomed/);
  assert.match(description, /a\.py:3\n> __init__[^]*Moved\.[^]*Too long\./);
  await other.goto(page.url().replace("review/d", `task/${added[0].id}`));
  await waitForText(region(other, "Description").locator("pre"), "__init__ * 2 * 3");
});

test("text that the server has not saved is marked, and a refused draft is not sent again", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { page, served } = await openBoard(t, sandbox, "task/a");
  let refusals = 0;
  const error = { code: "limit_exceeded", message: "It is too long.", hint: "" };
  await page.route("**/api/draft", (route) => {
    refusals++;
    route.fulfill({ status: 400, json: { error } });
  });
  await page.getByLabel("Overall comment").fill("Refused.");
  await waitForText(page.locator(".toasts"), "not saved on the server. It is too long.");
  sandbox.call("task_update", { task_id: "a", title: "Renamed" });
  await press(page, "Escape");
  await waitForText(page.locator("h1"), "Renamed");
  assert.equal(refusals, 1);

  await page.unrouteAll();
  await sandbox.stop();
  await page.getByLabel("Overall comment").fill("Offline.");
  await waitForText(page.locator(".toasts"), `start the server again on port ${served.port}`);
});

test("the title of a follow-up task is a draft too, until the task is added", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.land("a", { "a.txt": "a\n" });
  const { page, visit } = await openBoard(t, sandbox, "review/d");
  await button(page, "Send as a follow-up task").click();
  await page.getByLabel("Title").fill("My title");
  await page.getByLabel("What should the task do?").fill("Polish it.");
  await press(page, "Escape");
  await page.reload();
  await button(page, "Send as a follow-up task").click();
  await confirm(page, "Add the task");
  assert.equal(sandbox.call("task_query", { states: ["assigned"] }).tasks[0].title, "My title");
  await visit("inbox");
  await region(page, "Needs you").waitFor();
  assert.equal(await region(page, "Unsent drafts").count(), 0);
});

test("typing a draft does not wake a run that waits for a person", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent(`echo started >> "$HOME/starts"; echo '{"question": "Which one?"}'`);
  sandbox.run("--stay");
  const { page } = await openBoard(t, sandbox);
  await waitForText(page, "A run is waiting for you");
  for (const text of ["The", "The first", "The first one."]) {
    const saved = page.waitForResponse("**/api/draft");
    await page.getByLabel("Your answer").fill(text);
    await saved;
  }
  await page.reload();
  await waitForText(page, "A run is waiting for you");
  assert.equal(sandbox.read("starts"), "started\n");
});

test("a retry's reason reaches the next agent as it was typed", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent("exit 1");
  assert.equal(await sandbox.run("--attempts", "1"), 3);
  const { page } = await openBoard(t, sandbox);
  const reason = "Keep `const token = req.cookies.session;` as it is.";
  await button(page, "Retry").click();
  await page.getByLabel("Reason").fill(reason);
  await confirm(page, "Retry");
  assert.ok(sandbox.call("task_claim").briefing.includes(reason));
});
