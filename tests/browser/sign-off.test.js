// Tests that the review page, the Merge dialog and a workflow's sign-off agree on whether a DAG can
// be merged, and that an approval is not used up by a merge that fails.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  confirm,
  confirmExpectingError,
  openBoard,
  press,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

const approval = (node_id) => ({
  node_id,
  type: "approval",
  required_role: "owner",
  expires_after_seconds: 3600,
});
const command = (operation_id) => ({
  node_id: operation_id,
  type: "deterministic_command",
  operation_id,
});
const CHECK = `operations.test.run = ["sh", "-c", "! test -e rule.txt -a -e a.txt"]
review.checks = ["test"]
`;

/** Returns a sandbox whose merges go through `steps`. Its check fails if main adds rule.txt. */
function requiringSignOff(t, steps) {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.configure(CHECK);
  sandbox.workflow("sign-off", [...steps, command("dag_merge")]);
  sandbox.configure(`${CHECK}workflows.on_merge = "sign-off"\n`);
  return sandbox;
}

test("a sign-off gives each reason why the merge would be refused, and keeps waiting", async (t) => {
  const sandbox = requiringSignOff(t, [command("test"), approval("ok")]);
  sandbox.land("a", { "a.txt": "a\n" });
  const { run_id } = sandbox.call("dag_merge", { dag_id: "d", strategy: "squash" });
  const { page } = await openBoard(t, sandbox, `run/${run_id}`);
  await waitForText(region(page, "Steps"), "Ran on other files");
  const refusedWith = async (reason) => {
    await button(page, "Approve").click();
    assert.match(await confirmExpectingError(page, "Approve as owner"), reason);
    await press(page, "Escape");
    await waitForText(page.locator("main .notice"), reason);
    assert.equal(await page.getByText("merges cleanly").count(), 0);
  };

  sandbox.write(sandbox.repo, { ".git/info/exclude": "a.txt\n", "a.txt": "ignored\n" });
  await refusedWith(/block the merge: a\.txt/);
  sandbox.remove("repo/a.txt");

  sandbox.call("task_create", { dag_id: "d", ...task("late") });
  await refusedWith(/1 unfinished task/);
  sandbox.transition("late", "cancel");

  sandbox.commitTo("main", { "rule.txt": "no a.txt\n" });
  await refusedWith(/cannot be merged into main/);
  sandbox.git("revert", "--no-edit", "HEAD");

  await waitForText(page, "merges cleanly");
  await button(page, "Approve").click();
  await waitForText(page.getByRole("dialog"), "squashes the branch");
  await confirm(page, "Approve as owner");
  await waitForText(page.locator(".page-head"), "Succeeded");
  assert.equal(sandbox.git("show", "main:a.txt"), "a");
});

test("an approval is voided when the base is rewound, so a dropped commit does not come back unseen", async (t) => {
  const sandbox = requiringSignOff(t, [approval("first"), approval("second")]);
  sandbox.commitTo("main", { "dropped.txt": "a mistake\n" });
  sandbox.land("a", { "a.txt": "a\n" });
  const { run_id } = sandbox.call("dag_merge", { dag_id: "d" });
  const { page, visit } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Approve").click();
  await confirm(page, "Approve as owner");
  await button(region(page, "Step second"), "Approve").click();
  sandbox.git("reset", "-q", "--hard", "HEAD~");
  await confirmExpectingError(page, "Approve as owner");
  await press(page, "Escape");
  await region(page, "Step first").waitFor();
  await waitForText(page.locator(".diff"), "a mistake");
  assert.equal(sandbox.git("ls-tree", "--name-only", "main", "dropped.txt"), "");
  await visit("activity");
  await waitForText(page.locator(".timeline"), "Approval voided");
});
