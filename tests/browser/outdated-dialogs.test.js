// Tests of dialogs that are out of date. Each test opens a dialog and then changes its task, DAG or
// workflow run from outside. Confirming the dialog must then change nothing.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  confirm,
  confirmExpectingError,
  inboxItem,
  openBoard,
  press,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

/**
 * Opens a dialog by clicking `control`, calls `changeFromOutside`, and confirms the dialog. Asserts
 * that the action is rejected, and that no ref, task or workflow run changes.
 */
async function assertRejected(sandbox, page, control, verb, changeFromOutside) {
  const snapshot = () => [
    sandbox.git("for-each-ref"),
    sandbox.call("task_query").tasks,
    sandbox.call("workflow_list").runs,
  ];
  await control.click();
  await page.getByRole("dialog").waitFor();
  changeFromOutside();
  const before = snapshot();
  await confirmExpectingError(page, verb);
  assert.deepEqual(snapshot(), before);
  await press(page, "Escape");
}

test("actions on a task are rejected if it was cancelled after the dialog opened", async (t) => {
  const tasks = [
    task("dead"),
    task("typo", { assigned_worker: "devv" }),
    task("b", { depends_on: ["dead"] }),
  ];
  const sandbox = new Sandbox(t).plan([...tasks, task("claimed")]);
  sandbox.transition("dead", "cancel");
  sandbox.call("task_claim", { task_id: "claimed" });
  const { page, visit } = await openBoard(t, sandbox);
  const cancel = (id) => () => sandbox.transition(id, "cancel");
  await assertRejected(
    sandbox,
    page,
    button(inboxItem(page, "Task typo"), "Give it a worker"),
    "Assign",
    cancel("typo"),
  );
  await assertRejected(
    sandbox,
    page,
    button(inboxItem(page, "Task b"), "Drop the dependency"),
    "Drop",
    cancel("b"),
  );
  await visit("task/claimed");
  await assertRejected(sandbox, page, button(page, "Reassign"), "Reassign", cancel("claimed"));
});

test("Sync, Merge and Close change nothing if the DAG ended after the dialog opened", async (t) => {
  async function openFinishedDag() {
    const sandbox = new Sandbox(t).plan([task("a")]);
    sandbox.land("a", { "a.txt": "a\n" });
    sandbox.commitTo("main", { "b.txt": "b\n" });
    return { sandbox, ...(await openBoard(t, sandbox, "review/d")) };
  }
  for (const verb of ["Sync", "Merge"]) {
    const { sandbox, page } = await openFinishedDag();
    await assertRejected(sandbox, page, button(page, verb), verb, () =>
      sandbox.call("dag_close", { dag_id: "d" }),
    );
  }

  const { sandbox, page } = await openFinishedDag();
  await button(page, "Close").click();
  const { commit } = sandbox.call("dag_merge", { dag_id: "d" });
  await confirm(page, "Close the DAG");
  await waitForText(page, "The DAG was merged in the meantime");
  assert.equal(sandbox.call("dag_get", { dag_id: "d" }).merged_commit, commit);
});

test("Pause and Wake are rejected if the workflow run was cancelled after the dialog opened", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.workflow("nap", [{ node_id: "nap", type: "wait", timeout_seconds: 7200 }]);
  const { page, visit } = await openBoard(t, sandbox);
  for (const control of ["Pause", "Wake"]) {
    const { run_id } = sandbox.call("workflow_start", { workflow_id: "nap" });
    await visit(`run/${run_id}`);
    const cancel = () => sandbox.call("workflow_control", { run_id, action: "cancel" });
    await assertRejected(
      sandbox,
      page,
      button(page, control),
      `${control} the workflow run`,
      cancel,
    );
  }
});

test("Retry is rejected if the stale task has been submitted after the dialog opened", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { worktree_path } = sandbox.call("task_claim", { agent_id: "one" });
  sandbox.call("task_worker_sync", { task_id: "a", worker_agent_id: "one", event: "lost" });
  const { page } = await openBoard(t, sandbox);
  await assertRejected(sandbox, page, button(page, "Retry"), "Retry", () => {
    sandbox.write(worktree_path, { "a.txt": "a\n" });
    const submission = { agent_id: "one", diary: "Done.", commit_message: "Work" };
    sandbox.call("task_transition", { task_id: "a", transition: "submit", ...submission });
  });
  assert.equal(sandbox.state("a"), "review_pending");
});

test("a dialog never acts on the task with the same id in another project", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.call("namespace_create", { id: "q", name: "Other" });
  sandbox.call("task_create", { namespace_id: "q", ...task("a", { title: "Other task" }) });
  const state = (namespace_id) => sandbox.call("task_get", { namespace_id, task_id: "a" }).state;
  const { page } = await openBoard(t, sandbox, "task/a");
  const openInOtherProject = async () => {
    await page.evaluate(() => location.assign("#/q/task/a"));
    await waitForText(page.locator("h1"), "Other task");
    await button(page, "Cancel task").click();
  };
  await openInOtherProject();
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });

  // This time the URL already names the first project, but its page has not loaded.
  await openInOtherProject();
  await page.route("**/api/status*", (route) => route.abort());
  await page.goBack();
  await confirm(page, "Cancel the task");
  assert.deepEqual([state("p"), state("q")], ["assigned", "cancelled"]);
});
