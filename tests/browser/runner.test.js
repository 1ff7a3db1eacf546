// The board beside a real `agentflow run`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { button, commentOn, confirm, diffFile, need, openBoard, refusal, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const PLAN = `# Greeting

Greet people **warmly**.

## Task greet: Write the greeting
`;

/** It asks once, writes what it was told to, and resolves conflicts. It waits while the file for its role exists. */
const AGENT = `
briefing=$(cat)
echo "Reading the briefing as $AGENTFLOW_ROLE" >&2
test -n "$AGENTFLOW_TASK_ID" && hold=$AGENTFLOW_ROLE || hold=whole-$AGENTFLOW_ROLE
while test -e "$HOME/hold-$hold"; do sleep 0.05; done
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
  const world = new World(t);
  world.call("project_init", { project_id: "p", workdir: world.repo });
  world.agent(AGENT, 'operations.lint.run = ["true"]\nreview.checks = ["lint"]');
  const holds = ["whole-planner", "worker", "reviewer", "whole-reviewer"].map((role) => [`hold-${role}`, ""]);
  world.write(world.dir, { "plan.md": PLAN, ...Object.fromEntries(holds) });
  const ended = world.run("say hello", "--yes", "--stay");
  const { page, visit } = await openBoard(t, world);
  await region(page, "At work").getByRole("link", { name: "Planner" }).click();
  await sees(region(page, "Log"), "Reading the briefing as planner");

  world.remove("hold-whole-planner");
  await sees(page.locator(".page-head"), "Succeeded");
  await visit("inbox");
  await sees(page, "A run is under way");
  await sees(region(page, "At work"), "Reading the briefing as worker");

  world.remove("hold-worker");
  await sees(need(page, "Write the greeting"), "In which language?");
  await page.getByLabel("Your answer").fill("In French.");
  await button(page, "Answer").click();
  await sees(region(page, "At work"), "Reading the briefing as reviewer");

  await visit("task/greeting-greet");
  await commentOn(page, "README.md", 1, "End with a bang.");
  await button(page, "Rework").click();
  await confirm(page, "Send back");
  world.remove("hold-reviewer");
  await sees(page.locator(".page-head"), "Done");

  await visit("inbox");
  await sees(region(page, "At work"), "Final review: Greeting");
  await sees(page, "Nothing needs you");
  await visit("review/greeting");
  await sees(page, "The final review is still under way");
  await sees(region(page, "Goal"), "say hello");
  await sees(region(page, "Goal").locator("strong"), "warmly");
  assert.doesNotMatch(await region(page, "What the tasks delivered").innerText(), /Output of runtime/);
  world.remove("hold-whole-reviewer");
  assert.equal(await ended, 0);

  world.commitTo("main", { "README.md": "hello, all\n" });
  await sees(page, "It conflicts with main");
  await button(page, "Sync now").click();
  await confirm(page, "Sync");
  await sees(page, "A task is to resolve the conflict");
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await sees(page.locator(".dag-head .legend"), "2 Done");
  await button(page, "Stop").waitFor({ state: "detached" });

  await sees(page, "It merges cleanly into main");
  await sees(region(page, "Final review"), "on this commit");
  await sees(region(page, "Final review"), "It reads well.");
  await sees(diffFile(page, "README.md"), "Bonjour, all!");
  await button(page, "Merge").click();
  await confirm(page, "Merge");
  assert.equal(world.git("show", "main:README.md"), "Bonjour, all!");

  await visit("task/greeting-greet?tab=diary");
  await sees(page.locator(".passage strong"), "one");
  await visit("task/greeting-greet?tab=checks");
  await sees(page.locator(".row", { hasText: "lint" }), "Passed");
  await visit("task/greeting-greet?tab=log");
  await sees(region(page, "Log"), "Reading the briefing as reviewer");
  await visit("activity");
  for (const action of ["Merged", "Run ended", "Sent back", "Answered", "Asked", "Run started"]) {
    await sees(page.locator(".timeline"), action);
  }
});

/** Its worker leaves a file, and then works until it is ended. */
function endless(t) {
  const world = new World(t).plan([task("a")]);
  world.agent('echo begun > a.txt; echo "Still thinking"; sleep 600');
  return world;
}

test("a run is started and stopped from the Inbox, and one that is left ends with the server", async (t) => {
  const world = endless(t);
  const { page, visit } = await openBoard(t, world);
  await button(page.locator(".notice", { hasText: "Work is waiting for a run" }), "Run").click();
  await confirm(page, "Start the agents");
  await sees(region(page, "At work"), "Still thinking");
  await button(page, "Stop").click();
  await confirm(page, "Stop the agents");
  await sees(region(page, "Latest"), "It was interrupted");
  assert.equal(world.state("a"), "assigned");
  await visit("task/a?tab=changes");
  await sees(diffFile(page, "a.txt"), "begun");

  await visit("inbox");
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await sees(region(page, "At work"), "Still thinking");
  await world.stop();
  assert.equal(world.state("a"), "assigned");
});

