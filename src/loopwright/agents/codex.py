"""Codex, through `codex exec --json`."""

import json
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from loopwright.agents import clouds
from loopwright.agents.base import (
    MISSHAPEN,
    Agent,
    Json,
    Launch,
    Request,
    SelfTest,
    Trouble,
    Usage,
    home,
    part_of,
    tally,
)
from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.errors import Unready
from loopwright.formats.limits import load_toml
from loopwright.process import namespaces
from loopwright.process.output import Lines
from loopwright.process.sandbox import obstacle
from loopwright.project.agent_files import text_or_nothing
from loopwright.system import shell

MAX_PROMPT_CHARACTERS = 1 << 20
# A failed turn has no code, only the CLI's own wording. The model's prose never comes here.
_HINDRANCES: list[tuple[Hindrance | None, str]] = [
    ("unready", r"^unexpected status 40[1234]|^Missing environment variable|^Quota exceeded"),
    ("unready", r"^Your workspace is out of credits|^You hit your spend cap|^To use Codex with"),
    ("unready", r"not supported when using Codex with|requires a newer version of Codex"),
    (
        "limit",
        r"^(exceeded retry limit, last|unexpected) status:? 429|^You.ve hit your usage limit",
    ),
    ("outage", r"^(exceeded retry limit, last|unexpected) status:? 5\d\d"),
    (None, r"^unexpected status"),
    ("limit", r"^(stream disconnected before completion: )?rate limit (reached|exceeded)"),
    ("unready", r"^The model .* does not exist|access token could not be refreshed|sign in again"),
    ("outage", r"^stream disconnected|^Connection failed|timed out|high demand|at capacity"),
]
_SETTINGS = (
    'approval_policy="never"',
    # A login shell would reset PATH, and lose the project's environment.
    "allow_login_shell=false",
    "sandbox_workspace_write.network_access=true",
    # As a setting, since a version that lacks the feature refuses `--disable`.
    "features.unbounded_connection_retries=false",
)
_REJECTED = re.compile(r'^\S{1,60} ERROR codex_core::tools::router: .{0,99}Rejected\(\\"(.*)\\"\)')
NO_SANDBOX = "danger-full-access"
_CHOOSES_A_SANDBOX = re.compile(r"-s.*|--sandbox(=.*)?|--yolo|--dangerously-bypass-approvals.*")


class Codex(Agent):
    program = "codex"
    title = "Codex"
    how_to_install = "npm install -g @openai/codex"
    how_to_log_in = "Run `codex login`, or set a valid CODEX_API_KEY."
    how_to_leave_the_keyring = (
        'Set cli_auth_credentials_store = "file" in its config.toml, and run `codex login` again.'
    )
    reports_cost = False
    oldest_version = "0.140.0"
    options = ("effort", "args")

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._sessions: Path | None = None
        self._thread = ""
        self._rollout: Path | None = None
        self._offset = 0
        self._rollout_lines = Lines(self._read_rollout)

    def launch(self, request: Request) -> Launch:
        self._sessions = _home(request.env) / "sessions"
        argv = [self.program, "exec", "--json"]
        if sandbox := _sandbox(request):
            argv += ["-s", sandbox]
        for setting in _SETTINGS:
            argv += ["-c", setting]
        for folder in (*request.writable, *request.caches) if request.role != "lead" else ():
            argv += ["--add-dir", str(folder)]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if request.effort:
            argv += ["-c", f"model_reasoning_effort={json.dumps(request.effort)}"]
        return Launch([*argv, "-"], _within_limit(request.prompt_file))

    def self_tests(self, request: Request) -> Iterator[SelfTest]:
        argv = [*self.launch(request).argv, *request.args, "--help"]
        yield SelfTest(argv, "cannot start", "See to its version, and to [agents.codex].")
        if not (sandbox := _sandbox(request)):
            return
        argv = [self.program, "sandbox"]
        for setting in (f'sandbox_mode="{sandbox}"', *_SETTINGS):
            argv += ["-c", setting]
        argv += ["--", *shell(":")]
        if sandbox == NO_SANDBOX:
            yield SelfTest(argv, "cannot run a command", "See to its config.toml.")
            return
        # On Linux its own sandbox is bubblewrap too. Without it, it spends and achieves nothing.
        yield SelfTest(
            argv,
            "cannot run a command in its own sandbox",
            f"{namespaces.remedy()} Or, if this machine is isolation enough, run it with none: "
            f'under [agents.codex] in your config, set args = ["--sandbox", "{NO_SANDBOX}"].',
            is_quick=sys.platform == "linux" and bool(obstacle()),
        )

    def login_command(self, env: Mapping[str, str]) -> list[str]:
        is_needless = env.get("CODEX_API_KEY") or _provider(env)
        return [] if is_needless else [self.program, "login", "status"]

    def check_login(self, request: Request) -> None:
        env = request.env
        provider = _provider(env)
        key = part_of(part_of(_config(env), "model_providers"), provider).get("env_key")
        if key and not env.get(str(key)) and str(key) not in text_or_nothing(_home(env) / ".env"):
            cause = f"Codex cannot log in: its provider {provider!r} needs {key}, which is not set."
            raise Unready(cause, "Set it, or choose another provider in Codex's config.toml.")

    def billing(self, env: Mapping[str, str]) -> str:
        if provider := _provider(env):
            return f"the provider {provider!r} in Codex's config"
        if env.get("CODEX_API_KEY"):
            return "the API key in CODEX_API_KEY, not a subscription"
        return "the account or subscription that Codex is logged in to"

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        return [_home(env), *clouds.logins_named_in([_provider(env)], env)]

    def handle(self, event: Json) -> Iterator[str]:
        match event.get("type"):
            case "thread.started":
                self._thread = str(event["thread_id"])
                self.reopen = shlex.join([self.program, "resume", self._thread])
            case "item.started":
                yield from _step(event["item"])
            case "item.completed" if event["item"]["type"] == "agent_message":
                self.last_message = str(event["item"]["text"])
                yield self.last_message
            case "item.completed" if _was_denied(event["item"]):
                for step in _step(event["item"]):
                    tool, _, subject = step.partition(" ")
                    self.denied.append(Denial(tool, subject))
            case "error":  # not fatal: retries use it too
                yield str(event["message"])
            case "turn.completed":
                self.finished = True
                self.usage = _usage(event["usage"])
            case "turn.failed":
                message = str(part_of(event, "error").get("message") or "it reported an error")
                kinds = (kind for kind, wording in _HINDRANCES if re.search(wording, message, re.I))
                self.trouble = Trouble(message, next(kinds, None), reset_time(message, time.time()))
                self.finished = True

    def overhear(self, line: str) -> None:
        """A command that its rules refuse is in no event."""
        if rejected := _REJECTED.search(line):
            command, _, why = rejected[1].partition("` rejected: ")
            self.denied.append(
                Denial("Run", _without_shell(command.lstrip("`")) if why else command)
            )

    def poll(self) -> None:
        """Usage is on stdout only after a turn that succeeds. Until then it is in Codex's log."""
        if self._rollout is None and self._sessions and re.fullmatch(r"[\w-]{1,200}", self._thread):
            self._rollout = next(self._sessions.glob(f"*/*/*/rollout-*-{self._thread}.jsonl"), None)
        if self._rollout and not (self.finished and not self.trouble):
            with suppress(OSError), self._rollout.open("rb") as file:
                file.seek(self._offset)
                while chunk := file.read(1 << 16):
                    self._offset += len(chunk)
                    self._rollout_lines.write(chunk)

    def _read_rollout(self, line: bytes) -> None:
        if b'"token_count"' in line:
            with suppress(*MISSHAPEN):
                self.usage = _usage(
                    msgspec.json.decode(line)["payload"]["info"]["total_token_usage"]
                )


