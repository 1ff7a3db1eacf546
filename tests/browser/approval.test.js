import assert from "node:assert/strict";
import { test } from "node:test";

import { button, commentOn, confirm, diffFile, need, openBoard, refusal, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const SUBMITTED = { node_id: "task", type: "task", await: "submitted" };
const command = (node_id, operation_id) => ({ node_id, type: "deterministic_command", operation_id });

/** Task `a` is submitted, and a run waits at `gate` before it lands it. */
function gated(t, gate) {
  const world = new World(t).plan([task("a")]);
  world.workflow("ship", [SUBMITTED, { node_id: "gate", ...gate }, command("land", "task_pass")]);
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
  await refusal(page, "Approve as owner");
  assert.equal(world.state("a"), "review_pending");

  await page.keyboard.press("Escape");
  await button(page, "Approve").click();
  await button(page, "Approve as owner").click();
  await sees(page.locator(".page-head"), "Succeeded");
});

test("a denial is no failure, and the run can be run again from the Inbox", async (t) => {
  const { world, commit, run_id } = gated(t, APPROVAL);
  const { page, visit } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Deny").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Not today.");
  await confirm(page, "Deny as owner");
  await sees(page.locator(".page-head"), "Denied");
  await sees(region(page, "Steps"), "Denied by a person as owner");

  await visit("activity");
  await sees(page.locator(".timeline li", { hasText: "Not today." }), "by a person");
  await visit("inbox");
  await button(need(page, "Task a"), "Run again").click();
  await confirm(page, "Run again");
  await button(page, "Approve").click();
  await confirm(page, "Approve as owner");
  await sees(page.locator(".page-head"), "Succeeded");
  assert.equal(world.git("rev-parse", "feat/d"), commit);
});

test("a run whose approval has expired can be run again", async (t) => {
  const { world, run_id } = gated(t, { ...APPROVAL, expires_after_seconds: 1 });
  const { page } = await openBoard(t, world, `run/${run_id}`);
  await sees(page.locator(".page-head"), "Expired");
  await button(page, "Run again").click();
  await confirm(page, "Run again");
  assert.equal(world.call("workflow_list").runs.length, 2);
});

test("running again is refused if another run has started meanwhile, and a release lets a pass through", async (t) => {
  const { world, run_id } = gated(t, APPROVAL);
  world.call("workflow_control", { run_id, action: "cancel" });
  const { page, visit } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Run again").click();
  const later = world.call("workflow_start", { workflow_id: "ship", task_id: "a" }).run_id;
  await refusal(page, "Run again");
  await page.keyboard.press("Escape");
  await sees(page, "A later run has taken its place");

  await visit(`run/${later}`);
  await button(page, "Cancel run").click();
  await confirm(page, "Cancel the run");
  await button(page, "Release").click();
  await confirm(page, "Release the run");
  world.transition("a", "pass");
  assert.equal(world.state("a"), "done");
});

test("under on_submit, a failed step and a denial send the task back with the output or the comments", async (t) => {
  const world = new World(t).plan([task("a")]);
  const test = `["sh", "-c", "grep -q good a.txt || { printf '\\\\033[31mnot good\\\\033[0m'; exit 1; }"]`;
  world.configure(`operations.test.run = ${test}\n`);
  world.workflow("ship", [
    SUBMITTED,
    command("test", "test"),
    { node_id: "ok", ...APPROVAL },
    command("land", "task_pass"),
  ]);
  world.configure(`operations.test.run = ${test}\nworkflows.on_submit = "ship"\n`);
  const failed = world.submit("a", { "a.txt": "bad\n" }).run_id;
  assert.equal(world.state("a"), "rework_needed");
  const { page, visit } = await openBoard(t, world, `run/${failed}`);
  await sees(page, "The task is back with its worker");
  assert.equal(await region(page, "Steps").locator(".output").textContent(), "not good");
  await visit("task/a");
  await sees(page.locator(".notice", { hasText: "Why it came back" }), "not good");

  await visit(`run/${world.submit("a", { "a.txt": "good\n" }).run_id}`);
  await commentOn(page, "a.txt", 1, "Make it great.");
  await button(page, "Deny").click();
  await confirm(page, "Deny as owner");
  assert.match(world.call("task_claim").briefing, /a\.txt:1[^]*Make it great\./);
});

