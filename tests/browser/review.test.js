import assert from "node:assert/strict";
import { test } from "node:test";

import { button, openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

async function confirm(page, verb) {
  await button(page.getByRole("dialog"), verb).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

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
  await button(page, "Pass and land").click();
  await page.getByRole("dialog").locator(".notice").waitFor();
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

test("the task page shows the history, diary, checks and log of a task that a runner did", async (t) => {
  const world = new World(t).plan([task("a")]);
  const agent = `if [ $AGENTFLOW_ROLE = worker ]; then echo a > a.txt; echo "Wrote **one** file."
    else echo '{"decision": "pass", "reason": "It reads well."}'; fi`;
  world.configure(`
    operations.lint.run = ["true"]
    review.checks = ["lint"]
    execution.enabled = true
    runtimes.script = { enabled = true, run = ["sh", "-c", ${JSON.stringify(agent)}] }`);
  world.cli("run");
  const { page } = await openBoard(t, world, "task/a");
  const open = (name) =>
    page.getByRole("navigation", { name: "Parts of the task" }).getByRole("link", { name }).click();

  await open("History");
  await sees(page.locator(".timeline"), "It reads well.");
  await open("Diary");
  await sees(page.locator(".passage strong"), "one");
  await open("Checks");
  await sees(page.locator(".row", { hasText: "lint" }), "Passed");
  await open("Agent log");
  await sees(region(page, "Log"), '"decision": "pass"');
  await page.getByRole("link", { name: "Worker" }).click();
  await sees(region(page, "Log"), "Wrote **one** file.");
});

test("a review can be done from the keyboard alone", async (t) => {
  const world = new World(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) world.submit(id, { [`${id}.txt`]: "x\n" });
  const { page } = await openBoard(t, world, "docs");
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("g", "i");
  await region(page, "Needs you").waitFor();
  await press("j", "j", "Enter");
  await sees(page.locator(".diff"), "b.txt");
  await press("r");
  await page.keyboard.type("pax it");
  await press("Control+Enter");
  await sees(page.locator("main .notice"), "pax it");
  assert.deepEqual([world.state("a"), world.state("b")], ["review_pending", "rework_needed"]);

  await press("/");
  await page.keyboard.type("task a");
  await sees(page.locator("h1"), "“task a”");
  await press("Enter", "Enter");
  await page.waitForURL(/task\/[ab]$/);
});

test("the board follows the system's dark setting until it is switched", async (t) => {
  const { page } = await openBoard(t, new World(t).plan([task("a")]), "", { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.equal(await isDark(), true);
  await page.keyboard.press("t");
  await page.reload();
  await page.locator("main").waitFor();
  assert.equal(await isDark(), false);
});
