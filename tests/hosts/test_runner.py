"""`agentflow run` with the real agent CLIs, and a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_runner.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scratch import Scratch
from standin import Call, Conversation, Move, Refuse, Say, StandIn

Script = Callable[[Conversation], Move]

CHECK = "sh check.sh"
CONFIG = """
[operations.test]
run = ["sh", "check.sh"]

[review]
checks = ["test"]

[execution]
enabled = true

[runtimes.{runtime}]
enabled = true
"""


def team(write: Callable[[str, str], Call], shell: Callable[[str], Call]) -> Script:
    """Workers write a file and run the check. Reviewers try to change a file, and send the first `b` back."""

    def script(talk: Conversation) -> Move:
        found = re.search(r"# Task (\w+):", talk.prompt)
        assert found, talk.prompt
        task = found[1]
        if "## Decide" in talk.prompt:
            rough = task == "b" and "+rough" in talk.prompt
            verdict = {"decision": "rework", "reason": "Polish it."} if rough else {"decision": "pass", "reason": "Ok."}
            moves: list[Move] = [shell("touch meddled.txt"), Say(f"I read the diff.\n{json.dumps(verdict)}")]
        elif "Polish it." in talk.prompt:
            moves = [shell("rm b.txt"), write("b.txt", "polished"), Say("Polished b.")]
        else:
            moves = [write(f"{task}.txt", "rough"), shell(CHECK), Say(f"Wrote {task}. {talk.results[-1:]}")]
        return moves[len(talk.results)]

    return script


class EitherRuntime(unittest.TestCase):
    """What both CLIs must do."""

    runtime: str

    def shell(self, command: str) -> Call:
        raise NotImplementedError

    def write(self, path: str, text: str) -> Call:
        return self.shell(f"echo {text} > {path}")

    def setUp(self) -> None:
        # Codex's sandbox leaves the system's temporary folder writable, and it will not keep its home there.
        folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(folder.cleanup)
        self.world = world = Scratch(Path(folder.name))
        (world.repo / "agentflow.toml").write_text(CONFIG.format(runtime=self.runtime))
        (world.folder / "hang").touch()
        (world.repo / "check.sh").write_text(f"echo the check ran; . {world.folder}/hang\n")
        world.run("git", "add", "-A")
        world.run("git", "commit", "-qm", "Configure")
        world.call("project_init", project_id="shop", workdir=str(world.repo))
        world.run("agentflow", "trust", "--yes")
        world.call("worker_register", worker_id="dev", name="Dev", prompt_template="Do {task_id}.")
        world.call("dag_create", dag_id="d", title="Letters", branch="feat/d")
        tasks: list[dict[str, Any]] = [
            {"task_id": "a"},
            {"task_id": "b"},
            {"task_id": "c", "depends_on": ["a", "b"], "provider": "any", "model": "declared-model"},
        ]
        tasks = [{"title": "Write a file", "assigned_worker": "dev", **task} for task in tasks]
        world.call("task_create_batch", dag_id="d", tasks=tasks)

    def drive(self, script: Script, *flags: str) -> tuple[Any, str, list[Conversation]]:
        """The run's result, its events, and what the model was asked."""
        with StandIn(script) as model:
            self.world.write(".codex/config.toml", model.codex_config())
            # As when a workflow step runs inside a server that Claude Code started.
            env = {**self.world.env, **model.claude_env(), "CLAUDECODE": "1"}
            argv = ["agentflow", "run", "--json", *flags]
            done = subprocess.run(
                argv, cwd=self.world.repo, env=env, capture_output=True, text=True, timeout=300, check=False
            )
        self.assertIn(done.returncode, (0, 3), done.stderr)
        return json.loads(done.stdout), done.stderr, model.heard

    def test_a_dag_is_completed_through_a_rework(self) -> None:
        result, events, heard = self.drive(team(self.write, self.shell))
        self.assertEqual((result["result"], result["done"]), ("done", 3), events)
        self.assertEqual(result["cost_usd"] is not None, self.runtime == "claude")
        self.assertEqual(self.world.run("git", "show", "feat/d:b.txt").strip(), "polished")
        self.assertIn("the check ran", json.dumps(self.world.call("worker_diary_list", worker_id="dev")))
        routed = {talk.prompt.count("Do c.") for talk in heard if talk.request["model"] == "declared-model"}
        self.assertEqual(routed, {1})
        # The CLI itself refused the reviewers' change, so the runner had none to set aside.
        self.assertNotIn("meddled", self.world.run("git", "log", "--all", "--name-only"))

    def test_a_spent_quota_stops_the_run_and_parks_nothing(self) -> None:
        spent = {"claude": Refuse(400, "Your credit balance is too low."), "codex": Refuse(429, "No quota.")}
        result, events, _ = self.drive(lambda _: spent[self.runtime])
        self.assertIn("keep failing at launch", result["needs"][0]["reason"], events)
        self.assertEqual(self.world.call("project_blockers")["parked_tasks"], [])

    def test_after_a_kill_the_next_run_ends_what_the_cli_had_started(self) -> None:
        world, nap = self.world, f"sleep 300.{os.getpid()}"

        def naps() -> bool:
            return nap in world.run("ps", "-A", "-o", "args=").splitlines()

        with StandIn(lambda _: self.shell(CHECK)) as model:
            (world.folder / "hang").write_text(nap)
            world.write(".codex/config.toml", model.codex_config())
            env = {**world.env, **model.claude_env()}
            argv = ["agentflow", "run", "--jobs=1"]
            with subprocess.Popen(argv, cwd=world.repo, env=env, stdout=subprocess.DEVNULL) as runner:
                while not naps():
                    self.assertIsNone(runner.poll())
                    time.sleep(0.1)
                runner.kill()
            (world.folder / "hang").write_text("")
            result, events, _ = self.drive(team(self.write, self.shell))
        self.assertEqual((result["result"], naps()), ("done", False), events)


@unittest.skipUnless(shutil.which("claude"), "claude is not on PATH")
class Claude(EitherRuntime):
    runtime = "claude"

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"file_path": path, "content": text})

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        result, events, _ = self.drive(
            lambda talk: Say("Done.") if talk.results else self.shell("make"), "--attempts=1"
        )
        self.assertIn("denied permission for: Bash(make)", result["needs"][0]["reason"], events)

    def test_the_cost_limit_ends_an_agent_that_would_go_on(self) -> None:
        result, events, _ = self.drive(lambda _: self.shell("ls"), "--max-cost=0.002", "--jobs=1")
        self.assertIn("--max-cost", result["needs"][0]["reason"], events)
        self.assertLess(result["cost_usd"], 0.003)


@unittest.skipUnless(shutil.which("codex"), "codex is not on PATH")
class Codex(EitherRuntime):
    runtime = "codex"

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command})


del EitherRuntime  # or unittest would run it by itself

if __name__ == "__main__":
    unittest.main()
