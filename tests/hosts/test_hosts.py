"""`agentflow install` against the real hosts, with a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_hosts.py -v

A host that is not on PATH is skipped. docs/hosts.md says how to get them.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tempfile
import time
import unittest
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scratch import Scratch
from standin import GEMINI_SETTINGS, Call, Conversation, Move, Say, StandIn

SKILLS = Path(__file__).resolve().parents[2] / "skills"
FAILED_CALL = r'tool_use_error|\{\\?"error\\?":'
TASK = "Namespace shop, task greet."
LONG_TEXT = "".join(f"Line {number} of a doc that no host takes in one reply.\n" for number in range(2000))


def ours(tool: str, **arguments: Any) -> Call:
    return Call(f"mcp__agentflow__{tool}", {"namespace_id": "shop", **arguments})


def field(talk: Conversation, name: str) -> str:
    """A string from the tools' replies so far. Hosts wrap replies in text of their own."""
    found = re.search(rf'"{name}": ?"([^"]+)"', "\n".join(talk.results).replace('\\"', '"'))
    assert found, f"no {name} in {talk.results}"
    return found[1]


def play(talk: Conversation, *moves: Callable[[], Move]) -> Move:
    return moves[len(talk.results)]() if len(talk.results) < len(moves) else Say("Finished.")


def work(talk: Conversation, write: Callable[[str], Call]) -> Move:
    submit = {"task_id": "greet", "transition": "submit", "commit_message": "Greet", "diary": "Wrote it."}
    return play(
        talk,
        lambda: ours("task_claim", task_id="greet"),
        lambda: write(field(talk, "worktree_path") + "/hello.txt"),
        lambda: ours("task_transition", agent_id=field(talk, "agent_id"), **submit),
    )


def review(talk: Conversation) -> Move:
    return play(
        talk,
        lambda: ours("task_claim", task_id="greet", role="reviewer"),
        lambda: ours("task_transition", task_id="greet", transition="pass", agent_id=field(talk, "agent_id")),
    )


class HostCase(unittest.TestCase):
    def setUp(self) -> None:
        self.world = Scratch(Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))))

    def assert_delivered(self, model: StandIn) -> None:
        results = [result for talk in model.heard for result in talk.results[-1:]]
        self.assertEqual([result for result in results if re.search(FAILED_CALL, result)], [])
        self.assertEqual(self.world.call("task_get", task_id="greet")["state"], "done", results)
        self.assertEqual(self.world.run("git", "show", "feat/hello:hello.txt"), "hello\n")

    def assert_whole_page(self, result: str) -> None:
        """The first page of LONG_TEXT reached the model with no line missing."""
        numbers = [int(number) for number in re.findall(r"Line (\d+) of", result)]
        self.assertTrue(len(numbers) > 300 and numbers == list(range(len(numbers))), result[:500])
        self.assertIn("next_cursor", result)


