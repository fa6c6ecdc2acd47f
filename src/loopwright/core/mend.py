"""What a follow-up starts from when it mends a merge. It is stored: give new fields defaults."""

from loopwright.core.plan import Record
from loopwright.core.verdict import Verdict, Work


class Mend(Record, frozen=True):
    """The run's base has moved to the person's branch, so all its work is this one piece's."""

    branch: str
    # The work as it passed, and git's merge of it with the branch, with any conflict marked.
    passed: Work
    merged: Work
    conflicts: tuple[str, ...] = ()
    failures: tuple[Verdict, ...] = ()
    # It lands as a merge commit. Not so if the work's history holds what the branch must not get.
    keeps_history: bool = True
    # The pieces whose work it carries, in the order in which they landed.
    carried: tuple[str, ...] = ()
    # The checks of the work as it passed, and of its base. They tell which tests it added.
    on_the_work: tuple[Verdict, ...] = ()
    on_its_base: tuple[Verdict, ...] = ()
