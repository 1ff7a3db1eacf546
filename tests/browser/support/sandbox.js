// The test fixture: a temporary home directory, database and git repository, with helpers that run
// the real agentflow binary in them. Each tool call runs in a new process.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const BINARY = process.env.AGENTFLOW_BINARY;

/** Returns the definition of a task for `Sandbox.plan`. */
export const task = (task_id, fields = {}) => ({
  task_id,
  title: `Task ${task_id}`,
  assigned_worker: "dev",
  ...fields,
});

export class Sandbox {
  dir = realpathSync(mkdtempSync(join(tmpdir(), "agentflow-browser-")));
  repo = join(this.dir, "repo");
  /** Every port that this sandbox's server has listened on. */
  ports = [];
  env = {
    PATH: process.env.PATH,
    HOME: this.dir,
    TMPDIR: this.dir,
    AGENTFLOW_DB_PATH: join(this.dir, "agentflow.db"),
    GIT_CONFIG_NOSYSTEM: "1",
  };

  /** Creates the sandbox. It is deleted, and its processes are stopped, when the test `t` ends. */
  constructor(t) {
    this.write(this.dir, { ".gitconfig": "[user]\nname = Dev\nemail = dev@example.com\n" });
    this.write(this.repo, { "README.md": "hello\n" });
    this.git("init", "-qb", "main");
    this.commit();
    t.after(async () => {
      if (this.runner?.kill()) await once(this.runner, "exit");
      await this.stop();
      rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  #run(program, args, input) {
    return execFileSync(program, args, {
      cwd: this.repo,
      env: this.env,
      encoding: "utf8",
      input,
    }).trim();
  }

  git(...args) {
    return this.#run("git", args);
  }

  cli(...args) {
    return this.#run(BINARY, args);
  }

  /** Calls an MCP tool and returns its reply. Throws if the call is rejected. */
  call(name, args = {}) {
    const request = JSON.stringify({ method: name, params: args });
    const { result, error } = JSON.parse(this.#run(BINARY, ["file", "-"], request));
    if (error) throw new Error(`${name} was rejected: ${JSON.stringify(error)}`);
    return JSON.parse(result.content[0].text);
  }

  /** Writes `files`, an object of relative paths and their contents, under `dir`. */
  write(dir, files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), text);
    }
  }

  /** Reads a file in the home directory. */
  read(name) {
    return readFileSync(join(this.dir, name), "utf8");
  }

  /** Deletes a file in the home directory. */
  remove(name) {
    rmSync(join(this.dir, name));
  }

  commit(message = "Change") {
    this.git("add", "-A");
    this.git("commit", "-qm", message);
  }

  /**
   * Creates the project `p` with the workers `dev` and `ops`, and the DAG `d` with `tasks` on the
   * branch `feat/d`.
   */
  plan(tasks, title = "Feature") {
    this.call("project_init", { project_id: "p", workdir: this.repo });
    for (const id of ["dev", "ops"])
      this.call("worker_register", { worker_id: id, name: id, prompt_template: "Go." });
    this.call("dag_create", { dag_id: "d", title, branch: "feat/d" });
    this.call("task_create_batch", { dag_id: "d", tasks, brief: true });
    return this;
  }

  /** Commits `toml` as agentflow.toml, and trusts the commands in it. */
  configure(toml) {
    this.write(this.repo, { "agentflow.toml": toml });
    this.commit();
    this.cli("trust", "--yes");
  }

  /**
   * Claims the task, writes `files` and submits it. Returns the reply, whose metadata contains the
   * commit.
   */
  submit(task_id, files, diary = "Done.") {
    const { agent_id, worktree_path } = this.call("task_claim", { task_id });
    this.write(worktree_path, files);
    return this.call("task_transition", {
      task_id,
      agent_id,
      transition: "submit",
      diary,
      commit_message: "Work",
    });
  }

  /** Claims the task, and asks `question` as its agent. */
  ask(task_id, question) {
    const { agent_id } = this.call("task_claim", { task_id });
    this.call("task_ask", { task_id, agent_id, question });
  }

  /** Submits and passes the task, so that its work lands on the DAG's branch. */
  land(task_id, files, diary) {
    this.submit(task_id, files, diary);
    this.transition(task_id, "pass");
  }

  /** Commits directly to a branch, as a user might. */
  commitTo(branch, files, message = "By hand") {
    this.git("checkout", "-q", branch);
    this.write(this.repo, files);
    this.commit(message);
    this.git("checkout", "-q", "main");
  }

  /** Saves a workflow whose steps run in the given order. */
  workflow(workflow_id, nodes) {
    const edges = nodes
      .slice(1)
      .map((node, index) => ({ from: nodes[index].node_id, to: node.node_id }));
    this.call("workflow_save", { workflow: { workflow_id, nodes, edges } });
  }

  /** Configures a shell script as the project's only agent runtime. */
  agent(script, toml = "") {
    this.write(this.dir, { "agent.sh": script });
    const run = JSON.stringify(["sh", join(this.dir, "agent.sh")]);
    this.configure(
      `${toml}\nexecution.enabled = true\nruntimes.script = { enabled = true, run = ${run} }\n`,
    );
  }

  /** Starts `agentflow run`. The returned promise resolves to its exit status. */
  async run(...args) {
    this.runner = spawn(BINARY, ["run", ...args], {
      cwd: this.repo,
      env: this.env,
      stdio: "ignore",
    });
    return (await once(this.runner, "exit"))[0];
  }

  transition(task_id, transition, metadata = {}) {
    return this.call("task_transition", { task_id, transition, metadata });
  }

  state(task_id) {
    return this.call("task_get", { task_id }).state;
  }

  /**
   * Starts `agentflow serve`, on a free port by default. Returns the URLs and the MCP token that it
   * printed.
   */
  async serve(port = 0) {
    const options = { cwd: this.repo, env: this.env, stdio: ["ignore", "pipe", "inherit"] };
    this.server = spawn(BINARY, ["serve", "--port", String(port)], options);
    let output = "";
    for await (const line of createInterface(this.server.stdout)) {
      output += `${line}\n`;
      if (line.includes("Bearer")) break;
    }
    const [, board, mcp, mcpToken] = /Board: (\S+)\s+MCP: +(\S+).*Bearer (\S+)/s.exec(output);
    this.ports.push(new URL(board).port);
    return { board, mcp, mcpToken, port: new URL(board).port };
  }

  /** Stops the server if it is running. */
  async stop() {
    if (this.server?.kill()) await once(this.server, "exit");
    this.server = undefined;
  }
}
