// Tests of opening and watching a pull request. The remote is a bare repository in the sandbox.

import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import {
  button,
  confirm,
  confirmExpectingError,
  openBoard,
  press,
  waitForText,
} from "./support/browser.js";
import { Sandbox, task } from "./support/sandbox.js";

/** Returns a sandbox with a remote, a stand-in for `gh`, and a finished DAG that adds `files`. */
function readyToPush(t, files) {
  const sandbox = new Sandbox(t).plan([task("a")]);
  sandbox.agent("exit 1");
  const bin = join(sandbox.dir, "bin");
  mkdirSync(bin);
  symlinkSync(fileURLToPath(new URL("support/gh.js", import.meta.url)), join(bin, "gh"));
  sandbox.env.PATH = bin + delimiter + sandbox.env.PATH;
  sandbox.git("clone", "-q", "--bare", ".", "../remote.git");
  sandbox.git("remote", "add", "origin", join(sandbox.dir, "remote.git"));
  sandbox.land("a", files);
  return sandbox;
}

const pushed = (sandbox) => sandbox.git("ls-remote", "origin", "feat/d").split("\t")[0];

test("a pull request is opened with the commit that the page showed, and can be watched", async (t) => {
  const sandbox = readyToPush(t, { "a.txt": "a\n" });
  const { page, visit } = await openBoard(t, sandbox, "review/d");
  await button(page, "Open a PR").click();
  sandbox.commitTo("feat/d", { "late.txt": "not shown\n" });
  await confirmExpectingError(page, "Push");
  assert.equal(pushed(sandbox), "");
  await press(page, "Escape");

  await waitForText(page.locator(".diff"), "not shown");
  await button(page, "Open a PR").click();
  await page.getByLabel("Open it as a draft").check();
  await confirm(page, "Push");
  assert.equal(pushed(sandbox), sandbox.git("rev-parse", "feat/d"));
  const { draft, body } = JSON.parse(sandbox.read("pull.json"));
  assert.ok(draft && body.includes("Task a"));
  await waitForText(page, "Pull request #7 waits for CI and reviewers");

  await button(page, "Update the PR").click();
  await page.getByLabel("Watch it").check();
  await confirm(page, "Push");
  await visit("inbox");
  await waitForText(page, "Pull request #7 is a draft");
  await button(page, "Stop watching").click();
  await confirm(page, "Stop the agents");
  await waitForText(page, "Nothing is watching it");
});

test("a change to CI is pushed only after its flag has been shown", async (t) => {
  const sandbox = readyToPush(t, { ".github/workflows/ci.yml": "on: push\n" });
  const { page } = await openBoard(t, sandbox, "review/d");
  await button(page, "Open a PR").click();
  assert.match(await confirmExpectingError(page, "Push"), /ci\.yml/);
  assert.equal(pushed(sandbox), "");
  await button(page, "Continue").click();
  await waitForText(page.getByRole("dialog").locator(".caution"), "ci.yml");
  await confirm(page, "Push anyway");
  assert.equal(pushed(sandbox), sandbox.git("rev-parse", "feat/d"));
});
