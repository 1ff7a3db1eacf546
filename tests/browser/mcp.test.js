// Tests the server's MCP endpoint over HTTP with the official TypeScript client.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { Sandbox, task } from "./support/sandbox.js";

test("the official SDK's client completes a task over /mcp, across a restart of the server", async (t) => {
  const sandbox = new Sandbox(t).plan([task("a")]);
  const { mcp, mcpToken, port } = await sandbox.serve();
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${mcpToken}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(mcp), { requestInit }));
  t.after(() => client.close());
  async function call(name, args) {
    const { content, isError } = await client.callTool({ name, arguments: args });
    assert.ok(!isError, content[0].text);
    return JSON.parse(content[0].text);
  }

  assert.ok((await client.listTools()).tools.some(({ name }) => name === "task_claim"));
  const { agent_id, worktree_path } = await call("task_claim", {});
  sandbox.write(worktree_path, { "a.txt": "over HTTP\n" });

  await sandbox.stop();
  await sandbox.serve(port);
  await call("task_transition", {
    task_id: "a",
    agent_id,
    transition: "submit",
    diary: "Done.",
    commit_message: "Add",
  });
  const reviewer = (await call("task_claim", { role: "reviewer" })).agent_id;
  const { landing } = await call("task_transition", {
    task_id: "a",
    agent_id: reviewer,
    transition: "pass",
  });
  assert.equal(landing.status, "landed");
  assert.equal(sandbox.git("show", "feat/d:a.txt"), "over HTTP");
});
