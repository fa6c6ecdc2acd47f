"""One view of a run. The terminal, JSON, the board, reports, the wiki and pull requests show it."""

from functools import cached_property
from typing import NamedTuple

from loopwright.core.findings import Group, Mutants, RedTests, grouped
from loopwright.core.plan import Criterion
from loopwright.core.spending import Total, spent_by
from loopwright.core.state import Gate, Run
from loopwright.views import isolation, summary
from loopwright.views.metrics import Trend, trends
from loopwright.views.next_steps import Choice, choices_at
from loopwright.views.notes import NoteView, note_views
from loopwright.views.summary import Remark


class CriterionView(NamedTuple):
    criterion: Criterion
    # Who judged the latest work on it, or "Skipped"; and how that and the base came out.
    heading: str
    text: str


class GateView(NamedTuple):
    gate: Gate
    # What a person is asked about.
    findings: list[Group]
    red_tests: RedTests | None
    has_diff: bool
    choices: list[Choice]


class RunView:
    """A part is worked out only when it is shown."""

    def __init__(self, run: Run, supervised: bool = False) -> None:
        self.run = run
        self.supervised = supervised
        self.status = run.status(supervised)

    @property
    def headline(self) -> str:
        return summary.headline(self.run, self.supervised)

    @property
    def seconds(self) -> float:
        return summary.seconds(self.run, self.supervised)

    @cached_property
    def total(self) -> Total:
        return spent_by(self.run)

    @property
    def spending(self) -> str:
        return summary.spending(self.run, self.supervised)

    @property
    def time_text(self) -> str:
        return summary.time_text(self.run)

    @property
    def criteria(self) -> list[CriterionView]:
        rows = zip(self.run.plan.criteria, summary.checks(self.run), strict=True)
        return [CriterionView(criterion, *row) for criterion, row in rows]

    @cached_property
    def remarks(self) -> list[Remark]:
        """All that bears on how far the result can be trusted, beyond its verdicts."""
        run = self.run
        topics = {
            "Pieces": summary.pieces_without_work(run),
            "Guard": summary.guard(run),
            "Critic": summary.critics_notes(run),
            "Isolation": isolation.rows(run),
            "Companion": summary.companion(run),
            "Warnings": [
                *(("Warning", text) for text in summary.warnings(run)),
                *summary.denials(run),
            ],
        }
        return [Remark(topic, *row) for topic, rows in topics.items() for row in rows]

    def remarks_on(self, *topics: str) -> list[tuple[str, str]]:
        """Return rows of a heading and its text: on those topics, or on all."""
        chosen = (one for one in self.remarks if not topics or one.topic in topics)
        return [(remark.heading, remark.text) for remark in chosen]

    @cached_property
    def notes(self) -> list[NoteView]:
        return note_views(self.run)

    @property
    def red_to_green(self) -> list[str]:
        proofs = summary.proofs_of(self.run)
        return list(dict.fromkeys(test for proof in proofs for test in proof.red_to_green))

    @property
    def mutants(self) -> Mutants | None:
        return summary.mutants_of(self.run)

    @cached_property
    def trends(self) -> list[Trend]:
        return trends(self.run)

    @property
    def open_gates(self) -> list[GateView]:
        return [self._gate(gate) for gate in self.run.open_gates] if self.run.resumable else []

    def _gate(self, gate: Gate) -> GateView:
        attempts = self.run.piece(gate.raised.piece_id).attempts
        guarded = (attempt.scrutiny for attempt in attempts if attempt.scrutiny)
        known = {finding.id: finding for found in guarded for finding in found.approvable}
        has_diff = self.run.head != self.run.created.base
        if attempts:
            has_diff = any(one.result and one.result.work.files for one in attempts)
        findings = [known[name] for name in gate.raised.paths if name in known]
        red_tests = attempts[-1].red if attempts and gate.raised.kind == "review" else None
        groups = grouped(findings) if findings else []
        return GateView(gate, groups, red_tests, has_diff, choices_at(gate))
