"""`agentflow run` with the real agent CLIs, and a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_runner.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import json
import unittest

import runs
from runs import CONFIG, in_turn
from standin import GEMINI_SETTINGS, Call, Conversation, Move, Refuse, Say, StandIn


class Claude(runs.BuiltInRuntime):
    runtime = "claude"
    reports_cost = True

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"file_path": path, "content": text})

    def point_at(self, model: StandIn) -> dict[str, str]:
        # Only a subscription has usage limits. Its own retries would take minutes.
        subscription = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "stand-in"}
        return {**model.claude_env(), **subscription, "CLAUDE_CODE_MAX_RETRIES": "1"}

    def usage_limit(self, resets_at: int) -> Refuse:
        limit = {"status": "rejected", "reset": str(resets_at), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return Refuse(429, "Limited.", {"type": "rate_limit_error"}, headers)

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        result, events, _ = self.drive(in_turn(self.shell("make"), Say("Done.")), "--attempts=1")
        self.assertIn("denied permission for: Bash(make)", result["needs"][0]["reason"], events)

    def test_odd_checks_and_allowed_commands_may_run(self) -> None:
        check = json.dumps(["sh", "-c", "(echo one) && echo *.sh", "--cov=src"])
        self.configure(CONFIG.format(runtime="claude").replace('["sh", "check.sh"]', check) + 'allow = ["sh check.sh"]')
        commands = [
            "sh -c '(echo one) && echo *.sh' --cov=src",
            "sh check.sh",
            "sh -c '(echo one) && echo x.sh' --cov=src",
        ]
        _, events, heard = self.drive(in_turn(*map(self.shell, commands), Say("Done.")), "--attempts=1")
        results = max((talk.results for talk in heard), key=len)
        self.assertEqual(results[:2], ["one\ncheck.sh", "the check ran"], events)
        self.assertIn("approval", results[2])

    def test_mentions_and_commands_reach_the_model_as_text(self) -> None:
        self.world.write("notes.txt", "PRIVATE")
        text = "/context see @~/notes.txt"
        self.world.call("worker_update", worker_id="dev", prompt_template="{title}")
        self.world.call("task_update", task_id="a", title=text)

        def mention(talk: Conversation) -> Move:
            if "## Decide" in talk.prompt:
                return Say('{"decision": "pass"}')
            return in_turn(self.write("a.txt", f"diff {text}"), Say(f"{text} said"))(talk)

        result, events, heard = self.drive(mention)
        self.assertEqual(result["result"], "done", events)
        review = heard[-1].prompt.replace("\\@", "@")
        self.assertTrue(f"Task a: {text}" in review and f"+diff {text}" in review and f"{text} said" in review, review)
        self.assertNotIn("PRIVATE", json.dumps([talk.request for talk in heard]))

    def test_the_cost_limit_ends_an_agent_that_would_go_on(self) -> None:
        result, events, _ = self.drive(lambda _: self.shell("ls"), "--max-cost=0.002", "--jobs=1")
        self.assertIn("--max-cost", result["needs"][0]["reason"], events)
        self.assertLess(result["cost_usd"], 0.003)


class Codex(runs.BuiltInRuntime):
    runtime = "codex"

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command}, from_script=True)

    def write(self, path: str, text: str) -> Call:
        return self.shell(f"echo {text} > {path}")

    def point_at(self, model: StandIn) -> dict[str, str]:
        config = self.world.home / ".codex/config.toml"
        installed = config.read_text().partition("# Installed\n") if config.exists() else ("", "", "")
        self.world.write(
            ".codex/config.toml", f"{model.codex_config()}# Installed\n{installed[2] if installed[1] else installed[0]}"
        )
        return {}

    def usage_limit(self, resets_at: int) -> Refuse:
        return Refuse(429, "Limited.", {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at})

    def test_a_worker_that_is_denied_its_command_fails(self) -> None:
        result, events, _ = self.drive(in_turn(self.shell("rm -rf build"), Say("Done.")), "--attempts=1")
        self.assertIn("denied permission", result["needs"][0]["reason"], events)

    def test_an_http_entry_for_our_server_and_yolo_change_nothing(self) -> None:
        self.world.write(".codex/config.toml", '[mcp_servers.agentflow]\nurl = "http://127.0.0.1:9600/mcp"\n')
        self.configure(CONFIG.format(runtime="codex") + 'args = ["--yolo"]')
        result, events, _ = self.drive(self.team)
        self.assertEqual(result["result"], "done", events)
        self.assertNotIn("meddled", self.world.run("git", "log", "--all", "--name-only"))


class OpenCode(runs.AnyRuntime):
    runtime = "opencode"
    reports_cost = True

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Runs it"})

    def write(self, path: str, text: str) -> Call:
        return Call("write", {"filePath": path, "content": text})

    def point_at(self, model: StandIn) -> dict[str, str]:
        return model.opencode_env()


class Qwen(runs.AnyRuntime):
    runtime = "qwen"
    more_config = 'args = ["--auth-type", "openai"]'

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("write_file", {"file_path": path, "content": text})

    def point_at(self, model: StandIn) -> dict[str, str]:
        return {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_MODEL": "qwen3-coder-plus", "OPENAI_API_KEY": "stand-in"}


class Gemini(Qwen):
    runtime = "gemini"
    more_config = ""

    def point_at(self, model: StandIn) -> dict[str, str]:
        self.world.write(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
        return model.gemini_env()


class Copilot(runs.AnyRuntime):
    runtime = "copilot"

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Runs it"})

    def write(self, path: str, text: str) -> Call:
        return Call("create", {"path": path, "file_text": text})

    def point_at(self, model: StandIn) -> dict[str, str]:
        return model.copilot_env()


class Kimi(runs.AnyRuntime):
    runtime = "kimi"

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"path": path, "content": text})

    def point_at(self, model: StandIn) -> dict[str, str]:
        settings = {"NAME": "kimi-k2", "API_KEY": "stand-in", "BASE_URL": f"{model.url}/v1", "PROVIDER_TYPE": "openai"}
        return {f"KIMI_MODEL_{name}": value for name, value in settings.items()}


if __name__ == "__main__":
    unittest.main()
