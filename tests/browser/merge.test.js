// Tests of a DAG's review page: merging, syncing, closing and adding follow-up tasks.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  commentOn,
  confirm,
  confirmExpectingError,
  diffFile,
  inboxItem,
  openBoard,
  press,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

/** Returns a sandbox with a DAG whose only task has landed. */
function finishedDag(t, toml) {
  const sandbox = new Sandbox(t).plan([task("a")]);
  if (toml) sandbox.configure(toml);
  sandbox.land("a", { "README.md": "from the task\n" }, "Rewrote the greeting.");
  return sandbox;
}

const tasksOf = (sandbox) => sandbox.call("task_query", { dag_id: "d" }).tasks;

test("the review page shows the DAG's changes, marks unreviewed commits, and merges the DAG", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("dropped")]);
  sandbox.configure('operations.lint.run = ["true"]\nreview.checks = ["lint"]\n');
  sandbox.land("a", { "a.txt": "reviewed\n" }, "Wrote the file.");
  sandbox.transition("dropped", "cancel");
  sandbox.commitTo("feat/d", { "unreviewed.txt": "slipped in\n" }, "Straight on the branch");
  const { page } = await openBoard(t, sandbox, "review/d", {
    permissions: ["clipboard-read", "clipboard-write"],
  });

  await waitForText(page, "The branch merges cleanly into main");
  await waitForText(region(page, "What the tasks delivered"), "Wrote the file.");
  await waitForText(diffFile(page, "unreviewed.txt"), "slipped in");
  await waitForText(region(page, "Checks"), "Not run");
  assert.equal(await page.locator(".commit").count(), 2);
  assert.match(
    await page.locator(".commit", { hasText: "Not reviewed" }).innerText(),
    /Straight on the branch/,
  );

  await page.locator(".commit", { hasText: "Not reviewed" }).click();
  await diffFile(page, "a.txt").waitFor({ state: "detached" });
  await waitForText(diffFile(page, "unreviewed.txt"), "slipped in");
  await page.getByRole("link", { name: "All commits" }).click();
  await waitForText(diffFile(page, "a.txt"), "reviewed");

  await button(page, "Copy PR description").click();
  await waitForText(page, "is on the clipboard");
  const { markdown } = sandbox.call("dag_report", { dag_id: "d", markdown: true });
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), markdown);

  await button(page, "Merge").click();
  await waitForText(page.getByRole("dialog"), "1 commit that nobody reviewed");
  await waitForText(page.getByRole("dialog"), "Task dropped");
  await page.getByLabel("History").selectOption("squash");
  await confirm(page, "Merge");
  assert.equal(sandbox.git("show", "--format=", "--name-only", "main"), "a.txt\nunreviewed.txt");
  await waitForText(page, "Merged as");
  await waitForText(diffFile(page, "a.txt"), "reviewed");
});

test("a merge is rejected if the branch moved after it was shown", async (t) => {
  const sandbox = finishedDag(t);
  const main = sandbox.git("rev-parse", "main");
  const { page } = await openBoard(t, sandbox, "review/d");
  await button(page, "Merge").click();
  sandbox.commitTo("feat/d", { "late.txt": "never shown\n" });
  await waitForText(page, "The branch moved while this page was open");
  await confirmExpectingError(page, "Merge");
  assert.equal(sandbox.git("rev-parse", "main"), main);
  await press(page, "Escape");
  await button(page, "Dismiss").click();
  await page.getByText("The branch moved").waitFor({ state: "detached" });
});

test("a rewritten branch can be accepted on the board, and then merged", async (t) => {
  const sandbox = finishedDag(t);
  sandbox.git("checkout", "-q", "feat/d");
  sandbox.git("commit", "-q", "--amend", "-m", "Reworded");
  sandbox.git("checkout", "-q", "main");
  const { page } = await openBoard(t, sandbox, "review/d");
  await button(page, "Accept the rewrite").click();
  await confirm(page, "Accept");
  await waitForText(page, "merges cleanly");
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  assert.equal(sandbox.git("log", "-1", "--format=%s", "main"), "Reworded");
});

test("local edits and conflicts are reported before merging, and a failed merge offers Sync", async (t) => {
  const sandbox = finishedDag(t);
  sandbox.write(sandbox.repo, { "README.md": "mine\n" });
  const { page } = await openBoard(t, sandbox, "review/d");
  await waitForText(
    page.locator(".notice", { hasText: "Uncommitted changes block the merge" }),
    "README.md",
  );

  sandbox.commit();
  await waitForText(page.locator(".notice", { hasText: "It conflicts with main" }), "README.md");
  await button(page, "Merge").click();
  await confirmExpectingError(page, "Merge");
  await button(page.getByRole("alert"), "Sync now").click();
  await confirm(page, "Sync");
  assert.equal(tasksOf(sandbox).length, 2);
});

