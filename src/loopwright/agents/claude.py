"""Claude Code, through `claude -p` and its stream of JSON events."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopwright.agents.base import (
    Agent,
    Json,
    Launch,
    Request,
    Trouble,
    Usage,
    amount,
    by_status,
    home,
    reset_at,
    tally,
)
from loopwright.core.events import Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.process.call import call

_HINDRANCES: dict[str, Hindrance] = {
    "authentication_failed": "unready",
    "billing_error": "unready",
    "model_not_found": "unready",
    "rate_limit": "limit",
    "server_error": "outage",
}
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "your Amazon Bedrock account",
    "CLAUDE_CODE_USE_VERTEX": "your Google Vertex account",
    "CLAUDE_CODE_USE_FOUNDRY": "your Microsoft Foundry account",
}
_CLOUD_LOGINS = dict(zip(_CLOUDS, (".aws", ".config/gcloud", ".azure"), strict=True))
# The project's own settings are the builder's to edit, so the other roles do not load them.
_ONLOOKER = ("--setting-sources", "user", "--strict-mcp-config", "--permission-mode", "dontAsk")
_POWERS = {
    "builder": ("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
    "critic": (*_ONLOOKER, "--tools", "Read,Grep,Glob,Bash", "--allowedTools", "Bash"),
    "lead": (*_ONLOOKER, "--tools", "Read,Grep,Glob"),
}
_SUBJECTS = ("command", "file_path", "pattern", "url", "query", "description")


class Claude(Agent):
    program = "claude"
    title = "Claude Code"
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "Run `claude auth login`, or set a valid ANTHROPIC_API_KEY."

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._messages: dict[str, tuple[int, int]] = {}
        self._streaming = ""
        self._error = ""
        self._resets_at: float | None = None

    def launch(self, request: Request) -> Launch:
        argv = [self.program, "-p", "--output-format", "stream-json", "--verbose"]
        # Only partial messages carry the real output count before the end.
        argv += ["--include-partial-messages", *_POWERS[request.role]]
        for folder in request.writable:
            argv += ["--add-dir", str(folder)]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if request.max_cost is not None:
            argv += ["--max-budget-usd", f"{max(request.max_cost, 1e-6):.6f}"]
        # Left alone, it outlives its result for a background task, and retries a 401 for minutes.
        env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "CLAUDE_CODE_MAX_RETRIES": "2"}
        return Launch(argv, request.prompt_file, env)

    def logged_in(self, env: Mapping[str, str]) -> bool:
        if any(env.get(key) for key in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", *_CLOUDS)):
            return True
        return call([self.program, "auth", "status"], Path("/"), env, timeout=20).code == 0

    def billing(self, env: Mapping[str, str]) -> str:
        for variable, payer in _CLOUDS.items():
            if env.get(variable):
                return payer
        for variable in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
            if env.get(variable):
                return f"the API key in {variable}, not a subscription"
        return "the account or subscription that Claude Code is logged in to"

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        clouds = [home(env) / folder for key, folder in _CLOUD_LOGINS.items() if env.get(key)]
        if folder := env.get("CLAUDE_CONFIG_DIR"):
            return [Path(folder), *clouds]
        return [home(env) / ".claude", home(env) / ".claude.json", *clouds]

    def handle(self, event: Json) -> Iterator[str]:
        match event.get("type"):
            case "assistant":
                yield from self._assistant(event)
            case "stream_event":
                self._partial(event)
            case "system" if event.get("subtype") == "init":
                self.reopen = shlex.join([self.program, "--resume", str(event["session_id"])])
            case "system" if event.get("subtype") == "api_retry":
                yield f"retrying after {event['error']} ({event['error_status']})"
            case "rate_limit_event" if event["rate_limit_info"]["status"] == "rejected":
                self._resets_at = reset_at(event["rate_limit_info"]["resetsAt"])
            case "result" if not self.finished:
                self._result(event)

    def _assistant(self, event: Json) -> Iterator[str]:
        message = event["message"]
        if not event.get("parent_tool_use_id"):
            self._error = str(event.get("error") or "")
        if not event.get("error"):
            self._count(message.get("id", ""), message.get("usage") or {})
        for block in message["content"]:
            if block["type"] == "text":
                self.last_message = str(block["text"])
                yield self.last_message
            elif block["type"] == "tool_use":
                subject = next((block["input"][k] for k in _SUBJECTS if k in block["input"]), "")
                yield f"{block['name']} {subject}"

    def _partial(self, event: Json) -> None:
        inner = event["event"]
        if inner["type"] == "message_start":
            self._streaming = inner["message"]["id"]
            self._count(self._streaming, inner["message"]["usage"])
        elif inner["type"] == "message_delta":
            self._count(event.get("api_message_id", self._streaming), inner["usage"])
            self._count_output(event.get("api_message_id", self._streaming), inner["usage"])

    def _count(self, message_id: str, usage: Json) -> None:
        """Every block of a message repeats its usage, so it is kept by the message's id."""
        spent = tally(usage, "input_tokens", "cache_creation_input_tokens")
        self._keep(f"{message_id}:in", spent, tally(usage, "cache_read_input_tokens"))

    def _count_output(self, message_id: str, usage: Json) -> None:
        self._keep(f"{message_id}:out", tally(usage, "output_tokens"), 0)

    def _keep(self, key: str, tokens: int, cache_reads: int) -> None:
        before = self._messages.get(key, (0, 0))
        now = self._messages[key] = max(before, (tokens, cache_reads))
        if not self.finished:
            self.usage = Usage(
                (self.usage.tokens or 0) + now[0] - before[0],
                None,
                (self.usage.cache_reads or 0) + now[1] - before[1],
            )

    def _result(self, event: Json) -> None:
        self.finished = True
        self.last_message = str(event.get("result") or self.last_message)
        # API errors come with subtype "success"; only is_error tells them apart.
        if event.get("is_error") or event.get("subtype", "success") != "success":
            self.trouble = Trouble("it reported an error")  # even if the rest cannot be read
            errors = event.get("errors") or []
            listed = errors if isinstance(errors, list) else [errors]
            said = event.get("result") or "; ".join(map(str, listed)) or event.get("subtype")
            status = event.get("api_error_status")
            hindrance = _HINDRANCES.get(self._error) or by_status(status)
            self.trouble = Trouble(str(said or self.trouble.detail), hindrance, self._resets_at)
        self.usage = self.usage._replace(cost_usd=amount(event.get("total_cost_usd")))
        # `usage` leaves out subagents, and the request that broke a budget.
        tokens = self.usage.tokens
        reads = self.usage.cache_reads
        if models := (event.get("modelUsage") or {}).values():
            counted = ("inputTokens", "cacheCreationInputTokens", "outputTokens")
            tokens = sum(tally(model, *counted) for model in models)
            reads = sum(tally(model, "cacheReadInputTokens") for model in models)
        elif usage := event.get("usage"):
            tokens = tally(usage, "input_tokens", "cache_creation_input_tokens", "output_tokens")
            reads = tally(usage, "cache_read_input_tokens")
        self.usage = Usage(tokens, self.usage.cost_usd, reads)
        self.denials = [str(denial["tool_name"]) for denial in event.get("permission_denials", ())]
