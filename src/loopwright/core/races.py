"""Builders that race on one piece: which of them is ahead, and how a state takes a race in."""

from enum import IntEnum

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import metrics, test_changes, unchanged
from loopwright.core.findings import UNCHANGED
from loopwright.core.piece import Attempt, Piece, Race, Racer
from loopwright.core.state import Run
from loopwright.core.updates import reordered, with_delivery, with_piece, with_race, withdrawing


class Standing(IntEnum):
    """How a racer has done, the best first."""

    # Nothing has failed it. A critic may have yet to look.
    PASSED = 0
    # The same, if a person or a critic lets through the changes that it has explained.
    NEEDS_APPROVAL = 1
    ASKED = 2
    FAILED_THE_BAR = 3
    UNJUDGED = 4
    BROKE_OFF = 5
    HAS_A_FINDING = 6
    UNFINISHED = 7


def is_due(run: Run, piece: Piece) -> bool:
    """Whether the piece's next attempt is a race. To mend a merge takes one builder."""
    is_a_merge = piece.conflict or piece.open_mend or piece.incoming
    return run.settings.race > 1 and not piece.entrant and not is_a_merge


def has_tried(racer: Piece) -> bool:
    return any(attempt.counts for attempt in racer.own_attempts)


def standing(run: Run, racer: Piece) -> Standing:
    result = racer.current.result if has_tried(racer) else None
    if result is None:
        return Standing.UNFINISHED
    if result.ending != "done":
        return Standing.ASKED if result.ending == "asked" else Standing.BROKE_OFF
    last = racer.current
    has_failed = test_changes.has_failed(last) or last.critic_agrees(UNCHANGED) is False
    if racer.objections(last):
        is_open = not has_failed and test_changes.may_be_let_through(run, racer)
        return Standing.NEEDS_APPROVAL if is_open else Standing.HAS_A_FINDING
    if racer.candidate is None or last.scrutiny is None or unchanged.is_in_vain(run, racer):
        return Standing.UNJUDGED
    if has_failed:
        return Standing.FAILED_THE_BAR
    return Standing.UNJUDGED if metrics.is_due(run, racer) else Standing.PASSED


def ranked(run: Run, piece: Piece) -> list[Piece]:
    """Return the racers of the piece's present race, the best first."""
    ranking = piece.races[-1].ranking

    def place(racer: Piece) -> tuple[float, ...]:
        if not has_tried(racer):  # one that was cut short may still have got somewhere
            return Standing.UNFINISHED, not racer.own_attempts
        last = racer.current
        return (
            standing(run, racer),
            # What a critic failed has passed every check, so it is the nearest.
            sum(verdict.judge == "check" for verdict in last.failures),
            sum(len(verdict.failed) or 1 for verdict in last.failures),
            -_gain(run, racer),
            ranking.index(racer.racer) if racer.racer in ranking else len(ranking),
            last.guarded_at or last.finished_at,
        )

    return sorted(piece.racers, key=place)


def _gain(run: Run, racer: Piece) -> float:
    """Each was read in turns with the same best, which takes out the machine's drift."""
    criterion = run.metric_of(racer)
    found = racer.current.measurement
    if criterion is None or criterion.metric is None or found is None or found.against is None:
        return float("-inf")
    return criterion.metric.gain(found.against, found.value)


def choosable(run: Run, piece: Piece) -> list[Piece]:
    """Return the racers that a person may put in place of the one whose work the piece has."""
    if why_no_choice(run, piece):
        return []
    others = (one for one in piece.racers_in(piece.races[-1]) if one.racer != piece.current.racer)
    # One that finished and was not judged may well pass, and is judged once it is chosen.
    fit = (Standing.PASSED, Standing.NEEDS_APPROVAL, Standing.UNJUDGED)
    return [one for one in others if one.candidate and standing(run, one) in fit]


def why_no_choice(run: Run, piece: Piece) -> str:
    """Say what rules out any choice among the racers of the piece's last race."""
    if not piece.races:
        return "it has had no race"
    race = piece.races[-1]
    if piece.race:
        return "its race is still under way"
    if piece.has_optimized or run.metric_of(piece):
        return "on a number, the readings decide"
    if piece.cancelled or piece.is_taken_over:
        return "it was cancelled" if piece.cancelled else "it is taken over"
    since = piece.attempts[race.after + len(race.racers[race.winner - 1].attempts) :]
    if not piece.attempts or piece.current.fate or not all(one.chosen for one in since):
        return "its work has gone on since the race"
    if piece.spec.red and piece.landings:
        return "other work has been made to pass its tests"
    return ""


def started(run: Run, event: e.RaceStarted) -> Run:
    piece = run.pieces[event.piece_id]
    racer = Racer(event.work, hindered=piece.hindered)
    race = Race(piece.generation, piece.next_n - 1, (racer,) * event.size)
    run = replace(run, queue=run.queue.started(piece.id))
    return with_piece(run, piece.id, races=(*piece.races, race), work=event.work, prepared=True)


def compared(run: Run, event: e.RacersCompared) -> Run:
    piece = with_race(run.pieces[event.piece_id], ranking=event.ranking, critics_view=event.said)
    return with_piece(run, piece.id, races=piece.races)


def decided(run: Run, event: e.RaceDecided) -> Run:
    piece = run.pieces[event.piece_id]
    winner = piece.racers[event.winner - 1]
    return with_piece(
        run,
        piece.id,
        races=with_race(piece, winner=event.winner).races,
        attempts=winner.attempts,
        work=winner.work,
        hindered=winner.hindered,
        generation=piece.generation + 1,
    )


def chosen(run: Run, event: e.CandidateChosen, at: float) -> Run:
    piece = run.pieces[event.piece_id]
    theirs = piece.racers_in(piece.races[-1])[event.racer - 1].current
    n = len(piece.attempts) + 1
    attempt = Attempt(
        n,
        theirs.agent,
        theirs.log,
        parent=event.work.onto,
        result=theirs.result and replace(theirs.result, piece_id=piece.id, n=n, work=event.work),
        finished_at=at,
        notes_seen=theirs.notes_seen,
        revision=theirs.revision,
        is_free=True,
        model=theirs.model,
        racer=event.racer,
        chosen=event,
    )
    run = withdrawing(run, lambda gate: gate.piece_id == piece.id and not gate.shared)
    run = with_piece(
        with_delivery(replace(run, passed=False), merged=None),
        piece.id,
        attempts=(*piece.attempts, attempt),
        attempts_answered=len(piece.attempts),
        work=event.work,
        generation=piece.generation + 1,
        passed_at=None,
        landed=False,
        conflict=None,
        wants_a_fresh_start=False,
    )
    return reordered(run)
