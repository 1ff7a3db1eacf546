import assert from "node:assert/strict";
import { test } from "node:test";

import { button, confirm, need, openBoard, refusal, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const stored = (world, task_id) => world.call("task_get", { task_id });

function ask(world, question) {
  const { agent_id } = world.call("task_claim", { task_id: "a" });
  world.call("task_ask", { task_id: "a", agent_id, question });
}

test("a question is answered where it stands, but not once another has taken its place", async (t) => {
  const world = new World(t).plan([task("a")]);
  ask(world, "Tabs or spaces?");
  const { page } = await openBoard(t, world);
  await sees(need(page, "Task a"), "Tabs or spaces?");
  await page.getByLabel("Your answer").fill("Tabs.");

  // The page is kept from hearing of the change, as it would be for a moment.
  await page.route("**/api/status*", (route) => route.abort());
  world.call("task_answer", { task_id: "a", answer: "Spaces." });
  ask(world, "How many?");
  await button(page, "Answer").click();
  await sees(page.locator(".toasts"), "another question");

  await page.unrouteAll();
  await sees(need(page, "Task a"), "How many?");
  await page.getByLabel("Your answer").fill("Exactly four.");
  await button(page, "Answer").click();
  await sees(page, "Nothing needs you");
  assert.match(world.call("task_claim").briefing, /How many\?[^]*Exactly four\./);
});

test("a task that can never start is given a worker, or loses its dead dependency", async (t) => {
  const tasks = [task("typo", { assigned_worker: "devv" }), task("dead"), task("b", { depends_on: ["dead", "typo"] })];
  const world = new World(t).plan(tasks);
  world.transition("dead", "cancel");
  const { page, visit } = await openBoard(t, world, "dag/d");
  await page.getByRole("link", { name: "Stuck Task typo" }).waitFor();
  await page.getByRole("link", { name: "Stuck Task b" }).waitFor();

  await visit("inbox");
  await button(need(page, "Task typo"), "Give it a worker").click();
  await page.getByRole("combobox").selectOption("ops");
  await confirm(page, "Assign");
  await button(need(page, "Task b"), "Drop the dependency").click();
  await confirm(page, "Drop");
  await sees(page, "Nothing needs you");
  assert.equal(stored(world, "typo").assigned_worker, "ops");
  assert.deepEqual(stored(world, "b").depends_on, ["typo"]);
});

test("a lost agent looks lost in the graph, and its task can be edited and tried again", async (t) => {
  const world = new World(t).plan([task("a", { description: "Old words." })]);
  world.call("task_claim", { agent_id: "one" });
  world.call("task_worker_sync", { task_id: "a", worker_agent_id: "one", event: "lost" });
  const { page, visit } = await openBoard(t, world, "dag/d");
  await page.getByRole("link", { name: "Stale Task a" }).waitFor();

  await visit("inbox");
  await button(need(page, "Task a"), "Edit").click();
  await page.getByLabel("Description").fill("New words.");
  await page.getByLabel("Acceptance criteria").fill("First\n\nSecond");
  world.call("task_update", { task_id: "a", title: "Task a, renamed meanwhile" });
  await confirm(page, "Save");
  await button(need(page, "Task a"), "Retry").click();
  await confirm(page, "Retry");
  const { state, title, description, acceptance_criteria } = stored(world, "a");
  assert.deepEqual(
    [state, title, description, acceptance_criteria],
    ["assigned", "Task a, renamed meanwhile", "New words.", ["First", "Second"]],
  );
});

test("a retry and an edit are refused once the task has been cancelled", async (t) => {
  const world = new World(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) {
    world.call("task_claim", { task_id: id, agent_id: id });
    world.call("task_worker_sync", { task_id: id, worker_agent_id: id, event: "lost" });
  }
  const { page } = await openBoard(t, world);
  for (const [id, action, verb] of [
    ["a", "Retry", "Retry"],
    ["b", "Edit", "Save"],
  ]) {
    await button(need(page, `Task ${id}`), action).click();
    await page.getByRole("dialog").waitFor();
    world.transition(id, "cancel");
    assert.match(await refusal(page, verb), /cancelled/);
    await page.keyboard.press("Escape");
    assert.equal(world.state(id), "cancelled");
  }
});

test("a failed set-up says what it printed, and Activity says that the task was parked", async (t) => {
  const world = new World(t).plan([task("a")]);
  const setup = `["sh", "-c", "test -z $AGENTFLOW_TASK_ID || { echo no disk; exit 1; }"]`;
  world.configure(`operations.up.run = ${setup}\nworktree.setup = ["up"]\n`);
  try {
    world.call("task_claim");
  } catch (refused) {
    assert.match(refused.message, /no disk/);
  }
  const { page, visit } = await openBoard(t, world);
  await sees(need(page, "Task a"), "no disk");
  await visit("activity");
  await sees(page.locator(".timeline li").first(), "Parked");
});

test("past 50 stuck tasks the rest are a link away, and each keeps the notice on its own page", async (t) => {
  const tasks = Array.from({ length: 64 }, (_, n) => task(`t${n + 10}`, { assigned_worker: "" }));
  const { page } = await openBoard(t, new World(t).plan(tasks));
  await region(page, "Needs you").getByRole("link", { name: "14 more" }).click();
  await need(page, "Task t73").waitFor();

  await need(page, "Task t73").getByRole("link").click();
  await button(page.locator(".notice", { hasText: "It has no worker" }), "Give it a worker").waitFor();
  await page.goBack();
  await need(page, "Task t73").waitFor();
  assert.ok((await need(page, "Task t73").boundingBox()).y < 900, "Back lost the place in the Inbox");
});
