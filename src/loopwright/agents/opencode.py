"""opencode, through `opencode run --format json`."""

import json
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from loopwright.agents import clouds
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
    part_of,
    reset_at,
    subject_of,
    tally,
)
from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.project.agent_files import text_or_nothing

# It retries in silence, for as long as `retry-after` says, and logs no status. Its own five retries
# take about a minute, so a longer wait is one that the server asked for.
PATIENCE, PATIENCE_WITH_A_LIMIT = 120.0, 10.0
_RETRY = re.compile(
    r'timestamp=(?>.*? message="stream error" ).* mode=primary error\.error="?(.*?)"?$'
)
_UNKNOWN = re.compile(r'timestamp=(?>.*? message=failed ).*? error="(Provider\w+Error: [^"]*)')
_LIMIT = re.compile(r"(rate|usage).?limit|too many requests|quota", re.I)
_REFUSED = re.compile("The user (has specified a rule which prevents|rejected permission)")
_DENIED = {"critic": ("edit",), "lead": ("edit", "bash", "task")}
_FOLDERS = {"DATA": ".local/share", "STATE": ".local/state", "CONFIG": ".config", "CACHE": ".cache"}
_SUBJECTS = ("command", "filePath", "pattern", "url", "description")


class OpenCode(Agent):
    """It has free models that need no login, so it is never said to be logged out."""

    program = "opencode"
    title = "opencode"
    how_to_install = "npm install -g opencode-ai"
    how_to_log_in = "Run `opencode auth login`. `opencode models` lists the models."
    oldest_version = "1.19.5"
    options = ("effort", "args")

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._reason = ""
        self._misconfigured = ""
        self._retrying: tuple[float, str] | None = None

    def launch(self, request: Request) -> Launch:
        # With no title, it spends a request on one.
        argv = [self.program, "run", "--format=json", "--auto", f"--title=loop {request.role}"]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if request.effort:
            argv.append(f"--variant={request.effort}")
        env = {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}
        if denied := _DENIED.get(request.role):
            rules: Json = {}
            with suppress(ValueError, TypeError):
                rules.update(json.loads(request.env.get("OPENCODE_PERMISSION", "{}")))
            env["OPENCODE_PERMISSION"] = json.dumps(rules | dict.fromkeys(denied, "deny"))
            # The project's own settings and plugins are the builder's to edit.
            env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        return Launch(argv, request.prompt_file, env)

    def billing(self, env: Mapping[str, str]) -> str:
        return "the provider of the model that opencode uses"

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        folders = {
            kind: Path(env.get(f"XDG_{kind}_HOME") or home(env) / usual, "opencode")
            for kind, usual in _FOLDERS.items()
        }
        said = [self.spec.model]
        if not self.spec.model:  # then its config names one, or it takes the last that was used
            files = [*folders["CONFIG"].glob("*.json*"), folders["STATE"] / "model.json"]
            files.append(Path(env.get("OPENCODE_CONFIG", "")))
            said = [env.get("OPENCODE_CONFIG_CONTENT", ""), *map(text_or_nothing, files)]
        return [*folders.values(), *clouds.logins_named_in(said, env)]

    def handle(self, event: Json) -> Iterator[str]:
        self._retrying = None
        if session := event.get("sessionID"):
            self.reopen = shlex.join([self.program, "--session", str(session)])
        match event.get("type"):
            case "step_start":
                self._reason = ""
            case "text":
                self.last_message = str(event["part"]["text"])
                yield self.last_message
            case "tool_use":
                state = event["part"]["state"]
                subject = subject_of(state["input"], _SUBJECTS)
                if _REFUSED.match(str(state.get("error"))):
                    self.denied.append(Denial(str(event["part"]["tool"]), subject))
                yield f"{event['part']['tool']} {subject}"
            case "step_finish":
                self._step(event["part"])
            case "error":
                self.trouble = _trouble(part_of(event, "error"))

    def _step(self, part: Json) -> None:
        self._reason = str(part["reason"])
        if not self.finished and self._reason in ("stop", "tool-calls"):
            self.trouble = None  # it got over it, as by compacting its context
        counts = part["tokens"]
        spent = tally(counts, "input", "output", "reasoning") + tally(counts["cache"], "write")
        self.usage = Usage(
            (self.usage.tokens or 0) + spent,
            # It prices a model that it does not know at 0.
            (self.usage.cost_usd or 0) + (amount(part.get("cost")) or 0) or None,
            (self.usage.cache_reads or 0) + tally(counts["cache"], "read"),
        )

    def overhear(self, line: str) -> None:
        if (retry := _RETRY.match(line)) and not self._retrying:
            patience = PATIENCE_WITH_A_LIMIT if _LIMIT.search(retry[1]) else PATIENCE
            self._retrying = (time.monotonic() + patience, retry[1])
        elif unknown := _UNKNOWN.match(line):
            self._misconfigured = unknown[1]

    def poll(self) -> None:
        if self._retrying and not self.trouble and time.monotonic() > self._retrying[0]:
            self.give_up(Trouble(self._retrying[1], "limit"))

    def conclude(self, ok: bool) -> None:
        """Decide whether the agent finished.

        It has no final event, and after a step that stops it may compact and go on.
        """
        if self.trouble and self._misconfigured:
            self.trouble = Trouble(self._misconfigured, "unready")
        self.finished = bool(self.trouble) or (ok and self._reason in ("stop", "other", "unknown"))


def _trouble(error: Json) -> Trouble:
    data = part_of(error, "data")
    hindrance: Hindrance | None = by_status(data.get("statusCode"))
    if error.get("name") == "ProviderAuthError":
        hindrance = "unready"
    elif not hindrance and data.get("isRetryable"):
        hindrance = "outage"
    resets_at = reset_at(part_of(data, "responseHeaders").get("retry-after"), time.time())
    said = data.get("message") or error.get("name") or "it reported an error"
    return Trouble(str(said), hindrance, resets_at)