test("a paused run looks paused and is in the Inbox, and a wait says until when and can be woken", async (t) => {
  const { world, run_id } = gated(t, { type: "wait", timeout_seconds: 7200 });
  const { page, visit } = await openBoard(t, world, `run/${run_id}`);
  await sees(region(page, "Steps"), "goes on by itself in 1h 59m");
  await button(page, "Pause").click();
  await confirm(page, "Pause the run");
  await sees(page.locator(".page-head"), "Paused");

  await visit("inbox");
  await button(need(page, "Task a"), "Resume").click();
  await confirm(page, "Resume the run");
  await visit(`run/${run_id}`);
  await button(page, "Wake").click();
  await confirm(page, "Wake the run");
  await sees(page.locator(".page-head"), "Succeeded");
  assert.equal(world.state("a"), "done");
});

test("an approved agent step keeps the reason it is paused, and its run is in the Inbox", async (t) => {
  const world = new World(t).plan([task("a")]);
  const { run_id } = world.call("workflow_start", { workflow_id: "safe-default", task_id: "a" });
  const { page, visit } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Approve").click();
  await page.getByRole("dialog").getByRole("textbox").fill("Go ahead.");
  await confirm(page, "Approve");
  await sees(region(page, "Steps"), "Go ahead.");
  await sees(region(page, "Steps"), "[execution]");
  assert.doesNotMatch(await page.locator("main").innerText(), /ask the user|the review review/i);

  await visit("inbox");
  await need(page, "Task a").waitFor();
  world.transition("a", "cancel");
  await visit(`run/${run_id}`);
  await sees(page, "The task is cancelled");
});

test("an agent step at work is not called dead, and its result is words, not JSON", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.agent('while test -e "$HOME/hold"; do sleep 0.05; done; echo a > a.txt; echo "Wrote the file."');
  world.write(world.dir, { hold: "" });
  const { run_id } = world.call("workflow_start", { workflow_id: "safe-default", task_id: "a" });
  const { page } = await openBoard(t, world, `run/${run_id}`);
  await button(page, "Approve").click();
  await confirm(page, "Approve");
  await sees(region(page, "Steps"), "Running");
  assert.doesNotMatch(await page.locator("main").innerText(), /dead|died|interrupted/i);

  world.remove("hold");
  await sees(region(page, "Steps"), "Wrote the file.");
  assert.doesNotMatch(await region(page, "Steps").innerText(), /[{}]/);
});

test("a merge sign-off shows the DAG's review, keeps its approval from a blocked merge, and what went in", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.workflow("sign-off", [{ node_id: "ok", ...APPROVAL }, command("merge", "dag_merge")]);
  world.configure('operations.lint.run = ["true"]\nreview.checks = ["lint"]\nworkflows.on_merge = "sign-off"\n');
  world.land("a", { "README.md": "from the task\n" });
  const { page } = await openBoard(t, world, "review/d");
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  await sees(page, "Your approval is needed");
  await sees(diffFile(page, "README.md"), "from the task");
  await sees(region(page, "Commits"), "Work");
  await sees(page, "merges cleanly into main");

  world.write(world.repo, { "README.md": "mine\n" });
  await sees(page, "Local edits are in the way");
  await button(page, "Approve").click();
  assert.match(await refusal(page, "Approve as owner"), /README\.md/);
  world.git("restore", "README.md");
  await confirm(page, "Approve as owner");
  await sees(page.locator(".page-head"), "Succeeded");
  assert.equal(world.git("show", "main:README.md"), "from the task");
  await page.reload();
  await sees(diffFile(page, "README.md"), "from the task");
  await sees(region(page, "Checks"), "Passed");
  const shown = world.cli("workflow", "show", world.call("workflow_list").runs[0].run_id);
  assert.match(shown, /README\.md/);
  assert.doesNotMatch(shown, /has not run|No file changes/);
});

test("a run that waits stays on top of newer ones, under its task's title", async (t) => {
  const { world } = gated(t, APPROVAL);
  world.workflow("quick", [command("only", "identity")]);
  for (let n = 0; n < 3; n++) world.call("workflow_start", { workflow_id: "quick" });
  const { page } = await openBoard(t, world, "runs?most=2");
  assert.match(await page.locator("main .row").first().innerText(), /Task a[^]*Waiting/);
  await sees(page, "2 more");
});
