"""Look for ourselves at the checkout in which an outside lead says that a piece has passed."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from loopwright.checks.runner import LocalChecker
from loopwright.core.errors import need
from loopwright.core.findings import Scrutiny
from loopwright.core.outside.events import PieceExamined
from loopwright.core.plan import Criterion
from loopwright.core.state import WHOLE, private_ref
from loopwright.core.text import some
from loopwright.core.work import Verdict, Work
from loopwright.engine.context import Context
from loopwright.engine.guarding import crossed_rails, patched_dependencies, result_of
from loopwright.engine.judging import Judging, Subject, judge
from loopwright.engine.piece_tree import PieceTree
from loopwright.engine.scrutiny import Scrutineer
from loopwright.workspace.grounds import Halt


class Examiner:
    """For one push, and so one snapshot. The caller holds the run's lease."""

    def __init__(self, context: Context) -> None:
        self._context, self._pool, self._halt = context, LocalChecker(context), Halt()
        self._known: dict[tuple[Criterion, ...], tuple[list[Verdict], Scrutiny]] = {}

    def examine(self, piece_id: str, n: int, checks: Sequence[Criterion]) -> PieceExamined:
        if (key := tuple(checks)) not in self._known:
            self._known[key] = self._examine(piece_id, n, list(checks))
        verdicts, scrutiny = self._known[key]
        return PieceExamined(piece_id, n, self._work, tuple(verdicts), scrutiny)

    @cached_property
    def _work(self) -> Work:
        """On top of what passed last, so that the guard also protects an earlier piece's tests."""
        repo, run, piece_tree = (
            self._context.repo,
            self._context.run,
            PieceTree(self._context, WHOLE),
        )
        snapshot = piece_tree.look()
        assert snapshot
        inside = snapshot.edited_submodules
        need(not inside, f"no snapshot can hold the edits in {some(inside)}.", "Commit them there.")
        commit = run.head
        if snapshot.tree != repo.tree_of(run.head):
            commit = repo.commit(snapshot.tree, run.head, f"The checkout, in run {run.name}")
            repo.set_ref(private_ref(run.name, "examined", commit), commit)
        return piece_tree.described(commit, snapshot.tree, run.head, ())

    def _examine(
        self, piece_id: str, n: int, checks: list[Criterion]
    ) -> tuple[list[Verdict], Scrutiny]:
        context, work = self._context, self._work
        if checks:
            judge(context, self._pool, None, self._halt)
        revision = context.run.revision
        subject = Subject(work.commit, work.tree, work.onto, n, revision, checks, (piece_id,))
        verdicts = Judging(context, WHOLE, subject, self._halt).run(self._pool)
        given = {verdict.criterion: verdict for verdict in verdicts}
        results = [result_of(context, work.onto, check, given[check.id]) for check in checks]
        green = all(verdict.passed for verdict in verdicts)
        every = [criterion for criterion in context.run.plan.criteria if criterion.command]
        found = Scrutineer(context, self._pool, self._halt, lambda *_: None).scrutinise(
            work.onto, work.commit, results, run=green, complete=green and checks == every
        )
        patched = patched_dependencies(context) if green and checks else ()
        return verdicts, replace(
            found, findings=(*found.findings, *patched, *crossed_rails(context, work))
        )
