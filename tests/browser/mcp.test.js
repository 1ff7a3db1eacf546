import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { World, task } from "./support/world.js";

test("the official SDK's client delivers a task over /mcp, across a restart of the server", async (t) => {
  const world = new World(t).plan([task("a")]);
  const { mcp, mcpToken, port } = await world.serve();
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
  world.write(worktree_path, { "a.txt": "over HTTP\n" });

  await world.stop();
  await world.serve(port);
  await call("task_transition", {
    task_id: "a",
    agent_id,
    transition: "submit",
    diary: "Done.",
    commit_message: "Add",
  });
  const reviewer = (await call("task_claim", { role: "reviewer" })).agent_id;
  const { landing } = await call("task_transition", { task_id: "a", agent_id: reviewer, transition: "pass" });
  assert.equal(landing.status, "landed");
  assert.equal(world.git("show", "feat/d:a.txt"), "over HTTP");
});