@unittest.skipUnless(shutil.which("claude"), "claude is not on PATH")
class ClaudeCode(HostCase):
    def ask(self, model: StandIn, prompt: str, mode: str = "manual", *flags: str) -> list[str]:
        """Runs a turn, by default in the mode that asks most, and gives the tools that were denied."""
        self.world.env.update(model.claude_env())
        output = self.world.run(
            "claude", "-p", "--output-format", "json", "--permission-mode", mode, *flags, stdin=prompt
        )
        return [denial["tool_name"] for denial in json.loads(output)["permission_denials"]]

    def team(self, talk: Conversation) -> Move:
        if "agentflow **worker**" in talk.system:
            return work(talk, lambda path: Call("Write", {"file_path": path, "content": "hello\n"}))
        if "agentflow **reviewer**" in talk.system:
            return review(talk)
        spawn = {"description": "One task", "prompt": TASK, "run_in_background": False}
        return play(
            talk,
            lambda: Call("Skill", {"skill": "agentflow", "args": "resume"}),
            lambda: Call("Read", {"file_path": f"{self.world.home}/.claude/skills/agentflow/flows/resume.md"}),
            lambda: ours("leader_tick", dag_id="hello"),
            lambda: Call("Agent", {"subagent_type": "agentflow-worker", **spawn}),
            lambda: Call("Agent", {"subagent_type": "agentflow-reviewer", **spawn}),
        )

    def test_it_connects_and_is_left_as_it_was(self) -> None:
        settings = '{\n    "model": "opus"\n}\n'
        self.world.write(".claude/settings.json", settings)
        self.world.run("claude", "mcp", "add", "other", "--scope", "user", "--", "true")
        servers = json.loads((self.world.home / ".claude.json").read_text())["mcpServers"]
        self.world.run("agentflow", "install", "claude")
        self.assertRegex(self.world.run("claude", "mcp", "list"), r"agentflow: .* Connected")
        self.world.run("agentflow", "uninstall")
        self.assertNotIn("agentflow", self.world.run("claude", "mcp", "list"))
        self.assertEqual(json.loads((self.world.home / ".claude.json").read_text())["mcpServers"], servers)
        self.assertEqual((self.world.home / ".claude/settings.json").read_text(), settings)

    def test_the_plugin_validates_and_connects(self) -> None:
        self.assertIn("Validation passed", self.world.run("claude", "plugin", "validate", str(SKILLS)))
        self.world.run("claude", "plugin", "marketplace", "add", str(SKILLS))
        self.world.run("claude", "plugin", "install", "agentflow@agentflow")
        self.assertEqual(json.loads(self.world.run("agentflow", "hook", "on"))["warnings"], [])
        with StandIn(lambda talk: Say("Hello.")) as model:
            self.ask(model, "hello")
        heard = json.dumps(model.heard[-1].request)
        for name in ("mcp__plugin_agentflow_agentflow__flow_ping", "agentflow:agentflow-worker", "mode is on"):
            self.assertTrue(name in heard, name)
        merge = Call("mcp__plugin_agentflow_agentflow__dag_merge", {"dag_id": "hello"})
        with StandIn(lambda talk: play(talk, lambda: merge)) as model:
            self.assertEqual(self.ask(model, "Merge.", "manual", "--allowedTools", merge.tool), [merge.tool])

    def test_subagents_take_a_task_to_done_with_no_denial_in_a_project_made_after_the_install(self) -> None:
        self.world.run("sh", "-c", "cd && agentflow install claude")
        self.world.plan_one_task()
        with StandIn(self.team) as model:
            self.assertEqual(self.ask(model, "Go on."), [])
        self.assert_delivered(model)
        self.assertIn("You are the **leader**", model.heard[-1].prompt)
        with StandIn(lambda talk: play(talk, lambda: ours("dag_merge", dag_id="hello"))) as model:
            self.assertEqual(self.ask(model, "Merge."), ["mcp__agentflow__dag_merge"])

    def test_auto_mode_does_not_leave_a_merge_to_its_classifier(self) -> None:
        self.world.plan_one_task()
        self.world.run("agentflow", "install", "claude")
        with StandIn(lambda talk: play(talk, lambda: ours("dag_merge", dag_id="hello"))) as model:
            self.assertEqual(self.ask(model, "Merge.", "auto"), ["mcp__agentflow__dag_merge"])
        self.assertEqual([talk.system[:200] for talk in model.heard if not talk.request.get("tools")], [])

    def test_the_mode_holds_in_a_worktree_and_the_session_keeps_its_name(self) -> None:
        self.world.plan_one_task()
        self.world.run("agentflow", "install", "claude")
        self.world.run("agentflow", "hook", "on")
        worktree = self.world.call("task_claim")["worktree_path"]
        prompt = {"type": "user", "message": {"role": "user", "content": "Go on."}}
        with StandIn(lambda talk: play(talk, lambda: Call("Bash", {"command": f"cd '{worktree}'"}))) as model:
            self.world.env.update(model.claude_env())
            streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
            self.world.run("claude", "-p", "--name", "Mine", *streams, stdin=f"{json.dumps(prompt)}\n" * 2)
        self.assertEqual(model.heard[-1].prompt.count("agentflow mode is on"), 2)
        transcripts = "".join(file.read_text() for file in self.world.home.glob(".claude/projects/*/*.jsonl"))
        self.assertEqual(set(re.findall(r'"customTitle":"([^"]*)"', transcripts)), {"Mine"})

    def test_a_worktree_root_of_the_projects_own_needs_no_prompt_either(self) -> None:
        self.world.plan_one_task(worktree_root=str(self.world.folder / "my trees [1] (a)"))
        self.world.run("agentflow", "install", "claude")
        with StandIn(self.team) as model:
            self.assertEqual(self.ask(model, "Go on."), [])
        self.assert_delivered(model)

    def test_the_skill_turns_the_mode_on_and_both_hooks_reach_the_model(self) -> None:
        self.world.plan_one_task()
        self.world.run("agentflow", "install", "claude")
        turn_on = Call("Bash", {"command": "agentflow hook on --note 'tests first'"})
        with StandIn(lambda talk: play(talk, lambda: turn_on)) as model:
            self.assertEqual(self.ask(model, "/agentflow on"), [])
            self.assertIn("The request: on", model.heard[0].prompt)
            self.ask(model, "Add a footer.")
        for words in ("The user's note: tests first", 'this project is namespace "shop"'):
            self.assertIn(words, model.heard[-1].prompt)


