"""`agentflow init`, `run "GOAL"` and `dag merge` with the real agent CLIs, and a scripted stand-in for the model.

    AGENTFLOW_BIN=target/debug/agentflow python3 tests/hosts/test_goal.py -v

A CLI that is not on PATH is skipped.
"""

from __future__ import annotations

import unittest

import clis
import goals


class Claude(goals.BuiltInRuntime):
    cli = clis.Claude()


class Codex(goals.BuiltInRuntime):
    cli = clis.Codex()


class OpenCode(goals.AnyRuntime):
    cli = clis.OpenCode()


class Qwen(goals.AnyRuntime):
    cli = clis.Qwen()


class Gemini(goals.AnyRuntime):
    cli = clis.Gemini()


class Copilot(goals.AnyRuntime):
    cli = clis.Copilot()


class Kimi(goals.AnyRuntime):
    cli = clis.Kimi()


if __name__ == "__main__":
    unittest.main()
