"""aider. It prints prose and exits 0 whatever happened, so the facts come from its log files."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.agents import clouds
from loopwright.agents.base import (
    MISSHAPEN,
    Agent,
    Launch,
    Request,
    Trouble,
    Usage,
    amount,
    home,
    near,
    tally,
)
from loopwright.core.events import Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.project.agent_files import text_or_nothing

# Left alone it makes nine requests, over a minute.
MAX_REQUESTS = 3
_OFF = """
    pretty stream fancy-input auto-commits dirty-commits gitignore analytics check-update
    show-release-notes show-model-warnings suggest-shell-commands detect-urls restore-chat-history
""".split()  # noqa: SIM905
_LOGS = ("analytics-log", "llm-history-file", "chat-history-file", "input-history-file")
_NOTE = """
# Your tools

You cannot run commands or write a result file. To read a file, reply with its path and nothing
else; you can do that twice, so name all that you need at once.
"""
# In the model's history every line of a message begins with its role, so none can pose as a head.
_RESPONSE = re.compile(r"^LLM RESPONSE \S+\n((?:ASSISTANT .*\n)*)", re.MULTILINE)
_ERROR = re.compile(r"^> (?:\S+: )?(litellm\.\w{1,100}: .*)", re.MULTILINE)
_HINDRANCES: list[tuple[Hindrance, str]] = [
    ("unready", r"(Authentication|PermissionDenied|NotFound)Error"),
    ("unready", r"(BadRequest|API\w*)Error.*(API.key|Provider NOT provided|credit|valid model)"),
    ("limit", r"\w*RateLimitError"),
    ("outage", r"(API|APIConnection|BadGateway|InternalServer|ServiceUnavailable)Error|Timeout"),
]
_SET_UP = re.compile(
    r".*_API_(KEY|BASE)|AIDER_(MODEL|CONFIG|ENV_FILE)|VERTEXAI_PROJECT"
    r"|AWS_(ACCESS_KEY_ID|PROFILE|BEARER_TOKEN_BEDROCK)"
)


class Aider(Agent):
    program = "aider"
    title = "aider"
    how_to_install = "uv tool install --python 3.12 aider-chat"
    how_to_log_in = "Set your provider's API key, such as OPENAI_API_KEY, and name a model."
    oldest_version = "0.86.2"
    options = ("effort", "args")

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._logs: dict[str, Path] = {}
        self._sizes: list[int] = []
        self._error: Trouble | None = None

    def launch(self, request: Request) -> Launch:
        message = request.prompt_file.with_name("message.md")
        message.write_bytes(request.prompt_file.read_bytes() + _NOTE.encode())
        folder = request.writable[0] if request.writable else request.prompt_file.parent
        self._logs = {option: folder / f"aider-{option}" for option in _LOGS}
        argv = [self.program, "--yes-always", f"--message-file={message}"]
        argv += [f"--no-{option}" for option in _OFF]
        argv += [f"--{option}={path}" for option, path in self._logs.items()]
        # It is given no files, so it needs the map, which some models lack by default.
        argv.append("--map-tokens=2048")
        if request.role != "builder":
            argv += ["--chat-mode=ask", "--dry-run"]
        if self.spec.model:
            argv.append(f"--model={self.spec.model}")
        if request.effort:
            argv.append(f"--reasoning-effort={request.effort}")
        # Its yes would open each address in an error. Where git knows no author, it would write
        # a made-up one into the repository's config.
        author = "'user.name=loop' 'user.email=loop@localhost'"
        settings = f"{request.env.get('GIT_CONFIG_PARAMETERS', '')} {author}".strip()
        env = {"BROWSER": "true", "GIT_CONFIG_PARAMETERS": settings, "PYTHONUNBUFFERED": "1"}
        return Launch(argv, Path("/dev/null"), env)

    def logged_in(self, env: Mapping[str, str]) -> bool:
        """A local model needs no key, so naming one is enough."""
        files = near(env, ".aider.conf.yml", ".env", ".aider/oauth-keys.env")
        return bool(self.spec.model or files) or any(env[k] and _SET_UP.fullmatch(k) for k in env)

    def billing(self, env: Mapping[str, str]) -> str:
        return "the provider of the model that aider uses"

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        model = self.spec.model or env.get("AIDER_MODEL")
        files = (home(env) / ".aider.conf.yml", home(env) / ".env")
        said = [model] if model else list(map(text_or_nothing, files))
        return [home(env) / ".aider", *clouds.logins_named_in(said, env)]

    def read(self, line: bytes) -> list[str]:
        """Shown, never judged: here the model's words look like aider's own."""
        text = line.decode(errors="replace").strip()
        return [text] if text else []

    def poll(self) -> None:
        sizes = [path.stat().st_size if path.is_file() else 0 for path in self._logs.values()]
        if sizes == self._sizes or self.finished:
            return
        self._sizes = sizes
        self._count()
        # A count follows each reply. A reply that has none yet is already in the other history,
        # provided that one is read second.
        since = self._text("chat-history-file").rpartition("\n> Tokens: ")[2]
        replies = _RESPONSE.findall(self._text("llm-history-file"))
        self.last_message = re.sub(r"(?m)^ASSISTANT ", "", replies[-1]).strip() if replies else ""
        errors = [] if self.last_message else _ERROR.findall(since)
        self._error = _trouble(errors[-1].rstrip()) if errors else None
        if self._error and len(errors) >= MAX_REQUESTS:
            self.give_up(self._error)
        elif not replies and "\n> No LLM model was specified" in since:  # it waits for a browser
            self.give_up(Trouble("it has no model and no API key", "unready"))

    def conclude(self, ok: bool) -> None:
        if ok and not self.finished:
            self.finished = True
            if not self.last_message:
                self.trouble = self._error or Trouble("the model gave no reply")
        # They hold the whole conversation, with no secret masked.
        for path in self._logs.values():
            with suppress(OSError):
                path.unlink()

    def _count(self) -> None:
        """What it calls analytics goes only to this file. Cache reads are not told apart."""
        sent = []
        for line in self._text("analytics-log").splitlines():
            with suppress(*MISSHAPEN):
                if (event := msgspec.json.decode(line))["event"] == "message_send":
                    facts = event["properties"]
                    sent.append((tally(facts, "total_tokens"), amount(facts.get("cost")) or 0))
        if sent:
            # It prices a model that it does not know at 0.
            self.usage = Usage(sum(n for n, _ in sent), sum(cost for _, cost in sent) or None)

    def _text(self, log: str) -> str:
        try:
            return self._logs[log].read_text(encoding="utf-8", errors="replace")
        except (OSError, KeyError):
            return ""


def _trouble(error: str) -> Trouble:
    kinds = (kind for kind, words in _HINDRANCES if re.match(rf"litellm\.({words})", error, re.I))
    return Trouble(error, next(kinds, None))
