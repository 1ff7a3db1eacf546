// Tests of reviewing a task: passing it, sending it back, line comments and drafts.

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

test("Rework sends the task back, and the comment appears in the next agent's briefing", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "README.md": "hello again\n" });
  const { page } = await openBoard(t, sandbox);
  await region(page, "Needs you").getByRole("link", { name: "Task a" }).click();
  assert.equal(await page.locator(".diff-line.remove code").textContent(), "hello");
  assert.equal(await page.locator(".diff-line.add mark").textContent(), " again");

  await button(page, "Rework").click();
  await page.getByLabel("What should change?").fill("Greet the 世界 too.");
  await confirm(page, "Send back");
  await waitForText(page, "Why the task was sent back");
  assert.equal(sandbox.state("a"), "rework_needed");
  assert.match(sandbox.call("task_claim").briefing, /Greet the 世界 too\./);
});

test("a pass lands the commit, and the finished DAG can be merged", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const commit = sandbox.submit("a", { "a.txt": "a\n" }).metadata["review.commit"];
  const { page, visit } = await openBoard(t, sandbox, "task/a");
  await button(page, "Pass").click();
  await confirm(page, "Pass and land");
  assert.equal(sandbox.git("rev-parse", "feat/d"), commit);

  await visit("inbox");
  await region(page, "Needs you").getByRole("link", { name: "Feature" }).click();
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  assert.equal(sandbox.git("show", "main:a.txt"), "a");
});

test("a pass is rejected if another commit was submitted after it was shown", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "shown\n" });
  const { page } = await openBoard(t, sandbox, "task/a");
  await button(page, "Pass").click();

  sandbox.transition("a", "rework", { reason: "Again." });
  sandbox.submit("a", { "a.txt": "never shown\n" });
  await waitForText(page, "Another commit was submitted while this page was open");
  await confirmExpectingError(page, "Pass and land");
  assert.equal(sandbox.state("a"), "review_pending");
  assert.equal(sandbox.git("rev-parse", "feat/d"), sandbox.git("rev-parse", "main"));
});

test("a task can be given to another worker, and cancelled", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  sandbox.call("task_claim");
  const { page, visit } = await openBoard(t, sandbox, "task/a");
  await button(page, "Reassign").click();
  await page.getByRole("dialog").getByRole("combobox").selectOption("ops");
  await confirm(page, "Reassign");
  const { state, assigned_worker } = sandbox.call("task_get", { task_id: "a" });
  assert.deepEqual([state, assigned_worker], ["assigned", "ops"]);

  await button(page, "Cancel task").click();
  await confirm(page, "Cancel the task");
  assert.equal(sandbox.state("a"), "cancelled");
  await visit("inbox");
  await region(page, "Needs you")
    .getByRole("link", { name: /Task b.*Stuck/ })
    .waitFor();
});

test("line comments are sent as one review, and are shown in the next submission's diff", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.js": "let one = 1;\nlet two = 3;\n", "b.js": "let fine;\n" });
  const { page } = await openBoard(t, sandbox, "task/a");
  await commentOn(page, "a.js", 2, "Two is not 3.");
  await commentOn(page, "b.js", 1, "Never mind.");
  await button(diffFile(page, "b.js"), "Delete").click();
  await button(page, "Rework").click();
  await confirm(page, "Send back");

  const { agent_id, worktree_path, briefing } = sandbox.call("task_claim");
  assert.match(briefing, /a\.js:2\n.*let two = 3;[\s>]*Two is not 3\./);
  assert.doesNotMatch(briefing, /Never mind/);
  sandbox.write(worktree_path, { "a.js": "let one = 1;\nlet two = 2;\n" });
  sandbox.call("task_transition", {
    task_id: "a",
    agent_id,
    transition: "submit",
    diary: "Done.",
    commit_message: "Fix",
  });

  await waitForText(region(page, "Last review"), "Two is not 3.");
  await waitForText(page.locator(".diff-line.remove + .thread"), "Two is not 3.");
  assert.deepEqual(await page.locator(".diff-file .path").allTextContents(), ["a.js"]);
  assert.equal(await page.getByText("Draft", { exact: true }).count(), 0);
  await page.getByRole("link", { name: "All that was submitted" }).click();
  await diffFile(page, "b.js").waitFor();
});

