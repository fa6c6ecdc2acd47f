"""What `admit` asks of an outside lead. It is trusted with neither the budget nor a pass."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core.budget import used_up
from loopwright.core.outside.events import (
    Audited,
    LoopInit,
    Metrics,
    PieceCreated,
    PieceExamined,
    VerdictAdded,
)
from loopwright.core.piece import Piece
from loopwright.core.plan import MAX_PIECES, Criterion, PieceSpec
from loopwright.core.plan_validation import chain_lengths, check_pieces
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.errors import NotRatified, Refused, Waiting, require
from loopwright.formats.text import join_truncated, nearest

ANY_TIME = (LoopInit, e.AgentStatus, Metrics, e.BudgetSpent)
WORK = (
    *(PieceCreated, e.AttemptStarted, e.AttemptFinished, VerdictAdded, e.PiecePassed),
    *(e.GateRaised, e.RunFinished, Audited),
)
ONLY_OUTSIDE = (LoopInit, Metrics, PieceCreated, VerdictAdded, PieceExamined, Audited)
_ONLY_ENGINE = (e.PieceAdded, e.PieceReleased, e.PieceAdopted, e.PieceScoped, e.DraftRequested)


class OverBudget(Waiting):
    """It carries the gate, which is raised although the event is not written."""

    def __init__(self, gate: e.GateRaised) -> None:
        super().__init__(gate.headline)
        self.gate = gate


def admit(run: Run, entry: e.Entry) -> bool:
    """False leaves the event to the rules that every run shares."""
    event = entry.event
    require(
        not isinstance(event, _ONLY_ENGINE), f"the pieces of run {run.name} are its lead's to set."
    )
    if entry.origin != "agent":
        require(
            not isinstance(event, WORK) or isinstance(event, e.GateRaised), "that is its lead's."
        )
        return isinstance(event, e.GateRaised | PieceExamined)
    if isinstance(event, e.PlanProposed):
        return False
    require(isinstance(event, ANY_TIME + WORK), "a lead cannot report that.")
    check_report(run, event, entry.at)
    if isinstance(event, e.PiecePassed):
        _check_examined(run, run.pieces[event.piece_id])
    return True


def check_report(run: Run, event: e.Event, now: float) -> None:
    """Refuse what is wrong with a lead's event before `loop` has examined any work."""
    if isinstance(event, ANY_TIME):
        return
    if not run.ratified:
        raise NotRatified("the plan is not ratified.", "Propose one, and wait for a person.")
    if isinstance(event, Audited | e.RunFinished):
        return
    require(
        not run.stopped and not run.delivery.cleaned,
        f"run {run.name} was stopped.",
        "Do no more on it.",
    )
    match event:
        case PieceCreated():
            _check_piece(run, event)
        case e.AttemptStarted():
            _check_attempt(run, event, now)
        case e.AttemptFinished() | VerdictAdded():
            begun = len(_piece(run, event.piece_id).attempts)
            require(event.n <= begun, f"`n`: attempt {event.n} has not started.")
            names = [criterion.id for criterion in run.plan.criteria]
            for name in event.criteria if isinstance(event, VerdictAdded) else ():
                require(
                    name in names,
                    f"`criteria`: the bar has no {name!r}, only {join_truncated(names, 20)}.",
                )
        case e.PiecePassed():
            _check_cited(run, _piece(run, event.piece_id))
        case e.GateRaised():
            taken = any(gate.id == event.gate_id for gate in run.gates)
            ours = event.gate_id.startswith((run.driver.gate_prefix, "-"))
            require(
                not taken and not ours, f"`gateId`: {event.gate_id!r} is taken.", "Use a new one."
            )
            require(not event.paths, "a lead's gate lets nothing through.")
            if event.piece_id != WHOLE:
                _piece(run, event.piece_id)


def bar_to_pass(run: Run, piece: Piece) -> list[Criterion]:
    """The last piece to pass also answers to what no other has met."""
    last = all(p.passed or p.cancelled for p in run.pieces.values() if p is not piece)
    met = met_by_others(run, piece)
    bar = run.plan.criteria
    return [c for c in bar if piece.spec.answers_to(c.id) or (last and c.id not in met)]


def checks_to_pass(run: Run, piece: Piece) -> list[Criterion]:
    """What `loop` runs: also the checks that earlier pieces passed. A hosted run has no files."""
    due = met_by_others(run, piece).union(criterion.id for criterion in bar_to_pass(run, piece))
    return [c for c in run.plan.criteria if c.command and c.id in due and run.created.checkout]


