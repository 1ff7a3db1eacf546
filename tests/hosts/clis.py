"""Each agent CLI: how it is pointed at the stand-in, and what its model calls to run a command or write a file."""

from __future__ import annotations

import json
import shlex
from abc import ABC, abstractmethod

from scratch import Scratch
from standin import GEMINI_SETTINGS, MODELS, Call, Refuse, StandIn


class Cli(ABC):
    name: str
    reports_cost = False
    # Of three calls to the model in one turn, how many have their tokens reported.
    calls_with_tokens = 3

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: str, text: str) -> Call: ...

    @abstractmethod
    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        """Sets the CLI up to use `model`, and gives the variables that it needs."""


class BuiltInCli(Cli):
    @abstractmethod
    def usage_limit(self, resets_at: int) -> Refuse: ...


class Claude(BuiltInCli):
    name = "claude"
    reports_cost = True

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"file_path": path, "content": text})

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        # Only a subscription has usage limits. Its own retries would take minutes.
        subscription = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "stand-in"}
        return {**model.claude_env(), **subscription, "CLAUDE_CODE_MAX_RETRIES": "1"}

    def usage_limit(self, resets_at: int) -> Refuse:
        limit = {"status": "rejected", "reset": str(resets_at), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return Refuse(429, "Limited.", {"type": "rate_limit_error"}, headers)


class Codex(BuiltInCli):
    name = "codex"

    def __init__(self, top_level_settings: str = "") -> None:
        self.top_level_settings = top_level_settings

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command}, from_script=True)

    def write(self, path: str, text: str) -> Call:
        return self.shell(f"echo {shlex.quote(text)} > {path}")

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        config = world.home / ".codex/config.toml"
        installed = config.read_text().rpartition("# Installed\n")[2] if config.exists() else ""
        world.write(".codex/config.toml", f"{self.top_level_settings}{model.codex_config()}# Installed\n{installed}")
        return {}

    def usage_limit(self, resets_at: int) -> Refuse:
        return Refuse(429, "Limited.", {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at})


class OpenCode(Cli):
    name = "opencode"
    calls_with_tokens = 1
    reports_cost = True

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Runs it"})

    def write(self, path: str, text: str) -> Call:
        return Call("write", {"filePath": path, "content": text})

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        return model.opencode_env()


class Qwen(Cli):
    name = "qwen"

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("write_file", {"file_path": path, "content": text})

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        settings = {"security": {"auth": {"selectedType": "openai"}}, "privacy": {"usageStatisticsEnabled": False}}
        world.write(".qwen/settings.json", json.dumps(settings))
        return {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_MODEL": "qwen3-coder-plus", "OPENAI_API_KEY": "stand-in"}


class Gemini(Qwen):
    name = "gemini"

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        settings = world.home / ".gemini/settings.json"
        installed = json.loads(settings.read_text()) if settings.exists() else {}
        world.write(".gemini/settings.json", json.dumps({**installed, **GEMINI_SETTINGS}))
        # As for a real user, only the repository is trusted, and not the folder of its worktrees.
        world.write(".gemini/trustedFolders.json", json.dumps({str(world.repo): "TRUST_FOLDER"}))
        return {name: value for name, value in model.gemini_env().items() if "TRUST" not in name}


class Copilot(Cli):
    name = "copilot"

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Runs it"})

    def write(self, path: str, text: str) -> Call:
        return Call("create", {"path": path, "file_text": text})

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        return model.copilot_env()


class Kimi(Cli):
    name = "kimi"
    calls_with_tokens = 0

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: str, text: str) -> Call:
        return Call("Write", {"path": path, "content": text})

    def point_at(self, model: StandIn, world: Scratch) -> dict[str, str]:
        provider = f'[providers.standin]\ntype = "openai"\nbase_url = "{model.url}/v1"\napi_key = "stand-in"\n'
        models = (f'[models.{it}]\nprovider = "standin"\nmodel = "{it}"\nmax_context_size = 200000\n' for it in MODELS)
        world.write(".kimi-code/config.toml", provider + "".join(models))
        settings = {"NAME": "kimi-k2", "API_KEY": "stand-in", "BASE_URL": f"{model.url}/v1", "PROVIDER_TYPE": "openai"}
        return {f"KIMI_MODEL_{name}": value for name, value in settings.items()}
