// Helpers that drive the board in Chromium. Each test file shares one browser, and each test gets a
// fresh browser profile.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

/** Much longer than any step should take, so that a slow machine does not fail a test. */
const TIMEOUT_MS = 120_000;

const onPath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "Install Chromium, or set CHROMIUM to the path of one.");
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/**
 * Starts the sandbox's server and opens the board at `path`, such as `task/a`. The test fails if
 * the page throws an error, opens an alert, violates its content security policy or sends a request
 * to any other server.
 */
export async function openBoard(t, sandbox, path = "", options = {}) {
  const served = await sandbox.serve();
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  page.on(
    "console",
    (message) => /Content.Security.Policy/.test(message.text()) && problems.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      sandbox.ports.includes(new URL(request.url()).port) || problems.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(`${served.board}#/p/${path}`);
  await page.locator("main").waitFor();
  const visit = (to) => page.evaluate((hash) => location.assign(hash), `#/p/${to}`);
  return { page, served, visit };
}

/** Waits until `text` is visible within `scope`. */
export const waitForText = (scope, text) => scope.getByText(text).first().waitFor();

export const region = (page, name) => page.getByRole("region", { name, exact: true });

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/**
 * Clicks the dialog's confirm button, and waits until the action has succeeded and the dialog has
 * closed.
 */
export async function confirm(page, verb) {
  await button(page.getByRole("dialog"), verb).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/**
 * Clicks the dialog's confirm button, and returns the error that the dialog then shows. Also
 * asserts that the error is written for a person, with no tool calls in its hint.
 */
export async function confirmExpectingError(page, verb) {
  await button(page.getByRole("dialog"), verb).click();
  const notice = page.getByRole("dialog").locator("[role=alert] .notice");
  await notice.waitFor();
  const text = await notice.innerText();
  assert.doesNotMatch(
    text,
    /ask the user|\b[a-z]+_[a-z]+ \{|Call [a-z]+_/i,
    "the error is written for an agent, not for a person",
  );
  return text;
}

/** Locates the inbox item whose text contains `title`. */
export const inboxItem = (page, title) =>
  region(page, "Needs you").locator(".inbox-item", { hasText: title });

export const diffFile = (page, path) =>
  page.locator(".diff-file", { has: page.getByText(path, { exact: true }) });

/** Writes a draft comment on a line of the diff. */
export async function commentOn(page, path, line, text) {
  await button(diffFile(page, path), `Comment on line ${line}`).click();
  await page.getByLabel(`Comment on ${path}:${line}`).fill(text);
  await button(page, "Done").click();
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}
