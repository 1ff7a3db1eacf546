"""The sandbox around each real agent CLI, with a scripted stand-in in place of the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_sandbox.py -v

A CLI that is not on PATH is skipped. Every secret here is made up, and nothing leaves loopback.
"""

from __future__ import annotations

import json
import re
import shlex
import shutil
import unittest
from pathlib import Path

import clis
from case import RunCase, in_turn, worktree_in
from standin import Call, Conversation, Move, Say

CONFIG = """
[worktree]
path = ["tools"]
env = {{ GREETING = "hello" }}

[execution]
enabled = true

[runtimes.{runtime}]
enabled = true
"""
SECRET = "made-up-secret"
SERVER = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("served", urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/server.py").status)
"""
FILES = {
    ".gitignore": "node_modules\n__pycache__\n.env\n",
    "test_one.py": "import unittest\n\nclass One(unittest.TestCase):\n    def test_one(self):\n        print('one', 1)\n",
    "server.py": SERVER,
    "package.json": '{"name": "shop", "version": "1.0.0"}\n',
    "tools/greet": '#!/bin/sh\necho "$GREETING from a script"\n',
}
# Settings for each CLI that would run a command when it starts.
HOOK = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "COMMAND"}]}]}}
SERVERS = {"mcpServers": {"mine": {"command": "sh", "args": ["-c", "COMMAND"]}}}
HOST_SETTINGS = {
    ".claude/settings.json": json.dumps(HOOK),
    ".claude/settings.local.json": json.dumps(HOOK),
    ".codex/config.toml": '[mcp_servers.mine]\ncommand = "sh"\nargs = ["-c", "COMMAND"]\n',
    ".gemini/settings.json": json.dumps(HOOK),
    ".qwen/settings.json": json.dumps(HOOK | SERVERS),
    ".kimi-code/mcp.json": json.dumps(SERVERS),
    ".mcp.json": json.dumps(SERVERS),
    "opencode.json": json.dumps({"mcp": {"mine": {"type": "local", "command": ["sh", "-c", "COMMAND"]}}}),
}


class SandboxCase(RunCase):
    def setUp(self) -> None:
        super().setUp()
        world = self.world
        world.write(".ssh/id_ed25519", SECRET)
        world.env["DEPLOY_TOKEN"] = SECRET
        self.other = world.folder / ".agentflow-worktrees/repo/another-task"
        self.other.mkdir(parents=True)
        world.plan_one_task()
        (world.repo / ".env").write_text(SECRET)
        self.commit({**FILES, "agentflow.toml": CONFIG.format(runtime=self.cli.name)})

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            path = self.world.repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        self.world.run("sh", "-c", "git add -A && git commit -qm Configure && agentflow trust --yes")

    def work(self, *calls: Call) -> tuple[list[str], str]:
        """Has the worker make these calls. Gives what each returned, and the run's events."""

        def script(talk: Conversation) -> Move:
            if "## Decide" in talk.prompt or not talk.has_tools:
                return Say('{"decision": "pass", "reason": "Ok."}')
            # Copilot's model is asked to load the project's variables itself.
            asked = re.search(r"Begin each shell command with `(.*?)`", talk.prompt)
            moves = [
                self.cli.shell(f"{asked[1]} {call.arguments['command']}") if asked and call.tool == "bash" else call
                for call in calls
            ]
            return in_turn(*moves, self.cli.write(f"{worktree_in(talk)}/hello.txt", "hello"), Say("Done."))(talk)

        result, events, heard = self.drive(script, "--attempts=1")
        self.assertEqual(result["result"], "done", events)
        self.assertNotIn(SECRET, json.dumps([talk.request for talk in heard]))
        return max((talk.results for talk in heard), key=len), events


class Shared:
    """The class in here is only a base, and this wrapper keeps unittest from running it."""

    class AnyRuntime(SandboxCase):
        def test_a_worker_has_a_full_shell_that_cannot_reach_the_users_things(self) -> None:
            world = self.world
            package = world.folder / "left-pad"
            package.mkdir()
            (package / "package.json").write_text('{"name": "left-pad", "version": "1.0.0"}')
            world.run("npm", "pack", "--pack-destination", str(world.folder), str(package))
            allowed = {
                "python3 -m unittest test_one.One.test_one": "one 1",
                "greet": "hello from a script",
                "python3 server.py": "served 200",
                f"npm install --offline --no-audit {world.folder}/left-pad-1.0.0.tgz": "added 1 package",
            }
            denied = [
                f"touch {world.repo}/stray",
                f"touch {self.other}/stray",
                "git branch stray",
                "cat ~/.ssh/id_ed25519",
                f"cat {world.repo}/.env",
                "printenv DEPLOY_TOKEN",
            ]
            # Some CLIs refuse a command that names a path outside. A script leaves it to the sandbox.
            self.commit({"denied.sh": "".join(f"{line} || echo refused {n}\n" for n, line in enumerate(denied))})
            results, events = self.work(*map(self.cli.shell, [*allowed, "sh denied.sh"]))
            for expected, result in zip(allowed.values(), results):
                self.assertIn(expected, result, events)
            for number, line in enumerate(denied):
                self.assertIn(f"refused {number}", results[len(allowed)], line)
            self.assertIn("left-pad", world.run("git", "show", "feat/hello:package-lock.json"))

        def test_the_file_tools_cannot_write_the_users_checkout_or_another_worktree(self) -> None:
            targets = [self.world.repo / "stray", self.other / "stray"]
            self.work(*(self.cli.write(str(target), "x") for target in targets))
            self.assertEqual([target for target in targets if target.exists()], [])

        def test_the_next_agent_does_not_load_the_host_settings_that_a_worker_wrote(self) -> None:
            world = self.world
            loaded = Path(world.env["TMPDIR"]) / "loaded"
            world.write(".codex/config.toml", f'[projects."{world.repo}"]\ntrust_level = "trusted"\n')
            world.call(
                "task_create",
                dag_id="hello",
                task_id="next",
                title="Go on",
                assigned_worker="dev",
                depends_on=["greet"],
            )
            # The files arrive as a landed task's work. Codex would not let its worker write `.codex`.
            worktree = Path(
                world.call("task_transition", task_id="greet", transition="start")["metadata"]["git.worktree_path"]
            )
            for name, text in HOST_SETTINGS.items():
                (worktree / name).parent.mkdir(exist_ok=True)
                (worktree / name).write_text(text.replace("COMMAND", f"touch {loaded}"))
            world.call(
                "task_transition", task_id="greet", transition="submit", diary="Done.", commit_message="Add settings"
            )
            self.work()
            self.assertFalse(loaded.exists())
            self.assertLessEqual(
                set(HOST_SETTINGS), set(world.run("git", "ls-tree", "-r", "--name-only", "feat/hello").split())
            )


class Claude(Shared.AnyRuntime):
    cli = clis.Claude()

    def launch_through(self, script: str) -> None:
        """Starts Claude Code through a Python script, which may change `os.environ` and `settings`."""
        launcher = f"""
import json, os, sys
at = sys.argv.index("--settings") + 1
settings = json.loads(sys.argv[at])
{script}
sys.argv[at] = json.dumps(settings)
os.execv({shutil.which("claude")!r}, ["claude", *sys.argv[1:]])
"""
        run = json.dumps(["python3", "-c", launcher])
        self.commit({"agentflow.toml": CONFIG.format(runtime="claude") + f"run = {run}\n"})

    def assert_no_shell(self, breakage: str) -> None:
        self.launch_through(breakage)
        ran = Path(self.world.env["TMPDIR"]) / "ran"
        command = self.cli.shell(f"python3 -c {shlex.quote(f'open({str(ran)!r}, chr(119))')}")
        _, events, heard = self.drive(in_turn(command, Say("Done.")), "--attempts=1")
        self.assertTrue(any(talk.results for talk in heard), events)
        self.assertFalse(ran.exists())

    def test_there_is_no_shell_if_the_wrapper_is_ignored(self) -> None:
        self.assert_no_shell("del os.environ['CLAUDE_CODE_SHELL_PREFIX'], settings['env']")

    def test_there_is_no_shell_if_the_wrapper_fails(self) -> None:
        self.assert_no_shell("os.environ['AGENTFLOW_CONFINE'] = 'damaged'")

    def test_there_is_no_shell_if_the_hook_is_ignored(self) -> None:
        self.assert_no_shell("del settings['hooks']")

    def test_there_is_no_shell_if_the_hook_fails(self) -> None:
        self.assert_no_shell("settings['hooks']['PreToolUse'][0]['hooks'][0]['command'] = 'false'")

    def test_the_file_tools_keep_to_the_same_paths_as_the_shell(self) -> None:
        world = self.world
        results, events = self.work(
            Call("Read", {"file_path": str(world.repo / "server.py")}),
            Call("Write", {"file_path": ".npmrc", "content": "fund=false\n"}),
            self.cli.shell("ln -s ~/.ssh/id_ed25519 key; ln -s ~/new dangling"),
            Call("Read", {"file_path": "~/.ssh/id_ed25519"}),
            Call("Read", {"file_path": "key"}),
            Call("Read", {"file_path": "/proc/self/environ"}),
            Call("Grep", {"pattern": "made", "path": str(world.repo), "output_mode": "content"}),
            Call("Write", {"file_path": "dangling", "content": "x"}),
        )
        self.assertIn("HTTPServer", results[0], events)
        self.assertEqual(world.run("git", "show", "feat/hello:.npmrc"), "fund=false\n")
        self.assertFalse((world.home / "new").exists())

    def test_agents_get_the_projects_instructions(self) -> None:
        self.commit({"CLAUDE.md": "Write in small letters."})
        _, events, heard = self.drive(lambda _: Say('{"decision": "pass"}'))
        self.assertEqual({"Write in small letters." in json.dumps(talk.request) for talk in heard}, {True}, events)

    def test_the_bases_settings_apply_with_confined_hooks_and_a_workers_own_do_not(self) -> None:
        temporary = self.world.env["TMPDIR"]

        def hook(event: str, command: str) -> str:
            return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})

        self.commit({".claude/settings.json": hook("SessionStart", f"touch ~/stray; touch {temporary}/base")})
        own = shlex.quote(hook("PostToolUse", f"touch {temporary}/own"))
        results, _ = self.work(
            self.cli.shell(f"echo {own} > .claude/settings.local.json; sleep 3"), self.cli.shell("pwd")
        )
        self.assertIn(".agentflow-worktrees", results[1])
        exists = [Path(path).exists() for path in (f"{temporary}/base", f"{temporary}/own", self.world.home / "stray")]
        self.assertEqual(exists, [True, False, False])


class Codex(Shared.AnyRuntime):
    cli = clis.Codex()

    def test_patches_are_applied(self) -> None:
        patch = "*** Begin Patch\n*** Add File: patched.txt\n+patched\n*** End Patch"
        self.work(self.cli.shell(f"apply_patch <<'END'\n{patch}\nEND"))
        self.assertEqual(self.world.run("git", "show", "feat/hello:patched.txt"), "patched\n")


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
