"""Look for ourselves at the checkout in which an outside lead says that a piece has passed."""

from collections.abc import Sequence
from functools import cached_property

from loopwright.checks.runner import LocalChecker
from loopwright.core.findings import GuardReport
from loopwright.core.outside.events import PieceExamined
from loopwright.core.plan import Criterion
from loopwright.core.state import WHOLE, private_ref
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import Judging, Subject, judge
from loopwright.engine.jobs.guard import guard_work
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import require
from loopwright.formats.text import join_truncated
from loopwright.workspace.config import CancelToken


class Examiner:
    """For one push, and so one snapshot. The caller holds the run's lease."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._pool = LocalChecker(context)
        self._halt = CancelToken()
        self._known: dict[tuple[Criterion, ...], tuple[list[Verdict], GuardReport]] = {}

    def examine(self, piece_id: str, n: int, checks: Sequence[Criterion]) -> PieceExamined:
        if (key := tuple(checks)) not in self._known:
            self._known[key] = self._examine(piece_id, n, list(checks))
        verdicts, scrutiny = self._known[key]
        return PieceExamined(piece_id, n, self._work, tuple(verdicts), scrutiny)

    @cached_property
    def _work(self) -> Work:
        """On top of what passed last, so that the guard also protects an earlier piece's tests."""
        repo = self._context.repo
        run = self._context.run
        piece_tree = PieceTree(self._context, WHOLE)
        snapshot = piece_tree.look()
        assert snapshot
        inside = snapshot.edited_submodules
        require(
            not inside,
            f"no snapshot can hold the edits in {join_truncated(inside)}.",
            "Commit them there.",
        )
        commit = run.head
        if snapshot.tree != repo.tree_of(run.head):
            commit = repo.commit(snapshot.tree, run.head, f"The checkout, in run {run.name}")
            repo.set_ref(private_ref(run.name, "examined", commit), commit)
        return piece_tree.described(commit, snapshot.tree, run.head, ())

    def _examine(
        self, piece_id: str, n: int, checks: list[Criterion]
    ) -> tuple[list[Verdict], GuardReport]:
        context = self._context
        work = self._work
        if checks:
            judge(context, self._pool, None, self._halt)
        revision = context.run.revision
        subject = Subject(work.commit, work.tree, work.onto, n, revision, checks, (piece_id,))
        verdicts = Judging(context, WHOLE, subject, self._halt).run(self._pool)
        given = {verdict.criterion: verdict for verdict in verdicts}
        return verdicts, guard_work(context, self._pool, work, checks, given, self._halt)
