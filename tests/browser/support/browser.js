// One Chromium for a test file, and a fresh profile for each test.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

/** Far longer than anything should take, so that only a hang fails a test on a busy machine. */
const PATIENCE_MS = 120_000;

const onPath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "Install Chromium, or set CHROMIUM to the path of one.");
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/**
 * Serves the world and opens its board at `path`, such as `task/a`. The test fails if the page throws, opens an alert,
 * breaks its content security policy or asks any other server for anything.
 */
export async function openBoard(t, world, path = "", options = {}) {
  const served = await world.serve();
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => world.ports.includes(new URL(request.url()).port) || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${served.board}#/p/${path}`);
  await page.locator("main").waitFor();
  const visit = (to) => page.evaluate((hash) => location.assign(hash), `#/p/${to}`);
  return { page, served, visit };
}

/** Waits until `text` can be seen within `scope`. */
export const sees = (scope, text) => scope.getByText(text).first().waitFor();

export const region = (page, name) => page.getByRole("region", { name, exact: true });

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** Presses the dialog's button, and waits until what it asks for has been done. */
export async function confirm(page, verb) {
  await button(page.getByRole("dialog"), verb).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Presses the dialog's button, and gives the refusal that follows. */
export async function refusal(page, verb) {
  await button(page.getByRole("dialog"), verb).click();
  const notice = page.getByRole("dialog").locator("[role=alert] .notice");
  await notice.waitFor();
  const text = await notice.innerText();
  assert.doesNotMatch(text, /ask the user|\b[a-z]+_[a-z]+ \{|Call [a-z]+_/i, "it speaks to an agent");
  return text;
}

/** The item of the Inbox that is about `title`. */
export const need = (page, title) => region(page, "Needs you").locator(".need-item", { hasText: title });

export const diffFile = (page, path) => page.locator(".diff-file", { has: page.getByText(path, { exact: true }) });

/** Drafts a comment on a line of the diff. */
export async function commentOn(page, path, line, text) {
  await button(diffFile(page, path), `Comment on line ${line}`).click();
  await page.getByLabel(`Comment on ${path}:${line}`).fill(text);
  await button(page, "Done").click();
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}
