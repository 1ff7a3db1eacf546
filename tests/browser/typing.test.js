// Tests that a person can type whole sentences while agents change the page underneath. The
// sentence contains most shortcut keys, so it would cause actions if a box lost the focus.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  confirm,
  diffFile,
  openBoard,
  press,
  region,
  waitForText,
} from "./support/browser.js";
import { GOAL, sandboxWithTeam } from "./support/feature.js";
import { Sandbox, task } from "./support/sandbox.js";

const START = "Please do not ";
const REST = ["merge, ", "pass or ", "exit it yet."];
const SENTENCE = START + REST.join("");

/**
 * Types the sentence into `box`, and calls `change` in the middle of it. Asserts that the whole
 * sentence arrives in the box.
 */
async function typeDuring(page, box, change) {
  await box.click();
  await press(page, "ControlOrMeta+a");
  await page.keyboard.type(START);
  change();
  for (const words of REST) {
    const reloaded = page.waitForResponse((reply) => reply.url().includes("/api/status"));
    await page.keyboard.type(words);
    // A search does not write to the database, but it loads its results.
    await reloaded;
  }
  assert.equal(await page.locator(":focus").inputValue(), SENTENCE);
}

const draftCount = (page) => region(page, "Unsent drafts").getByText(SENTENCE).count();

test("the boxes on a page keep the focus and the text while agents land and send back work", async (t) => {
  const sandbox = new Sandbox(t).plan(["a", "b", "c", "d", "e"].map((id) => task(id)));
  for (const id of ["a", "b", "c", "d"]) sandbox.submit(id, { [`${id}.txt`]: `${id}\n` });
  sandbox.ask("e", "Which one?");
  const main = sandbox.git("rev-parse", "main");
  const { page, visit } = await openBoard(t, sandbox, "task/a");
  const lineBox = async (path) => {
    await button(diffFile(page, path), "Comment on line 1").click();
    return page.getByLabel(`Comment on ${path}:1`);
  };

  await typeDuring(page, await lineBox("a.txt"), () => {
    sandbox.transition("a", "rework", { reason: "Again." });
  });
  await waitForText(page, "Updates are paused while you type");
  await press(page, "Control+Enter");
  await waitForText(page, "Why the task was sent back");

  await visit("task/b");
  await waitForText(page.locator("h1"), "Task b");
  await typeDuring(page, page.getByLabel("Overall comment"), () => sandbox.transition("b", "pass"));

  await visit("review/d");
  await waitForText(page.locator("h1"), "Feature");
  await typeDuring(page, await lineBox("b.txt"), () => sandbox.transition("c", "pass"));
  await press(page, "Control+Enter");
  await typeDuring(page, page.getByLabel("Overall comment"), () => sandbox.transition("d", "pass"));

  await visit("inbox");
  await typeDuring(page, page.getByLabel("Your answer"), () => {
    sandbox.call("task_answer", { task_id: "e", answer: "That one." });
  });
  await press(page, "Escape");
  await page.getByLabel("Your answer").waitFor({ state: "detached" });
  assert.equal(await draftCount(page), 5);

  const search = page.getByRole("searchbox", { name: "Search", exact: true });
  await typeDuring(page, search, () => sandbox.land("e", { "e.txt": "e\n" }));
  await visit("tasks");
  await typeDuring(page, page.getByLabel("Filter tasks"), () => sandbox.land("a", {}));

  assert.equal(sandbox.git("rev-parse", "main"), main);
  assert.deepEqual(
    sandbox
      .call("task_query")
      .tasks.map(({ title, state }) => `${title} ${state}`)
      .sort(),
    ["a", "b", "c", "d", "e"].map((id) => `Task ${id} done`),
  );
});

