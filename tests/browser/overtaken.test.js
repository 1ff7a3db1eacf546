// Each dialog is opened, what it is about changes underneath, and its action must be refused and change nothing.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, confirm, need, openBoard, press, refusal, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

/** `overtake` runs while the dialog that `control` opens is open. */
async function assertRefused(world, page, control, verb, overtake) {
  const record = () => [world.git("for-each-ref"), world.call("task_query").tasks, world.call("workflow_list").runs];
  await control.click();
  await page.getByRole("dialog").waitFor();
  overtake();
  const before = record();
  await refusal(page, verb);
  assert.deepEqual(record(), before);
  await press(page, "Escape");
}

test("nothing is done to a task that was cancelled meanwhile", async (t) => {
  const tasks = [task("dead"), task("typo", { assigned_worker: "devv" }), task("b", { depends_on: ["dead"] })];
  const world = new World(t).plan([...tasks, task("held")]);
  world.transition("dead", "cancel");
  world.call("task_claim", { task_id: "held" });
  const { page, visit } = await openBoard(t, world);
  const cancel = (id) => () => world.transition(id, "cancel");
  await assertRefused(world, page, button(need(page, "Task typo"), "Give it a worker"), "Assign", cancel("typo"));
  await assertRefused(world, page, button(need(page, "Task b"), "Drop the dependency"), "Drop", cancel("b"));
  await visit("task/held");
  await assertRefused(world, page, button(page, "Reassign"), "Reassign", cancel("held"));
});

test("a DAG that has ended meanwhile is neither synced, nor merged, nor closed", async (t) => {
  async function finished() {
    const world = new World(t).plan([task("a")]);
    world.land("a", { "a.txt": "a\n" });
    world.commitTo("main", { "b.txt": "b\n" });
    return { world, ...(await openBoard(t, world, "review/d")) };
  }
  for (const verb of ["Sync", "Merge"]) {
    const { world, page } = await finished();
    await assertRefused(world, page, button(page, verb), verb, () => world.call("dag_close", { dag_id: "d" }));
  }

  const { world, page } = await finished();
  await button(page, "Close").click();
  const { commit } = world.call("dag_merge", { dag_id: "d" });
  await confirm(page, "Close the DAG");
  await sees(page, "It was merged meanwhile");
  assert.equal(world.call("dag_get", { dag_id: "d" }).merged_commit, commit);
});

test("a workflow's run that was cancelled meanwhile is not steered", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.workflow("nap", [{ node_id: "nap", type: "wait", timeout_seconds: 7200 }]);
  const { page, visit } = await openBoard(t, world);
  for (const control of ["Pause", "Wake"]) {
    const { run_id } = world.call("workflow_start", { workflow_id: "nap" });
    await visit(`run/${run_id}`);
    const cancel = () => world.call("workflow_control", { run_id, action: "cancel" });
    await assertRefused(world, page, button(page, control), `${control} the run`, cancel);
  }
});
