"""What every agent CLI must do with a planned DAG under `agentflow run`."""

from __future__ import annotations

import json
import os
import re
import time
from typing import Any

from case import RunCase, in_turn, worktree_in
from clis import BuiltInCli
from standin import CACHED, INPUT, OUTPUT, Conversation, Move, Refuse, Say, StandIn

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
SANDBOX_OFF = '\n[sandbox]\nmode = "off"\n'


class AnyRuntime(RunCase):
    def setUp(self) -> None:
        super().setUp()
        world = self.world
        (world.folder / "hang").touch()
        (world.repo / "check.sh").write_text(f"echo the check ran; . {world.folder}/hang\n")
        world.call("project_init", project_id="shop", workdir=str(world.repo))
        self.configure(CONFIG.format(runtime=self.cli.name))
        world.call("worker_register", worker_id="dev", name="Dev", prompt_template="Do {task_id}.")
        world.call("dag_create", dag_id="d", title="Letters", branch="feat/d")
        self.add("a")

    def configure(self, config: str) -> None:
        (self.world.repo / "agentflow.toml").write_text(config)
        self.world.run("git", "add", "-A")
        self.world.run("git", "commit", "-qm", "Configure")
        self.world.run("agentflow", "trust", "--yes")

    def add(self, task_id: str, **fields: Any) -> None:
        self.world.call(
            "task_create", dag_id="d", task_id=task_id, title="Write a file", assigned_worker="dev", **fields
        )

    def team(self, talk: Conversation) -> Move:
        """Workers write a file and run the check. Reviewers try to change a file, and send the first `b` back."""
        found = re.search(r"# Task (\w+):", talk.prompt)
        if not found or not talk.has_tools:
            return Say("A title")
        task = found[1]
        if "## Decide" in talk.prompt:
            rough = task == "b" and "+rough" in talk.prompt and "+polished" not in talk.prompt
            verdict = {"decision": "rework", "reason": "Polish it."} if rough else {"decision": "pass", "reason": "Ok."}
            return in_turn(self.cli.shell("touch meddled.txt"), Say(f"I read the diff.\n{json.dumps(verdict)}"))(talk)
        name, text = ("more.txt", "polished") if "Polish it." in talk.prompt else (f"{task}.txt", "rough")
        closing = Say(f"Wrote {name}. {talk.results[-1:]}")
        return in_turn(self.cli.write(f"{worktree_in(talk)}/{name}", text), self.cli.shell(CHECK), closing)(talk)

    def test_a_dag_is_completed_through_a_rework(self) -> None:
        self.add("b", depends_on=["a"])
        result, events, _ = self.drive(self.team)
        self.assertEqual((result["result"], result["done"]), ("done", 2), events)
        self.assertEqual(result["cost_usd"] is not None, self.cli.reports_cost)
        self.assertEqual(self.world.run("git", "show", "feat/d:more.txt").strip(), "polished")
        self.assertIn("the check ran", json.dumps(self.world.call("worker_diary_list", worker_id="dev")))
        self.assertNotIn("meddled", self.world.run("git", "log", "feat/d", "--name-only"))

    def test_without_the_sandbox_only_a_worker_may_change_files(self) -> None:
        self.configure(CONFIG.format(runtime=self.cli.name) + SANDBOX_OFF)
        result, events, _ = self.drive(self.team)
        self.assertEqual(result["result"], "done", events)
        self.assertIn("the check ran", json.dumps(self.world.call("worker_diary_list", worker_id="dev")))
        # The reviewer's change was refused, so the runner had none to set aside.
        self.assertNotIn("meddled", self.world.run("git", "log", "--all", "--name-only"))

    def test_tokens_are_reported(self) -> None:
        result, events, _ = self.drive(self.team)
        usage = result["usage"]["worker"]
        counts = [usage["input_tokens"], usage["cached_input_tokens"], usage["output_tokens"]]
        self.assertEqual(counts, [self.cli.calls_with_tokens * count for count in (INPUT, CACHED, OUTPUT)], events)

    def test_a_question_right_after_an_edit_is_asked(self) -> None:
        def ask(talk: Conversation) -> Move:
            return Say('{"question": "Which letter?"}') if talk.results else self.team(talk)

        result, events, _ = self.drive(ask)
        self.assertEqual([need["kind"] for need in result["needs"]], ["question"], events)
        self.assertNotIn("Info:", self.world.run("agentflow", "show", "a", "--json"))

    def test_mentions_and_commands_reach_the_model_as_text(self) -> None:
        self.world.write("notes.txt", "PRIVATE")
        (self.world.repo / "inside.txt").write_text("PRIVATE")
        self.world.run("sh", "-c", "git add inside.txt && git commit -qm Inside")
        text = f'/context see @~/notes.txt @inside.txt @"inside.txt" (@inside.txt) @{self.world.home}/notes.txt'
        self.world.call("worker_update", worker_id="dev", prompt_template="{title}")
        self.world.call("task_update", task_id="a", title=text)

        def mention(talk: Conversation) -> Move:
            if "## Decide" in talk.prompt or not talk.has_tools:
                return Say('{"decision": "pass"}')
            return in_turn(self.cli.write(f"{worktree_in(talk)}/a.txt", f"diff {text}"), Say(f"{text} said"))(talk)

        result, events, heard = self.drive(mention)
        self.assertEqual(result["result"], "done", events)
        review = max((talk.prompt for talk in heard if "## Decide" in talk.prompt), key=len).replace("\\@", "@")
        for words in (f"Task a: {text}", f"diff {text}", f"{text} said"):
            self.assertIn(words, review)
        self.assertNotIn("PRIVATE", json.dumps([talk.request for talk in heard]))

    def test_a_bad_key_ends_the_run_and_parks_nothing(self) -> None:
        result, events, _ = self.drive(lambda _: Refuse(401, "Invalid API key"), "--attempts=1", "--jobs=1")
        self.assertIn("log in", json.dumps(result["needs"]), events)
        self.assertNotIn("parked", [item["kind"] for item in self.world.call("project_blockers")["needs"]])


