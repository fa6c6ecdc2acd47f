"""A scripted model server for end-to-end tests of real coding-agent CLIs.

    python -m loopwright.conformance.model_server SCRIPT.json [--port 0] [--log requests.jsonl]

Binds 127.0.0.1 only and prints its URL on the first line of stdout. In-process:
``with serve(script) as s: ...`` gives ``s.url`` and ``s.requests``.

    POST .../messages          Anthropic Messages (Claude Code, opencode)
    POST .../responses         OpenAI Responses (Codex)
    POST .../chat/completions  OpenAI Chat Completions (aider, opencode)
    POST ...:*generateContent  Gemini (Gemini CLI)

Each model request consumes one turn. The last turn repeats, so end with text or an error.

    {"turns": [{"text": "On it.", "tools": [{"name": "Bash", "input": {"command": "ls"}}]},
               {"text": "Done."}],
     "side": {"if_no_tools": true, "text": "A title"}}

Turn keys, all optional:
    text    the assistant's text
    tools   [{"name", "input"}]; for Responses a string input makes a freeform call
            (apply_patch), and "namespace" is passed on
    usage   {"input", "output", "cache_read", "cache_write"}; input excludes cached tokens
    status  answer with this HTTP error; "error" is its error object
    headers extra headers of the answer
    fail    an error object sent inside a 200 stream (Messages and Responses only)
    drop    true: close the connection in mid-stream
    delay   seconds to wait before answering
    times   serve this turn N times
"side" answers requests that offer no tools (titles, summaries) without consuming a turn.
Request headers are never recorded.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Reply = tuple[list[Json], Json]  # the streamed events, and the same answer unstreamed
USAGE = {"input": 100, "output": 20, "cache_read": 0, "cache_write": 0}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def tokens(turn: Json) -> tuple[int, int, int, int]:
    u = USAGE | turn.get("usage", {})
    return u["input"], u["output"], u["cache_read"], u["cache_write"]


def messages(turn: Json, model: str) -> Reply:
    fresh, out, read, write = tokens(turn)
    usage = {
        "input_tokens": fresh,
        "output_tokens": out,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
    }
    blocks: list[Json] = [{"type": "text", "text": turn["text"]}] if "text" in turn else []
    blocks += [{"type": "tool_use", "id": new_id("toolu"), **t} for t in turn.get("tools", [])]
    stop = {"stop_reason": "tool_use" if turn.get("tools") else "end_turn", "stop_sequence": None}
    whole = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "usage": usage,
        **stop,
    }
    # Like the real API, message_start carries only a placeholder output count.
    start: Json = {
        **whole,
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 1},
    }
    events: list[Json] = [{"type": "message_start", "message": start}]
    if "fail" in turn:
        return [*events, {"type": "error", "error": turn["fail"]}], whole
    for i, block in enumerate(blocks):
        if block["type"] == "text":
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": i, "content_block": empty},
            {"type": "content_block_delta", "index": i, "delta": delta},
            {"type": "content_block_stop", "index": i},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return events, whole


def responses(turn: Json, model: str) -> Reply:
    fresh, out, read, write = tokens(turn)
    items: list[Json] = []
    if "text" in turn:
        items.append(
            {
                "type": "message",
                "id": new_id("msg"),
                "role": "assistant",
                "content": [{"type": "output_text", "text": turn["text"]}],
            }
        )
    for tool in turn.get("tools", []):
        call = {"id": new_id("fc"), "call_id": new_id("call"), **tool}
        if isinstance(tool["input"], str):
            items.append(call | {"type": "custom_tool_call"})
        else:
            arguments = json.dumps(call.pop("input"))
            items.append(call | {"type": "function_call", "arguments": arguments})
    total = fresh + read + write
    usage = {
        "input_tokens": total,
        "output_tokens": out,
        "total_tokens": total + out,
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": write},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": new_id("resp"), "object": "response", "model": model}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [{"type": "response.created", "response": head}]
    if "fail" in turn:
        failed = head | {"status": "failed", "error": turn["fail"]}
        return [*events, {"type": "response.failed", "response": failed}], failed
    for i, item in enumerate(items):
        events += [
            {"type": f"response.output_item.{step}", "output_index": i, "item": item}
            for step in ("added", "done")
        ]
    return [*events, {"type": "response.completed", "response": whole}], whole


def chat(turn: Json, model: str) -> Reply:
    fresh, out, read, write = tokens(turn)
    message: Json = {"role": "assistant", "content": turn.get("text")}
    if turn.get("tools"):
        message["tool_calls"] = [
            {
                "index": i,
                "id": new_id("call"),
                "type": "function",
                "function": {"name": t["name"], "arguments": json.dumps(t["input"])},
            }
            for i, t in enumerate(turn["tools"])
        ]
    total = fresh + read + write
    usage = {
        "prompt_tokens": total,
        "completion_tokens": out,
        "total_tokens": total + out,
        "prompt_tokens_details": {"cached_tokens": read},
    }
    end = {"index": 0, "finish_reason": "tool_calls" if turn.get("tools") else "stop"}
    head = {
        "id": new_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": 1,
        "model": model,
    }
    events = [
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [end | {"delta": {}}], "usage": usage},
    ]
    return events, head | {
        "object": "chat.completion",
        "usage": usage,
        "choices": [end | {"message": message}],
    }


def gemini(turn: Json, model: str) -> Reply:
    fresh, out, read, write = tokens(turn)
    parts: list[Json] = [{"text": turn["text"]}] if "text" in turn else []
    parts += [
        {"functionCall": {"name": t["name"], "args": t["input"]}} for t in turn.get("tools", [])
    ]
    total = fresh + read + write
    whole = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": total,
            "candidatesTokenCount": out,
            "cachedContentTokenCount": read,
            "totalTokenCount": total + out,
        },
    }
    return [whole], whole


ROUTES: dict[str, Callable[[Json, str], Reply]] = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat,
    "generatecontent": gemini,
}


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, script: Json, port: int = 0, log: Path | None = None) -> None:
        self.turns: list[Json] = [t for t in script["turns"] for _ in range(t.get("times", 1))]
        if not self.turns:
            raise ValueError("the script has no turns")
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.side: Json = script.get("side", {})
        self.requests: list[Json] = []
        self.served = 0
        self.log = log
        self.lock = threading.Lock()

    def record(self, method: str, path: str, body: Json) -> None:
        entry = {"time": time.time(), "method": method, "path": path, "body": body}
        with self.lock:
            self.requests.append(entry)
            if self.log:
                with self.log.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(entry) + "\n")

    def next_turn(self, body: Json) -> Json:
        if self.side.get("if_no_tools") and not body.get("tools"):
            return self.side
        with self.lock:
            self.served += 1
            return self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ModelServer

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: --log records the requests."""

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the CLI was killed in mid-request
            super().handle()

    def do_GET(self) -> None:
        self.server.record(self.command, self.path, {})
        # 426 makes a client that tries a WebSocket first fall back to plain HTTP.
        self.send_response(426 if self.headers.get("Upgrade") else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_CONNECT = do_GET

    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            return self.send_json(400, {"error": {"message": "the body is not JSON"}})
        self.server.record("POST", self.path, body)
        path = self.path.partition("?")[0].lower()
        if path.endswith(("count_tokens", "counttokens")):
            return self.send_json(200, {"input_tokens": 100, "totalTokens": 100})
        render = next((f for suffix, f in ROUTES.items() if path.endswith(suffix)), None)
        if render is None:
            return self.send_json(404, {"error": {"message": f"no route for {path}"}})
        turn = self.server.next_turn(body)
        time.sleep(turn.get("delay", 0))
        if "status" in turn:
            error = turn.get("error", {"type": "api_error", "message": "scripted error"})
            return self.send_json(
                turn["status"], {"type": "error", "error": error}, turn.get("headers")
            )
        events, whole = render(turn, body.get("model", ""))
        if body.get("stream") or "streamgenerate" in path:
            self.send_stream(events, turn, done=render is chat)
        elif turn.get("drop"):
            self.close_connection = True
        elif "fail" in turn:
            self.send_json(500, {"type": "error", "error": turn["fail"]})
        else:
            self.send_json(200, whole)
        return None

    def send_json(self, status: int, body: Json, headers: Json | None = None) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        fixed = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (fixed | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def send_stream(self, events: list[Json], turn: Json, *, done: bool) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        for name, value in turn.get("headers", {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        frames = [
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        ]
        if turn.get("drop"):
            frames = frames[: len(frames) // 2]
            self.close_connection = True
        else:
            frames += ["data: [DONE]\n\n", ""] if done else [""]  # "" is the closing chunk
        for frame in frames:
            data = frame.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


@contextlib.contextmanager
def serve(script: Json, port: int = 0, log: Path | None = None) -> Iterator[ModelServer]:
    """Run the server on a background thread for the length of the block."""
    with ModelServer(script, port, log) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--log", type=Path, help="append each request here as a JSON line")
    args = parser.parse_args()
    script = json.loads(args.script.read_text(encoding="utf-8"))
    with ModelServer(script, args.port, args.log) as server:
        print(server.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
