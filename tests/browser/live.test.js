import assert from "node:assert/strict";
import { test } from "node:test";

import { button, openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

test("a project that another process starts appears on an empty board", async (t) => {
  const world = new World(t);
  const { page } = await openBoard(t, world);
  await sees(page, "No project yet");
  world.plan([task("a")]);
  await sees(region(page, "Open DAGs"), "Feature");
});

test("another process's changes reach the inbox", async (t) => {
  const world = new World(t).plan([task("a")]);
  const { page } = await openBoard(t, world);
  await sees(page, "Nothing needs you");

  world.call("task_claim", { agent_id: "agent-7" });
  await sees(region(page, "At work"), "agent-7");

  world.call("task_transition", { task_id: "a", transition: "submit", diary: "Done." });
  await sees(region(page, "Needs you"), "Task a");
  assert.match(await page.title(), /^\(1\) /);
});

test("the graph puts dependents to the right, and follows changes of state and of plan", async (t) => {
  const world = new World(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  const { page } = await openBoard(t, world, "dag/d");
  const node = (id, standing) => page.getByRole("link", { name: `${standing} Task ${id}` });
  const colour = (link) => link.evaluate((element) => getComputedStyle(element).backgroundColor);
  const [a, b] = [await node("a", "Ready").boundingBox(), await node("b", "Blocked").boundingBox()];
  assert.ok(a.x + a.width < b.x);
  const whenReady = await colour(node("a", "Ready"));

  world.submit("a", { "a.txt": "a\n" });
  world.transition("a", "pass");
  assert.notEqual(await colour(node("a", "Done")), whenReady);
  world.call("task_create", { dag_id: "d", ...task("c", { depends_on: ["a", "b"] }) });
  await node("c", "Blocked").waitFor();
  assert.equal(await page.locator(".edge").count(), 3);

  await page.getByRole("link", { name: "Columns" }).click();
  for (const [column, title] of Object.entries({ Done: "Task a", Ready: "Task b", Blocked: "Task c" })) {
    await sees(region(page, column), title);
  }
});

test("a comment being typed survives a change to the page behind it", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "a.txt": "a\n" });
  const { page } = await openBoard(t, world, "task/a");
  await button(page, "Rework").click();
  await page.keyboard.type("First half");
  world.call("task_update", { task_id: "a", title: "Renamed" });
  await sees(page.locator("h1"), "Renamed");
  await page.keyboard.type(", second half");
  assert.equal(await page.getByRole("dialog").getByRole("textbox").inputValue(), "First half, second half");
});

test("the token leaves the address, a reload still works, and a restart asks for the new one", async (t) => {
  const world = new World(t).plan([task("a")]);
  const { page, served } = await openBoard(t, world, "task/a");
  assert.ok(!page.url().includes("token"));
  await page.reload();
  await sees(page.locator("h1"), "Task a");

  await world.stop();
  await sees(page, "The server is not answering");
  const { board } = await world.serve(served.port);
  await sees(page, "token is out of date");
  await (await page.context().newPage()).goto(board);
  await sees(page.locator("h1"), "Task a");
});

test("with 10,000 tasks the pages hold only a part, and the filter reaches the rest", async (t) => {
  const id = (n) => `t${String(n).padStart(5, "0")}`;
  const tasks = Array.from({ length: 10_000 }, (_, n) => task(id(n), { depends_on: n ? [id((n - 1) >> 2)] : [] }));
  const { page, visit } = await openBoard(t, new World(t).plan(tasks), "tasks");
  await sees(region(page, "Blocked"), "9,999");
  assert.ok((await page.locator(".card").count()) < 100);

  await page.getByLabel("Filter tasks").fill("T09876");
  await page.getByRole("link", { name: "Task t09876" }).click();
  await page.getByRole("link", { name: "Show in graph" }).click();
  await sees(page, "of 10,000 tasks");
  await page.locator(".node", { hasText: "Task t09876" }).waitFor();
  assert.equal(await page.locator(".node").count(), 200);

  await visit("inbox");
  await sees(page, "0 of 10,000 tasks done");
});