test("the boxes in dialogs keep the focus and the text while the page behind them changes", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { page, visit } = await openBoard(t, sandbox);
  const controlsByPage = {
    "task/a": ["Pass", "Rework", "Reassign", "Cancel task", "Edit task"],
    "review/d": ["Close", "Send as a follow-up task"],
  };
  let priority = 0;
  const change = () => sandbox.call("task_update", { task_id: "a", priority: ++priority });
  for (const [path, controls] of Object.entries(controlsByPage)) {
    await visit(path);
    for (const control of controls) {
      await button(page, control).click();
      for (const box of await page.getByRole("dialog").getByRole("textbox").all())
        await typeDuring(page, box, change);
      await button(page, "Not now").click();
    }
  }
  await visit("inbox");
  await region(page, "Unsent drafts").waitFor();
  assert.equal(await draftCount(page), 11);
  assert.equal(sandbox.state("a"), "review_pending");
});

test("the boxes of a retry, an approval and a denial keep the focus and the text", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b")]);
  sandbox.workflow("ship", [
    { node_id: "task", type: "task", await: "submitted" },
    { node_id: "gate", type: "approval", required_role: "owner", expires_after_seconds: 3600 },
  ]);
  sandbox.submit("a", { "a.txt": "a\n" });
  const { run_id } = sandbox.call("workflow_start", { workflow_id: "ship", task_id: "a" });
  sandbox.call("task_claim", { task_id: "b", agent_id: "one" });
  sandbox.call("task_worker_sync", { task_id: "b", worker_agent_id: "one", event: "lost" });
  const { state } = sandbox.call("workflow_get", { run_id });
  const { page, visit } = await openBoard(t, sandbox);
  let priority = 0;
  const change = () => sandbox.call("task_update", { task_id: "b", priority: ++priority });
  for (const [path, control] of [
    ["inbox", "Retry"],
    [`run/${run_id}`, "Approve"],
    [`run/${run_id}`, "Deny"],
  ]) {
    await visit(path);
    await button(page, control).click();
    await typeDuring(page, page.getByRole("dialog").getByRole("textbox"), change);
    await button(page, "Not now").click();
  }
  assert.equal(sandbox.call("workflow_get", { run_id }).state, state);
  assert.equal(sandbox.state("b"), "executing");
});

test("the box for the answer to a backlog goal's planner keeps the focus and the text", async (t) => {
  const sandbox = sandboxWithTeam(t, { curious: "" });
  sandbox.cli("goal", "add", GOAL);
  const { page } = await openBoard(t, sandbox, "backlog");
  await button(page, "Run the backlog").click();
  await confirm(page, "Start the agents");
  const box = page.getByRole("group", { name: "G-1" }).getByLabel("Your answer");
  await typeDuring(page, box, () => sandbox.call("goal_create", { title: "Another goal" }));
});

test("the boxes for goals, plans and amendments keep the focus and the text", async (t) => {
  const sandbox = sandboxWithTeam(t, { curious: "" });
  sandbox.cli("goal", "add", GOAL);
  const { page, visit } = await openBoard(t, sandbox, "backlog");
  let goals = 0;
  const change = () => sandbox.cli("goal", "add", `Goal ${++goals}`);
  const typeInDialog = async (control, label) => {
    await button(page, control).click();
    await typeDuring(page, page.getByRole("dialog").getByRole("textbox", { name: label }), change);
    await button(page, "Not now").click();
  };
  await typeDuring(page, page.getByLabel("A goal for later"), change);
  await typeInDialog("New goal", "What do you want built?");

  await button(page.getByRole("group", { name: "G-1" }), "Start").click();
  await confirm(page, "Start");
  await typeDuring(page, page.getByLabel("Your answer"), change);
  await press(page, "Control+Enter");
  await typeDuring(page, page.getByLabel("What should the planner change?"), change);
  await typeInDialog("Edit", "Plan");
  assert.deepEqual(sandbox.call("task_query").tasks, []);

  sandbox.call("dag_create", { dag_id: "d", title: "Feature", branch: "feat/d" });
  await visit("dag/d");
  await typeInDialog("Amend", "What should change?");
  await visit("inbox");
  await region(page, "Unsent drafts").waitFor();
  assert.equal(await draftCount(page), 5);
});