test("drafts survive Esc, a reload, typing while the server is down, and a restart on another port", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { page, served } = await openBoard(t, sandbox, "task/a");
  const overallComment = page.getByLabel("Overall comment");
  await button(page, "Comment on line 1").click();
  await page.keyboard.type("On a line");
  await press(page, "Escape", "r");
  await page.keyboard.type("Before");
  await press(page, "Escape");
  await page.reload();
  await waitForText(page.locator(".thread"), "On a line");
  assert.equal(await overallComment.inputValue(), "Before");

  await sandbox.stop();
  await waitForText(page, "The server is not answering");
  await overallComment.fill("Before, and during");
  const saved = page.waitForResponse((reply) => reply.url().endsWith("/api/draft") && reply.ok());
  await page.goto((await sandbox.serve(served.port)).board);
  await saved;

  await sandbox.stop();
  await page.goto(`${(await sandbox.serve()).board}#/p/task/a`);
  await waitForText(page.locator(".thread"), "On a line");
  assert.equal(await overallComment.inputValue(), "Before, and during");
});

test("a blank review is not sent, a long one arrives complete, and a rejected one is kept", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { page } = await openBoard(t, sandbox, "task/a");
  const box = page.getByLabel("What should change?");
  await button(page, "Rework").click();
  await box.fill("   ");
  await button(page, "Send back").click();
  assert.equal(await box.evaluate((element) => element.validity.valueMissing), true);

  const long = `${"Say more. ".repeat(1000)}The end.`;
  await box.fill(long);
  sandbox.transition("a", "rework", { reason: "Again." });
  sandbox.submit("a", { "a.txt": "b\n" });
  await confirmExpectingError(page, "Send back");
  await press(page, "Escape");
  await waitForText(page, "Another commit was submitted");
  await button(page, "Rework").click();
  await confirm(page, "Send back");
  assert.ok(sandbox.call("task_claim").briefing.includes(long));
});

test("if a passed task conflicts, it is sent back together with the reviewer's comment", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) sandbox.submit(id, { "README.md": `${id}\n` });
  sandbox.transition("b", "pass");
  const { page } = await openBoard(t, sandbox, "task/a");
  await button(page, "Pass").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Check the wording.");
  await confirm(page, "Pass and land");
  await waitForText(page, "The task conflicts with the DAG's branch");
  assert.match(sandbox.call("task_claim").briefing, /Check the wording\./);
});

test("work can be seen before it is submitted, and after its task is cancelled", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { worktree_path } = sandbox.call("task_claim");
  const { page } = await openBoard(t, sandbox, "task/a?tab=changes");
  await waitForText(page, "No changes");
  sandbox.write(worktree_path, { "new.txt": "not yet committed\n" });
  await waitForText(diffFile(page, "new.txt"), "not yet committed");
  assert.equal(sandbox.git("-C", worktree_path, "status", "--porcelain"), "?? new.txt");

  sandbox.git("-C", worktree_path, "add", "-A");
  sandbox.git("-C", worktree_path, "commit", "-qm", "Half");
  sandbox.transition("a", "cancel");
  await page.reload();
  await waitForText(page.locator(".page-head"), "Cancelled");
  await waitForText(diffFile(page, "new.txt"), "not yet committed");
});

test("a reviewer's claim is shown", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  sandbox.call("task_claim", { role: "reviewer", agent_id: "reader-1" });
  const { page } = await openBoard(t, sandbox, "task/a");
  await waitForText(page, "reader-1 is reviewing this task");
});
