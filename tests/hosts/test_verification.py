"""The final review and `[roles]` with each real agent CLI, and a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_verification.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import json
import unittest

import clis
from case import RunCase, in_turn, worktree_in
from standin import MODELS, Conversation, Move, Say

CONFIG = """
[operations.install]
run = ["sh", "-c", "echo world > installed"]

[worktree]
setup = ["install"]

[execution]
enabled = true

[runtimes.{runtime}]
enabled = true

[roles.planner]
model = "{planner}"

[roles.worker]
model = "{worker}"

[roles.reviewer]
model = "{reviewer}"
"""
# The feature works only in a checkout in which the setup has run.
FEATURE, GREETING = "printf 'hello '; cat installed", "hello world"
EVIDENCE = f"sh greet.sh | grep '{GREETING}'"


def role_of(talk: Conversation) -> str:
    signs = {"## How to cut it": "planner", "This is the final review": "final review", "## Decide": "reviewer"}
    return next((role for sign, role in signs.items() if sign in talk.prompt), "worker")


class Shared:
    """The class in here is only a base, and this wrapper keeps unittest from running it."""

    class AnyRuntime(RunCase):
        def setUp(self) -> None:
            super().setUp()
            world = self.world
            self.models = dict(zip(("planner", "worker", "reviewer"), MODELS, strict=True))
            (world.repo / ".gitignore").write_text("installed\n")
            (world.repo / "agentflow.toml").write_text(CONFIG.format(runtime=self.cli.name, **self.models))
            world.call("project_init", project_id="shop", workdir=str(world.repo))
            world.run("sh", "-c", "git add -A && git commit -qm Configure && agentflow trust --yes")

        def team(self, talk: Conversation) -> Move:
            """The final reviewer runs the feature, and gives what it printed as the summary."""
            if not talk.has_tools:
                return Say("A title")
            role = role_of(talk)
            if role == "planner":
                return Say("# Greeting\n\n## Task greet: Write greet.sh\n")
            if role == "worker":
                return in_turn(self.cli.write(f"{worktree_in(talk)}/greet.sh", FEATURE), Say("Done."))(talk)
            if role == "reviewer":
                return Say('{"decision": "pass"}')
            requirements = [{"requirement": "It greets", "command": EVIDENCE}]
            verdict = {"decision": "pass", "summary": "".join(talk.results), "requirements": requirements}
            return in_turn(self.cli.shell("sh greet.sh"), Say(json.dumps(verdict)))(talk)

        def assert_verified(self, *flags: str) -> set[tuple[str, str]]:
            """Runs a goal, checks its report, and gives each role that reached the API, with its model."""
            result, events, heard = self.drive(self.team, "greet the world", "--attempts=1", *flags)
            self.assertEqual(result["result"], "done", events)
            report = json.loads(self.world.run("agentflow", "dag", "report", "--json"))
            self.assertIn(GREETING, report["summary"])
            evidence = [(it["status"], it["output"], it["fails_on_base"]) for it in report["requirements"]]
            self.assertEqual(evidence, [("passed", GREETING, True)])
            return {(role_of(talk), talk.model) for talk in heard if talk.has_tools}

        def test_the_final_reviewer_tries_the_feature_and_each_role_has_its_model(self) -> None:
            wanted = {*self.models.items(), ("final review", self.models["reviewer"])}
            self.assertEqual(self.assert_verified("--final-review"), wanted)

        def test_a_quick_fix_is_verified_by_its_only_reviewer(self) -> None:
            wanted = {("worker", self.models["worker"]), ("final review", self.models["reviewer"])}
            self.assertEqual(self.assert_verified("--quick"), wanted)


class Claude(Shared.AnyRuntime):
    cli = clis.Claude()


class Codex(Shared.AnyRuntime):
    cli = clis.Codex()


class OpenCode(Shared.AnyRuntime):
    cli = clis.OpenCode()


class Qwen(Shared.AnyRuntime):
    cli = clis.Qwen()


class Gemini(Shared.AnyRuntime):
    cli = clis.Gemini()


class Copilot(Shared.AnyRuntime):
    cli = clis.Copilot()


class Kimi(Shared.AnyRuntime):
    cli = clis.Kimi()


if __name__ == "__main__":
    unittest.main()
