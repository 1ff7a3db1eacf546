// Tests of workflow runs on the board: approving, denying, pausing, waking and starting again.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  commentOn,
  confirm,
  confirmExpectingError,
  diffFile,
  inboxItem,
  openBoard,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

const SUBMITTED = { node_id: "task", type: "task", await: "submitted" };
const command = (node_id, operation_id) => ({
  node_id,
  type: "deterministic_command",
  operation_id,
});

/**
 * Submits task `a`, and starts a workflow run that waits at the step `gate` before it lands the
 * task.
 */
function taskWaitingAtGate(t, gate) {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.workflow("ship", [SUBMITTED, { node_id: "gate", ...gate }, command("land", "task_pass")]);
  const commit = sandbox.submit("a", { "a.txt": "the change\n" }).metadata["review.commit"];
  const { run_id } = sandbox.call("workflow_start", { workflow_id: "ship", task_id: "a" });
  return { sandbox, commit, run_id };
}

const APPROVAL = { type: "approval", required_role: "owner", expires_after_seconds: 3600 };

test("an approval step shows the diff and commit, and approving lands that commit", async (t) => {
  const { sandbox, commit, run_id } = taskWaitingAtGate(t, APPROVAL);
  const { page } = await openBoard(t, sandbox);
  await region(page, "Needs you")
    .getByRole("link", { name: /Task a.*Approval/ })
    .click();
  await waitForText(page.locator(".diff"), "the change");
  await waitForText(region(page, "Details"), commit.slice(0, 8));

  await button(page, "Approve").click();
  await button(page, "Approve as owner").click();
  await waitForText(page.locator(".page-head"), "Succeeded");
  assert.equal(sandbox.call("workflow_get", { run_id }).state, "succeeded");
  assert.equal(sandbox.git("rev-parse", "feat/d"), commit);
});

test("a denied review sends the task back with the comment", async (t) => {
  const { sandbox, run_id } = taskWaitingAtGate(t, { type: "review" });
  const { page } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Deny").click();
  await page.getByLabel("What should change?").fill("Name it better.");
  await button(page.getByRole("dialog"), "Deny").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(sandbox.call("workflow_get", { run_id }).failure_reason, "review_rejected");
  assert.match(sandbox.call("task_claim").briefing, /Name it better\./);
});

test("an approval is rejected if the configuration changed after the dialog opened", async (t) => {
  const { sandbox, run_id } = taskWaitingAtGate(t, APPROVAL);
  const { page } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Approve").click();

  sandbox.configure('operations.other.run = ["true"]\n');
  await waitForText(page, "changed while this page was open");
  await confirmExpectingError(page, "Approve as owner");
  assert.equal(sandbox.state("a"), "review_pending");

  await page.keyboard.press("Escape");
  await button(page, "Approve").click();
  await button(page, "Approve as owner").click();
  await waitForText(page.locator(".page-head"), "Succeeded");
});

test("a denied workflow run is shown as Denied, and can be started again from the Inbox", async (t) => {
  const { sandbox, commit, run_id } = taskWaitingAtGate(t, APPROVAL);
  const { page, visit } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Deny").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Not today.");
  await confirm(page, "Deny as owner");
  await waitForText(page.locator(".page-head"), "Denied");
  await waitForText(region(page, "Steps"), "Denied by a person as owner");

  await visit("activity");
  await waitForText(page.locator(".timeline li", { hasText: "Not today." }), "by a person");
  await visit("inbox");
  await button(inboxItem(page, "Task a"), "Run again").click();
  await confirm(page, "Run again");
  await button(page, "Approve").click();
  await confirm(page, "Approve as owner");
  await waitForText(page.locator(".page-head"), "Succeeded");
  assert.equal(sandbox.git("rev-parse", "feat/d"), commit);
});

test("a workflow run whose approval has expired can be started again", async (t) => {
  const { sandbox, run_id } = taskWaitingAtGate(t, { ...APPROVAL, expires_after_seconds: 1 });
  const { page } = await openBoard(t, sandbox, `run/${run_id}`);
  await waitForText(page.locator(".page-head"), "Expired");
  await button(page, "Run again").click();
  await confirm(page, "Run again");
  assert.equal(sandbox.call("workflow_list").runs.length, 2);
});

test("Run again is rejected if a newer workflow run exists, and Release lets the task land", async (t) => {
  const { sandbox, run_id } = taskWaitingAtGate(t, APPROVAL);
  sandbox.call("workflow_control", { run_id, action: "cancel" });
  const { page, visit } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Run again").click();
  const later = sandbox.call("workflow_start", { workflow_id: "ship", task_id: "a" }).run_id;
  await confirmExpectingError(page, "Run again");
  await page.keyboard.press("Escape");
  await waitForText(page, "A newer workflow run has replaced this one");

  await visit(`run/${later}`);
  await button(page, "Cancel run").click();
  await confirm(page, "Cancel the workflow run");
  await button(page, "Release").click();
  await confirm(page, "Release the workflow run");
  sandbox.transition("a", "pass");
  assert.equal(sandbox.state("a"), "done");
});

