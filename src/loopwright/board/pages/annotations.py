"""What the guard said of a change, and at which of its lines that stands."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loopwright.core.findings import Finding, Mutant
from loopwright.core.piece import Attempt, Piece
from loopwright.core.verdict import Work
from loopwright.git.changes import SUBMODULE, FileChange, edits, line_after
from loopwright.git.repo import Repo
from loopwright.views.findings import fate_of

# A line's number, and whether that is of the old file.
Spot = tuple[int, bool]
AT_THE_TOP: Spot = (0, False)


class Annotation(NamedTuple):
    said: Finding | Mutant
    # The work whose lines it counts.
    work: Work
    # What became of a finding. A notice and a mutant have none.
    fate: str = ""

    @property
    def mutant(self) -> Mutant | None:
        return self.said if isinstance(self.said, Mutant) else None


def annotations_of(made: Iterable[tuple[Piece, Attempt]]) -> Iterator[Annotation]:
    for piece, attempt in made:
        if not (attempt.scrutiny and attempt.result):
            continue
        work = attempt.result.work
        for finding in attempt.scrutiny.findings:
            yield Annotation(finding, work, fate_of(piece, attempt, finding))
        yield from (Annotation(notice, work) for notice in attempt.scrutiny.notices)
        yield from (Annotation(mutant, work) for mutant in attempt.scrutiny.survivors)


def spot_of(repo: Repo, change: FileChange, annotation: Annotation) -> Spot:
    """Return where it stands in this version of the file, which later work may have changed."""
    said = annotation.said
    # What was removed has its line in the old file.
    was_removed = isinstance(said, Finding) and bool(said.before) and not said.after
    is_old = change.new is None or (was_removed and change.old is not None)
    version = change.old if is_old else change.new
    commit = annotation.work.onto if is_old else annotation.work.commit
    assert version
    then = repo.git.maybe("rev-parse", "-q", "--verify", f"{commit}:{version.path}")
    if then is None or version.mode == SUBMODULE:
        return AT_THE_TOP
    line = said.line if then == version.id else line_after(said.line, edits(repo, then, version.id))
    return (line, is_old) if line else AT_THE_TOP
