#!/usr/bin/env node
// A stand-in for the GitHub CLI. It keeps one pull request in `~/pull.json`, and uses no network.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const REPOSITORY = "https://github.example/acme/shop";
const file = join(process.env.HOME, "pull.json");
const [command, path, ...flags] = process.argv.slice(2);
const input = flags.includes("--input") ? JSON.parse(readFileSync(0, "utf8")) : undefined;
const pull = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;

function reply() {
  if (command === "repo") return { url: REPOSITORY };
  if (path === "graphql") {
    const branch = pull.head.split(":")[1];
    const headRefOid = execFileSync("git", ["rev-parse", branch], { encoding: "utf8" }).trim();
    const pullRequest = { headRefOid, state: "OPEN", isDraft: pull.draft };
    return { data: { repository: { pullRequest } } };
  }
  if (path.includes("?")) return pull ? [pull] : [];
  const saved = { number: 7, html_url: `${REPOSITORY}/pull/7`, state: "open", ...pull, ...input };
  writeFileSync(file, JSON.stringify(saved));
  return saved;
}

if (flags.includes("--include")) process.stdout.write("HTTP/2.0 200 OK\r\n\r\n");
console.log(JSON.stringify(reply()));
