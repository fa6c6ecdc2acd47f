"""Work, and what is said of it. These are stored: give new fields defaults."""

from collections.abc import Sequence
from typing import Literal

from loopwright.core.plan import Record
from loopwright.formats.text import count


class Work(Record, frozen=True):
    """A snapshot of a worktree, compared with the commit `onto` which it was built."""

    commit: str
    tree: str
    onto: str
    files: int = 0
    outside: tuple[str, ...] = ()
    # What it changed under `openspec/` that is not its own, whatever it owns.
    fenced: tuple[str, ...] = ()
    # New folders that the snapshot left out, as they are named like a tool's.
    left_out: tuple[str, ...] = ()
    # The first of the paths that it changes.
    paths: tuple[str, ...] = ()
    # Each of these is two of the `files`: one deleted, and one added.
    renames: int = 0

    @property
    def files_text(self) -> str:
        """Say how many files it changes. To a person, one that was renamed is one."""
        return count(self.files - self.renames, "file")


class Footing(Record, frozen=True):
    """What a piece stands on: the head, and the unlanded work of the pieces under it."""

    head: str
    works: tuple[str, ...] = ()
    # All of that together; or else the paths in which it does not merge.
    commit: str = ""
    conflicts: tuple[str, ...] = ()


class Server(Record, frozen=True):
    """A listener of the project's, outside the tree that was checked."""

    port: int
    program: str
    # Else it is another tree's.
    of_the_checkout: bool

    def __str__(self) -> str:
        whose = "started in your checkout" if self.of_the_checkout else "of another worktree"
        return f"port {self.port} ({self.program}, {whose})"


def hidden_ports_advice(servers: Sequence[Server]) -> str:
    ports = ", ".join(str(port) for port in sorted({server.port for server in servers}))
    return (
        f"hidden from the check, so as not to answer for it: {', '.join(map(str, servers))}. "
        f"If it needs one, add that to loop.toml under [sandbox] ports = [{ports}]"
    )


# "same" is within the noise. "unconfirmed" looked like a gain, and did not in a second run.
# "holdout" is a gain that did not hold on the held-out measure.
Outcome = Literal["base", "gain", "same", "loss", "unconfirmed", "holdout"]


class Measurement(Record, frozen=True):
    """What a metric's command read on a commit, and how that compares with the best before it."""

    # The median of the readings, and the standard deviation of one.
    value: float
    noise: float
    readings: tuple[float, ...]
    outcome: Outcome = "base"
    # The same of the commit that it was compared with, which was read in turns with it.
    against: float | None = None
    readings_against: tuple[float, ...] = ()
    # What follows the number in the base's output, if it is a unit of time or size, or "%".
    unit: str = ""
    holdout: "Measurement | None" = None


class Verdict(Record, frozen=True):
    criterion: str
    result: Literal["pass", "fail"]
    commit: str
    tree: str
    revision: int
    detail: str = ""
    seconds: float = 0
    log: str = ""
    excerpt: str = ""
    fingerprint: str = ""
    reused: bool = False
    # Test ids, where the check gave an inventory. `failed` leaves out those that were excused.
    failed: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    # "nobody" is a critic that gave no valid answer, which a person must make up for.
    # "reported" is an outside lead's word for what `agent` found.
    judge: Literal["check", "critic", "person", "nobody", "reported"] = "check"
    # The piece whose share of the goal alone was judged. Such a verdict says nothing of the whole.
    share: str = ""
    attachments: tuple[str, ...] = ()
    agent: str = ""
    # False if the set-up or a service failed first. None if that was not recorded.
    ran: bool | None = None
    # The first of the tests that were skipped, and how many there were.
    skipped: tuple[str, ...] = ()
    skip_count: int = 0
    # Another check of the project ran at some time during this one.
    overlapped: bool = False
    # The project's other servers: those kept from a check that failed, and those in its reach.
    hidden: tuple[Server, ...] = ()
    exposed: tuple[Server, ...] = ()
    # In seconds, the durations that a failed check compared with a limit.
    timings: tuple[float, ...] = ()
    # What a critic added to a pass.
    notes: str = ""
    # A metric's, unless its command gave no number.
    measurement: Measurement | None = None
    # Only the tests that failed before ran, and some still fail. It is never a pass.
    is_partial: bool = False
    # The check connected to one of the machine's own servers.
    used_a_server: bool = False
    # For the base: the earlier run whose pass this is.
    reused_from: str = ""

    @property
    def passed(self) -> bool:
        return self.result == "pass"


class DiffLine(Record, frozen=True):
    """A line of the diff that ends at `commit`. A removed one is numbered as it was before."""

    commit: str
    path: str
    line: int
    text: str
    removed: bool = False
