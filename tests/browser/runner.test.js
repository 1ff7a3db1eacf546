// Tests of the board together with a real runner (`agentflow run`), whose agents are shell scripts.

import assert from "node:assert/strict";
import { join } from "node:path";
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

const PLAN = `# Greeting

Greet people **warmly**.

## Task greet: Write the greeting
`;

/**
 * A script that acts as planner, worker and reviewer. As a worker it asks one question, writes what
 * the answer says, and resolves conflicts. It pauses while the file `pause-ROLE` exists, so that a
 * test can look at each stage. Agents without a task use `pause-dag-ROLE`.
 */
const AGENT = `
briefing=$(cat)
echo "Reading the briefing as $AGENTFLOW_ROLE" >&2
test -n "$AGENTFLOW_TASK_ID" && stage=$AGENTFLOW_ROLE || stage=dag-$AGENTFLOW_ROLE
while test -e "$HOME/pause-$stage"; do sleep 0.05; done
if [ "$AGENTFLOW_ROLE" = planner ]; then cat "$HOME/plan.md"; exit; fi
if [ "$AGENTFLOW_ROLE" = reviewer ]; then echo '{"decision": "pass", "reason": "It reads well."}'; exit; fi
if grep -q '<<<<<<<' README.md; then echo "Bonjour, all!" > README.md; exit; fi
case $briefing in
  *"README.md:1"*) echo "Bonjour!" > README.md ;;
  *"In French."*) echo "Bonjour" > README.md; echo "Wrote **one** line." ;;
  *) echo '{"question": "In which language?"}' ;;
esac
`;

test("a feature goes from a goal to main on the board alone, with a question, a rework and a conflict", async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.call("project_init", { project_id: "p", workdir: sandbox.repo });
  sandbox.agent(AGENT, 'operations.lint.run = ["true"]\nreview.checks = ["lint"]');
  const pauseFiles = ["dag-planner", "worker", "reviewer", "dag-reviewer"].map((role) => [
    `pause-${role}`,
    "",
  ]);
  sandbox.write(sandbox.dir, { "plan.md": PLAN, ...Object.fromEntries(pauseFiles) });
  const exitStatus = sandbox.run("say hello", "--yes", "--stay", "--final-review");
  const { page, visit } = await openBoard(t, sandbox);
  await region(page, "At work").getByRole("link", { name: "Planner" }).click();
  await waitForText(region(page, "Log"), "Reading the briefing as planner");

  sandbox.remove("pause-dag-planner");
  await waitForText(page.locator(".page-head"), "Succeeded");
  await visit("inbox");
  await waitForText(page, "A run is in progress");
  await waitForText(region(page, "At work"), "Reading the briefing as worker");

  sandbox.remove("pause-worker");
  await waitForText(inboxItem(page, "Write the greeting"), "In which language?");
  await page.getByLabel("Your answer").fill("In French.");
  await button(page, "Answer").click();
  await waitForText(region(page, "At work"), "Reading the briefing as reviewer");

  await visit("task/greeting-greet");
  await commentOn(page, "README.md", 1, "End with a bang.");
  await button(page, "Rework").click();
  await confirm(page, "Send back");
  sandbox.remove("pause-reviewer");
  await waitForText(page.locator(".page-head"), "Done");

  await visit("inbox");
  await waitForText(region(page, "At work"), "Final review: Greeting");
  await waitForText(page, "Nothing needs you");
  await visit("review/greeting");
  await waitForText(page, "The final review is still running");
  await waitForText(region(page, "Goal"), "say hello");
  await waitForText(region(page, "Goal").locator("strong"), "warmly");
  assert.doesNotMatch(
    await region(page, "What the tasks delivered").innerText(),
    /Output of runtime/,
  );
  sandbox.remove("pause-dag-reviewer");
  assert.equal(await exitStatus, 0);

  sandbox.commitTo("main", { "README.md": "hello, all\n" });
  await waitForText(page, "It conflicts with main");
  await button(page, "Sync now").click();
  await confirm(page, "Sync");
  await waitForText(page, "A task has been added to merge main into the branch");
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await waitForText(page.locator(".dag-header .legend"), "2 Done");
  await button(page, "Stop").waitFor({ state: "detached" });

  await waitForText(page, "The branch merges cleanly into main");
  await waitForText(region(page, "Final review"), "on this commit");
  await waitForText(region(page, "Final review"), "It reads well.");
  await waitForText(diffFile(page, "README.md"), "Bonjour, all!");
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  assert.equal(sandbox.git("show", "main:README.md"), "Bonjour, all!");

  await visit("task/greeting-greet?tab=diary");
  await waitForText(page.locator(".passage strong"), "one");
  await visit("task/greeting-greet?tab=checks");
  await waitForText(page.locator(".row", { hasText: "lint" }), "Passed");
  await visit("task/greeting-greet?tab=log");
  await waitForText(region(page, "Log"), "Reading the briefing as reviewer");
  await visit("timeline/greeting");
  await waitForText(
    page.locator(".span", { hasText: "Waiting for your answer" }),
    "which language",
  );
  await visit("activity");
  for (const action of ["Merged", "Run ended", "Sent back", "Answered", "Asked", "Run started"]) {
    await waitForText(page.locator(".timeline"), action);
  }
});

