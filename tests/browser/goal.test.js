// Tests of the path from a typed goal to main: plans, amendments, the backlog, the evidence on the
// review page, and the timeline.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  confirm,
  confirmExpectingError,
  diffFile,
  openBoard,
  press,
  region,
  waitForText,
} from "./support/browser.js";
import { GOAL, PLAN, sandboxWithTeam } from "./support/feature.js";

const link = (page, name) => page.getByRole("link", { name, exact: true });
const titles = (sandbox) =>
  sandbox
    .call("task_query")
    .tasks.map(({ title }) => title)
    .sort();

async function startGoal(page, text, { quick = false } = {}) {
  await button(page, "New goal").click();
  await page.getByLabel("What do you want built?").fill(text);
  await page.getByLabel("Quick fix").setChecked(quick);
  await confirm(page, "Start");
}

async function amend(page, text, { quick = false } = {}) {
  await button(page, "Amend").click();
  await page.getByLabel("What should change?").fill(text);
  await page.getByLabel("Quick fix").setChecked(quick);
  await confirm(page, "Amend");
}

async function acceptPlan(page) {
  await button(page, "Accept").click();
  await confirm(page, "Accept and start");
}

test("a typed goal reaches main, with an amendment, a flag and failed evidence on the way", async (t) => {
  const sandbox = sandboxWithTeam(t, { curious: "", "pause-worker": "" });
  const { page } = await openBoard(t, sandbox);
  await startGoal(page, GOAL);
  await waitForText(page, "Per second or per minute?");
  await page.getByLabel("Your answer").fill("Per second.");
  await button(page, "Answer").click();
  await waitForText(region(page, "Tasks"), "The 11th request is refused");
  await page.getByLabel("What should the planner change?").fill("The docs in Markdown, please.");
  await button(page, "Send").click();
  await waitForText(region(page, "Tasks"), "Write the manual");

  await button(page, "Edit").click();
  const editor = page.getByRole("dialog").getByRole("textbox");
  const plan = await editor.inputValue();
  await editor.fill(plan.replace("After: limit", "After: nothing-like-it"));
  assert.match(await confirmExpectingError(page, "Save"), /nothing-like-it/);
  await editor.fill(plan.replace("Count each client's requests", "Count requests"));
  await confirm(page, "Save");
  await region(page, "Tasks").getByText("Count requests", { exact: true }).waitFor();
  assert.deepEqual(titles(sandbox), []);
  await acceptPlan(page);
  assert.deepEqual(titles(sandbox), ["Count requests", "Write the manual"]);

  await amend(page, "Limit by API key, not by IP.");
  await waitForText(page.locator(".planned-task", { hasText: "Limit by API key" }), "New");
  await acceptPlan(page);
  sandbox.remove("pause-worker");
  await link(page, "Review").click();
  await waitForText(page.locator(".notice"), "Halted");
  const requirements = region(page, "Requirements");
  await waitForText(requirements, "Fails on this branch");
  await waitForText(requirements.locator("pre"), "allowed");
  await waitForText(region(page, "Goal"), "Limit by API key, not by IP.");

  sandbox.write(sandbox.dir, { careful: "" });
  await button(page, "Run again").click();
  await confirm(page, "Start the agents");
  await waitForText(requirements, "Passes on this branch, and fails on main");
  await waitForText(requirements, "Not tested");
  await waitForText(region(page, "Summary"), "refuses a client's 11th request");
  const headings = await page.locator(".split > .stack > .panel > h2").allInnerTexts();
  assert.match(headings.join(" "), /^Summary Requirements\s+2 Flags/);

  await diffFile(page, "limit.sh").locator("summary").click();
  await link(requirements, "limit.sh:3").click();
  await waitForText(page.locator(".diff-line:focus"), "-le 10");
  await region(page, "Flags").getByRole("link").click();
  await diffFile(page, "CLAUDE.md").locator(":focus").waitFor();

  await link(page, "Timeline").click();
  const firstRun = region(page, "Run 1");
  for (const text of ["Planner", "Worker", "Check lint", "Your amendment", "Evidence failed"])
    await waitForText(firstRun.locator(".span"), text);
  const { usage } = sandbox.call("dag_report", { dag_id: "rate-limiting" });
  const { agents, input_tokens, cost_usd } = usage.worker;
  assert.equal(input_tokens, agents * 1200);
  const workers = region(page, "All runs").getByRole("row", { name: "Worker" });
  await waitForText(workers, input_tokens.toLocaleString("en"));
  await waitForText(workers, `$${cost_usd.toFixed(2)}`);

  await link(page, "Review").click();
  await button(page, "Merge").click();
  await waitForText(page.getByRole("dialog"), "1 flag: CLAUDE.md");
  await confirm(page, "Merge");
  assert.match(sandbox.git("show", "main:limit.sh"), /-le 10/);
  assert.equal(sandbox.git("show", "main:limit-by.txt"), "key");
  assert.match(
    sandbox.read("briefings"),
    /Asked: Per second or per minute\?\nAnswered: Per second/,
  );
});

