"""What every agent CLI must do with a goal: plan it, build it, and review the whole."""

from __future__ import annotations

import json
import re
import threading
from typing import Any

from case import RunCase, in_turn, worktree_in
from standin import Conversation, Move, Say, StandIn

GOAL = "Greet in English and in French, and say goodbye"
# It drops the goodbye, for the final review to find.
PLAN = """# Greetings

Greet in two languages.

## Task en: Write en.txt
Files: en.txt

## Task fr: Write fr.txt
Files: fr.txt
"""
PLANNER, FINAL_REVIEW = "## How to cut it", "This is the final review"


def verdict(decision: str, reason: str) -> Say:
    return Say(f"I have read it.\n```json\n{json.dumps({'decision': decision, 'reason': reason})}\n```")


class AnyRuntime(RunCase):
    def setUp(self) -> None:
        super().setUp()
        (self.world.repo / "Makefile").write_text("test:\n\t@echo the check ran\n")
        self.world.run("git", "add", "-A")
        self.world.run("git", "commit", "-qm", "Add a check")
        self.world.run("agentflow", "init", "--yes", "--runtime", self.cli.name)

    def team(self, talk: Conversation) -> Move:
        """The planner and the final reviewer first try to write, and go on when they cannot."""
        meddle = self.cli.shell("touch meddled.txt")
        if not talk.has_tools:
            return Say("A title")
        if PLANNER in talk.prompt:
            # Asked again, a model does not repeat what it has said.
            return Say("I gave it above.") if "Write fr.txt" in str(talk.request) else in_turn(meddle, Say(PLAN))(talk)
        if FINAL_REVIEW in talk.prompt:
            whole_diff = re.findall(r"`(git diff [^`]+)`", talk.prompt)[-1]
            is_whole = "+in bye" in "".join(talk.results)
            closing = verdict("pass", "All is there.") if is_whole else verdict("rework", "Write bye.txt too.")
            return in_turn(meddle, self.cli.shell(whole_diff), closing)(talk)
        if "## Decide" in talk.prompt:
            return verdict("pass", "Ok.")
        name = "bye" if "Write bye.txt too." in talk.prompt else re.findall(r"# Task \S+: Write (\w+)", talk.prompt)[0]
        return in_turn(self.cli.write(f"{worktree_in(talk)}/{name}.txt", f"in {name}"), Say("Done."))(talk)

    def assert_built_once(self, result: Any, events: str) -> None:
        self.assertEqual((result["result"], result["dag_id"]), ("done", "greetings"), events)
        self.assertEqual(len(self.world.call("dag_list")["dags"]), 1)
        tasks = sorted(task["id"] for task in self.world.call("task_query")["tasks"])
        self.assertEqual(tasks, ["greetings-en", "greetings-findings", "greetings-fr"], events)

    def kill_during(self, sign: str) -> None:
        """Kills the run while the model is thinking about a briefing that has `sign` in it."""
        asked, killed = threading.Event(), threading.Event()

        def slow(talk: Conversation) -> Move:
            if talk.has_tools and sign in talk.prompt:
                asked.set()
                killed.wait()
            return self.team(talk)

        with StandIn(slow) as model, self.start(model, GOAL) as runner:
            while not asked.wait(0.2):
                self.assertIsNone(runner.poll())
            runner.kill()
            killed.set()

    def test_a_sentence_becomes_a_merged_branch(self) -> None:
        result, events, heard = self.drive(self.team, GOAL, "--attempts=1")
        self.assert_built_once(result, events)
        self.assertTrue(all(GOAL in talk.prompt for talk in heard if talk.has_tools and FINAL_REVIEW in talk.prompt))
        self.assertIn("All is there.", self.world.run("agentflow", "dag", "report"))
        self.world.run("agentflow", "dag", "merge")
        files = self.world.run("git", "ls-tree", "--name-only", "main").split()
        self.assertEqual(files, ["Makefile", "bye.txt", "en.txt", "fr.txt"])


class BuiltInRuntime(AnyRuntime):
    def test_a_run_killed_during_planning_goes_on(self) -> None:
        self.kill_during(PLANNER)
        self.assert_built_once(*self.drive(self.team, GOAL, "--attempts=1")[:2])
        self.assertNotIn("planner", self.world.run("git", "worktree", "list"))

    def test_a_run_killed_during_the_final_review_goes_on(self) -> None:
        self.kill_during(FINAL_REVIEW)
        result, events, heard = self.drive(self.team, GOAL, "--attempts=1")
        self.assert_built_once(result, events)
        repeated = [talk.prompt for talk in heard if re.search(rf"{PLANNER}|# Task greetings-(en|fr):", talk.prompt)]
        self.assertEqual(repeated, [])
