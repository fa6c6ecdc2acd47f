"""What `loop` asks of a forge, and the answers in words that fit every forge."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from loopwright.connect.forge.api import Api, Down
from loopwright.errors import LoopError, Refused, Unready
from loopwright.formats.text import one_line

# Tells the person of something that could not be read, and that the work goes on without.
Warn = Callable[[str], None]


class Issue(NamedTuple):
    number: int
    title: str
    body: str
    url: str


class Pull(NamedTuple):
    number: int
    url: str
    head: str  # its last commit, when it was read
    state: Literal["open", "merged", "closed"] = "open"
    target: str = ""


class ProjectSettings(NamedTuple):
    default_branch: str
    ci_file: str = ""  # where CI is defined, if not in the usual place


class Outcome(Enum):
    PENDING = auto()
    PASSED = auto()  # or skipped, or allowed to fail
    FAILED = auto()
    TIMED_OUT = auto()
    CANCELLED = auto()


class Job(NamedTuple):
    """A job of CI. Its key is the same each time that it is read, and is stored in runs."""

    key: str
    name: str
    outcome: Outcome
    summary: str = ""
    log_address: str = ""


class Author(NamedTuple):
    name: str
    is_bot: bool = False
    id: int | None = None
    is_owner: bool = False


class Comment(NamedTuple):
    """What someone wrote on a pull request. Its key is stored in runs, as a job's is."""

    key: str
    author: Author
    body: str
    path: str = ""
    line: int | None = None
    replies_to: str = ""  # the text that began its thread
    is_resolved: bool = False
    requests_changes: bool = False


class Forge(ABC):
    kind: ClassVar[str]  # as the setting `forge` names it

    def __init__(self, host: str, path: str, folder: Path, login: str = "") -> None:
        """`login` is the name under which the CLI knows the host, which may lack its port."""
        self.host = host
        self.path = path
        # The project that holds our branch.
        self.fork = path
        self._api = self._api_with(login or host, folder)

    @abstractmethod
    def _api_with(self, login: str, folder: Path) -> Api: ...

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def labelled(self, label: str) -> list[Issue]:
        """Return the open issues that have a label."""

    @abstractmethod
    def settings(self) -> ProjectSettings: ...

    @abstractmethod
    def pulls_from(self, branch: str, *, only_open: bool = False) -> list[Pull]: ...

    def open_pull(self, branch: str) -> Pull | None:
        return next(iter(self.pulls_from(branch, only_open=True)), None)

    @abstractmethod
    def pull(self, number: int) -> Pull: ...

    @abstractmethod
    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        """An update leaves the title alone, as a person may have changed it."""

    @abstractmethod
    def jobs(self, pull: Pull, warn: Warn) -> list[Job]:
        """Return every job of CI on the pull request's head."""

    @abstractmethod
    def jobs_on(self, commit: str, warn: Warn) -> list[Job]:
        """Return every job of CI on a commit of a branch."""

    @abstractmethod
    def log(self, job: Job) -> str:
        """Return the whole log of a job that has one, as the forge keeps it."""

    @abstractmethod
    def comments(self, pull: Pull, warn: Warn) -> list[Comment]: ...

    def can_write(self, author: Author) -> bool | None:
        """Return whether they may push to the project, or None if the forge will not say."""
        try:
            return author.is_owner or self._has_write_access(author)
        except Refused:  # it knows no such member
            return False
        except Down:
            raise
        except Unready:
            return None

    @abstractmethod
    def _has_write_access(self, author: Author) -> bool: ...


def could_not_read(what: str, error: LoopError) -> str:
    return f"Could not read {what}: {one_line(str(error), 400)}"