@unittest.skipUnless(shutil.which("codex"), "codex is not on PATH")
class Codex(HostCase):
    def test_it_lists_the_skill_and_is_left_as_it_was(self) -> None:
        config = self.enterContext(StandIn(review)).codex_config() + "# mine\n"
        self.world.write(".codex/config.toml", config)
        self.world.run("agentflow", "install", "codex")
        self.assertEqual(self.world.run("codex", "debug", "prompt-input", "hi").count("agentflow/SKILL.md"), 1)
        self.assertIn("agentflow", self.world.run("codex", "mcp", "list"))
        self.world.run("agentflow", "uninstall")
        self.assertNotIn("agentflow", self.world.run("codex", "debug", "prompt-input", "hi"))
        self.assertEqual((self.world.home / ".codex/config.toml").read_text(), config)

    def test_a_sandboxed_worker_and_a_reviewer_take_a_task_to_done_but_do_not_merge(self) -> None:
        def team(talk: Conversation) -> Move:
            if "Work: " in talk.prompt:
                return work(talk, lambda path: Call("exec_command", {"cmd": f"echo hello > '{path}'"}))
            return review(talk) if "Review: " in talk.prompt else play(talk, lambda: ours("dag_merge", dag_id="hello"))

        with StandIn(team) as model:
            # The sandbox would let anything be written under /tmp, where the worktrees of this test are.
            sandbox = "[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
            self.world.write(".codex/config.toml", model.codex_config() + sandbox)
            self.world.run("agentflow", "install", "codex")
            self.world.plan_one_task()
            for prompt in (f"Work: {TASK}", f"Review: {TASK}", "Merge."):
                self.world.run("codex", "exec", "--sandbox", "workspace-write", "-", stdin=prompt)
        self.assert_delivered(model)
        self.assertEqual(self.world.run("git", "ls-tree", "main"), "")

    def test_a_profile_lets_a_worker_write_and_checks_see_the_toolchains_variables(self) -> None:
        def worker(talk: Conversation) -> Move:
            return work(talk, lambda path: Call("exec_command", {"cmd": f"echo hello > '{path}'"}))

        check = '[operations.java]\nrun = ["printenv", "JAVA_HOME"]\n[review]\nchecks = ["java"]\n'
        profile = '[permissions.dev]\nextends = ":workspace"\nfilesystem = { ":slash_tmp" = "read" }\n'
        (self.world.repo / "agentflow.toml").write_text(check)
        self.world.plan_one_task()
        self.world.run("agentflow", "trust", "--yes")
        self.world.env["JAVA_HOME"] = "/opt/java"
        with StandIn(worker) as model:
            self.world.write(".codex/config.toml", f'default_permissions = "dev"\n{model.codex_config()}{profile}')
            self.world.run("agentflow", "install", "codex")
            self.world.run("codex", "exec", "-", stdin=TASK)
        submitted = self.world.call("task_get", task_id="greet")
        self.assertEqual(submitted["state"], "review_pending", model.heard[-1].results)
        self.assertIn("+hello", submitted["metadata"]["review.diff"])

    def test_the_largest_reply_arrives_whole(self) -> None:
        self.world.plan_one_task()
        self.world.call("doc_write", title="Long", content=LONG_TEXT)
        get = Call("mcp__agentflow__doc_get", {"id": 1}, from_script=True)
        with StandIn(lambda talk: play(talk, lambda: get)) as model:
            self.world.write(".codex/config.toml", model.codex_config())
            self.world.run("agentflow", "install", "codex")
            self.world.run("codex", "exec", "-", stdin="Read.")
        self.assert_whole_page(model.heard[-1].results[0])

    def test_commands_name_the_sandbox_rather_than_blame_the_database(self) -> None:
        self.world.plan_one_task()
        said = self.world.run("codex", "sandbox", "--", "sh", "-c", "agentflow status 2>&1; agentflow doctor")
        self.assertEqual(said.count("Codex's sandbox"), 2, said)


