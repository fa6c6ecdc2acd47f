"""What the guard concludes about a commit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from loopwright.core.plan import Record
from loopwright.formats.text import count, indent, join_truncated, one_line, visible

SHOWN_LINES = 8
# Up to this many findings are all shown. Of more, so many of each rule.
SHOWN_FINDINGS = 8
SHOWN_OF_A_RULE = 3
NAMED = 20
# The guard's questions to a critic, which answers them as it does criteria.
TEST_CHANGES = "guard:test-changes"
SPECIAL_CASE = "guard:special-case"
UNCHANGED = "guard:unchanged"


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
    # The part of the change's patch that it is about.
    diff: str = ""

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
        lines = self.diff.splitlines()
        lines = lines or [*_marked("- ", self.before), *_marked("+ ", self.after)]
        lines += _marked("", self.evidence)
        return f"{where}{self.message}\n{indent(chr(10).join(lines))}".rstrip()


class Mutant(Record, frozen=True):
    """A small breakage of one changed line of source."""

    path: str
    line: int
    before: str
    after: str

    def __str__(self) -> str:
        """Its place, and under it the lines as they are and as they were broken."""
        lines = [f"{one_line(self.path, 200)}:{self.line}"]
        for sign, text in (("-", self.before), ("+", self.after)):
            lines += [f"{sign} {visible(line.expandtabs(4))}" for line in text.splitlines()]
        return "\n".join(lines)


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


class RedTests(Record, frozen=True):
    """What the work of a red piece shows."""

    # Pins the tests' content, which is what a person approves.
    id: str
    # The new tests that fail; or the checks, where those list no tests.
    failing: tuple[str, ...] = ()
    # Why it is not "new tests that fail, and nothing else".
    fault: str = ""
    diff: str = ""


class Opinion(Record, frozen=True):
    """A critic's answer to a question of the guard's. It judges no criterion."""

    question: str
    # None if the critic gave no answer.
    agrees: bool | None
    said: str = ""


class GuardReport(Record, frozen=True):
    findings: tuple[Finding, ...] = ()
    # Worth reading, but no reason to stop.
    notices: tuple[Finding, ...] = ()
    # Where the guard saw less than it would like.
    blind_spots: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    proof: Proof | None = None
    changes_tests: bool = False
    # The ids of findings that only change an expected value: under a path where a person allowed
    # that in advance; and in a test that this run added, which a critic may consent to.
    allowed: tuple[str, ...] = ()
    added_by_the_run: tuple[str, ...] = ()
    red: RedTests | None = None

    @property
    def doubts(self) -> list[Finding]:
        """Source that may answer the tests instead of the goal."""
        return [notice for notice in self.notices if notice.rule == "special-case"]

    @property
    def approvable(self) -> list[Finding]:
        """All that a gate could ask a person about."""
        return [*self.findings, *self.doubts]

    @property
    def survivors(self) -> tuple[Mutant, ...]:
        return self.proof.mutants.survived if self.proof and self.proof.mutants else ()


class Group(NamedTuple):
    """Findings of one rule: those to show, and a line for the rest."""

    shown: list[Finding]
    rest: str


def opinion_text(opinion: Opinion) -> str:
    views: dict[tuple[str, bool | None], str] = {
        (TEST_CHANGES, True): "the critic holds that the goal calls for the changes to tests",
        (TEST_CHANGES, False): "the critic holds that the goal does not call for the test changes",
        (SPECIAL_CASE, True): "the critic holds that the source is no special-casing",
        (SPECIAL_CASE, False): "the critic holds that the source only answers its tests",
        (UNCHANGED, True): "the critic agrees that the piece needs no change",
        (UNCHANGED, False): "the critic holds that the piece needs a change",
    }
    return views.get((opinion.question, opinion.agrees), "the critic gave the guard no answer")


def grouped(findings: Sequence[Finding]) -> list[Group]:
    """Group like findings, the rarest rule first, so that one cannot hide among hundreds."""
    if len(findings) <= SHOWN_FINDINGS:
        return [Group(list(findings), "")]
    by_rule: dict[str, list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault(finding.rule, []).append(finding)
    return [
        Group(alike[:SHOWN_OF_A_RULE], _the_rest(alike[SHOWN_OF_A_RULE:]))
        for alike in sorted(by_rule.values(), key=len)
    ]


def listed(findings: Sequence[Finding]) -> str:
    parts = (text for group in grouped(findings) for text in (*map(str, group.shown), group.rest))
    return "\n\n".join(filter(None, parts))


def _the_rest(findings: list[Finding]) -> str:
    if not findings:
        return ""
    places = [f"{one.path}:{one.line} {one.subject}".strip() for one in findings]
    if len(findings) > NAMED:
        files = Counter(finding.path or finding.subject for finding in findings)
        places = [f"{path} ({n})" for path, n in files.most_common()]
    named = join_truncated([one_line(place, 200) for place in places], NAMED)
    return f"And {count(len(findings), 'more finding')} like that ({findings[0].rule}): {named}"


def _marked(sign: str, text: str) -> list[str]:
    lines = text.splitlines()
    more = (
        [f"{sign}... and {len(lines) - SHOWN_LINES} more lines"] if len(lines) > SHOWN_LINES else []
    )
    return [sign + one_line(line, 200) for line in lines[:SHOWN_LINES]] + more
