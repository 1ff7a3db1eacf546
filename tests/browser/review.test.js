import assert from "node:assert/strict";
import { test } from "node:test";

import { button, commentOn, confirm, diffFile, openBoard, press, refusal, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

test("a rework with a comment takes effect, and the next agent is told", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "README.md": "hello again\n" });
  const { page } = await openBoard(t, world);
  await region(page, "Needs you").getByRole("link", { name: "Task a" }).click();
  assert.equal(await page.locator(".diff-line.remove code").textContent(), "hello");
  assert.equal(await page.locator(".diff-line.add mark").textContent(), " again");

  await button(page, "Rework").click();
  await page.getByLabel("What should change?").fill("Greet the 世界 too.");
  await confirm(page, "Send back");
  await sees(page, "Why it came back");
  assert.equal(world.state("a"), "rework_needed");
  assert.match(world.call("task_claim").briefing, /Greet the 世界 too\./);
});

test("a pass lands the commit, and the finished DAG can be merged", async (t) => {
  const world = new World(t).plan([task("a")]);
  const commit = world.submit("a", { "a.txt": "a\n" }).metadata["review.commit"];
  const { page, visit } = await openBoard(t, world, "task/a");
  await button(page, "Pass").click();
  await confirm(page, "Pass and land");
  assert.equal(world.git("rev-parse", "feat/d"), commit);

  await visit("inbox");
  await region(page, "Needs you").getByRole("link", { name: "Feature" }).click();
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  assert.equal(world.git("show", "main:a.txt"), "a");
});

test("a pass is refused if another commit was submitted after it was shown", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.txt": "shown\n" });
  const { page } = await openBoard(t, world, "task/a");
  await button(page, "Pass").click();

  world.transition("a", "rework", { reason: "Again." });
  world.submit("a", { "a.txt": "never shown\n" });
  await sees(page, "Another commit was submitted while this page was open");
  await refusal(page, "Pass and land");
  assert.equal(world.state("a"), "review_pending");
  assert.equal(world.git("rev-parse", "feat/d"), world.git("rev-parse", "main"));
});

test("a task can be given to another worker, and cancelled", async (t) => {
  const world = new World(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  world.call("task_claim");
  const { page, visit } = await openBoard(t, world, "task/a");
  await button(page, "Reassign").click();
  await page.getByRole("dialog").getByRole("combobox").selectOption("ops");
  await confirm(page, "Reassign");
  const { state, assigned_worker } = world.call("task_get", { task_id: "a" });
  assert.deepEqual([state, assigned_worker], ["assigned", "ops"]);

  await button(page, "Cancel task").click();
  await confirm(page, "Cancel the task");
  assert.equal(world.state("a"), "cancelled");
  await visit("inbox");
  await region(page, "Needs you")
    .getByRole("link", { name: /Task b.*Stuck/ })
    .waitFor();
});

test("comments on lines go back as one rework, and stand beside what changed after it", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.js": "let one = 1;\nlet two = 3;\n", "b.js": "let fine;\n" });
  const { page } = await openBoard(t, world, "task/a");
  await commentOn(page, "a.js", 2, "Two is not 3.");
  await commentOn(page, "b.js", 1, "Never mind.");
  await button(diffFile(page, "b.js"), "Delete").click();
  await button(page, "Rework").click();
  await confirm(page, "Send back");

  const { agent_id, worktree_path, briefing } = world.call("task_claim");
  assert.match(briefing, /a\.js:2\n.*let two = 3;[\s>]*Two is not 3\./);
  assert.doesNotMatch(briefing, /Never mind/);
  world.write(worktree_path, { "a.js": "let one = 1;\nlet two = 2;\n" });
  world.call("task_transition", {
    task_id: "a",
    agent_id,
    transition: "submit",
    diary: "Done.",
    commit_message: "Mend",
  });

  await sees(region(page, "Last review"), "Two is not 3.");
  await sees(page.locator(".diff-line.remove + .thread"), "Two is not 3.");
  assert.deepEqual(await page.locator(".diff-file .path").allTextContents(), ["a.js"]);
  assert.equal(await page.getByText("Draft", { exact: true }).count(), 0);
  await page.getByRole("link", { name: "All that was submitted" }).click();
  await diffFile(page, "b.js").waitFor();
});

test("drafts survive Esc, a reload, typing while the server is down, and a restart on another port", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.txt": "a\n" });
  const { page, served } = await openBoard(t, world, "task/a");
  const remark = page.getByLabel("A remark on the whole");
  await button(page, "Comment on line 1").click();
  await page.keyboard.type("On a line");
  await press(page, "Escape", "r");
  await page.keyboard.type("Before");
  await press(page, "Escape");
  await page.reload();
  await sees(page.locator(".thread"), "On a line");
  assert.equal(await remark.inputValue(), "Before");

  await world.stop();
  await sees(page, "The server is not answering");
  await remark.fill("Before, and during");
  const saved = page.waitForResponse((reply) => reply.url().endsWith("/api/draft") && reply.ok());
  await page.goto((await world.serve(served.port)).board);
  await saved;

  await world.stop();
  await page.goto(`${(await world.serve()).board}#/p/task/a`);
  await sees(page.locator(".thread"), "On a line");
  assert.equal(await remark.inputValue(), "Before, and during");
});

test("a rework of spaces is not sent, a long one arrives whole, and a refused one is kept", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.txt": "a\n" });
  const { page } = await openBoard(t, world, "task/a");
  const box = page.getByLabel("What should change?");
  await button(page, "Rework").click();
  await box.fill("   ");
  await button(page, "Send back").click();
  assert.equal(await box.evaluate((element) => element.validity.valueMissing), true);

  const long = `${"Say more. ".repeat(1000)}The end.`;
  await box.fill(long);
  world.transition("a", "rework", { reason: "Again." });
  world.submit("a", { "a.txt": "b\n" });
  await refusal(page, "Send back");
  await press(page, "Escape");
  await sees(page, "Another commit was submitted");
  await button(page, "Rework").click();
  await confirm(page, "Send back");
  assert.ok(world.call("task_claim").briefing.includes(long));
});

test("a pass that meets a conflict sends its comment back with the task", async (t) => {
  const world = new World(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) world.submit(id, { "README.md": `${id}\n` });
  world.transition("b", "pass");
  const { page } = await openBoard(t, world, "task/a");
  await button(page, "Pass").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Mind the wording.");
  await confirm(page, "Pass and land");
  await sees(page, "It conflicts with the DAG's branch");
  assert.match(world.call("task_claim").briefing, /Mind the wording\./);
});

test("work can be seen before it is submitted, and after its task is cancelled", async (t) => {
  const world = new World(t).plan([task("a")]);
  const { worktree_path } = world.call("task_claim");
  const { page } = await openBoard(t, world, "task/a?tab=changes");
  await sees(page, "No changes");
  world.write(worktree_path, { "new.txt": "not yet committed\n" });
  await sees(diffFile(page, "new.txt"), "not yet committed");
  assert.equal(world.git("-C", worktree_path, "status", "--porcelain"), "?? new.txt");

  world.git("-C", worktree_path, "add", "-A");
  world.git("-C", worktree_path, "commit", "-qm", "Half");
  world.transition("a", "cancel");
  await page.reload();
  await sees(page.locator(".page-head"), "Cancelled");
  await sees(diffFile(page, "new.txt"), "not yet committed");
});

test("a reviewer's claim is shown", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.txt": "a\n" });
  world.call("task_claim", { role: "reviewer", agent_id: "reader-1" });
  const { page } = await openBoard(t, world, "task/a");
  await sees(page, "reader-1 is reviewing it");
});
