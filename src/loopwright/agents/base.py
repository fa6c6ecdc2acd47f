"""What an adapter does: turn a request into a command line, and read what comes back."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.formats.amounts import MAX_AMOUNT
from loopwright.process.call import call
from loopwright.project.agent_files import AgentFiles

Json = dict[str, Any]
# What reading a line of an unknown shape can raise.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
MAX_WAIT = 366 * 86400


class Request(NamedTuple):
    tree: Path
    prompt_file: Path
    env: Mapping[str, str]
    # Folders outside the tree that the agent must be able to write.
    writable: tuple[Path, ...] = ()
    max_cost: float | None = None
    # A lead may only read. A critic may also run the work, in a tree that is thrown away.
    role: str = "builder"
    # It runs inside `loop`'s sandbox, where one of its own may not be able to start.
    confined: bool = False
    # Where package managers write. A sandbox of the agent's own must let them.
    caches: tuple[Path, ...] = ()
    # From `[agents.NAME]`. The engine adds `args` to the end of the command line.
    effort: str = ""
    args: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()


class Launch(NamedTuple):
    argv: list[str]
    stdin: Path
    env: Mapping[str, str] = {}


class SelfTest(NamedTuple):
    """A command that calls no model, and exits 0 if the agent can work."""

    argv: list[str]
    # What a failure means, to follow the agent's title; and what to do about it.
    fault: str
    remedy: str
    # A run tries it before it spends. Only `doctor` tries the others.
    is_quick: bool = False
    # It runs a command of the repository's, as the agent will. `doctor` must not.
    is_the_repos: bool = False
    env: Mapping[str, str] = {}


class Usage(NamedTuple):
    """Totals for one process. `tokens` is input, cache writes and output. None is unknown."""

    tokens: int | None = None
    cost_usd: float | None = None
    cache_reads: int | None = None


class Trouble(NamedTuple):
    """Why the agent did not finish. With a hindrance, that is not the attempt's fault."""

    detail: str
    hindrance: Hindrance | None = None
    resets_at: float | None = None
    # What to do about it, where that is not to see to the login.
    remedy: str = ""


class Agent(ABC):
    """One process's worth of an agent. `read` keeps the attributes up to date."""

    program: ClassVar[str] = ""
    title: ClassVar[str] = ""
    how_to_install: ClassVar[str] = ""
    how_to_log_in: ClassVar[str] = ""
    # For a CLI that can keep its login in the desktop's keyring, which the sandbox hides.
    how_to_leave_the_keyring: ClassVar[str] = ""
    # Whether stdout is a stream of events that must end in a final one.
    structured: ClassVar[bool] = True
    reports_cost: ClassVar[bool] = True
    # Then only the limit that it is given can stop it in time.
    tells_cost_at_the_end: ClassVar[bool] = False
    # The oldest version that is known to work.
    oldest_version: ClassVar[str] = ""
    # The keys of `[agents.NAME]` that it takes.
    options: ClassVar[tuple[str, ...]] = ("args",)
    # The values of `effort`, where the CLI would pass over a wrong one.
    efforts: ClassVar[tuple[str, ...]] = ()
    # The engine sets it, where there is a project.
    files = AgentFiles()

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.usage = Usage()
        self.finished = False
        self.trouble: Trouble | None = None
        self.last_message = ""
        self.has_given_up = False
        self.denied: list[Denial] = []
        # The command that lets a person take the conversation over.
        self.reopen = ""

    @property
    def denials(self) -> list[str]:
        """The name of each tool that it was denied."""
        return [denial.tool for denial in self.denied]

    @property
    def unknown_command(self) -> str:
        """The command that it runs, if no adapter knows that. It may wrap any agent."""
        return self.spec.command

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    def handle(self, event: Json) -> Iterator[str]:
        """Take in one event, and yield the steps in it that a person would want to see."""
        return iter(())

    def overhear(self, line: str) -> None:  # noqa: B027 - few adapters need it
        """Take in one line of stderr, where some CLIs tell of their retries."""

    def conclude(self, ok: bool) -> None:  # noqa: B027 - few adapters need it
        """The process is gone. `ok` says that it exited 0 by itself."""

    def give_up(self, trouble: Trouble) -> None:
        """Have the process ended, as it would go on retrying when another agent could work."""
        self.trouble = trouble
        self.finished = self.has_given_up = True

    def check(self, env: Mapping[str, str]) -> None:  # noqa: B027 - few adapters need it
        """Raise `Unready` if anything but `program` is missing."""

    def login_command(self, env: Mapping[str, str]) -> list[str]:
        """Return a command that exits 0 if it is logged in, or nothing if none is needed."""
        return []

    def logged_in(self, env: Mapping[str, str]) -> bool:
        argv = self.login_command(env)
        return not argv or call(argv, Path("/"), env, timeout=20).code == 0

    def self_tests(self, request: Request) -> Iterator[SelfTest]:
        """Yield what else can be tried, beside its version and its login."""
        return iter(())

    def billing(self, env: Mapping[str, str]) -> str:
        """Who pays, in a few words."""
        return ""

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        """What the CLI must be able to write for its login and sessions. A suffix marks a file."""
        return []

    def check_login(self, request: Request) -> None:  # noqa: B027 - few adapters need it
        """Raise `Unready` if its settings show that it cannot log in."""

    def private_copies(self, env: Mapping[str, str]) -> list[Path]:
        """Return those of its state files that it locks and replaces, and need not keep.

        A sandbox cannot share such a file, so each process gets a copy.
        """
        return []

    def poll(self) -> None:  # noqa: B027 - few adapters need it
        """Look for usage that the stream does not carry."""

    def read(self, line: bytes) -> list[str]:
        """Take in one line of the agent's output, and return the steps that it shows.

        These CLIs change often, so a line of an unknown shape is passed over.
        """
        try:
            event = _decoded(line)
            return list(self.handle(event)) if isinstance(event, dict) else []
        except MISSHAPEN:
            return []