test("a merge that fails the checks shows their output, and the Inbox reports the failure", async (t) => {
  const check = `["sh", "-c", "! test -e rule.txt || grep -q hello README.md || { printf '\\\\033[31mno greeting\\\\033[0m'; exit 1; }"]`;
  const sandbox = finishedDag(t, `operations.test.run = ${check}\nreview.checks = ["test"]\n`);
  sandbox.commitTo("main", { "rule.txt": "greet\n" });
  const { page, visit } = await openBoard(t, sandbox, "review/d");
  await button(page, "Merge").click();
  assert.match(await confirmExpectingError(page, "Merge"), /\nno greeting\n/);
  await button(page.getByRole("alert"), "Sync now").waitFor();
  await press(page, "Escape");
  await waitForText(page.locator(".notice", { hasText: "failed on the merge" }), "no greeting");
  assert.equal(await page.getByText("The branch merges cleanly").count(), 0);
  await visit("inbox");
  await waitForText(inboxItem(page, "Feature"), "cannot be merged");
  await button(inboxItem(page, "Feature"), "Add a task").click();
  await confirm(page, "Add the task");
  assert.match(sandbox.call("task_claim").briefing, /What failed:[^]*no greeting/);
});

test("in the Inbox, Sync merges the base in, and Close ends the DAG without moving a branch", async (t) => {
  const sandbox = finishedDag(t);
  sandbox.commitTo("main", { "other.txt": "new on main\n" });
  const { page } = await openBoard(t, sandbox);
  await button(inboxItem(page, "Feature"), "Sync").click();
  await confirm(page, "Sync");
  assert.equal(sandbox.git("show", "feat/d:other.txt"), "new on main");

  const tips = sandbox.git("rev-parse", "main", "feat/d");
  await button(inboxItem(page, "Feature"), "Close").click();
  await confirm(page, "Close the DAG");
  await waitForText(page, "Nothing needs you");
  assert.equal(sandbox.git("rev-parse", "main", "feat/d"), tips);
});

test("comments on a DAG's diff become one follow-up task, unless the DAG has ended meanwhile", async (t) => {
  const sandbox = finishedDag(t);
  const { page } = await openBoard(t, sandbox, "review/d");
  await commentOn(page, "README.md", 1, "Say which task.");
  await button(page, "Send as a follow-up task").click();
  await page.getByLabel("What should the task do?").fill("Polish it.");
  await confirm(page, "Add the task");
  await waitForText(page, "1 task remaining");
  const added = tasksOf(sandbox).find(({ state }) => state === "assigned");
  await waitForText(page, `Added the task ${added.id}.`);
  assert.match(
    sandbox.call("task_claim").briefing,
    /Polish it\.[^]*README\.md:1[^]*Say which task\./,
  );
  assert.equal(await page.locator(".thread").count(), 0);

  await button(page, "Send as a follow-up task").click();
  await page.getByLabel("What should the task do?").fill("Too late.");
  sandbox.call("dag_close", { dag_id: "d" });
  await confirmExpectingError(page, "Add the task");
  assert.equal(tasksOf(sandbox).length, 2);
});

test("on a 420 px screen the branch names stay visible beside a long title", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")], "A title that goes on ".repeat(4));
  const { page } = await openBoard(t, sandbox, "dag/d", { viewport: { width: 420, height: 800 } });
  const { x, width } = await page.getByText("feat/d → main").boundingBox();
  assert.ok(width > 60 && x + width <= 420);
});

test("changes that main has reverted are not called merged", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.land("a", { "README.md": "hello\nfrom the task\n" });
  sandbox.git("merge", "-q", "--squash", "feat/d");
  sandbox.commit("Squashed");
  sandbox.git("revert", "--no-edit", "HEAD");
  sandbox.commitTo("main", { "README.md": "unrelated\n\n\n\nhello\n" });
  const { page } = await openBoard(t, sandbox, "review/d");
  await button(page, "Merge").click();
  assert.equal(await page.getByText("already has these changes").count(), 0);
  await button(page.getByRole("dialog"), "Merge").click();
  await waitForText(page.locator(".toasts, dialog [role=alert]"), /Merged into|no longer has/);
  const isCalledMerged = Boolean(sandbox.call("dag_get", { dag_id: "d" }).merged_commit);
  assert.equal(sandbox.git("show", "main:README.md").includes("from the task"), isCalledMerged);
});

test("a reply that is not JSON and a missing clipboard are reported", async (t) => {
  const { page } = await openBoard(t, finishedDag(t), "review/d");
  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await button(page, "Copy PR description").click();
  await waitForText(page, "The browser did not allow copying");
  for (const status of [200, 502]) {
    await page.route("**/api/sync", (route) => route.fulfill({ status, body: "<h1>Proxy</h1>" }));
    await button(page, "Sync").click();
    assert.match(await confirmExpectingError(page, "Sync"), RegExp(`${status}[^]*<h1>Proxy`));
    await press(page, "Escape");
  }
});
