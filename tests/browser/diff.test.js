// Tests of how diffs are displayed.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  button,
  commentOn,
  confirm,
  diffFile,
  openBoard,
  region,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

test("a diff shows syntax, renames, deletions, sizes, line endings and invisible characters", async (t) => {
  const sandbox = new Sandbox(t);
  sandbox.write(sandbox.repo, {
    "old name.txt": "kept\n".repeat(9),
    "sql.txt": "-- a/comment\nend",
    "gone.txt": "bye\n",
    "ends.txt": "same\n",
    "picture.png": "\0".repeat(2048),
  });
  sandbox.commit();
  sandbox.plan([task("a")]);
  const { worktree_path } = sandbox.call("task_claim", { agent_id: "one" });
  sandbox.git("-C", worktree_path, "mv", "old name.txt", "新 name.txt");
  sandbox.git("-C", worktree_path, "rm", "-q", "gone.txt");
  sandbox.write(worktree_path, {
    "sql.txt": "++ b/other\nif (a\u202e) end",
    "picture.png": "\0\x01",
    "ends.txt": "same\r\n",
    'say "hi".rs': '/* a < b\n   still */ fn main() { "&amp;" }\n',
  });
  sandbox.call("task_transition", {
    task_id: "a",
    transition: "submit",
    diary: "Done.",
    commit_message: "Work",
  });

  const { page } = await openBoard(t, sandbox, "task/a");
  const texts = (path, selector) => diffFile(page, path).locator(selector).allTextContents();
  await waitForText(diffFile(page, "新 name.txt"), "renamed from old name.txt");
  await waitForText(diffFile(page, "gone.txt"), "deleted");
  await waitForText(diffFile(page, "picture.png"), "2.0 KiB → 2 bytes");
  assert.deepEqual(await texts("ends.txt", ".line-end"), ["LF", "CRLF"]);
  assert.deepEqual(await texts("sql.txt", ".add code"), ["++ b/other", "if (aU+202E) end"]);
  await waitForText(diffFile(page, 'say "hi".rs'), "still");
  assert.deepEqual(await texts('say "hi".rs', ".hljs-comment"), ["/* a < b", "   still */"]);
  assert.equal((await texts('say "hi".rs', ".hljs-string")).join(""), '"&amp;"');
});

test("a diff over 4 MiB shows correct totals, and files after the cutoff can be read", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.submit("a", {
    "big.txt": `${"x".repeat(99)}\n`.repeat(50_000),
    "later.txt": "one\ntwo\n",
  });
  const { page } = await openBoard(t, sandbox, "task/a");
  await waitForText(region(page, "Changes").getByRole("heading"), "+50,002");
  await waitForText(diffFile(page, "later.txt"), "two");

  await region(page, "Files").getByRole("button", { name: "big.txt" }).click();
  await button(page, /more lines$/).waitFor();
  assert.equal(await diffFile(page, "big.txt").locator(".diff-line").count(), 1500);
});

test("omitted lines can be expanded, have the right line numbers and accept comments", async (t) => {
  const sandbox = new Sandbox(t);
  const lines = Array.from({ length: 100 }, (_, n) => `old line ${n + 1}\n`);
  sandbox.commitTo("main", { "long.txt": lines.join("") });
  sandbox
    .plan([task("a")])
    .submit("a", { "long.txt": lines.with(79, "changed\n").toSpliced(10, 0, "added\n").join("") });
  const { page } = await openBoard(t, sandbox, "task/a");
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
  assert.match(
    sandbox.call("task_claim").briefing,
    /long\.txt:51[^]*old line 50[^]*This one too\./,
  );
});