def reset_time(message: str, now: float) -> float | None:
    """Codex words it in local time: "try again at 8:03 AM", with a date if it is not today."""
    found = re.search(r"try again at (?:(\w{3} \d+)\w*, (\d{4}) )?(\d+:\d\d [AP]M)", message, re.I)
    if not found:
        return None
    today = datetime.fromtimestamp(now)
    day = f"{found[1]} {found[2]}" if found[1] else f"{today:%b %d %Y}"
    try:
        moment = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p")
    except ValueError:
        return None
    if not found[1] and moment < today - timedelta(minutes=10):
        moment += timedelta(days=1)
    return moment.timestamp()


def _sandbox(request: Request) -> str:
    """Return the sandbox of its own to ask for, or nothing if the person has chosen one."""
    if any(map(_CHOOSES_A_SANDBOX.fullmatch, request.args)):
        return ""
    if request.confined:
        return NO_SANDBOX
    return "read-only" if request.role == "lead" else "workspace-write"


def _was_denied(item: Json) -> bool:
    error = str(part_of(item, "error").get("message"))
    return item.get("status") == "declined" or "requires approval" in error


def _step(item: Json) -> Iterator[str]:
    match item["type"]:
        case "command_execution":
            yield "Run " + _without_shell(item["command"])
        case "file_change":
            yield "Edit " + ", ".join(change["path"] for change in item["changes"])
        case "mcp_tool_call":
            yield f"{item['server']} {item['tool']}"


def _without_shell(command: str) -> str:
    return re.sub(r"^\S*sh -l?c ", "", command)


def _usage(counts: Json) -> Usage:
    """`input_tokens` includes what was read from the cache."""
    reads = tally(counts, "cached_input_tokens")
    return Usage(max(0, tally(counts, "input_tokens", "output_tokens") - reads), None, reads)


def _within_limit(prompt_file: Path) -> Path:
    if len(prompt_file.read_text(encoding="utf-8")) <= MAX_PROMPT_CHARACTERS:
        return prompt_file
    pointer = prompt_file.with_name("pointer.md")
    text = f"Your instructions are too long for a message. Read all of {prompt_file}, then begin.\n"
    pointer.write_text(text, encoding="utf-8")
    return pointer


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def _config(env: Mapping[str, str]) -> Json:
    try:
        return load_toml(text_or_nothing(_home(env) / "config.toml"))
    except (ValueError, RecursionError):
        return {}


def _provider(env: Mapping[str, str]) -> str:
    """A provider of the user's own needs no login to OpenAI."""
    config = _config(env)
    profile = part_of(part_of(config, "profiles"), str(config.get("profile")))
    provider = str((config | profile).get("model_provider", ""))
    return "" if provider == "openai" else provider
