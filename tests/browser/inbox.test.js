// Tests of the Inbox: each kind of item is listed, and its buttons unblock it.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  confirm,
  confirmExpectingError,
  inboxItem,
  openBoard,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

const getTask = (sandbox, task_id) => sandbox.call("task_get", { task_id });

test("a question can be answered in the Inbox, unless a newer question has replaced it", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.ask("a", "Tabs or spaces?");
  const { page } = await openBoard(t, sandbox);
  await waitForText(inboxItem(page, "Task a"), "Tabs or spaces?");
  await page.getByLabel("Your answer").fill("Tabs.");

  // Block the page's refresh, to simulate the moment before it learns of the change.
  await page.route("**/api/status*", (route) => route.abort());
  sandbox.call("task_answer", { task_id: "a", answer: "Spaces." });
  sandbox.ask("a", "How many?");
  await button(page, "Answer").click();
  await waitForText(page.locator(".toasts"), "a different open question");

  await page.unrouteAll();
  await waitForText(inboxItem(page, "Task a"), "How many?");
  await page.getByLabel("Your answer").fill("Exactly four.");
  await button(page, "Answer").click();
  await waitForText(page, "Nothing needs you");
  assert.match(sandbox.call("task_claim").briefing, /How many\?[^]*Exactly four\./);
});

test("a stuck task can be given a worker, or have its cancelled dependency dropped", async (t) => {
  const tasks = [
    task("typo", { assigned_worker: "devv" }),
    task("dead"),
    task("b", { depends_on: ["dead", "typo"] }),
    task("c", { depends_on: ["b"] }),
  ];
  const sandbox = new Sandbox(t).plan(tasks);
  sandbox.transition("dead", "cancel");
  const { page, visit } = await openBoard(t, sandbox, "dag/d");
  await page.getByRole("link", { name: "Stuck Task typo" }).waitFor();
  await page.getByRole("link", { name: "Stuck Task b" }).waitFor();

  await visit("task/c");
  await waitForText(page.locator(".notice", { hasText: "This task cannot start" }), "dead");

  await visit("inbox");
  await button(inboxItem(page, "Task typo"), "Give it a worker").click();
  await page.getByRole("combobox").selectOption("ops");
  await confirm(page, "Assign");
  await button(inboxItem(page, "Task b"), "Drop the dependency").click();
  await confirm(page, "Drop");
  await waitForText(page, "Nothing needs you");
  assert.equal(getTask(sandbox, "typo").assigned_worker, "ops");
  assert.deepEqual(getTask(sandbox, "b").depends_on, ["typo"]);
});

test("a task whose agent was lost is shown as Stale, and can be edited and retried", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a", { description: "Old text." })]);
  sandbox.call("task_claim", { agent_id: "one" });
  sandbox.call("task_worker_sync", { task_id: "a", worker_agent_id: "one", event: "lost" });
  const { page, visit } = await openBoard(t, sandbox, "dag/d");
  await page.getByRole("link", { name: "Stale Task a" }).waitFor();

  await visit("inbox");
  await button(inboxItem(page, "Task a"), "Edit").click();
  await page.getByLabel("Description").fill("New text.");
  await page.getByLabel("Acceptance criteria").fill("First\n\nSecond");
  sandbox.call("task_update", { task_id: "a", title: "Task a, renamed meanwhile" });
  await confirm(page, "Save");
  await button(inboxItem(page, "Task a"), "Retry").click();
  await confirm(page, "Retry");
  const { state, title, description, acceptance_criteria } = getTask(sandbox, "a");
  assert.deepEqual(
    [state, title, description, acceptance_criteria],
    ["assigned", "Task a, renamed meanwhile", "New text.", ["First", "Second"]],
  );
});

test("a retry and an edit are rejected once the task has been cancelled", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) {
    sandbox.call("task_claim", { task_id: id, agent_id: id });
    sandbox.call("task_worker_sync", { task_id: id, worker_agent_id: id, event: "lost" });
  }
  const { page } = await openBoard(t, sandbox);
  for (const [id, action, verb] of [
    ["a", "Retry", "Retry"],
    ["b", "Edit", "Save"],
  ]) {
    await button(inboxItem(page, `Task ${id}`), action).click();
    await page.getByRole("dialog").waitFor();
    sandbox.transition(id, "cancel");
    assert.match(await confirmExpectingError(page, verb), /cancelled/);
    await page.keyboard.press("Escape");
    assert.equal(sandbox.state(id), "cancelled");
  }
});

test("the Inbox shows the output of a failed setup, and Activity shows the task as parked", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const setup = `["sh", "-c", "test -z $AGENTFLOW_TASK_ID || { echo no disk; exit 1; }"]`;
  sandbox.configure(`operations.up.run = ${setup}\nworktree.setup = ["up"]\n`);
  assert.throws(() => sandbox.call("task_claim", { task_id: "a" }), /was rejected.*no disk/);
  const { page, visit } = await openBoard(t, sandbox);
  await waitForText(inboxItem(page, "Task a"), "no disk");
  await visit("activity");
  await waitForText(page.locator(".timeline li").first(), "Parked");
});

test("inbox items beyond the first 50 are behind a link, and also appear on their task's page", async (t) => {
  const tasks = Array.from({ length: 64 }, (_, n) => task(`t${n + 10}`, { assigned_worker: "" }));
  const { page } = await openBoard(t, new Sandbox(t).plan(tasks));
  await region(page, "Needs you").getByRole("link", { name: "14 more" }).click();
  await inboxItem(page, "Task t73").waitFor();

  await inboxItem(page, "Task t73").getByRole("link").click();
  await button(
    page.locator(".notice", { hasText: "No worker is assigned" }),
    "Give it a worker",
  ).waitFor();
  await page.goBack();
  await inboxItem(page, "Task t73").waitFor();
  assert.ok(
    (await inboxItem(page, "Task t73").boundingBox()).y < 900,
    "Back should restore the scroll position",
  );
});
