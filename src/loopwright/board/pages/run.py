"""One run, as a template sees it. A part is worked out only if the page shows it."""

import time
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from markupsafe import Markup

from loopwright.app.decide.revise import is_editable
from loopwright.board.comments import reader_of_comments
from loopwright.board.links import path_of
from loopwright.board.pages import diffs, drawer, lanes, review, stats, timeline
from loopwright.board.pages.address import PER_PAGE, Address, Paged, link
from loopwright.board.pages.highlight import snippet
from loopwright.board.pages.plot import Plot
from loopwright.board.run_cache import RunSnapshot
from loopwright.board.take_record import TakeRecord
from loopwright.core import events as e
from loopwright.core.piece import Attempt, Piece, Race, piece_id_in
from loopwright.core.plan import MAX_PIECES, Criterion, Pieces, Plan
from loopwright.core.revisions import as_it_stands
from loopwright.store.runs import preview_of
from loopwright.views import attempts, races, revisions
from loopwright.views import plan as plan_view
from loopwright.views.events import Description, Mark, describe, is_passing_news
from loopwright.views.history import History, Span
from loopwright.views.metrics import Trend
from loopwright.views.model import RunView


class RunPage:
    def __init__(
        self,
        snapshot: RunSnapshot,
        history: History,
        folder: Path,
        address: Address,
        *,
        person: bool,
        live: bool = True,
        is_in_a_shift: bool = False,
    ) -> None:
        self.project, self.run, self.supervised = snapshot
        self.history = history
        self.folder = folder
        self.address = address
        self.person = person
        self.live = live
        self.is_in_a_shift = is_in_a_shift and not self.run.stopped
        self.now = time.time()
        self.path = path_of(self.project, self.run.name)
        self.project_name = project_name(snapshot)
        self.view = RunView(self.run, self.supervised)
        self.status = self.view.status
        self.seconds = self.view.seconds
        self.steerable = person and self.run.resumable
        # A follow-up or a takeover, which a run that has passed takes too.
        is_open = self.run.resumable or (self.run.verified and not self.run.delivery.cleaned)
        self.can_step_in = (
            person and is_open and self.run.ratified and self.run.driver.has_supervisor
        )
        self.takes_comments = live and (self.steerable or self.can_step_in)
        self.editable = is_editable(self.run)
        self.per_page = PER_PAGE if live else 2 * MAX_PIECES
        # Where a page finds each screenshot.
        self.images = {name: f"{self.path}/image/{n}" for name, n in history.images.items()}

    def link(self, **changes: object) -> str:
        """Return the address of this view, with the drawer closed unless `changes` opens it."""
        here = self.address
        return link(self.path, Address(here.tab, here.page, here.only), **changes)

    def to_piece(self, key: str, attempt: int = 0, candidate: int = 0) -> str:
        """Return the address that opens the drawer of a piece, or of a racer.

        It names the attempt, so that a new one does not replace what is being read.
        """
        piece = self.run.pieces.get(piece_id_in(key))
        if piece is None:
            return self.link(drawer="run")
        candidate = candidate or attempts.candidate_in(key)
        if shown := drawer.attempt_to_show(piece, attempt, candidate):
            return self.to_attempt(piece, shown)
        return self.link(drawer="piece", piece=piece.id)

    def to_attempt(self, piece: Piece, attempt: Attempt) -> str:
        return self.link(drawer="piece", piece=piece.id, attempt=attempt.n, candidate=attempt.racer)

    def to_diff(self, piece: Piece, attempt: Attempt) -> str:
        """In a report, it is a place in the page."""
        if self.live:
            return f"{self.to_attempt(piece, attempt)}&diff=true"
        return f"#diff-{piece.id}-{attempts.label_of(attempt)}"

    def to_review(self, piece_id: str = "", attempt: Attempt | None = None) -> str:
        """Return the address of the full page for all of the work, a piece's or an attempt's."""
        asked = review.asked_for(piece_id, attempt)
        return link(f"{self.path}/review", asked)

    def diff_source(self, piece_id: str = "", attempt: Attempt | None = None) -> str:
        """Return where the drawer loads a change from. It changes when the change does."""
        asked = review.asked_for(piece_id, attempt)
        return link(f"{self.path}/diff", asked, {"v": diffs.version_of(self.run, asked)})

    @property
    def offers_taking(self) -> bool:
        """Whether the work is at rest, on this machine, for this person to take or throw away."""
        run = self.run
        is_at_rest = run.ended or (
            run.started and run.driver.has_supervisor and not self.supervised
        )
        return self.live and self.person and bool(run.created.checkout and is_at_rest)

    @property
    def can_be_taken(self) -> bool:
        run = self.run
        return self.offers_taking and run.passed and not (run.is_taken or run.delivery.cleaned)

    @cached_property
    def take_record(self) -> TakeRecord:
        return TakeRecord(self.folder)

    @property
    def is_being_taken(self) -> bool:
        return self.live and self.person and self.take_record.lease.held

    def comments_go_to(self, piece_id: str) -> str | None:
        return reader_of_comments(self.run, piece_id)

    @property
    def has_changes(self) -> bool:
        """Whether there is work to review, landed or not."""
        has_work = any(piece.work or piece.race for piece in self.run.pieces.values())
        has_files = bool(self.run.created.checkout)
        return has_files and (has_work or self.run.result != self.run.created.base)

    def mark_of(self, piece: Piece, attempt: Attempt) -> Mark:
        return lanes.attempt_mark(piece, attempt, self.supervised)

    def race(self, piece: Piece, race: Race) -> races.RaceView:
        return races.race_view(self.run, piece, race, self.supervised)

    def plot(self, trend: Trend) -> Plot:
        return Plot(trend, names_pieces=len(self.run.pieces) > 1)

    @property
    def plan_to_edit(self) -> Plan:
        return as_it_stands(self.run)

    def command(self, criterion: Criterion) -> str:
        return "(hidden)" if criterion.hidden and not self.person else criterion.command_from_root

    def defaults(self, plan: Plan) -> list[str]:
        lone = ["one piece"] if plan.sections.pieces == Pieces() else []
        return [*plan_view.defaults(plan), *lone]

    def warnings(self, plan: Plan) -> list[str]:
        return plan_view.warnings_before_ratifying(self.run, plan)

    @property
    def preview(self) -> str:
        return preview_of(self.folder)

    @property
    def progress(self) -> lanes.Progress:
        return lanes.progress(self.run)

    @cached_property
    def ratified_at(self) -> float | None:
        entries = reversed(self.history.entries)
        return next((entry.at for entry in entries if _sets_the_bar(entry.event)), None)

    @property
    def agents(self) -> list[Span]:
        return [span for span in self.history.open if span.is_agent and self.supervised]

    @property
    def voices(self) -> list[tuple[e.AgentStatus, float]]:
        """The last words of an outside lead's agents, other than those that are building."""
        voices = self.history.voices.values() if self.run.driver.reports_work else ()
        return sorted(voices, key=lambda voice: -voice[1])[:6]

    @property
    def declined(self) -> e.PlanDeclined | None:
        """If the run has no plan to go on with, and no lead of ours to draft one."""
        events = (entry.event for entry in reversed(self.history.entries))
        found = (event for event in events if isinstance(event, e.PlanDeclined))
        return next(found, None) if self.run.lacks_a_plan else None

    @cached_property
    def spent_by_piece(self) -> dict[str, e.BudgetSpent]:
        totals = defaultdict[str, e.BudgetSpent](e.BudgetSpent)
        for (_, _, piece_id), spent in self.history.ledger.items():
            totals[piece_id] += spent
        for (_, _, piece_id), told in self.history.metrics.items():
            totals[piece_id] += e.BudgetSpent(told.get("tokens"))
        return totals

    @property
    def remarks(self) -> list[tuple[str, str]]:
        return self.view.remarks_on()

    @property
    def changes(self) -> revisions.Comparison | None:
        return revisions.pending_changes(self.run, self.command)

    @property
    def grid(self) -> lanes.Grid:
        return lanes.Grid(self.run, self.supervised, self.address.page, self.per_page)

    @property
    def timeline(self) -> timeline.Timeline:
        return timeline.Timeline(self.run, self.history, self.now, self.supervised)

    @property
    def stats(self) -> stats.Stats:
        return stats.Stats(self.run, self.history, self.now, self.supervised)

    @property
    def audit(self) -> Paged[e.Entry]:
        only = self.address.only
        entries = [entry for entry in self.history.entries if not is_passing_news(entry.event)]
        if only:
            entries = [one for one in entries if _piece_of(one.event) == only]
        return Paged(entries, self.address.page)

    def told(self, entry: e.Entry) -> Description:
        return describe(self.run, entry.event)

    def highlighted(self, told: Description) -> Markup:
        return snippet(told.source_code, told.language)

    def paged(self, rows: list[object]) -> Paged[object]:
        return Paged(rows, self.address.page, self.per_page)

    def drawer(self, piece_id: str, n: int | None, candidate: int = 0) -> drawer.Drawer:
        return drawer.Drawer(self.run, self.history, self.supervised, piece_id, n, candidate)


def _piece_of(event: e.Event) -> str:
    return piece_id_in(getattr(event, "piece_id", None) or "")


def project_name(snapshot: RunSnapshot) -> str:
    """Return the project's name, of which its folder in the store has only a slug."""
    return Path(snapshot.run.created.checkout).name or snapshot.project


def _sets_the_bar(event: e.Event) -> bool:
    """A follow-up with criteria of its own is a revision, ratified by being asked for."""
    if isinstance(event, e.RunReopened | e.NotesFollowedUp):
        return bool(event.criteria)
    return isinstance(event, e.PlanRatified)