/** Returns a sandbox whose worker writes one file and then keeps running until it is stopped. */
function sandboxWithEndlessWorker(t) {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent('echo begun > a.txt; echo "Still thinking"; sleep 600');
  return sandbox;
}

test("a run can be started and stopped from the Inbox, and stops when the server stops", async (t) => {
  const sandbox = sandboxWithEndlessWorker(t);
  const { page, visit } = await openBoard(t, sandbox);
  await button(page.locator(".notice", { hasText: "Work is waiting for a run" }), "Run").click();
  await confirm(page, "Start the agents");
  await waitForText(region(page, "At work"), "Still thinking");
  await button(page, "Stop").click();
  await confirm(page, "Stop the agents");
  await waitForText(region(page, "Latest"), "It was interrupted");
  assert.equal(sandbox.state("a"), "assigned");
  await visit("task/a?tab=changes");
  await waitForText(diffFile(page, "a.txt"), "begun");

  await visit("inbox");
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await waitForText(region(page, "At work"), "Still thinking");
  await sandbox.stop();
  assert.equal(sandbox.state("a"), "assigned");
});

test("a run that was stopped during a review or the final review can be started again", async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.call("project_init", { project_id: "p", workdir: sandbox.repo });
  sandbox.agent(AGENT.replace(/^case[^]*/m, 'echo hi > "$AGENTFLOW_TASK_ID.txt"'));
  const plan = `${PLAN}\n## Task wave: Wave\n\nAfter: greet\n`;
  sandbox.write(sandbox.dir, { "plan.md": plan, "pause-reviewer": "", "pause-dag-reviewer": "" });
  sandbox.cli("plan", "say hello", "--yes");
  const { page, visit } = await openBoard(t, sandbox);
  const run = async (work) => {
    await button(page.locator(".notice", { hasText: `${work} can start` }), "Run").click();
    await confirm(page, "Start the agents");
  };
  const stopDuring = async (activity) => {
    await waitForText(region(page, "At work"), activity);
    await button(page, "Stop").click();
    await confirm(page, "Stop the agents");
  };
  await run("1 task");
  await stopDuring("Reviewing");
  await run("1 review");
  sandbox.remove("pause-reviewer");
  await stopDuring("Final review");
  await waitForText(inboxItem(page, "Greeting"), "The final review has not been done");
  assert.equal(await page.getByRole("link", { name: "Review and merge" }).count(), 0);
  await run("the final review");
  sandbox.remove("pause-dag-reviewer");
  await visit("review/greeting");
  await waitForText(page, "It reads well.");
  await visit("activity");
  for (const text of ["Run started", "It was interrupted"])
    await waitForText(page.locator(".timeline li", { hasText: text }), "by a person");
});

test("the Checks tab shows the check that parked a task", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const check = `["sh", "-c", "! test -e a.txt || { echo not wanted; exit 1; }"]`;
  sandbox.agent("echo a > a.txt", `operations.test.run = ${check}\nreview.checks = ["test"]`);
  assert.equal(await sandbox.run("--attempts", "1"), 3);
  const { page } = await openBoard(t, sandbox, "task/a?tab=checks");
  await waitForText(region(page, "Check results for the latest work"), "not wanted");
});

test("the board can neither start a second runner nor stop one started in a terminal", async (t) => {
  const sandbox = sandboxWithEndlessWorker(t);
  const { page } = await openBoard(t, sandbox);
  await button(page, "Run").click();
  sandbox.run();
  await waitForText(page, "Still thinking");
  assert.match(await confirmExpectingError(page, "Start the agents"), /Another runner/);
  await page.keyboard.press("Escape");
  assert.equal(await button(page, "Stop").count(), 0);
});

