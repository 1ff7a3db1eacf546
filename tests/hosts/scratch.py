"""A scratch home and repository in which the real hosts and agentflow run, apart from the user's own."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.home, self.repo, temp = self.folder / "home", self.folder / "repo", self.folder / "tmp"
        for made in (self.home, self.repo, temp):
            made.mkdir()
        binary = Path(os.environ["AGENTFLOW_BIN"]).resolve()
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(temp),
            "PATH": f"{binary.parent}{os.pathsep}{os.environ['PATH']}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        self.write(".gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n")
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "Start")

    def write(self, name: str, text: str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(self, *argv: str, stdin: str = "") -> str:
        """Runs a command in the repository. It must succeed."""
        done = subprocess.run(
            argv, cwd=self.repo, env=self.env, input=stdin, capture_output=True, text=True, timeout=300, check=False
        )
        if done.returncode != 0:
            raise AssertionError(f"{argv} exited {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return done.stdout

    def call(self, tool: str, **arguments: Any) -> Any:
        return json.loads(self.run("agentflow", "call", tool, json.dumps(arguments)))

    def plan_one_task(self, **init: str) -> None:
        """The project `shop`, with the task `greet` ready in the DAG `hello`."""
        self.call("project_init", project_id="shop", workdir=str(self.repo), **init)
        self.call("worker_register", worker_id="dev", name="Dev", prompt_template="Do {task_id}.")
        self.call("dag_create", dag_id="hello", title="Hello", execution_branch="feat/hello")
        self.call("task_create", dag_id="hello", task_id="greet", title="Write hello.txt", assigned_worker="dev")
