"""A scripted stand-in for a model API, so that the real agent CLIs can be driven without a model.

It serves the Messages API (Claude Code), the Responses API (Codex), Gemini's, and Chat Completions (the others) on
loopback. A script is a function from the conversation so far to the model's next move:

    def script(talk: Conversation) -> Move:
        return Call("Bash", {"command": "true"}) if not talk.results else Say("Done.")

    with StandIn(script) as model:
        subprocess.run(["claude", "-p", "hello"], env={**clean, **model.claude_env()})

A script keeps no state, so one server can play several agents at once.
"""

from __future__ import annotations

import contextlib
import json
import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

# The tokens of every reply. INPUT leaves out CACHED, and OUTPUT includes THOUGHT.
INPUT, CACHED, OUTPUT, THOUGHT = 100, 40, 10, 3
# The models that can be chosen instead of a CLI's default one.
MODELS = ("wise-model", "small-model", "keen-model")

GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    # Its default, `auto`, first asks another model which one to use.
    "model": {"name": "gemini-2.5-pro"},
}


@dataclass
class Call:
    """Calls a tool. An MCP tool is `mcp__SERVER__TOOL` for every API."""

    tool: str
    arguments: Json = field(default_factory=dict)
    from_script: bool = False  # as Codex's models call most tools: from JavaScript, through the tool `exec`


@dataclass
class Say:
    """Ends the turn with these words."""

    text: str


@dataclass
class Refuse:
    """Answers with an HTTP error, as an API does for a bad key or a spent quota."""

    status: int
    message: str
    details: Json = field(default_factory=dict)  # further keys of the error
    headers: dict[str, str] = field(default_factory=dict)


Move = Call | Say | Refuse


@dataclass
class Conversation:
    system: str
    prompt: str  # every text that did not come from the model or a tool
    results: list[str]  # what each tool call returned, oldest first
    request: Json
    model: str = ""

    @property
    def has_tools(self) -> bool:
        """False for a host's own side question, such as for a title. Codex may list its tools among the input."""
        return bool(self.request.get("tools")) or "input" in self.request


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return str(content or "")


def read_messages(request: Json) -> Conversation:
    said = [message["content"] for message in request["messages"] if message["role"] != "assistant"]
    blocks = [block for content in said if isinstance(content, list) for block in content]
    results = [text_of(block.get("content")) for block in blocks if block["type"] == "tool_result"]
    return Conversation(text_of(request.get("system")), "\n".join(map(text_of, said)), results, request)


def read_responses(request: Json) -> Conversation:
    items = request["input"]
    said = [text_of(item.get("content")) for item in items if item.get("role") in ("user", "developer")]
    results = [text_of(item["output"]) for item in items if item.get("type", "").endswith("_call_output")]
    return Conversation(text_of(request.get("instructions")), "\n".join(said), results, request)


def read_chat(request: Json) -> Conversation:
    def said(role: str) -> list[str]:
        return [text_of(message["content"]) for message in request["messages"] if message["role"] == role]

    return Conversation("\n".join(said("system")), "\n".join(said("user")), said("tool"), request)


