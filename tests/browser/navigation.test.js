// Tests of navigation: search, filters, the project picker, keyboard shortcuts and the theme.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, press, region, waitForText } from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

const searchBox = (page) => page.getByRole("searchbox", { name: "Search", exact: true });
const focused = (page, text) => page.locator(":focus", { hasText: text }).waitFor();

test("docs, handbooks and diaries are rendered, and found by one search", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.call("doc_write", { title: "Other", content: "Nothing here." });
  sandbox.call("doc_write", {
    title: "Storage",
    content: "## Tables\n\n| Name |\n|--|\n| 数据库 |",
  });
  const pitfalls = [
    { scenario: "Locks", solution: "Close the 数据库." },
    { scenario: "Unrelated" },
  ];
  sandbox.call("worker_handbook_write", { worker_id: "ops", pitfalls });
  sandbox.call("leader_diary_write", { date: "2026-03-04", title: "Chose a 数据库" });

  const { page } = await openBoard(t, sandbox);
  await searchBox(page).fill("数据");
  await waitForText(region(page, "Diaries"), "2026-03-04");
  assert.equal(await region(page, "Docs").getByRole("link").count(), 1);
  await region(page, "Docs").getByRole("link").click();
  await page.getByRole("cell", { name: "数据库" }).waitFor();
  await page.goBack();
  await region(page, "Handbooks").getByRole("link").click();
  await waitForText(page.locator(".reader"), "Close the 数据库.");
  assert.equal(await page.locator(".passage").count(), 1);
});

test("search covers descriptions and all handbook fields, and a result opens at its match", async (t) => {
  const sandbox = new Sandbox(t).plan([
    task("a", { description: "Check the quokka here.", acceptance_criteria: ["No emu is left"] }),
  ]);
  const knowledge = [{ topic: "Zoo", content: "Feed it.", source: "wombat.md" }];
  sandbox.call("worker_handbook_write", {
    worker_id: "ops",
    scope: "numbat",
    tech_stack: ["dingo"],
    knowledge,
  });
  sandbox.call("doc_write", {
    title: "Long",
    content: `${"Filler.\n\n".repeat(90)}先做数据\n库**迁移**`,
  });
  const { page } = await openBoard(t, sandbox);
  const hits = {
    quokka: "Tasks",
    emu: "Tasks",
    wombat: "Handbooks",
    numbat: "Handbooks",
    dingo: "Handbooks",
    数据库迁移: "Docs",
  };
  for (const [word, group] of Object.entries(hits)) {
    await searchBox(page).fill(word);
    await waitForText(region(page, group).locator(".excerpt mark"), word);
  }
  await press(page, "Enter", "Enter");
  assert.ok((await page.locator(".prose mark").first().boundingBox()).y < 900);
});

test("the list of docs stays visible when the open doc is deleted", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  for (const title of ["Kept", "Doomed"]) sandbox.call("doc_write", { title, content: "Text." });
  const { page } = await openBoard(t, sandbox, "docs?open=2");
  await waitForText(page.locator(".reader"), "Doomed");
  sandbox.call("doc_delete", { id: 2 });
  await waitForText(page, "This entry no longer exists");
  await page.getByRole("link", { name: "Kept" }).waitFor();
});

test("the filter shows an exact id match first on a narrow screen, and handles Enter and Esc", async (t) => {
  const others = Array.from({ length: 45 }, (_, n) => task(`t1${n}`, { priority: 5 }));
  const sandbox = new Sandbox(t).plan([
    task("t1"),
    task("t1-later", { depends_on: ["t10"] }),
    ...others,
  ]);
  const { page } = await openBoard(t, sandbox, "tasks", { viewport: { width: 420, height: 800 } });
  await press(page, "f");
  await page.keyboard.type("t1");
  await press(page, "Enter");
  await page.locator(':focus[href$="/t1"]').waitFor();
  const { x, width } = await page.locator(".card").first().boundingBox();
  assert.ok(x >= 0 && x + width <= 420);
  assert.match(await page.locator(".card").first().getAttribute("href"), /\/t1$/);

  await press(page, "f", "Escape");
  await region(page, "Running").waitFor();
  assert.equal(await page.getByLabel("Filter tasks").inputValue(), "");
});

test("a card keeps the focus when it changes column, and Show in graph focuses its task", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  const { page } = await openBoard(t, sandbox, "tasks");
  await page.getByRole("link", { name: "Task a" }).focus();
  sandbox.call("task_claim");
  await focused(region(page, "Running"), "Task a");

  await press(page, "Enter");
  await page.getByRole("link", { name: "Show in graph" }).click();
  await waitForText(page.locator(".node[aria-current=true]:focus"), "Task a");
});

test("the picker distinguishes projects with one name, and an unknown project is reported", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  for (const id of ["twin-1", "twin-2"]) sandbox.call("namespace_create", { id, name: "Twin" });
  const { page } = await openBoard(t, sandbox);
  await press(page, "g", "p", "ArrowDown", "ArrowDown");
  await focused(page, "twin-2");
  assert.match(page.url(), /#\/p\//);
  await press(page, "Enter");
  await page.getByRole("button", { name: "Twin (twin-2)" }).waitFor();

  await page.evaluate(() => location.assign("#/nope/task/a"));
  await waitForText(page, "No such project");
  assert.match(page.url(), /#\/nope\//);
});

test("a review can be done from the keyboard alone", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) sandbox.submit(id, { [`${id}.txt`]: "x\ny\n" });
  const { page } = await openBoard(t, sandbox, "docs");
  await press(page, "g", "i");
  await region(page, "Needs you").waitFor();
  await press(page, "j", "j", "Enter");
  await waitForText(page.locator(".diff"), "b.txt");
  await press(page, "c", "ArrowDown", "Enter");
  await page.keyboard.type("not y");
  await press(page, "Control+Enter", "r");
  await page.keyboard.type("pax it");
  await press(page, "Control+Enter");
  await waitForText(page.locator("main .notice"), /pax it\s+b\.txt:2\s+> y\s+not y/);
  assert.deepEqual([sandbox.state("a"), sandbox.state("b")], ["review_pending", "rework_needed"]);

  await press(page, "/");
  await page.keyboard.type("task a");
  await press(page, "Enter");
  await focused(page, "Task a");
});

test("the board follows the system's dark setting until it is switched", async (t) => {
  const { page } = await openBoard(t, new Sandbox(t).plan([task("a")]), "", {
    colorScheme: "dark",
  });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.equal(await isDark(), true);
  await page.keyboard.press("t");
  await page.reload();
  await page.locator("main").waitFor();
  assert.equal(await isDark(), false);
});
