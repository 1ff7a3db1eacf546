import assert from "node:assert/strict";
import { test } from "node:test";

import { button, commentOn, confirm, diffFile, openBoard, region, sees } from "./support/browser.js";
import { World, task } from "./support/world.js";

test("a diff shows syntax, renames, deletions, sizes, line ends, and characters that would hide code", async (t) => {
  const world = new World(t);
  world.write(world.repo, {
    "old name.txt": "kept\n".repeat(9),
    "sql.txt": "-- a/comment\nend",
    "gone.txt": "bye\n",
    "ends.txt": "same\n",
    "picture.png": "\0".repeat(2048),
  });
  world.commit();
  world.plan([task("a")]);
  const { worktree_path } = world.call("task_claim", { agent_id: "one" });
  world.git("-C", worktree_path, "mv", "old name.txt", "新 name.txt");
  world.git("-C", worktree_path, "rm", "-q", "gone.txt");
  world.write(worktree_path, {
    "sql.txt": "++ b/other\nif (a\u202e) end",
    "picture.png": "\0\x01",
    "ends.txt": "same\r\n",
    'say "hi".rs': '/* a < b\n   still */ fn main() { "&amp;" }\n',
  });
  world.call("task_transition", { task_id: "a", transition: "submit", diary: "Done.", commit_message: "Work" });

  const { page } = await openBoard(t, world, "task/a");
  const texts = (path, selector) => diffFile(page, path).locator(selector).allTextContents();
  await sees(diffFile(page, "新 name.txt"), "renamed from old name.txt");
  await sees(diffFile(page, "gone.txt"), "deleted");
  await sees(diffFile(page, "picture.png"), "2.0 KiB → 2 bytes");
  assert.deepEqual(await texts("ends.txt", ".line-end"), ["LF", "CRLF"]);
  assert.deepEqual(await texts("sql.txt", ".add code"), ["++ b/other", "if (aU+202E) end"]);
  await sees(diffFile(page, 'say "hi".rs'), "still");
  assert.deepEqual(await texts('say "hi".rs', ".hljs-comment"), ["/* a < b", "   still */"]);
  assert.equal((await texts('say "hi".rs', ".hljs-string")).join(""), '"&amp;"');
});

test("a diff past 4 MiB has true totals, and each later file can be read", async (t) => {
  const world = new World(t).plan([task("a")]);
  world.submit("a", { "big.txt": `${"x".repeat(99)}\n`.repeat(50_000), "later.txt": "one\ntwo\n" });
  const { page } = await openBoard(t, world, "task/a");
  await sees(region(page, "Changes").getByRole("heading"), "+50,002");
  await sees(diffFile(page, "later.txt"), "two");

  await region(page, "Files").getByRole("button", { name: "big.txt" }).click();
  await button(page, /more lines$/).waitFor();
  assert.equal(await diffFile(page, "big.txt").locator(".diff-line").count(), 1500);
});

test("the lines between and after the changes unfold, with their old and new numbers, and take comments", async (t) => {
  const world = new World(t);
  const lines = Array.from({ length: 100 }, (_, n) => `old line ${n + 1}\n`);
  world.commitTo("main", { "long.txt": lines.join("") });
  world.plan([task("a")]).submit("a", { "long.txt": lines.with(79, "changed\n").toSpliced(10, 0, "added\n").join("") });
  const { page } = await openBoard(t, world, "task/a");
  for (const place of ["before line 78", "before line 38", "before line 8", "that follow"]) {
    await button(page, `Show the lines ${place}`).click();
    await button(page, `Show the lines ${place}`).waitFor({ state: "detached" });
  }
  const rows = await page.locator(".diff-line.same").allInnerTexts();
  const numbers = Array.from({ length: 100 }, (_, n) => n + 1).filter((old) => old !== 80);
  assert.deepEqual(
    rows.map((row) => row.replace(/\s+/g, " ")),
    numbers.map((old) => `${old} ${old > 10 ? old + 1 : old} old line ${old}`),
  );
  assert.equal(await page.locator(".diff-line.hunk").count(), 0);

  await commentOn(page, "long.txt", 51, "This one too.");
  await button(page, "Rework").click();
  await confirm(page, "Send back");
  assert.match(world.call("task_claim").briefing, /long\.txt:51[^]*old line 50[^]*This one too\./);
});
