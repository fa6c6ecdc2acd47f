"""Gemini CLI, through `gemini -o stream-json`. Only its stderr says what an API error was."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.agents import clouds
from loopwright.agents.base import (
    MISSHAPEN,
    Chunked,
    Json,
    Launch,
    Request,
    Trouble,
    Usage,
    by_status,
    home,
    near,
    part_of,
    subject_of,
    tally,
)
from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.process.output import Lines
from loopwright.project.agent_files import text_or_nothing

# Left alone it makes ten requests, over several minutes.
MAX_REQUESTS = 3
_RETRY = re.compile(r"Attempt (\d{1,9}) failed(?: with (?:status )?(\d\w\w)|(:))?.*Retrying")
_FATAL = re.compile(r"Error when talking to Gemini API.*?\.json _?(\w+)")
_STATUS = re.compile(r" {2}(?:status|code): (\d{3}),?$")
_NO_LOGIN = re.compile(
    r"Please set an Auth method|When using .*, you must specify|Error authenticating"
)
_ERRORS: dict[str, Hindrance] = {
    "ModelNotFoundError": "unready",
    "ValidationRequiredError": "unready",
    "RetryableQuotaError": "limit",
    "TerminalQuotaError": "limit",
}
# Google answers a bad key with a 400, and a broken connection has no status.
_WORDINGS: dict[str, Hindrance] = {
    "API key (not valid|expired)": "unready",
    "fetch failed": "outage",
}
_PAYERS = {
    "GOOGLE_GENAI_USE_GCA": "the Google account that Gemini CLI is logged in to",
    "GOOGLE_GENAI_USE_VERTEXAI": "your Google Vertex account",
    "GEMINI_API_KEY": "the API key in GEMINI_API_KEY",
}
_LOGINS = (*_PAYERS, "GOOGLE_GEMINI_BASE_URL", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL")
# With nobody to ask, leaving plan mode would allow every tool.
_EDITING = ["write_file", "replace", "enter_plan_mode", "exit_plan_mode"]
_DENIED = {"critic": _EDITING, "lead": [*_EDITING, "run_shell_command"]}
_REFUSAL = re.compile("policy_violation |\\w+ (Path not in workspace|Access denied)")
_SUBJECTS = ("command", "file_path", "pattern", "dir_path", "query")


class Gemini(Chunked):
    program = "gemini"
    title = "Gemini CLI"
    how_to_install = "npm install -g @google/gemini-cli"
    how_to_log_in = "Run `gemini` and log in, or set a valid GEMINI_API_KEY."
    reports_cost = False
    oldest_version = "0.72.0"

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._folder: Path | None = None
        self._session = ""
        self._chat: Path | None = None
        self._offset = 0
        self._chat_lines = Lines(self._read_chat)
        self._replies: dict[str, tuple[int, int]] = {}
        self._total = self._cached = 0
        self._counted = False
        self._fatal = False
        # By their ids, the tool calls under way, as they would be reported if denied.
        self._calls: dict[str, Denial] = {}
        self._cause: Hindrance | None = None

    def launch(self, request: Request) -> Launch:
        self._folder = _folder(request.env)
        mode = "default" if request.role == "lead" else "yolo"
        argv = [self.program, "--output-format=stream-json", f"--approval-mode={mode}"]
        if denied := _DENIED.get(request.role):
            policy = request.prompt_file.with_name("policy.toml")
            rule = f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n'
            policy.write_text(rule, encoding="utf-8")
            argv.append(f"--admin-policy={policy}")
        argv += [f"--include-directories={folder}" for folder in request.writable]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        # It refuses a folder that is new to it, and starts itself twice for a larger heap.
        env = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        return Launch(argv, request.prompt_file, env)

    def logged_in(self, env: Mapping[str, str]) -> bool:
        if any(env.get(name) for name in (*_LOGINS, "GEMINI_CLI_SYSTEM_SETTINGS_PATH")):
            return True
        files = [_folder(env) / "settings.json", _folder(env) / ".env"]
        files += near(env, ".gemini/settings.json", ".gemini/.env", ".env")
        for system in ("/etc/gemini-cli", "/Library/Application Support/GeminiCli"):
            files += Path(system).glob("*.json")
        # Searched, not parsed: its settings may have comments.
        sign = re.compile("|".join((*_LOGINS, '"selected(Auth)?Type"')))
        for file in files:
            with suppress(OSError):
                if sign.search(file.read_text(encoding="utf-8", errors="replace")):
                    return True
        return False

    def billing(self, env: Mapping[str, str]) -> str:
        """A way of logging in that was chosen in its settings wins over a key."""
        with suppress(OSError):
            if b'"oauth-personal"' in (_folder(env) / "settings.json").read_bytes():
                return _PAYERS["GOOGLE_GENAI_USE_GCA"]
        payers = (payer for variable, payer in _PAYERS.items() if env.get(variable))
        return next(payers, "the account or key that Gemini CLI is set up with")

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        said = [text_or_nothing(_folder(env) / name) for name in ("settings.json", ".env")]
        said.append(f"USE_VERTEXAI={env.get('GOOGLE_GENAI_USE_VERTEXAI')}")
        return [_folder(env), *clouds.logins_named_in(said, env)]

    def handle(self, event: Json) -> Iterator[str]:
        match event.get("type"):
            case "init":
                self._session = str(event["session_id"])
            case "message" if event["role"] == "assistant":
                self._say(str(event["content"]))
            case "tool_use":
                yield from self._said()
                call = Denial(str(event["tool_name"]), subject_of(event["parameters"], _SUBJECTS))
                self._calls[str(event.get("tool_id"))] = call
                yield f"{call.tool} {call.subject}"
            case "tool_result":
                call = self._calls.pop(event["tool_id"])
                error = part_of(event, "error")
                if _REFUSAL.match(f"{error.get('type')} {error.get('message')}"):
                    self.denied.append(call)
            case "error":  # a warning, unless a failed result follows
                yield str(event["message"])
            case "result":
                self._result(event)
                yield from self._said()

    def _result(self, event: Json) -> None:
        self.finished = True
        if event.get("status") == "success":
            self.trouble = None
        elif not self.trouble:
            message = str(part_of(event, "error").get("message") or "it reported an error")
            kinds = (kind for wording, kind in _WORDINGS.items() if re.search(wording, message))
            self.trouble = Trouble(message, next(kinds, None))
        if stats := event.get("stats"):
            self._counted = True
            # Only the total has the tokens spent on thinking.
            self.usage = _usage(tally(stats, "total_tokens"), tally(stats, "cached"))

    def overhear(self, line: str) -> None:
        if (retry := _RETRY.match(line)) and int(retry[1]) >= MAX_REQUESTS:
            # The form with a colon is for a quota that names its own wait.
            limited = retry[2] == "429" or retry[3]
            self.give_up(Trouble(line, "limit" if limited else "outage"))
        elif fatal := _FATAL.match(line):
            self._fatal = True
            self._cause = _ERRORS.get(fatal[1])
        elif self._fatal and (status := _STATUS.match(line)):
            self._cause = self._cause or by_status(int(status[1]))
        elif not self._session and _NO_LOGIN.match(line):
            self.trouble = Trouble(line, "unready")

    def conclude(self, ok: bool) -> None:
        """The two streams may be read in either order, so they are put together here."""
        if self.trouble and not self.trouble.hindrance:
            self.trouble = self.trouble._replace(hindrance=self._cause)

    def poll(self) -> None:
        """Usage is on stdout only at the end. Until then it is in the record of the chat."""
        if self._chat is None and self._folder and re.fullmatch(r"[\w-]+", self._session):
            pattern = f"*/*/chats/session-*-{self._session[:8]}.jsonl"
            self._chat = next(self._folder.glob(pattern), None)
        if self._chat and not self._counted:
            with suppress(OSError), self._chat.open("rb") as file:
                file.seek(self._offset)
                while chunk := file.read(1 << 16):
                    self._offset += len(chunk)
                    self._chat_lines.write(chunk)

    def _read_chat(self, line: bytes) -> None:
        """A reply is written again whenever it gains a part, so it is kept by its id."""
        with suppress(*MISSHAPEN):
            reply = msgspec.json.decode(line)
            total = tally(reply["tokens"], "total")
            cached = tally(reply["tokens"], "cached")
            before = self._replies.get(reply["id"], (0, 0))
            self._replies[reply["id"]] = total, cached
            self._total += total - before[0]
            self._cached += cached - before[1]
            self.usage = _usage(self._total, self._cached)


def _usage(total: int, cached: int) -> Usage:
    return Usage(max(0, total - cached), None, cached)


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env), ".gemini")
