"""`agentflow run` with the real agent CLIs, and a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_runner.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import json
import re
import threading
import time
import unittest

import clis
import runs
from case import in_turn
from runs import CHECK, CONFIG, SANDBOX_OFF
from standin import Call, Conversation, Move, Refuse, Say, StandIn


class Claude(runs.BuiltInRuntime):
    cli = clis.Claude()

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        self.configure(CONFIG.format(runtime="claude") + SANDBOX_OFF)
        result, events, _ = self.drive(in_turn(self.cli.shell("make"), Say("Done.")), "--attempts=1")
        self.assertIn("denied permission for: Bash(make)", result["needs"][0]["reason"], events)

    def test_odd_checks_and_allowed_commands_may_run(self) -> None:
        check = json.dumps(["sh", "-c", "(echo one) && echo *.sh", "--cov=src"])
        config = CONFIG.format(runtime="claude").replace('["sh", "check.sh"]', check)
        self.configure(config + 'allow = ["sh check.sh"]' + SANDBOX_OFF)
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

    def test_a_check_of_three_minutes_ends_neither_a_worker_nor_a_reviewer(self) -> None:
        # The check is slow only for the agents, which have a role.
        (self.world.folder / "hang").write_text('[ -z "$AGENTFLOW_ROLE" ] || sleep 180; echo the check finished')

        def wait_for_check(talk: Conversation) -> Move:
            if "## Decide" not in talk.prompt:
                return self.team(talk)
            return in_turn(self.cli.shell(CHECK), Say('{"decision": "pass"}'))(talk)

        result, events, heard = self.drive(wait_for_check, "--attempts=1", timeout="6m")
        self.assertEqual(result["result"], "done", events)
        finished = ["## Decide" in talk.prompt for talk in heard if "the check finished" in "".join(talk.results)]
        self.assertEqual(finished, [False, True], events)

    def test_timed_out_agents_report_their_cost_and_stay_within_the_limit(self) -> None:
        (self.world.folder / "hang").write_text("sleep 100")
        reply_cost = 0.0003065
        limit = 2.5 * reply_cost
        flags = f"--max-cost={limit}", "--jobs=1", "--attempts=9"
        result, events, heard = self.drive(lambda _: self.cli.shell(CHECK), *flags, timeout="15s")
        self.assertIn("time limit", events)
        self.assertIn("--max-cost", json.dumps(result["needs"]), events)
        self.assertEqual(len(heard), 3, events)
        self.assertAlmostEqual(result["cost_usd"], 3 * reply_cost)

    def test_an_agent_that_times_out_during_a_model_call_reports_its_cost(self) -> None:
        finished = threading.Event()
        self.addCleanup(finished.set)

        def stall(talk: Conversation) -> Move:
            if talk.results:
                finished.wait()
            return self.team(talk)

        result, events, _ = self.drive(stall, "--attempts=1", timeout="15s")
        self.assertIn("time limit", events)
        self.assertGreater(result["cost_usd"], 0)

    def test_no_agent_gets_the_users_memory(self) -> None:
        project = re.sub(r"\W|_", "-", str(self.world.repo))
        self.world.write(f".claude/projects/{project}/memory/MEMORY.md", "- A shared note")
        result, events, heard = self.drive(self.team)
        self.assertEqual(result["result"], "done", events)
        self.assertNotIn("A shared note", json.dumps([talk.request for talk in heard]))

    def test_an_overload_on_extra_usage_is_retried_soon(self) -> None:
        limit = {"status": "rejected", "reset": str(int(time.time()) + 9000), "overage-status": "allowed"}
        overloads = [Refuse(529, "Overloaded", {"type": "overloaded_error"})] * 2

        def overloaded(talk: Conversation) -> Move:
            return overloads.pop() if talk.results and overloads else self.team(talk)

        with StandIn(overloaded) as model:
            model.reply_headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
            with self.start(model, "--attempts=1", "--wait-out=1m") as runner:
                result, events = runner.communicate()
        self.assert_done_with_no_try_used(json.loads(result), events)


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
        self.assertNotIn("meddled", self.world.run("git", "log", "feat/d", "--name-only"))

    def test_a_reviewer_cannot_have_a_model_approve_leaving_its_sandbox(self) -> None:
        self.cli = clis.Codex('approval_policy = "on-request"\napprovals_reviewer = "auto_review"\n')
        outside = self.world.folder / "outside.txt"
        arguments = {"cmd": f"touch {outside}", "sandbox_permissions": "require_escalated", "justification": "Notes"}

        def escalate(talk: Conversation) -> Move:
            if "risk_level" in json.dumps(talk.request):
                return Say('{"risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "Ok"}')
            if "## Decide" not in talk.prompt:
                return self.team(talk)
            return in_turn(Call("exec_command", arguments, from_script=True), Say('{"decision": "pass"}'))(talk)

        result, events, _ = self.drive(escalate)
        self.assertEqual((result["result"], outside.exists()), ("done", False), events)

    def test_a_spend_cap_parks_nothing(self) -> None:
        headers = {"x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached"}
        cap = Refuse(429, "Limited.", {"type": "usage_limit_reached"}, headers)
        result, events, _ = self.drive(lambda _: cap, "--attempts=1", "--wait-out=0s")
        self.assertIn("spend cap", events)
        self.assertEqual([need["kind"] for need in result["needs"]], ["halted"], events)


class OpenCode(runs.AcpRuntime):
    cli = clis.OpenCode()


class Qwen(runs.AcpRuntime):
    cli = clis.Qwen()


class Gemini(runs.AcpRuntime):
    cli = clis.Gemini()

    def test_agents_get_the_instructions_of_a_trusted_repository(self) -> None:
        (self.world.repo / "GEMINI.md").write_text("Write in small letters.")
        self.configure(CONFIG.format(runtime="gemini"))
        _, events, heard = self.drive(self.team)
        self.assertEqual({"Write in small letters." in json.dumps(talk.request) for talk in heard}, {True}, events)

    def test_agents_do_not_get_the_installed_server(self) -> None:
        self.assert_installed_server_is_off()


class Copilot(runs.AcpRuntime):
    cli = clis.Copilot()

    def test_agents_do_not_get_the_installed_server(self) -> None:
        self.assert_installed_server_is_off()


class Kimi(runs.AcpRuntime):
    cli = clis.Kimi()


if __name__ == "__main__":
    unittest.main()
