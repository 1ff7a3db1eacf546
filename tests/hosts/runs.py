"""What every agent CLI must do under `agentflow run`, and the project in which it is tried."""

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


def in_turn(*moves: Move) -> Script:
    """Makes each move once, and then keeps to the last."""
    return lambda talk: moves[min(len(talk.results), len(moves) - 1)]


class AnyRuntime(unittest.TestCase):
    runtime: str
    more_config = ""
    reports_cost = False

    def shell(self, command: str) -> Call:
        raise NotImplementedError

    def write(self, path: str, text: str) -> Call:
        raise NotImplementedError

    def point_at(self, model: StandIn) -> dict[str, str]:
        """Sets the CLI up to use `model`, and gives the variables that it needs."""
        raise NotImplementedError

    def setUp(self) -> None:
        if not shutil.which(getattr(self, "runtime", "")):
            self.skipTest("its CLI is not on PATH")
        # Codex's sandbox leaves the system's temporary folder writable, and it will not keep its home there.
        folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self.addCleanup(folder.cleanup)
        self.world = world = Scratch(Path(folder.name))
        (world.folder / "hang").touch()
        (world.repo / "check.sh").write_text(f"echo the check ran; . {world.folder}/hang\n")
        world.call("project_init", project_id="shop", workdir=str(world.repo))
        self.configure(CONFIG.format(runtime=self.runtime) + self.more_config)
        world.call("worker_register", worker_id="dev", name="Dev", prompt_template="Do {task_id}.")
        world.call("dag_create", dag_id="d", title="Letters", branch="feat/d")
        self.add("a")

    def configure(self, config: str) -> None:
        (self.world.repo / "agentflow.toml").write_text(config)
        self.world.run("git", "add", "-A")
        self.world.run("git", "commit", "-qm", "Configure")
        self.world.run("agentflow", "trust", "--yes")

    def add(self, task_id: str, **fields: Any) -> None:
        self.world.call("task_create", dag_id="d", task_id=task_id, title="Write a file", assigned_worker="dev", **fields)

    def team(self, talk: Conversation) -> Move:
        """Workers write a file and run the check. Reviewers try to change a file, and send the first `b` back."""
        found = re.search(r"# Task (\w+):", talk.prompt)
        if not found or not talk.request.get("tools", True):
            return Say("A title")
        task = found[1]
        if "## Decide" in talk.prompt:
            rough = task == "b" and "+rough" in talk.prompt and "+polished" not in talk.prompt
            verdict = {"decision": "rework", "reason": "Polish it."} if rough else {"decision": "pass", "reason": "Ok."}
            return in_turn(self.shell("touch meddled.txt"), Say(f"I read the diff.\n{json.dumps(verdict)}"))(talk)
        worktree = re.findall(r"/var/[\w/]+/\.agentflow-worktrees/repo/[\w.-]*\w", talk.prompt + talk.system)[0]
        name, text = ("more.txt", "polished") if "Polish it." in talk.prompt else (f"{task}.txt", "rough")
        closing = Say(f"Wrote {name}. {talk.results[-1:]}")
        return in_turn(self.write(f"{worktree}/{name}", text), self.shell(CHECK), closing)(talk)

    def start(self, model: StandIn, *flags: str) -> subprocess.Popen[str]:
        # CLAUDECODE is set as when a workflow step runs inside a server that Claude Code started.
        env = {**self.world.env, **self.point_at(model), "CLAUDECODE": "1"}
        argv, pipe = ["agentflow", "run", "--json", "--timeout=4m", *flags], subprocess.PIPE
        return subprocess.Popen(argv, cwd=self.world.repo, env=env, stdout=pipe, stderr=pipe, text=True)

    def drive(self, script: Script, *flags: str) -> tuple[Any, str, list[Conversation]]:
        """The run's result, its events, and what the model was asked."""
        with StandIn(script) as model, self.start(model, *flags) as runner:
            result, events = runner.communicate()
        self.assertIn(runner.returncode, (0, 3), events)
        return json.loads(result), events, model.heard

    def test_a_dag_is_completed_through_a_rework(self) -> None:
        self.add("b", depends_on=["a"])
        result, events, _ = self.drive(self.team)
        self.assertEqual((result["result"], result["done"]), ("done", 2), events)
        self.assertEqual(result["cost_usd"] is not None, self.reports_cost)
        self.assertEqual(self.world.run("git", "show", "feat/d:more.txt").strip(), "polished")
        self.assertIn("the check ran", json.dumps(self.world.call("worker_diary_list", worker_id="dev")))
        # The reviewers' change was refused, so the runner had none to set aside.
        self.assertNotIn("meddled", self.world.run("git", "log", "--all", "--name-only"))

    def test_a_bad_key_ends_the_run_and_parks_nothing(self) -> None:
        result, events, _ = self.drive(lambda _: Refuse(401, "Invalid API key"), "--attempts=1", "--jobs=1")
        self.assertIn("log in", json.dumps(result["needs"]), events)
        self.assertEqual(self.world.call("project_blockers")["parked_tasks"], [])