class Others(HostCase):
    def lead(self, host: str, prefix: str, point_at: Callable[[StandIn], dict[str, str]], *command: str) -> None:
        """The host knows the skill, reads a long doc, and is stopped from deleting the project unasked."""
        self.world.plan_one_task()
        self.world.call("doc_write", title="Long", content=LONG_TEXT)
        self.world.run("agentflow", "install", host)
        get = Call(f"{prefix}doc_get", {"id": 1})
        delete = Call(f"{prefix}namespace_delete", {"namespace_id": "shop", "confirm": True})
        with StandIn(lambda talk: play(talk, lambda: get, lambda: delete)) as model:
            self.world.env.update(point_at(model))
            self.world.run(host, *command)
        talk = max(model.heard, key=lambda talk: len(talk.results))
        self.assertIn("Lead a team of coding agents", json.dumps(talk.request))
        self.assert_whole_page(talk.results[0])
        self.assertEqual(self.world.call("namespace_list")["total"], 1)
        self.world.run("agentflow", "doctor")

    @unittest.skipUnless(shutil.which("copilot"), "copilot is not on PATH")
    def test_copilot(self) -> None:
        self.lead("copilot", "agentflow-", StandIn.copilot_env, "-p", "Go on.")

    @unittest.skipUnless(shutil.which("gemini"), "gemini is not on PATH")
    def test_gemini(self) -> None:
        self.world.write(".gemini/settings.json", f"// Mine\n{json.dumps(GEMINI_SETTINGS)}")
        allowed = "--allowed-tools=mcp_agentflow_doc_get"
        self.lead("gemini", "mcp_agentflow_", StandIn.gemini_env, allowed, "-p", "Go on.")

    @unittest.skipUnless(shutil.which("opencode"), "opencode is not on PATH")
    def test_opencode(self) -> None:
        self.lead("opencode", "agentflow_", StandIn.opencode_env, "run", "Go on.")


@unittest.skipUnless(shutil.which("dsh"), "dsh is not on PATH")
class Dsh(HostCase):
    def start(self, model: StandIn) -> Callable[..., Any]:
        """Starts `dsh web`, and gives a function that calls its API as its own page does."""
        env = {**self.world.env, "DEEPSEEK_BASE_URL": f"{model.url}/v1", "DEEPSEEK_API_KEY": "stand-in"}
        command = ["dsh", "web", "--no-open", "--host", "127.0.0.1", "--port", "0"]
        server = self.enterContext(subprocess.Popen(command, cwd=self.world.repo, env=env, stdout=subprocess.PIPE))
        self.addCleanup(server.terminate)
        assert server.stdout
        addresses = (re.search(r"http://127\.0\.0\.1:\d+", line.decode()) for line in server.stdout)
        address = next(filter(None, addresses))[0]

        def api(method: str, **payload: Any) -> Any:
            body = json.dumps({"type": "client-request", "rpcId": method, "method": method, "payload": payload})
            request = urllib.request.Request(
                f"{address}/api/{method}", body.encode(), {"Content-Type": "application/json"}
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                result = json.load(response)["result"]
            self.assertTrue(result["ok"], result)
            return result["value"]

        return api

    def test_the_leader_preset_takes_a_task_to_done_through_spawn_worker(self) -> None:
        def team(talk: Conversation) -> Move:
            if "an agentflow worker with one task" in talk.system:
                return work(talk, lambda path: Call("write", {"file_path": path, "content": "hello\n"}))
            if "Review: " in talk.prompt:
                return review(talk)
            if "the agentflow leader" not in talk.system:
                return Say("A title")
            spawn = {"description": "One task", "run_in_background": False}
            return play(
                talk,
                lambda: Call("skill", {"name": "agentflow-leader"}),
                lambda: Call("skill", {"name": "agentflow"}),
                lambda: Call("spawn_worker", {"prompt": TASK, **spawn}),
                lambda: Call("subagent", {"prompt": f"Review: {TASK}", **spawn}),
            )

        self.world.run("dsh", "--profile", "web", "--dump-config")
        self.world.run("agentflow", "install", "dsh")
        self.world.plan_one_task(worktree_root=str(self.world.repo / ".agentflow-worktrees"))
        with StandIn(team) as model:
            api = self.start(model)
            api("session.create", cwd=str(self.world.repo), agentPreset="agentflow-worker")
            session = api("session.create", cwd=str(self.world.repo), agentPreset="agentflow-leader")["sessionId"]
            api("session.prompt", sessionId=session, mode="queue", content=[{"type": "text", "text": "Go on."}])
            deadline = time.monotonic() + 120
            while not any(len(talk.results) == 4 for talk in model.heard) and time.monotonic() < deadline:
                time.sleep(0.2)
        self.assert_delivered(model)
        loaded = next(talk.results for talk in model.heard if len(talk.results) == 4)
        self.assertIn("The leader on DSH", loaded[0])
        self.assertIn("You are the **leader**", loaded[1])


if __name__ == "__main__":
    unittest.main()