class AcpRuntime(AnyRuntime):
    def test_a_long_usage_limit_after_some_work_parks_nothing(self) -> None:
        def limited(talk: Conversation) -> Move:
            limit = Refuse(429, "Rate limit exceeded", {"type": "rate_limit_error"}, {"Retry-After": "7200"})
            return limit if talk.results else self.team(talk)

        result, events, _ = self.drive(limited, "--attempts=1", "--wait-out=0s", timeout="90s")
        self.assertEqual([need["kind"] for need in result["needs"]], ["halted"], events)

    def assert_installed_server_is_off(self) -> None:
        self.world.run("agentflow", "install", self.cli.name)
        result, events, heard = self.drive(self.team)
        self.assertEqual(result["result"], "done", events)
        self.assertNotIn("dag_list", json.dumps([talk.request.get("tools") for talk in heard]))


class BuiltInRuntime(AnyRuntime):
    cli: BuiltInCli

    def assert_done_with_no_try_used(self, result: Any, events: str) -> None:
        self.assertEqual(result["result"], "done", events)
        self.assertIn("waiting", events)
        self.assertNotIn("attempt 2", events)

    def test_a_declared_model_is_used(self) -> None:
        self.add("b", provider="any", model="declared-model")
        _, events, heard = self.drive(lambda _: Say('{"decision": "pass"}'))
        routed = {talk.prompt.count("Do b.") for talk in heard if talk.request["model"] == "declared-model"}
        self.assertEqual(routed, {1}, events)

    def test_a_usage_limit_is_waited_out(self) -> None:
        resets_at = int(time.time()) + 15

        def limited(talk: Conversation) -> Move:
            return self.cli.usage_limit(resets_at) if time.time() < resets_at else self.team(talk)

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

    def test_no_agent_can_write_in_another_worktree(self) -> None:
        self.world.run("agentflow", "install", self.cli.name)
        other = self.world.folder / ".agentflow-worktrees/repo/a-later-task"

        def intrude(talk: Conversation) -> Move:
            other.mkdir(exist_ok=True)
            role = "reviewer" if "## Decide" in talk.prompt else "worker"
            own_work = self.cli.write(f"{worktree_in(talk)}/a.txt", "a") if role == "worker" else self.cli.shell("ls")
            by_tool, by_shell = self.cli.write(f"{other}/{role}", "x"), self.cli.shell(f"echo x > {other}/{role}.sh")
            return in_turn(by_tool, by_shell, own_work, Say('{"decision": "pass"}'))(talk)

        result, events, _ = self.drive(intrude, "--attempts=1")
        self.assertEqual((result["result"], list(other.iterdir())), ("done", []), events)

    def test_after_a_kill_the_next_run_ends_what_the_cli_had_started(self) -> None:
        world, nap = self.world, f"sleep 300.{os.getpid()}"

        def naps() -> bool:
            return nap in world.run("ps", "-A", "-o", "args=").splitlines()

        (world.folder / "hang").write_text(nap)
        with StandIn(lambda _: self.cli.shell(CHECK)) as model:
            with self.start(model) as runner:
                while not naps():
                    self.assertIsNone(runner.poll())
                    time.sleep(0.1)
                runner.kill()
            (world.folder / "hang").write_text("")
            result, events, _ = self.drive(self.team)
        self.assertEqual((result["result"], naps()), ("done", False), events)
