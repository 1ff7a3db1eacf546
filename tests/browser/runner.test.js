// The board beside a real `agentflow run`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { button, commentOn, confirm, diffFile, need, openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const PLAN = `# Greeting

Greet people **warmly**.

## Task greet: Write the greeting
`;

/** It asks once, writes what it was told to, and resolves conflicts. It waits while the file for its role exists. */
const AGENT = `
briefing=$(cat)
echo "Reading the briefing as $AGENTFLOW_ROLE"
test -n "$AGENTFLOW_TASK_ID" && hold=$AGENTFLOW_ROLE || hold=final
while test -e "$HOME/hold-$hold"; do sleep 0.05; done
if [ "$AGENTFLOW_ROLE" = reviewer ]; then echo '{"decision": "pass", "reason": "It reads well."}'; exit; fi
if grep -q '<<<<<<<' README.md; then echo "Bonjour, all!" > README.md; exit; fi
case $briefing in
  *"README.md:1"*) echo "Bonjour!" > README.md ;;
  *"In French."*) echo "Bonjour" > README.md; echo "Wrote **one** line." ;;
  *) echo '{"question": "In which language?"}' ;;
esac
`;

test("a feature goes from a run to main on the board alone, with a question, a rework and a conflict", async (t) => {
  const world = new World(t);
  world.call("project_init", { project_id: "p", workdir: world.repo });
  world.agent(AGENT, 'operations.lint.run = ["true"]\nreview.checks = ["lint"]');
  world.write(world.dir, { "plan.md": PLAN, "hold-worker": "", "hold-reviewer": "", "hold-final": "" });
  const ended = world.run("--plan", join(world.dir, "plan.md"), "--stay");
  const { page, visit } = await openBoard(t, world);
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

  world.commitTo("main", { "README.md": "hello, all\n" });
  await visit("review/greeting");
  await sees(region(page, "Goal").locator("strong"), "warmly");
  await sees(page, "It conflicts with main");
  await button(page, "Sync now").click();
  await confirm(page, "Sync");
  world.remove("hold-final");
  assert.equal(await ended, 0);

  await sees(page, "It merges cleanly into main");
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

test("the Inbox shows a limit being waited out, and what the agents have cost", async (t) => {
  const world = new World(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  // A stand-in for Claude Code: it does the first task, and then has used up its quota.
  world.write(world.dir, {
    claude: `cat > /dev/null
      result() { echo "{\\"type\\": \\"result\\", \\"subtype\\": \\"success\\", $1}"; }
      if [ "$AGENTFLOW_TASK_ID" = b ]; then result '"is_error": true, "result": "Claude AI usage limit reached"'; exit 1; fi
      if [ "$AGENTFLOW_ROLE" = worker ]; then echo a > a.txt; fi
      result '"is_error": false, "total_cost_usd": 0.25, "result": "{\\"decision\\": \\"pass\\", \\"reason\\": \\"Fine.\\"}"'`,
  });
  const run = JSON.stringify(["bash", join(world.dir, "claude")]);
  world.configure(`execution.enabled = true\nruntimes.claude = { enabled = true, run = ${run} }\n`);
  world.run("--wait-out", "1h");
  const { page } = await openBoard(t, world);
  await sees(page.locator(".notice", { hasText: "A run is waiting out a fault" }), /usage limit[^]*tries again in/);
  await sees(region(page, "Progress"), "$0.50");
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