test("a quick fix and a quick amendment each become one task, without a planner", async (t) => {
  const sandbox = sandboxWithTeam(t, { careful: "" });
  sandbox.git("branch", "release");
  const { page } = await openBoard(t, sandbox);
  await button(page, "New goal").click();
  await page.getByLabel("What do you want built?").fill("Fix the limit");
  await page.getByLabel("Base branch").fill("missing");
  assert.match(await confirmExpectingError(page, "Start"), /missing does not exist/);
  assert.deepEqual(JSON.parse(sandbox.cli("goal", "list", "--json")), []);
  await page.getByLabel("Base branch").fill("release");
  await page.getByLabel("Quick fix").check();
  await confirm(page, "Start");
  await waitForText(page.locator(".branches"), "→ release");
  await link(page, "Review and merge").waitFor();

  await amend(page, "Mention it too", { quick: true });
  await waitForText(page.locator(".dag-header .legend"), "2 Done");
  assert.deepEqual(titles(sandbox), ["Fix the limit", "Mention it too"]);
  const [{ id: dag_id }] = sandbox.call("dag_list").dags;
  assert.equal(sandbox.call("dag_report", { dag_id }).usage.planner, undefined);
});

test("a plan is accepted only as it was shown, and one that is not accepted loses no words", async (t) => {
  const sandbox = sandboxWithTeam(t);
  const { page, visit } = await openBoard(t, sandbox);
  await startGoal(page, GOAL);
  await button(page, "Accept").click();
  const other = await page.context().newPage();
  await other.goto(page.url());
  await button(other, "Edit").click();
  await other.getByRole("dialog").getByRole("textbox").fill(`${PLAN}\n## Task more: Unseen\n`);
  await confirm(other, "Save");
  await other.close();
  assert.match(await confirmExpectingError(page, "Accept and start"), /has changed/);
  await press(page, "Escape");
  await button(page, "Reject").click();
  await confirm(page, "Reject the plan");
  await waitForText(page.getByRole("group", { name: "G-1" }), "Deferred");

  await button(page, "Start").click();
  await confirm(page, "Start");
  await region(page, "Tasks").waitFor();
  await visit("inbox");
  await waitForText(page, "A plan is waiting for you");
  await sandbox.stop();
  await page.goto(`${(await sandbox.serve()).board}#/p/inbox`);
  await waitForText(region(page, "Unsent drafts"), "## Task limit");
  assert.deepEqual(titles(sandbox), []);
});

test("rejecting a revised plan withdraws the amendment, and keeps its words", async (t) => {
  const sandbox = sandboxWithTeam(t);
  sandbox.cli("plan", GOAL, "--yes");
  const before = titles(sandbox);
  const { page } = await openBoard(t, sandbox, "dag/rate-limiting");
  await amend(page, "Limit by API key.");
  await button(page, "Reject").click();
  await confirm(page, "Reject the plan");
  assert.deepEqual(titles(sandbox), before);
  assert.doesNotMatch(sandbox.call("task_claim").briefing, /by API key/);
  await page.reload();
  await button(page, "Amend").click();
  assert.equal(await page.getByLabel("What should change?").inputValue(), "Limit by API key.");
});

test("a planner's failure is reported, and its goal stays in the backlog", async (t) => {
  const sandbox = sandboxWithTeam(t, { "plan.md": "This is no plan.\n" });
  const { page, visit } = await openBoard(t, sandbox);
  await startGoal(page, GOAL);
  await waitForText(page, "Nothing is planned");
  await visit("backlog");
  await button(page, "Dismiss").click();
  await page.getByText("Nothing is planned").waitFor({ state: "detached" });
  await waitForText(region(page, "Goals"), GOAL);
});

test("goals can be added, ordered, deferred, dropped and answered, and the backlog runs", async (t) => {
  const sandbox = sandboxWithTeam(t, { curious: "", careful: "" });
  const { page } = await openBoard(t, sandbox, "backlog");
  const goal = (id) => page.getByRole("group", { name: id });
  for (const [index, text] of ["Not wanted", "Much later", GOAL].entries()) {
    await page.getByLabel("A goal for later").fill(text);
    await button(page, "Add").click();
    await goal(`G-${index + 1}`).waitFor();
  }
  await button(goal("G-1"), "Drop").click();
  await confirm(page, "Drop the goal");
  await button(goal("G-2"), "Priority").click();
  await page.getByLabel("Defer it").check();
  await confirm(page, "Save");
  await button(goal("G-3"), "Priority").click();
  await page.getByRole("spinbutton").fill("7");
  await confirm(page, "Save");
  const listed = () =>
    JSON.parse(sandbox.cli("goal", "list", "--json")).map(({ id, status }) => `${id} ${status}`);
  assert.deepEqual(listed(), ["G-3 pending", "G-2 deferred"]);

  await button(page, "Run the backlog").click();
  await confirm(page, "Start the agents");
  await goal("G-3").getByLabel("Your answer").fill("Per second.");
  await button(goal("G-3"), "Answer").click();
  await waitForText(goal("G-3"), "Built");
  assert.deepEqual(listed(), ["G-3 promoted", "G-2 deferred"]);
  assert.match(sandbox.git("show", "feat/rate-limiting:limit.sh"), /-le 10/);
});
