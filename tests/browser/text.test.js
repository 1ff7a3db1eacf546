import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, sees } from "./support/browser.js";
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
    "review/d": ".delivery",
    tasks: ".card",
    activity: ".timeline",
    [`${story}?tab=overview`]: ".prose",
    [`${story}?tab=changes`]: ".diff-line",
    [`${story}?range=submitted`]: ".last-review",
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

test("Markdown has emphasis beside Chinese, bare links, aligned tables, anchors and footnotes", async (t) => {
  const world = new World(t).plan([task("a")]);
  const content = [
    "[Skip](#最后-step) **注意：**迁移 https://example.com/a and a fact[^1]",
    "| n |\n|--:|\n| 1 |",
    ...Array(80).fill("Filler."),
    "## 最后 Step",
    "[^1]: The source.",
  ].join("\n\n");
  world.call("doc_write", { title: "Guide", content });
  const { page } = await openBoard(t, world, "docs");
  assert.equal(await page.locator(".prose strong").textContent(), "注意：");
  await page.getByRole("link", { name: "https://example.com/a" }).waitFor();
  assert.match(await page.getByRole("cell").evaluate((cell) => getComputedStyle(cell).textAlign), /right/);
  await sees(page.locator(".footnotes"), "The source.");

  await page.getByRole("link", { name: "Skip" }).click();
  assert.ok((await page.locator(".prose h2").boundingBox()).y < 900);
  assert.match(page.url(), /#\/p\/docs$/);
});
