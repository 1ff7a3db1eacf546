import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  commentOn,
  confirm,
  diffFile,
  need,
  openBoard,
  press,
  refusal,
  region,
  sees,
} from "./support/browser.js";
import { World, task } from "./support/world.js";

/** The DAG's one task has landed. */
function finished(t, toml) {
  const world = new World(t).plan([task("a")]);
  if (toml) world.configure(toml);
  world.land("a", { "README.md": "from the task\n" }, "Rewrote the greeting.");
  return world;
}

const tasksOf = (world) => world.call("task_query", { dag_id: "d" }).tasks;

test("the review page shows what would go in, marks what nobody reviewed, and merges it", async (t) => {
  const world = new World(t).plan([task("a"), task("dropped")]);
  world.configure('operations.lint.run = ["true"]\nreview.checks = ["lint"]\n');
  world.land("a", { "a.txt": "reviewed\n" }, "Wrote the file.");
  world.transition("dropped", "cancel");
  world.commitTo("feat/d", { "sly.txt": "slipped in\n" }, "Straight on the branch");
  const { page } = await openBoard(t, world, "review/d", { permissions: ["clipboard-read", "clipboard-write"] });

  await sees(page, "It merges cleanly into main");
  await sees(region(page, "What the tasks delivered"), "Wrote the file.");
  await sees(diffFile(page, "sly.txt"), "slipped in");
  await sees(region(page, "Checks"), "Not run");
  assert.equal(await page.locator(".commit").count(), 2);
  assert.match(await page.locator(".commit", { hasText: "Not reviewed" }).innerText(), /Straight on the branch/);

  await page.locator(".commit", { hasText: "Not reviewed" }).click();
  await diffFile(page, "a.txt").waitFor({ state: "detached" });
  await sees(diffFile(page, "sly.txt"), "slipped in");
  await page.getByRole("link", { name: "All commits" }).click();
  await sees(diffFile(page, "a.txt"), "reviewed");

  await button(page, "Copy PR description").click();
  await sees(page, "is on the clipboard");
  const { markdown } = world.call("dag_report", { dag_id: "d", markdown: true });
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), markdown);

  await button(page, "Merge").click();
  await sees(page.getByRole("dialog"), "1 commit that nobody reviewed");
  await sees(page.getByRole("dialog"), "Task dropped");
  await page.getByLabel("History").selectOption("squash");
  await confirm(page, "Merge");
  assert.equal(world.git("show", "--format=", "--name-only", "main"), "a.txt\nsly.txt");
  await sees(page, "Merged as");
  await sees(diffFile(page, "a.txt"), "reviewed");
});

test("a merge is refused if the branch moved after it was shown", async (t) => {
  const world = finished(t);
  const main = world.git("rev-parse", "main");
  const { page } = await openBoard(t, world, "review/d");
  await button(page, "Merge").click();
  world.commitTo("feat/d", { "late.txt": "never shown\n" });
  await sees(page, "The branch moved while this page was open");
  await refusal(page, "Merge");
  assert.equal(world.git("rev-parse", "main"), main);
});

test("local edits and a conflict are told before the merge, and a refused merge leads to Sync", async (t) => {
  const world = finished(t);
  world.write(world.repo, { "README.md": "mine\n" });
  const { page } = await openBoard(t, world, "review/d");
  await sees(page.locator(".notice", { hasText: "Local edits are in the way" }), "README.md");

  world.commit();
  await sees(page.locator(".notice", { hasText: "It conflicts with main" }), "README.md");
  await button(page, "Merge").click();
  await refusal(page, "Merge");
  await button(page.getByRole("dialog"), "Sync").click();
  await confirm(page, "Sync");
  assert.equal(tasksOf(world).length, 2);
});

test("a merge that fails the checks shows their output, and the Inbox no longer says that it can go in", async (t) => {
  const check = `["sh", "-c", "! test -e rule.txt || grep -q hello README.md || { printf '\\\\033[31mno greeting\\\\033[0m'; exit 1; }"]`;
  const world = finished(t, `operations.test.run = ${check}\nreview.checks = ["test"]\n`);
  world.commitTo("main", { "rule.txt": "greet\n" });
  const { page, visit } = await openBoard(t, world, "review/d");
  await button(page, "Merge").click();
  assert.match(await refusal(page, "Merge"), /\nno greeting\n/);
  await button(page.getByRole("dialog"), "Sync").waitFor();
  await press(page, "Escape");
  await sees(page.locator(".notice", { hasText: "The last merge failed" }), "no greeting");
  assert.equal(await page.getByText("It merges cleanly").count(), 0);
  await visit("inbox");
  await sees(need(page, "Feature"), "cannot be merged");
});

test("Sync brings the base in from the Inbox, and Close ends the DAG without moving a branch", async (t) => {
  const world = finished(t);
  world.commitTo("main", { "other.txt": "new on main\n" });
  const { page } = await openBoard(t, world);
  await button(need(page, "Feature"), "Sync").click();
  await confirm(page, "Sync");
  assert.equal(world.git("show", "feat/d:other.txt"), "new on main");

  const tips = world.git("rev-parse", "main", "feat/d");
  await button(need(page, "Feature"), "Close").click();
  await confirm(page, "Close the DAG");
  await sees(page, "Nothing needs you");
  assert.equal(world.git("rev-parse", "main", "feat/d"), tips);
});

test("comments on a DAG's diff become one follow-up task, unless the DAG has ended meanwhile", async (t) => {
  const world = finished(t);
  const { page } = await openBoard(t, world, "review/d");
  await commentOn(page, "README.md", 1, "Say which task.");
  await button(page, "Send as a follow-up task").click();
  await page.getByLabel("What should it do?").fill("Polish it.");
  await confirm(page, "Add the task");
  await sees(page, "1 task to go");
  assert.match(world.call("task_claim").briefing, /Polish it\.[^]*README\.md:1[^]*Say which task\./);
  assert.equal(await page.locator(".thread").count(), 0);

  await button(page, "Send as a follow-up task").click();
  await page.getByLabel("What should it do?").fill("Too late.");
  world.call("dag_close", { dag_id: "d" });
  await refusal(page, "Add the task");
  assert.equal(tasksOf(world).length, 2);
});

test("at 420 px a long title leaves the branches in view", async (t) => {
  const world = new World(t).plan([task("a")], "A title that goes on ".repeat(4));
  const { page } = await openBoard(t, world, "dag/d", { viewport: { width: 420, height: 800 } });
  const { x, width } = await page.getByText("feat/d → main").boundingBox();
  assert.ok(width > 60 && x + width <= 420);
});