test("a run is refused if a terminal has started one meanwhile, which the board cannot stop", async (t) => {
  const world = endless(t);
  const { page } = await openBoard(t, world);
  await button(page, "Run").click();
  world.run();
  await sees(page, "Still thinking");
  assert.match(await refusal(page, "Start the agents"), /Another runner/);
  await page.keyboard.press("Escape");
  assert.equal(await button(page, "Stop").count(), 0);
});

test("a run's limit on the cost holds, and the halted DAG is run again from its row", async (t) => {
  const world = endless(t);
  const { page } = await openBoard(t, world);
  await button(page, "Run").click();
  await page.getByLabel("Budget in US dollars").fill("0");
  await confirm(page, "Start the agents");
  await sees(need(page, "Feature"), "Halted");
  assert.equal(world.state("a"), "assigned");
  await button(need(page, "Feature"), "Run").click();
  await confirm(page, "Start the agents");
  await sees(region(page, "At work"), "Still thinking");
});

test("a final review that keeps asking for rework is shown, and its findings get one more task", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.agent(`cat > /dev/null
    test "$AGENTFLOW_ROLE" = worker && { echo more >> a.txt; exit; }
    test -n "$AGENTFLOW_TASK_ID" -o -e "$HOME/content" && decision=pass || decision=rework
    echo "{\\"decision\\": \\"$decision\\", \\"reason\\": \\"Mind the edges.\\"}"`);
  assert.equal(await world.run("--final-review"), 3);
  const { page } = await openBoard(t, world, "review/d");
  await sees(region(page, "Final review"), "Asked for changes");
  await sees(region(page, "Final review"), "Mind the edges.");

  world.write(world.dir, { content: "" });
  await button(page, "Run").click();
  await confirm(page, "Start the agents");
  await sees(region(page, "Final review"), "Passed");
  assert.equal(world.git("show", "feat/d:a.txt"), "more\nmore\nmore\nmore");
});

test("the Inbox shows a limit being waited out, and what the agents have cost", async (t) => {
  const world = new World(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  // A stand-in for Claude Code: it does the first task, and then has used up its quota.
  world.write(world.dir, {
    claude: `cat > /dev/null
      result() { echo "{\\"type\\": \\"result\\", \\"subtype\\": \\"success\\", $1}"; }
      if [ "$AGENTFLOW_TASK_ID" = b ]; then result '"is_error": true, "result": "Claude AI usage limit reached"'; exit 1; fi
      if [ "$AGENTFLOW_ROLE" = worker ]; then echo a > a.txt; fi
      echo '{"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Read", "input": {"file_path": "a.txt"}}]}}'
      result '"is_error": false, "total_cost_usd": 0.25, "result": "{\\"decision\\": \\"pass\\", \\"reason\\": \\"Fine.\\"}"'`,
  });
  const run = JSON.stringify(["bash", join(world.dir, "claude")]);
  world.configure(`execution.enabled = true\nruntimes.claude = { enabled = true, run = ${run} }\n`);
  world.run("--wait-out", "1h");
  const { page, visit } = await openBoard(t, world);
  await sees(page.locator(".notice", { hasText: "A run is waiting out a fault" }), /usage limit[^]*tries again in/);
  await sees(region(page, "Progress"), "$0.50");

  await visit("task/a?tab=log");
  const { width, height } = await region(page, "Log").getByText("Read(a.txt)").boundingBox();
  assert.ok(width > 10 * height, "a tool call is not on a line of its own");
});

test("the Inbox shows the landing queue while the checks run", async (t) => {
  const world = new World(t).plan([task("a")]);
  const check = `["sh", "-c", "while test -e $HOME/hold; do sleep 0.05; done"]`;
  world.configure(`operations.test.run = ${check}\nreview.checks = ["test"]\n`);
  world.submit("a", { "a.txt": "a\n" });
  world.write(world.dir, { hold: "" });
  const { page, visit } = await openBoard(t, world, "task/a");
  await button(page, "Pass").click();
  await button(page, "Pass and land").click();
  await page.keyboard.press("Escape");
  await visit("inbox");
  await sees(region(page, "Landing queue"), "Task a");

  world.remove("hold");
  await sees(page, "The work has landed");
  assert.equal(world.git("show", "feat/d:a.txt"), "a");
});
