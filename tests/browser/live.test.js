// Tests that an open board follows changes by other processes, server restarts and large projects.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, region, waitForText } from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

test("a project that another process starts appears on an empty board", async (t) => {
  const sandbox = new Sandbox(t);
  const { page } = await openBoard(t, sandbox);
  await waitForText(page, "No project yet");
  sandbox.plan([task("a")]);
  await waitForText(region(page, "Open DAGs"), "Feature");
});

test("another process's changes reach the inbox", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { page } = await openBoard(t, sandbox);
  await waitForText(page, "Nothing needs you");

  sandbox.call("task_claim", { agent_id: "agent-7" });
  await waitForText(region(page, "At work"), "agent-7");

  sandbox.call("task_transition", { task_id: "a", transition: "submit", diary: "Done." });
  await waitForText(region(page, "Needs you"), "Task a");
  assert.match(await page.title(), /^\(1\) /);
});

test("the graph puts dependents on the right, and updates when tasks change or are added", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  const { page } = await openBoard(t, sandbox, "dag/d");
  const node = (id, standing) => page.getByRole("link", { name: `${standing} Task ${id}` });
  const colour = (link) => link.evaluate((element) => getComputedStyle(element).backgroundColor);
  const a = await node("a", "Ready").boundingBox();
  const b = await node("b", "Blocked").boundingBox();
  assert.ok(a.x + a.width < b.x);
  const whenReady = await colour(node("a", "Ready"));

  sandbox.submit("a", { "a.txt": "a\n" });
  sandbox.transition("a", "pass");
  assert.notEqual(await colour(node("a", "Done")), whenReady);
  sandbox.call("task_create", { dag_id: "d", ...task("c", { depends_on: ["a", "b"] }) });
  await node("c", "Blocked").waitFor();
  assert.equal(await page.locator(".edge").count(), 3);

  await page.getByRole("link", { name: "Columns" }).click();
  for (const [column, title] of Object.entries({
    Done: "Task a",
    Ready: "Task b",
    Blocked: "Task c",
  })) {
    await waitForText(region(page, column), title);
  }
});

test("the token is removed from the URL, survives a reload, and expires on a server restart", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { page, served } = await openBoard(t, sandbox, "task/a");
  assert.ok(!page.url().includes("token"));
  await page.reload();
  await waitForText(page.locator("h1"), "Task a");

  await sandbox.stop();
  await waitForText(page, "The server is not answering");
  const { board } = await sandbox.serve(served.port);
  await waitForText(page, "token is out of date");
  await (await page.context().newPage()).goto(board);
  await waitForText(page.locator("h1"), "Task a");
});

test("with 10,000 tasks the pages show only some, and the filter finds the rest", async (t) => {
  const id = (n) => `t${String(n).padStart(5, "0")}`;
  const tasks = Array.from({ length: 10_000 }, (_, n) =>
    task(id(n), { depends_on: n ? [id((n - 1) >> 2)] : [] }),
  );
  const { page, visit } = await openBoard(t, new Sandbox(t).plan(tasks), "tasks");
  await waitForText(region(page, "Blocked"), "9,999");
  assert.ok((await page.locator(".card").count()) < 100);

  await page.getByLabel("Filter tasks").fill("T09876");
  await page.getByRole("link", { name: "Task t09876" }).click();
  await page.getByRole("link", { name: "Show in graph" }).click();
  await waitForText(page, "of 10,000 tasks");
  await page.locator(".node", { hasText: "Task t09876" }).waitFor();
  assert.equal(await page.locator(".node").count(), 200);

  await visit("inbox");
  await waitForText(page, "0 of 10,000 tasks done");
});