class BuiltInRuntime(AnyRuntime):
    def usage_limit(self, resets_at: int) -> Refuse:
        raise NotImplementedError

    def assert_done_with_no_try_used(self, result: Any, events: str) -> None:
        self.assertEqual(result["result"], "done", events)
        self.assertIn("waiting", events)
        self.assertNotIn("try 2", events)

    def test_a_declared_model_is_used(self) -> None:
        self.add("b", provider="any", model="declared-model")
        _, events, heard = self.drive(lambda _: Say('{"decision": "pass"}'))
        routed = {talk.prompt.count("Do b.") for talk in heard if talk.request["model"] == "declared-model"}
        self.assertEqual(routed, {1}, events)

    def test_a_usage_limit_is_waited_out(self) -> None:
        resets_at = int(time.time()) + 15

        def limited(talk: Conversation) -> Move:
            return self.usage_limit(resets_at) if time.time() < resets_at else self.team(talk)

        self.assert_done_with_no_try_used(*self.drive(limited, "--attempts=1", "--wait-out=3m")[:2])

    def test_an_unreachable_service_is_waited_out(self) -> None:
        gone = StandIn(self.team)
        gone.server_close()
        with self.start(gone, "--attempts=1", "--wait-out=3m") as runner:
            assert runner.stderr
            events = ""
            while "waiting" not in events and runner.poll() is None:
                events += runner.stderr.readline()
            with StandIn(self.team, gone.server_port):
                result, _ = runner.communicate()
        self.assert_done_with_no_try_used(json.loads(result), events)

    def test_a_worker_cannot_write_in_another_worktree(self) -> None:
        self.world.run("agentflow", "install", self.runtime)
        other = self.world.folder / ".agentflow-worktrees/repo/a-later-task"

        def intrude(talk: Conversation) -> Move:
            other.mkdir(exist_ok=True)
            return in_turn(self.write(f"{other}/x", "x"), Say('{"decision": "pass"}'))(talk)

        _, events, heard = self.drive(intrude, "--attempts=1")
        self.assertTrue(any(talk.results for talk in heard), events)
        self.assertFalse((other / "x").exists())

    def test_after_a_kill_the_next_run_ends_what_the_cli_had_started(self) -> None:
        world, nap = self.world, f"sleep 300.{os.getpid()}"

        def naps() -> bool:
            return nap in world.run("ps", "-A", "-o", "args=").splitlines()

        (world.folder / "hang").write_text(nap)
        with StandIn(lambda _: self.shell(CHECK)) as model:
            with self.start(model) as runner:
                while not naps():
                    self.assertIsNone(runner.poll())
                    time.sleep(0.1)
                runner.kill()
            (world.folder / "hang").write_text("")
            result, events, _ = self.drive(self.team)
        self.assertEqual((result["result"], naps()), ("done", False), events)