class Chunked(Agent):
    """Its messages come in chunks. To join them at each one would take quadratic time."""

    def __init__(self, spec: AgentSpec) -> None:
        self._chunks: list[str] = []
        super().__init__(spec)

    @property
    def last_message(self) -> str:
        return "".join(self._chunks) or self._message

    @last_message.setter
    def last_message(self, text: str) -> None:
        self._chunks = []
        self._message = text

    def _say(self, chunk: str) -> None:
        self._chunks.append(chunk)

    def _said(self) -> Iterator[str]:
        said = "".join(self._chunks)
        self.last_message = said or self._message
        return iter([said] if said else [])


def _decoded(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except ValueError:  # Node writes half an emoji where it cuts a text, and the event still counts
        loose = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return json.loads(loose.encode(errors="replace"))


def by_status(status: object) -> Hindrance | None:
    """What the HTTP status of a model's API means. A 404 is a model that it does not have."""
    if status in (401, 402, 403, 404):
        return "unready"
    if status == 429:
        return "limit"
    return "outage" if isinstance(status, int) and 500 <= status < 600 else None


def near(env: Mapping[str, str], *names: str) -> list[Path]:
    """Return those of the named files that are in the home folder, this one or any above it."""
    folders = (home(env), Path.cwd(), *Path.cwd().parents)
    return [folder / name for folder in folders for name in names if os.path.isfile(folder / name)]


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or "/")


def tally(usage: Json, *keys: str) -> int:
    return sum(int(amount(usage.get(key)) or 0) for key in keys)


def amount(value: object) -> float | None:
    """A count, a cost or a time. What cannot be one is unknown, so it never reaches the budget."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return number if 0 <= (number := float(value)) < MAX_AMOUNT else None
    except (ValueError, OverflowError):
        return None


def reset_at(value: object, since: float = 0) -> float | None:
    """Return the time at which a rate limit ends, or None if the value is not believable."""
    seconds = amount(value)
    return None if seconds is None or since + seconds > time.time() + MAX_WAIT else since + seconds


def part_of(event: Json, key: str) -> Json:
    """Return the object under `key`, or an empty one if it has another shape."""
    return value if isinstance(value := event.get(key), dict) else {}


def subject_of(given: Json, keys: Sequence[str]) -> str:
    """Return what a tool was called on: the first of these arguments that it was given."""
    return str(next((given[key] for key in keys if key in given), ""))
