// Tests that text from users and agents is never treated as HTML, and that Markdown is rendered.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openBoard, waitForText } from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script>"'><a href="javascript:alert(3)">x</a>`;
const MARKDOWN = `${MARKUP}\n\n[click](javascript:alert(4)) ![picture](/assets/logo.svg)`;

test("HTML and javascript: links are shown as plain text on every page", async (t) => {
  const id = "<i>/../?#%</i>";
  const fields = {
    title: MARKUP,
    description: MARKDOWN,
    acceptance_criteria: [MARKUP],
    tags: [MARKUP],
  };
  const sandbox = new Sandbox(t).plan([task(id, fields)], MARKUP);
  sandbox.submit(id, { "<b>.html": "first\n" });
  sandbox.transition(id, "rework", { reason: MARKUP, actor: MARKUP });
  sandbox.submit(id, { "<b>.html": `${MARKDOWN}\n` }, MARKDOWN);
  sandbox.call("doc_write", { title: MARKUP, section: MARKUP, content: MARKDOWN });
  sandbox.call("worker_handbook_write", {
    worker_id: "dev",
    knowledge: [{ topic: MARKUP, content: MARKDOWN }],
  });

  const { page, visit } = await openBoard(t, sandbox);
  const taskPath = `task/${encodeURIComponent(id)}`;
  const selectorByPage = {
    inbox: ".badged",
    "dag/d": ".node",
    "review/d": ".task-summary",
    tasks: ".card",
    activity: ".timeline",
    [`${taskPath}?tab=overview`]: ".prose",
    [`${taskPath}?tab=changes`]: ".diff-line",
    [`${taskPath}?range=submitted`]: ".last-review",
    [`${taskPath}?tab=history`]: "blockquote",
    [`${taskPath}?tab=diary`]: ".passage",
    "search?q=onerror": ".row",
    docs: "nav[aria-label=Docs] + .reader .prose",
    handbooks: "nav[aria-label=Handbooks] + .reader .prose",
    diaries: "nav[aria-label=Diaries] + .reader .prose",
  };
  for (const [path, selector] of Object.entries(selectorByPage)) {
    await visit(path);
    await waitForText(page.locator(`main ${selector}`), MARKUP);
    assert.equal(
      await page.locator('main :is(img, script, i, a:not([href^="#/"]))').count(),
      0,
      path,
    );
  }
  await waitForText(page, "click (javascript:alert(4))");
});

test("Markdown renders bold Chinese text, bare links, aligned tables, anchors and footnotes", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const content = [
    "[Skip](#最后-step) **注意：**迁移 https://example.com/a and a fact[^1]",
    "| n |\n|--:|\n| 1 |",
    ...Array(80).fill("Filler."),
    "## 最后 Step",
    "[^1]: The source.",
  ].join("\n\n");
  sandbox.call("doc_write", { title: "Guide", content });
  const { page } = await openBoard(t, sandbox, "docs");
  assert.equal(await page.locator(".prose strong").textContent(), "注意：");
  await page.getByRole("link", { name: "https://example.com/a" }).waitFor();
  assert.match(
    await page.getByRole("cell").evaluate((cell) => getComputedStyle(cell).textAlign),
    /right/,
  );
  await waitForText(page.locator(".footnotes"), "The source.");

  await page.getByRole("link", { name: "Skip" }).click();
  assert.ok((await page.locator(".prose h2").boundingBox()).y < 900);
  assert.match(page.url(), /#\/p\/docs$/);
});