test("with on_submit, a failed step or a denial sends the task back with the reason", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const test = `["sh", "-c", "grep -q good a.txt || { printf '\\\\033[31mnot good\\\\033[0m'; exit 1; }"]`;
  sandbox.configure(`operations.test.run = ${test}\n`);
  sandbox.workflow("ship", [
    SUBMITTED,
    command("test", "test"),
    { node_id: "ok", ...APPROVAL },
    command("land", "task_pass"),
  ]);
  sandbox.configure(`operations.test.run = ${test}\nworkflows.on_submit = "ship"\n`);
  const failed = sandbox.submit("a", { "a.txt": "bad\n" }).run_id;
  assert.equal(sandbox.state("a"), "rework_needed");
  const { page, visit } = await openBoard(t, sandbox, `run/${failed}`);
  await waitForText(page, "The task was sent back to its worker");
  assert.equal(await region(page, "Steps").locator(".output").textContent(), "not good");
  await visit("task/a");
  await waitForText(page.locator(".notice", { hasText: "Why the task was sent back" }), "not good");

  await visit(`run/${sandbox.submit("a", { "a.txt": "good\n" }).run_id}`);
  // No person has seen the first submission, so the whole change is shown.
  await waitForText(page.locator(".switch [aria-current=true]"), "All that was submitted");
  await commentOn(page, "a.txt", 1, "Make it great.");
  await button(page, "Deny").click();
  await confirm(page, "Deny as owner");
  assert.match(sandbox.call("task_claim").briefing, /a\.txt:1[^]*Make it great\./);
});

test("a waiting workflow run shows its timeout, and can be paused, resumed and woken", async (t) => {
  const { sandbox, run_id } = taskWaitingAtGate(t, { type: "wait", timeout_seconds: 7200 });
  const { page, visit } = await openBoard(t, sandbox, `run/${run_id}`);
  await waitForText(region(page, "Steps"), "continues automatically in 1h 59m");
  await button(page, "Pause").click();
  await confirm(page, "Pause the workflow run");
  await waitForText(page.locator(".page-head"), "Paused");

  await visit("inbox");
  await button(inboxItem(page, "Task a"), "Resume").click();
  await confirm(page, "Resume the workflow run");
  await visit(`run/${run_id}`);
  await button(page, "Wake").click();
  await confirm(page, "Wake the workflow run");
  await waitForText(page.locator(".page-head"), "Succeeded");
  assert.equal(sandbox.state("a"), "done");
});

test("an approved agent step that cannot start shows why, and appears in the Inbox", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { run_id } = sandbox.call("workflow_start", { workflow_id: "safe-default", task_id: "a" });
  const { page, visit } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Approve").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Go ahead.");
  await confirm(page, "Approve");
  await waitForText(region(page, "Steps"), "Go ahead.");
  await waitForText(region(page, "Steps"), "[execution]");
  assert.doesNotMatch(await page.locator("main").innerText(), /ask the user|the review review/i);

  await visit("inbox");
  await inboxItem(page, "Task a").waitFor();
  sandbox.transition("a", "cancel");
  await visit(`run/${run_id}`);
  await waitForText(page, "The task is cancelled");
});

test("an agent step is shown as running, and its result is shown as text rather than JSON", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent(
    'while test -e "$HOME/pause"; do sleep 0.05; done; echo a > a.txt; echo "Wrote the file."',
  );
  sandbox.write(sandbox.dir, { pause: "" });
  const { run_id } = sandbox.call("workflow_start", { workflow_id: "safe-default", task_id: "a" });
  const { page } = await openBoard(t, sandbox, `run/${run_id}`);
  await button(page, "Approve").click();
  await confirm(page, "Approve");
  await waitForText(region(page, "Steps"), "Running");
  assert.doesNotMatch(await page.locator("main").innerText(), /dead|died|interrupted/i);

  sandbox.remove("pause");
  await waitForText(region(page, "Steps"), "Wrote the file.");
  assert.doesNotMatch(await region(page, "Steps").innerText(), /[{}]/);
});

test("a merge approval shows the DAG's changes, and is rejected while the merge is blocked", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.workflow("sign-off", [{ node_id: "ok", ...APPROVAL }, command("merge", "dag_merge")]);
  sandbox.configure(
    'operations.lint.run = ["true"]\nreview.checks = ["lint"]\nworkflows.on_merge = "sign-off"\n',
  );
  sandbox.land("a", { "README.md": "from the task\n" });
  const { page } = await openBoard(t, sandbox, "review/d");
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  await waitForText(page, "Your approval is needed");
  await waitForText(diffFile(page, "README.md"), "from the task");
  await waitForText(region(page, "Commits"), "Work");
  await waitForText(page, "merges cleanly into main");

  sandbox.write(sandbox.repo, { "README.md": "mine\n" });
  await waitForText(page, "Uncommitted changes block the merge");
  await button(page, "Approve").click();
  assert.match(await confirmExpectingError(page, "Approve as owner"), /README\.md/);
  sandbox.git("restore", "README.md");
  await confirm(page, "Approve as owner");
  await waitForText(page.locator(".page-head"), "Succeeded");
  assert.equal(sandbox.git("show", "main:README.md"), "from the task");
  await page.reload();
  await waitForText(diffFile(page, "README.md"), "from the task");
  await waitForText(region(page, "Checks"), "Passed");
  const shown = sandbox.cli("workflow", "show", sandbox.call("workflow_list").runs[0].run_id);
  assert.match(shown, /README\.md/);
  assert.doesNotMatch(shown, /has not run|No file changes/);
});

test("a waiting workflow run is listed above newer ones, with its task's title", async (t) => {
  const { sandbox } = taskWaitingAtGate(t, APPROVAL);
  sandbox.workflow("quick", [command("only", "identity")]);
  for (let n = 0; n < 3; n++) sandbox.call("workflow_start", { workflow_id: "quick" });
  const { page } = await openBoard(t, sandbox, "runs?most=2");
  assert.match(await page.locator("main .row").first().innerText(), /Task a[^]*Waiting/);
  await waitForText(page, "2 more");
});
