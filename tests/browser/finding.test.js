// Finding things: search, filters, projects and the keyboard.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, press, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const searchBox = (page) => page.getByRole("searchbox", { name: "Search", exact: true });
const focused = (page, text) => page.locator(":focus", { hasText: text }).waitFor();

test("docs, handbooks and diaries are rendered, and found by one search", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.call("doc_write", { title: "Other", content: "Nothing here." });
  world.call("doc_write", { title: "Storage", content: "## Tables\n\n| Name |\n|--|\n| 数据库 |" });
  const pitfalls = [{ scenario: "Locks", solution: "Close the 数据库." }, { scenario: "Unrelated" }];
  world.call("worker_handbook_write", { worker_id: "ops", pitfalls });
  world.call("leader_diary_write", { date: "2026-03-04", title: "Chose a 数据库" });

  const { page } = await openBoard(t, world);
  await searchBox(page).fill("数据");
  await sees(region(page, "Diaries"), "2026-03-04");
  assert.equal(await region(page, "Docs").getByRole("link").count(), 1);
  await region(page, "Docs").getByRole("link").click();
  await page.getByRole("cell", { name: "数据库" }).waitFor();
  await page.goBack();
  await region(page, "Handbooks").getByRole("link").click();
  await sees(page.locator(".reader"), "Close the 数据库.");
  assert.equal(await page.locator(".passage").count(), 1);
});

test("search reaches descriptions and all of a handbook, and a hit opens at its marked match", async (t) => {
  const world = new World(t).plan([task("a", { description: "Mind the quokka here." })]);
  const knowledge = [{ topic: "Zoo", content: "Feed it.", source: "wombat.md" }];
  world.call("worker_handbook_write", { worker_id: "ops", scope: "numbat", tech_stack: ["dingo"], knowledge });
  world.call("doc_write", { title: "Long", content: `${"Filler.\n\n".repeat(90)}先做数据\n库迁移` });
  const { page } = await openBoard(t, world);
  const hits = { quokka: "Tasks", wombat: "Handbooks", numbat: "Handbooks", dingo: "Handbooks", 数据库迁移: "Docs" };
  for (const [word, group] of Object.entries(hits)) {
    await searchBox(page).fill(word);
    await sees(region(page, group).locator(".excerpt mark"), word);
  }
  await press(page, "Enter", "Enter");
  assert.ok((await page.locator(".prose mark").boundingBox()).y < 900);
});

test("deleting the open doc leaves the list", async (t) => {
  const world = new World(t).plan([task("a")]);
  for (const title of ["Kept", "Doomed"]) world.call("doc_write", { title, content: "Words." });
  const { page } = await openBoard(t, world, "docs?open=2");
  await sees(page.locator(".reader"), "Doomed");
  world.call("doc_delete", { id: 2 });
  await sees(page, "This entry is gone");
  await page.getByRole("link", { name: "Kept" }).waitFor();
});

test("the filter puts an exact id first and on a narrow screen, and obeys Enter and Esc", async (t) => {
  const others = Array.from({ length: 45 }, (_, n) => task(`t1${n}`, { priority: 5 }));
  const world = new World(t).plan([task("t1"), task("t1-later", { depends_on: ["t10"] }), ...others]);
  const { page } = await openBoard(t, world, "tasks", { viewport: { width: 420, height: 800 } });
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

test("a card keeps the focus when it changes column, and Show in graph marks and focuses its task", async (t) => {
  const world = new World(t).plan([task("a"), task("b", { depends_on: ["a"] })]);
  const { page } = await openBoard(t, world, "tasks");
  await page.getByRole("link", { name: "Task a" }).focus();
  world.call("task_claim");
  await focused(region(page, "Running"), "Task a");

  await press(page, "Enter");
  await page.getByRole("link", { name: "Show in graph" }).click();
  await sees(page.locator(".node[aria-current=true]:focus"), "Task a");
});

test("projects of one name are told apart, arrows only choose among them, and an unknown one is said to be", async (t) => {
  const world = new World(t).plan([task("a")]);
  for (const id of ["twin-1", "twin-2"]) world.call("namespace_create", { id, name: "Twin" });
  const { page } = await openBoard(t, world);
  await press(page, "g", "p", "ArrowDown", "ArrowDown");
  await focused(page, "twin-2");
  assert.match(page.url(), /#\/p\//);
  await press(page, "Enter");
  await page.getByRole("button", { name: "Twin (twin-2)" }).waitFor();

  await page.evaluate(() => location.assign("#/nope/task/a"));
  await sees(page, "No such project");
  assert.match(page.url(), /#\/nope\//);
});

test("a review can be done from the keyboard alone", async (t) => {
  const world = new World(t).plan([task("a"), task("b")]);
  for (const id of ["a", "b"]) world.submit(id, { [`${id}.txt`]: "x\ny\n" });
  const { page } = await openBoard(t, world, "docs");
  await press(page, "g", "i");
  await region(page, "Needs you").waitFor();
  await press(page, "j", "j", "Enter");
  await sees(page.locator(".diff"), "b.txt");
  await press(page, "c", "ArrowDown", "Enter");
  await page.keyboard.type("not y");
  await press(page, "Control+Enter", "r");
  await page.keyboard.type("pax it");
  await press(page, "Control+Enter");
  await sees(page.locator("main .notice"), /pax it\s+b\.txt:2\s+> y\s+not y/);
  assert.deepEqual([world.state("a"), world.state("b")], ["review_pending", "rework_needed"]);

  await press(page, "/");
  await page.keyboard.type("task a");
  await press(page, "Enter");
  await focused(page, "Task a");
});

test("the board follows the system's dark setting until it is switched", async (t) => {
  const { page } = await openBoard(t, new World(t).plan([task("a")]), "", { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.equal(await isDark(), true);
  await page.keyboard.press("t");
  await page.reload();
  await page.locator("main").waitFor();
  assert.equal(await isDark(), false);
});
