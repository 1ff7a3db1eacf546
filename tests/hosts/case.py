"""A scratch project in which `agentflow run` starts a real agent CLI."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clis import Cli
from scratch import Scratch
from standin import Conversation, Move, StandIn

Script = Callable[[Conversation], Move]


def in_turn(*moves: Move) -> Script:
    """Makes each move once, and then keeps to the last."""
    return lambda talk: moves[min(len(talk.results), len(moves) - 1)]


def worktree_in(talk: Conversation) -> str:
    found = re.search(r"(?:/[\w.-]+)+/\.agentflow-worktrees/repo/[\w.-]*\w", talk.prompt + talk.system)
    assert found
    return found[0]


class RunCase(unittest.TestCase):
    cli: Cli

    def setUp(self) -> None:
        if not shutil.which(self.cli.name):
            self.skipTest("its CLI is not on PATH")
        # The sandbox does not protect the temporary folders, and Codex will not keep its home there.
        self.world = Scratch(Path(self.enterContext(tempfile.TemporaryDirectory(dir=Path.home()))))

    def start(self, model: StandIn, *flags: str, timeout: str = "4m") -> subprocess.Popen[str]:
        # CLAUDECODE is set as when a workflow step runs inside a server that Claude Code started.
        env = {**self.world.env, **self.cli.point_at(model, self.world), "CLAUDECODE": "1"}
        argv, pipe = ["agentflow", "run", "--json", f"--timeout={timeout}", *flags], subprocess.PIPE
        return subprocess.Popen(argv, cwd=self.world.repo, env=env, stdout=pipe, stderr=pipe, text=True)

    def drive(self, script: Script, *flags: str, timeout: str = "4m") -> tuple[Any, str, list[Conversation]]:
        """The run's result, its events, and what the model was asked."""
        with StandIn(script) as model, self.start(model, *flags, timeout=timeout) as runner:
            result, events = runner.communicate()
        self.assertIn(runner.returncode, (0, 3), events)
        return json.loads(result), events, model.heard
