"""What the guard concludes about a commit."""

from collections.abc import Sequence

from loopwright.core.plan import Record
from loopwright.formats.text import indent, one_line

SHOWN_LINES = 8
SHOWN_FINDINGS = 20


class Finding(Record, frozen=True):
    """A change that may weaken a check. Only a person can let it through."""

    rule: str
    path: str
    line: int
    # The test or setting that it is about, if the path does not say it all.
    subject: str
    message: str
    before: str = ""
    after: str = ""
    evidence: str = ""
    # Pins what `before` and `after` do not show, such as a whole file.
    content: str = ""
    # The test asks as much as it did, of the same thing, and only the expected value differs.
    is_a_new_value: bool = False

    @property
    def id(self) -> str:
        """An approval holds for this, so for exactly this change, wherever its lines move."""
        import hashlib

        parts = (self.rule, self.path, self.subject, self.before, self.after, self.content)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]

    @property
    def is_rail(self) -> bool:
        return self.rule.startswith("rail-")

    @property
    def place(self) -> tuple[str, str]:
        """Equal for a finding that is still there, in whatever form."""
        return self.path, self.subject

    def __str__(self) -> str:
        where = f"{one_line(self.path, 200)}:{self.line}: " if self.path else ""
        lines = [
            *_marked("- ", self.before),
            *_marked("+ ", self.after),
            *_marked("", self.evidence),
        ]
        return f"{where}{self.message}\n{indent(chr(10).join(lines))}".rstrip()


class Mutant(Record, frozen=True):
    """A small breakage of one changed line of source."""

    path: str
    line: int
    before: str
    after: str


class Mutants(Record, frozen=True):
    """How many breakages the work's tests noticed."""

    killed: int = 0
    survived: tuple[Mutant, ...] = ()
    # Those that the cap or the time left out.
    untried: int = 0


class Proof(Record, frozen=True):
    """What shows that the work did something."""

    # Checks and tests that failed on the base, and new tests that fail on its source.
    red_to_green: tuple[str, ...] = ()
    # New tests that pass without the work.
    green_before: tuple[str, ...] = ()
    # New tests that fail without the work only because they import what it adds.
    missing_import: tuple[str, ...] = ()
    # None if none were tried.
    mutants: Mutants | None = None


class GuardReport(Record, frozen=True):
    findings: tuple[Finding, ...] = ()
    # Worth reading, but no reason to stop.
    notices: tuple[Finding, ...] = ()
    # Where the guard saw less than it would like.
    blind_spots: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    proof: Proof | None = None
    changes_tests: bool = False


def listed(findings: Sequence[Finding]) -> str:
    """Every finding is named, as an approval covers them all. The first few show their lines."""
    short = [str(finding).partition("\n")[0] for finding in findings[SHOWN_FINDINGS:]]
    return "\n\n".join([*map(str, findings[:SHOWN_FINDINGS]), "\n".join(short)]).strip()


def _marked(sign: str, text: str) -> list[str]:
    lines = text.splitlines()
    more = (
        [f"{sign}... and {len(lines) - SHOWN_LINES} more lines"] if len(lines) > SHOWN_LINES else []
    )
    return [sign + one_line(line, 200) for line in lines[:SHOWN_LINES]] + more