test("a run halts at its budget, and can be started again from its inbox item", async (t) => {
  const sandbox = sandboxWithEndlessWorker(t);
  const { page } = await openBoard(t, sandbox);
  await button(page, "Run").click();
  await page.getByLabel("Budget in US dollars").fill("0");
  await confirm(page, "Start the agents");
  await waitForText(inboxItem(page, "Feature"), "Halted");
  assert.equal(sandbox.state("a"), "assigned");
  await button(inboxItem(page, "Feature"), "Run").click();
  assert.equal(await page.getByLabel("Budget in US dollars").inputValue(), "0");
  await page.getByLabel("Budget in US dollars").fill("");
  await confirm(page, "Start the agents");
  await waitForText(region(page, "At work"), "Still thinking");
});

test("a final review that keeps failing is shown, and Run adds a task for its findings", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent(`cat > /dev/null
    test "$AGENTFLOW_ROLE" = worker && { echo more >> a.txt; exit; }
    test -n "$AGENTFLOW_TASK_ID" -o -e "$HOME/satisfied" && decision=pass || decision=rework
    echo "{\\"decision\\": \\"$decision\\", \\"reason\\": \\"Check the edges.\\"}"`);
  assert.equal(await sandbox.run("--final-review"), 3);
  const { page } = await openBoard(t, sandbox, "review/d");
  await waitForText(region(page, "Final review"), "Asked for changes");
  await waitForText(region(page, "Final review"), "Check the edges.");

  sandbox.write(sandbox.dir, { satisfied: "" });
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await waitForText(region(page, "Final review"), "Passed");
  assert.equal(sandbox.git("show", "feat/d:a.txt"), "more\nmore\nmore\nmore");
});

test("the Inbox shows a run that is waiting for a usage limit to reset, and the cost so far", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  // A stand-in for Claude Code: it does the first task, and reports a usage limit on the second.
  sandbox.write(sandbox.dir, {
    claude: `cat > /dev/null
      result() { echo "{\\"type\\": \\"result\\", \\"subtype\\": \\"success\\", $1}"; }
      if [ "$AGENTFLOW_TASK_ID" = b ]; then result '"is_error": true, "result": "Claude AI usage limit reached"'; exit 1; fi
      if [ "$AGENTFLOW_ROLE" = worker ]; then echo a > a.txt; fi
      echo '{"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Read", "input": {"file_path": "a.txt"}}]}}'
      result '"is_error": false, "total_cost_usd": 0.25, "result": "{\\"decision\\": \\"pass\\", \\"reason\\": \\"Fine.\\"}"'`,
  });
  const run = JSON.stringify(["bash", join(sandbox.dir, "claude")]);
  sandbox.configure(
    `execution.enabled = true\nruntimes.claude = { enabled = true, run = ${run} }\n`,
  );
  sandbox.run("--wait-out", "1h");
  const { page, visit } = await openBoard(t, sandbox);
  await waitForText(
    page.locator(".notice", { hasText: "A run is waiting to retry after an error" }),
    /usage limit[^]*try again in/,
  );
  await waitForText(region(page, "Progress"), "$0.50");
  await visit("timeline/d");
  await waitForText(page.locator(".span", { hasText: "Waiting out an outage" }), "usage limit");

  await visit("task/a?tab=log");
  const { width, height } = await region(page, "Log").getByText("Read(a.txt)").boundingBox();
  assert.ok(width > 10 * height, "each tool call should be shown as one full-width line");
});

test("the Inbox shows the landing queue while the checks run", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const check = `["sh", "-c", "while test -e $HOME/pause; do sleep 0.05; done"]`;
  sandbox.configure(`operations.test.run = ${check}\nreview.checks = ["test"]\n`);
  sandbox.submit("a", { "a.txt": "a\n" });
  sandbox.write(sandbox.dir, { pause: "" });
  const { page, visit } = await openBoard(t, sandbox, "task/a");
  await button(page, "Pass").click();
  await button(page, "Pass and land").click();
  await button(page, "Hide").click();
  await waitForText(page.locator(".toasts"), "Pass this task: still working");
  await visit("inbox");
  await waitForText(region(page, "Landing queue"), "Task a");

  sandbox.remove("pause");
  await waitForText(page, "The work has landed");
  assert.equal(sandbox.git("show", "feat/d:a.txt"), "a");
});
