import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script>"'><a href="javascript:alert(3)">x</a>`;
const MARKDOWN = `${MARKUP}\n\n[click](javascript:alert(4)) ![picture](/assets/logo.svg)`;

test("markup and javascript: links stay text on every page", async (t) => {
  const id = "<i>/../?#%</i>";
  const fields = { title: MARKUP, description: MARKDOWN, acceptance_criteria: [MARKUP], tags: [MARKUP] };
  const world = new World(t).plan([task(id, fields)], MARKUP);
  world.submit(id, { "<b>.html": "first\n" });
  world.transition(id, "rework", { reason: MARKUP, actor: MARKUP });
  world.submit(id, { "<b>.html": `${MARKDOWN}\n` }, MARKDOWN);
  world.call("doc_write", { title: MARKUP, section: MARKUP, content: MARKDOWN });
  world.call("worker_handbook_write", { worker_id: "dev", knowledge: [{ topic: MARKUP, content: MARKDOWN }] });

  const { page, visit } = await openBoard(t, world);
  const story = `task/${encodeURIComponent(id)}`;
  const places = {
    inbox: ".need",
    "dag/d": ".node",
    tasks: ".card",
    activity: ".timeline",
    [`${story}?tab=overview`]: ".prose",
    [`${story}?tab=changes`]: ".diff-line",
    [`${story}?tab=history`]: "blockquote",
    [`${story}?tab=diary`]: ".passage",
    "search?q=onerror": ".row",
    docs: "nav[aria-label=Docs] + .reader .prose",
    handbooks: "nav[aria-label=Handbooks] + .reader .prose",
    diaries: "nav[aria-label=Diaries] + .reader .prose",
  };
  for (const [path, holder] of Object.entries(places)) {
    await visit(path);
    await sees(page.locator(`main ${holder}`), MARKUP);
    assert.equal(await page.locator('main :is(img, script, i, a:not([href^="#/"]))').count(), 0, path);
  }
  await sees(page, "click (javascript:alert(4))");
});

test("a diff names renamed and binary files, and shows characters that would hide or reorder code", async (t) => {
  const world = new World(t);
  world.write(world.repo, { "old name.txt": "kept\n".repeat(9), "sql.txt": "-- a/comment\nend" });
  world.commit();
  world.plan([task("a")]);
  const { worktree_path } = world.call("task_claim", { agent_id: "one" });
  world.git("-C", worktree_path, "mv", "old name.txt", "新 name.txt");
  world.write(worktree_path, { "sql.txt": "++ b/other\nif (a\u202e) end", "picture.png": "\0\x01" });
  world.call("task_transition", { task_id: "a", transition: "submit", diary: "Done.", commit_message: "Work" });

  const { page } = await openBoard(t, world, "task/a");
  await sees(page, "renamed from old name.txt");
  assert.deepEqual(await page.locator(".diff .path").allTextContents(), ["picture.png", "sql.txt", "新 name.txt"]);
  await sees(page.locator("summary", { hasText: "picture.png" }), "binary");
  assert.deepEqual(await page.locator(".diff-line.add code").allTextContents(), ["++ b/other", "if (aU+202E) end"]);
});

test("docs, handbooks and diaries are rendered, and found by one search", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.call("doc_write", { title: "Other", content: "Nothing here." });
  world.call("doc_write", { title: "Storage", content: "## Tables\n\n| Name |\n|--|\n| 数据库 |" });
  const pitfalls = [{ scenario: "Locks", solution: "Close the 数据库." }, { scenario: "Unrelated" }];
  world.call("worker_handbook_write", { worker_id: "ops", pitfalls });
  world.call("leader_diary_write", { date: "2026-03-04", title: "Chose a 数据库" });

  const { page } = await openBoard(t, world);
  await page.getByRole("searchbox", { name: "Search", exact: true }).fill("数据");
  await sees(region(page, "Diaries"), "2026-03-04");
  assert.equal(await region(page, "Docs").getByRole("link").count(), 1);
  await region(page, "Docs").getByRole("link").click();
  await page.getByRole("cell", { name: "数据库" }).waitFor();
  await page.goBack();
  await region(page, "Handbooks").getByRole("link").click();
  await sees(page.locator(".reader"), "Close the 数据库.");
  assert.equal(await page.locator(".passage").count(), 1);
});
