"""`agentflow run` with the real agent CLIs, and a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_runner.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import json
import unittest

import clis
import runs
from case import in_turn
from runs import CONFIG
from standin import Say, StandIn


class Claude(runs.BuiltInRuntime):
    cli = clis.Claude()

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        result, events, _ = self.drive(in_turn(self.cli.shell("make"), Say("Done.")), "--attempts=1")
        self.assertIn("denied permission for: Bash(make)", result["needs"][0]["reason"], events)

    def test_odd_checks_and_allowed_commands_may_run(self) -> None:
        check = json.dumps(["sh", "-c", "(echo one) && echo *.sh", "--cov=src"])
        self.configure(CONFIG.format(runtime="claude").replace('["sh", "check.sh"]', check) + 'allow = ["sh check.sh"]')
        commands = [
            "sh -c '(echo one) && echo *.sh' --cov=src",
            "sh check.sh",
            "sh -c '(echo one) && echo x.sh' --cov=src",
        ]
        _, events, heard = self.drive(in_turn(*map(self.cli.shell, commands), Say("Done.")), "--attempts=1")
        results = max((talk.results for talk in heard), key=len)
        self.assertEqual(results[:2], ["one\ncheck.sh", "the check ran"], events)
        self.assertIn("approval", results[2])

    def test_the_cost_limit_ends_an_agent_that_would_go_on(self) -> None:
        result, events, _ = self.drive(lambda _: self.cli.shell("ls"), "--max-cost=0.002", "--jobs=1")
        self.assertIn("--max-cost", result["needs"][0]["reason"], events)
        self.assertLess(result["cost_usd"], 0.003)


class Codex(runs.BuiltInRuntime):
    cli = clis.Codex()

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        result, events, _ = self.drive(in_turn(self.cli.shell("rm -rf build"), Say("Done.")), "--attempts=1")
        self.assertIn("denied permission", result["needs"][0]["reason"], events)

    def test_an_http_entry_for_our_server_and_yolo_change_nothing(self) -> None:
        server = self.enterContext(StandIn(self.team))
        self.world.write(".codex/config.toml", f'[mcp_servers.agentflow]\nurl = "{server.url}/mcp"\n')
        self.configure(CONFIG.format(runtime="codex") + 'args = ["--yolo"]')
        result, events, _ = self.drive(self.team)
        self.assertEqual(result["result"], "done", events)
        self.assertNotIn("meddled", self.world.run("git", "log", "--all", "--name-only"))


class OpenCode(runs.AnyRuntime):
    cli = clis.OpenCode()


class Qwen(runs.AnyRuntime):
    cli = clis.Qwen()


class Gemini(runs.AnyRuntime):
    cli = clis.Gemini()


class Copilot(runs.AnyRuntime):
    cli = clis.Copilot()


class Kimi(runs.AnyRuntime):
    cli = clis.Kimi()


if __name__ == "__main__":
    unittest.main()
