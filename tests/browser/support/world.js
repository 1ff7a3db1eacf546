// A scratch home, database and repository, with `agentflow serve` on a free port. Every tool call is a process of its own.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const BINARY = process.env.AGENTFLOW_BINARY;

export const task = (task_id, more = {}) => ({ task_id, title: `Task ${task_id}`, assigned_worker: "dev", ...more });

export class World {
  dir = realpathSync(mkdtempSync(join(tmpdir(), "agentflow-browser-")));
  repo = join(this.dir, "repo");
  /** Each that it has been served on. */
  ports = [];
  env = {
    PATH: process.env.PATH,
    HOME: this.dir,
    TMPDIR: this.dir,
    AGENTFLOW_DB_PATH: join(this.dir, "agentflow.db"),
    GIT_CONFIG_NOSYSTEM: "1",
  };

  /** It is cleared away when the test `t` ends. */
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
    return execFileSync(program, args, { cwd: this.repo, env: this.env, encoding: "utf8", input }).trim();
  }

  git(...args) {
    return this.#run("git", args);
  }

  cli(...args) {
    return this.#run(BINARY, args);
  }

  call(name, args = {}) {
    const request = JSON.stringify({ method: name, params: args });
    const { result, error } = JSON.parse(this.#run(BINARY, ["file", "-"], request));
    if (error) throw new Error(`${name} was refused: ${JSON.stringify(error)}`);
    return JSON.parse(result.content[0].text);
  }

  write(dir, files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), text);
    }
  }

  remove(name) {
    rmSync(join(this.dir, name));
  }

  commit(message = "Change") {
    this.git("add", "-A");
    this.git("commit", "-qm", message);
  }

  /** Project `p` with the workers `dev` and `ops`, and `tasks` in the DAG `d` on `feat/d`. */
  plan(tasks, title = "Feature") {
    this.call("project_init", { project_id: "p", workdir: this.repo });
    for (const id of ["dev", "ops"]) this.call("worker_register", { worker_id: id, name: id, prompt_template: "Go." });
    this.call("dag_create", { dag_id: "d", title, branch: "feat/d" });
    this.call("task_create_batch", { dag_id: "d", tasks, brief: true });
    return this;
  }

  configure(toml) {
    this.write(this.repo, { "agentflow.toml": toml });
    this.commit();
    this.cli("trust", "--yes");
  }

  /** Claims the task, writes `files` and submits. Gives the reply, whose metadata holds the commit. */
  submit(task_id, files, diary = "Done.") {
    const { agent_id, worktree_path } = this.call("task_claim", { task_id });
    this.write(worktree_path, files);
    return this.call("task_transition", { task_id, agent_id, transition: "submit", diary, commit_message: "Work" });
  }

  /** Takes the task through to its DAG's branch. */
  land(task_id, files, diary) {
    this.submit(task_id, files, diary);
    this.transition(task_id, "pass");
  }

  /** Commits straight to a branch, as a person might. */
  commitTo(branch, files, message = "By hand") {
    this.git("checkout", "-q", branch);
    this.write(this.repo, files);
    this.commit(message);
    this.git("checkout", "-q", "main");
  }

  /** Saves a workflow whose steps follow one another. */
  workflow(workflow_id, nodes) {
    const edges = nodes.slice(1).map((node, at) => ({ from: nodes[at].node_id, to: node.node_id }));
    this.call("workflow_save", { workflow: { workflow_id, nodes, edges } });
  }

  /** Makes the shell script the one runtime. */
  agent(script, toml = "") {
    this.write(this.dir, { "agent.sh": script });
    const run = JSON.stringify(["sh", join(this.dir, "agent.sh")]);
    this.configure(`${toml}\nexecution.enabled = true\nruntimes.script = { enabled = true, run = ${run} }\n`);
  }

  /** Starts `agentflow run`, and settles with its exit status. */
  async run(...args) {
    this.runner = spawn(BINARY, ["run", ...args], { cwd: this.repo, env: this.env, stdio: "ignore" });
    return (await once(this.runner, "exit"))[0];
  }

  transition(task_id, transition, metadata = {}) {
    return this.call("task_transition", { task_id, transition, metadata });
  }

  state(task_id) {
    return this.call("task_get", { task_id }).state;
  }

  async serve(port = 0) {
    const options = { cwd: this.repo, env: this.env, stdio: ["ignore", "pipe", "inherit"] };
    this.server = spawn(BINARY, ["serve", "--port", String(port)], options);
    let said = "";
    for await (const line of createInterface(this.server.stdout)) {
      said += `${line}\n`;
      if (line.includes("Bearer")) break;
    }
    const [, board, mcp, mcpToken] = /Board: (\S+)\s+MCP: +(\S+).*Bearer (\S+)/s.exec(said);
    this.ports.push(new URL(board).port);
    return { board, mcp, mcpToken, port: new URL(board).port };
  }

  async stop() {
    if (this.server?.kill()) await once(this.server, "exit");
    this.server = undefined;
  }
}