def read_gemini(request: Json) -> Conversation:
    parts = [part for content in request["contents"] if content["role"] != "model" for part in content["parts"]]
    results = [json.dumps(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]
    return Conversation(text_of(request.get("systemInstruction", {}).get("parts")), text_of(parts), results, request)


def fresh_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def messages_events(move: Call | Say, model: str) -> Iterator[Json]:
    written = 5
    usage = {
        "input_tokens": INPUT - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": CACHED,
        "output_tokens": OUTPUT,
    }
    block: Json
    if isinstance(move, Call):
        block = {"type": "tool_use", "id": fresh_id("toolu"), "name": move.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": move.text}, "end_turn"
    message = {"id": fresh_id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(move: Call | Say, model: str) -> Iterator[Json]:
    item: Json
    # Codex gives a model that it does not know its tools directly.
    if isinstance(move, Call) and move.from_script and model not in MODELS:
        source = f"text(await tools.{move.tool}({json.dumps(move.arguments)}));"
        item = {"type": "custom_tool_call", "call_id": fresh_id("call"), "name": "exec", "input": source}
    elif isinstance(move, Call):
        namespace, _, name = move.tool.rpartition("__")
        item = {"type": "function_call", "call_id": fresh_id("call"), "name": name}
        item["arguments"] = json.dumps(move.arguments)
        if namespace:
            item["namespace"] = namespace
    else:
        item = {"type": "message", "role": "assistant", "id": fresh_id("msg")}
        item["content"] = [{"type": "output_text", "text": move.text}]
    response = {"id": fresh_id("resp"), "model": model}
    usage = {
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": THOUGHT},
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def chat_events(move: Call | Say, model: str) -> Iterator[Json]:
    delta: Json
    if isinstance(move, Call):
        function = {"name": move.tool, "arguments": json.dumps(move.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": fresh_id("call"), "type": "function", "function": function}]}
    else:
        delta = {"content": move.text}
    finish = "tool_calls" if isinstance(move, Call) else "stop"
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    usage = {
        "prompt_tokens": INPUT + CACHED,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": THOUGHT},
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    yield {"id": fresh_id("chat"), "model": model, "choices": choices, "usage": usage}


def gemini_events(move: Call | Say, _model: str) -> Iterator[Json]:
    part = (
        {"functionCall": {"name": move.tool, "args": move.arguments}} if isinstance(move, Call) else {"text": move.text}
    )
    usage = {
        "promptTokenCount": INPUT + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - THOUGHT,
        "thoughtsTokenCount": THOUGHT,
        "totalTokenCount": INPUT + CACHED + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


def frame(event: Json) -> str:
    """Events of the two newer APIs are named. A chat's single chunk is not, and is followed by an end mark."""
    data = f"data: {json.dumps(event)}\n\n"
    if "candidates" in event:
        return data
    return f"event: {event['type']}\n{data}" if "type" in event else f"{data}data: [DONE]\n\n"


APIS = {
    "/v1/messages": (read_messages, messages_events),
    "/v1/responses": (read_responses, responses_events),
    "/v1/chat/completions": (read_chat, chat_events),
    "streamGenerateContent": (read_gemini, gemini_events),
}


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = APIS.get(self.path.partition("?")[0].rpartition(":")[2])
        if api is None:
            return self.refuse(Refuse(404, f"The stand-in does not serve {self.path}."))
        read, events = api
        talk = read(json.loads(body))
        # Gemini's API has the model in the path.
        talk.model = talk.request.get("model") or self.path.rpartition("/")[2].partition(":")[0]
        self.server.heard.append(talk)
        try:
            move = self.server.script(talk)
        except Exception:  # a 400 ends the host at once, where a dropped connection would be retried for minutes
            logging.getLogger(__name__).exception("The script failed.")
            move = Refuse(400, "The script failed.")
        if isinstance(move, Refuse):
            return self.refuse(move)
        stream = events(move, talk.request.get("model", ""))
        self.answer(200, "text/event-stream", "".join(map(frame, stream)), self.server.reply_headers)

    def refuse(self, move: Refuse) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": move.message, **move.details}}
        self.answer(move.status, "application/json", json.dumps(error), move.headers)

    def answer(self, status: int, content_type: str, text: str, headers: dict[str, str] | None = None) -> None:
        body = text.encode()
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        with contextlib.suppress(ConnectionError):  # the agent may have been stopped meanwhile
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests off stderr; `StandIn.heard` has them."""


class StandIn(ThreadingHTTPServer):
    """Serves a script on a free loopback port for the length of a `with` block."""

    def __init__(self, script: Callable[[Conversation], Move], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.script = script
        self.heard: list[Conversation] = []
        self.reply_headers: dict[str, str] = {}  # sent with every successful reply
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def claude_env(self) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "stand-in",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def codex_config(self) -> str:
        """The start of a `config.toml`."""
        return (
            'model_provider = "standin"\ncheck_for_update_on_startup = false\n\n'
            "[analytics]\nenabled = false\n\n[features]\nplugins = false\n\n"
            f'[model_providers.standin]\nname = "stand-in"\nbase_url = "{self.url}/v1"\nwire_api = "responses"\n'
        )

    def copilot_env(self) -> dict[str, str]:
        return {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1", "COPILOT_MODEL": "gpt-4.1"}

    def gemini_env(self) -> dict[str, str]:
        """It also needs GEMINI_SETTINGS."""
        return {"GEMINI_API_KEY": "stand-in", "GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def opencode_env(self) -> dict[str, str]:
        options = {"baseURL": f"{self.url}/v1", "apiKey": "stand-in"}
        model = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}
        models = dict.fromkeys(("any", *MODELS), model)
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
        config = {"provider": {"standin": provider}, "model": "standin/any", "autoupdate": False}
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
