import assert from "node:assert/strict";
import { test } from "node:test";

import { button, openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

/** Task `a` is submitted, and a run waits at `gate` before it lands it. */
function gated(t, gate) {
  const world = new World(t).plan([task("a")]);
  const nodes = [
    { node_id: "task", type: "task", await: "submitted" },
    { node_id: "gate", ...gate },
    { node_id: "land", type: "deterministic_command", operation_id: "task_pass" },
  ];
  const edges = [
    { from: "task", to: "gate" },
    { from: "gate", to: "land" },
  ];
  world.call("workflow_save", { workflow: { workflow_id: "ship", nodes, edges } });
  const commit = world.submit("a", { "a.txt": "the change\n" }).metadata["review.commit"];
  const { run_id } = world.call("workflow_start", { workflow_id: "ship", task_id: "a" });
  return { world, commit, run_id };
}

const APPROVAL = { type: "approval", required_role: "owner", expires_after_seconds: 3600 };

test("an approval shows what it approves, and lands it", async (t) => {
  const { world, commit, run_id } = gated(t, APPROVAL);
  const { page } = await openBoard(t, world);
  await region(page, "Needs you")
    .getByRole("link", { name: /Task a.*Approval/ })
    .click();
  await sees(page.locator(".diff"), "the change");
  await sees(region(page, "Details"), commit.slice(0, 8));

  await button(page, "Approve").click();
  await button(page, "Approve as owner").click();
  await sees(page.locator(".page-head"), "Succeeded");
  assert.equal(world.call("workflow_get", { run_id }).state, "succeeded");
  assert.equal(world.git("rev-parse", "feat/d"), commit);
});

test("a denied review sends the task back with the comment", async (t) => {
  const { world, run_id } = gated(t, { type: "review" });
  const { page } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Deny").click();
  await page.getByLabel("What should change?").fill("Name it better.");
  await button(page.getByRole("dialog"), "Deny").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(world.call("workflow_get", { run_id }).failure_reason, "review_rejected");
  assert.match(world.call("task_claim").briefing, /Name it better\./);
});

test("an approval is refused if what was shown has since changed", async (t) => {
  const { world, run_id } = gated(t, APPROVAL);
  const { page } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Approve").click();

  world.configure('operations.other.run = ["true"]\n');
  await sees(page, "changed while this page was open");
  await button(page, "Approve as owner").click();
  await page.getByRole("dialog").locator(".notice").waitFor();
  assert.equal(world.state("a"), "review_pending");

  await page.keyboard.press("Escape");
  await button(page, "Approve").click();
  await button(page, "Approve as owner").click();
  await sees(page.locator(".page-head"), "Succeeded");
});