def met_by_others(run: Run, piece: Piece | None) -> set[str]:
    """A lead's word meets only what is a critic's to judge, or a check that `loop` cannot run."""
    theirs = ("critic",) if run.created.checkout else ("critic", "check")
    taken = {criterion.id for criterion in run.plan.criteria if criterion.judged_by in theirs}
    passed = (p for p in run.pieces.values() if p.passed and not p.cancelled and p is not piece)
    verdicts = (verdict for p in passed for verdict in p.current.verdicts if verdict.passed)
    return {v.criterion for v in verdicts if v.judge != "reported" or v.criterion in taken}


def _check_piece(run: Run, event: PieceCreated) -> None:
    try:
        check_pieces([PieceSpec(event.piece_id)], ())
    except Refused as error:
        raise Refused(f"`pieceId`: {error}") from error
    for dep in event.deps or ():
        require(dep in run.pieces, f"`deps`: there is no piece {dep!r}.", "Create it first.")
    if event.piece_id not in run.pieces:
        require(len(run.pieces) < MAX_PIECES, f"a run holds at most {MAX_PIECES:,} pieces.")
    elif event.deps and event.piece_id in _needed(run, event.deps):
        specs = {name: piece.spec for name, piece in run.pieces.items()}
        try:
            chain_lengths(
                (specs | {event.piece_id: PieceSpec(event.piece_id, deps=event.deps)}).values()
            )
        except Refused as error:
            raise Refused(f"`deps`: {str(error).splitlines()[0]}") from error


def _needed(run: Run, deps: tuple[str, ...]) -> set[str]:
    """Far quicker than sorting all the pieces, which one push could ask for thousands of times."""
    found = set[str]()
    fresh = list(deps)
    while fresh:
        if (name := fresh.pop()) not in found and name in run.pieces:
            found.add(name)
            fresh += run.pieces[name].spec.deps
    return found


def _check_attempt(run: Run, event: e.AttemptStarted, now: float) -> None:
    piece = _piece(run, event.piece_id)
    require(event.n == piece.next_n, f"`n`: the next attempt at {piece.id} is {piece.next_n}.")
    if short := used_up(run, piece, now):
        gate = gates.out_of_budget(run, piece, now)
        assert isinstance(gate, e.GateRaised)
        raise OverBudget(replace(gate, short_of=tuple(short)))


def _check_cited(run: Run, piece: Piece) -> None:
    if (last := piece.last) is None:
        raise Refused(f"`pieceId`: {piece.id} has had no attempt.")
    failed = join_truncated(list(dict.fromkeys(verdict.criterion for verdict in last.failures)))
    require(
        not failed, f"attempt {last.n} at {piece.id} failed {failed}.", "Start another attempt."
    )
    # A lead cannot see a hidden check, nor speak for a person.
    unseen = [criterion for criterion in checks_to_pass(run, piece) if criterion.hidden]
    theirs = (c for c in bar_to_pass(run, piece) if c.judged_by != "person" and c not in unseen)
    missing = join_truncated([criterion.id for criterion in unjudged(theirs, last.verdicts)], 20)
    require(
        not missing,
        f"attempt {last.n} at {piece.id} has no verdict on {missing}, as the bar now stands.",
        "Push a verdict.added for every criterion first.",
    )


def _check_examined(run: Run, piece: Piece) -> None:
    last = piece.current
    own = [verdict for verdict in last.verdicts if verdict.judge != "reported"]
    due = [c for c in bar_to_pass(run, piece) if c.judged_by == "person"]
    guarded = not run.created.checkout or (last.scrutiny and not piece.objections(last))
    require(
        bool(guarded) and not unjudged([*due, *checks_to_pass(run, piece)], own),
        f"the run changed while `loop` examined {piece.id}.",
        "Push it again.",
    )


def _piece(run: Run, piece_id: str) -> Piece:
    if piece_id not in run.pieces:
        cause = f"`pieceId`: there is no piece {piece_id!r}.{nearest(piece_id, run.pieces)}"
        raise Refused(cause, "Push its piece.created first.")
    require(not run.pieces[piece_id].cancelled, f"`pieceId`: a person cancelled {piece_id}.")
    return run.pieces[piece_id]
