"""`admit`: refuse an event that the run's state does not allow. Every writer passes here."""

from loopwright.core import events as e
from loopwright.core.budget import MAX_GRANT, used_up
from loopwright.core.errors import Refused
from loopwright.core.plan import MAX_CRITERIA, Plan, overlaps
from loopwright.core.state import Piece, Run

PERSONS_EVENTS = (e.PlanRatified, e.GateResolved, e.NoteAdded)
AGENTS_EVENTS = (e.AgentStatus, e.BudgetSpent)


class TooLate(Refused):
    """The event would start more work, but the run has just ended or stopped for a person."""


def admit(run: Run, entry: e.Entry) -> None:
    event = entry.event
    if isinstance(event, PERSONS_EVENTS):
        _need(entry.origin == "user", "only a person may decide this.")
    if entry.origin == "agent":
        _need(isinstance(event, AGENTS_EVENTS), "an agent may report only its steps and spending.")
    _need(isinstance(event, e.RunCreated) == (run.cursor == 0), "a log starts with its run, once.")

    match event:
        case e.PlanProposed():
            _need(not run.ratified, "a ratified plan cannot be edited.")
            _need(event.revision == run.revision + 1, "revisions are numbered in order.")
            check_plan(event.plan)
        case e.PlanRatified():
            _need(event.revision == run.revision > 0, "that revision is not the one proposed.")
        case e.RunResumed():
            _need(run.ratified, "the plan is not ratified.")
            _need(run.resumable, f"run {run.name} has ended for good.")
        case e.RunStopped():
            _need(run.resumable, f"run {run.name} has already ended.")
        case e.RunFinished():
            _active(run)
            _need(all(p.landed for p in run.pieces.values()), "a piece has not landed.")
        case e.BudgetSpent():
            amounts = (event.tokens, event.cost_usd, event.cache_reads)
            _need(all(a is None or a >= 0 for a in amounts), "spending cannot be negative.")
        case e.PiecePrepared():
            _piece(run, event.piece_id)
        case e.AttemptStarted():
            _admit_attempt(run, event, entry.at)
        case e.AgentStatus():
            _need(_piece(run, event.piece_id).building, "no attempt is under way.")
        case e.AttemptPaused() | e.AttemptFinished():
            piece = _piece(run, event.piece_id)
            _need(piece.building and event.n == len(piece.attempts), "it is not under way.")
        case e.CheckStarted() | e.CheckFinished():
            _admit_check(run, event)
        case e.GuardStarted() | e.GuardFinished():
            _admit_guard(run, event)
        case e.PiecePassed():
            _active(run)
            piece = _piece(run, event.piece_id)
            _need(run.meets_the_bar(piece), "not every criterion passed on the last attempt.")
            _need(
                not any(p.passed and not p.landed for p in run.pieces.values()), "one is landing."
            )
        case e.LandingStarted():
            _active(run)
            piece = _piece(run, event.piece_id)
            _need(piece.passed and piece.landing is None, "the piece is not ready to land.")
            work = piece.candidate
            _need(work is not None and work.tree == event.tree, "that tree was not verified.")
            _need(event.parent == run.head, "the run's branch has moved.")
        case e.PieceLanded():
            piece = _piece(run, event.piece_id)
            intended = piece.landing is not None and piece.landing.commit == event.commit
            _need(intended and not piece.landed, "that commit is not the one being landed.")
        case e.GateRaised():
            _active(run)
            _piece(run, event.piece_id)
            _need(all(gate.id != event.gate_id for gate in run.gates), "that gate exists.")
        case e.GateResolved():
            _admit_answer(run, event)
        case e.NoteAdded():
            _need(bool(event.text.strip()), "the note is empty.", "Say what the builder should do.")
            _need(run.resumable, f"run {run.name} has ended, so no builder would read the note.")
            if event.piece_id is not None:
                _piece(run, event.piece_id)


def check_plan(plan: Plan) -> None:
    _need(bool(plan.criteria), "the plan has no criteria, so nothing could verify it.")
    _need(len(plan.criteria) <= MAX_CRITERIA, f"a plan holds at most {MAX_CRITERIA} criteria.")
    _need(len({c.id for c in plan.criteria}) == len(plan.criteria), "two criteria share an id.")
    for criterion in plan.criteria:
        _need(
            bool(criterion.command.strip()) and "\0" not in criterion.command,
            f"the check {criterion.id!r} has no usable command.",
            'Give it one, such as "pytest -q".',
        )
    _need(bool(plan.sections.pieces.items), "the plan has no pieces.")


def _admit_attempt(run: Run, event: e.AttemptStarted, now: float) -> None:
    _active(run)
    piece = _piece(run, event.piece_id)
    if piece not in run.workable:
        raise TooLate("the piece waits for a dependency or a person.")
    _need(not piece.building and not piece.passed, "the piece needs no new attempt.")
    _need(event.n == piece.next_n, f"the next attempt is number {piece.next_n}.")
    if out := used_up(run, piece, now):
        raise TooLate(f"the budget's {out[0]} ran out.")
    busy = [p for p in run.pieces.values() if p.building]
    _need(len(busy) < run.limits.max_parallel, "every slot is taken.")
    claimed = [path for p in busy for path in p.spec.owns]
    _need(not overlaps(piece.spec.owns, claimed), "a running piece owns the same paths.")


def _admit_check(run: Run, event: e.CheckStarted | e.CheckFinished) -> None:
    _need(run.ratified, "the plan is not ratified.")
    verdicts, commit = run.baseline, run.created.base
    if event.piece_id is not None:
        piece = _piece(run, event.piece_id)
        if piece.candidate is None or event.n != len(piece.attempts):
            raise Refused("that attempt is not the one to judge.")
        verdicts, commit = piece.attempts[-1].verdicts, piece.candidate.commit
    criterion = event.criterion if isinstance(event, e.CheckStarted) else event.verdict.criterion
    _need(criterion in run.unjudged(verdicts), f"{criterion!r} is unknown, or already judged.")
    if isinstance(event, e.CheckFinished):
        _need(event.verdict.commit == commit, "the verdict is about another commit.")
        _need(event.verdict.revision == run.revision, "the verdict is under another plan.")


def _admit_guard(run: Run, event: e.GuardStarted | e.GuardFinished) -> None:
    piece = _piece(run, event.piece_id)
    work, last = piece.candidate, piece.last
    if work is None or last is None or event.n != last.n or last.scrutiny:
        raise Refused("that attempt is not the one to guard.")
    _need(not run.unjudged(last.verdicts), "the guard comes after the checks.")
    if isinstance(event, e.GuardFinished):
        _need(event.commit == work.commit, "the findings are about another commit.")


def _admit_answer(run: Run, event: e.GateResolved) -> None:
    gate = next((gate for gate in run.gates if gate.id == event.gate_id), None)
    if gate is None or gate.answer is not None:
        state = "does not exist" if gate is None else f"is already resolved ({gate.answer})"
        still = ", ".join(gate.id for gate in run.open_gates) or "none"
        raise Refused(f"gate {event.gate_id} of run {run.name} {state}.", f"Open gates: {still}.")
    _need(run.resumable, f"run {run.name} has ended for good.")
    _need(
        event.action in gate.answers,
        f"a {gate.raised.kind} gate does not take `{event.action}`.",
        f"Answer with one of: {', '.join(gate.answers)}.",
    )
    if event.limits:
        more = event.limits.max_attempts_per_piece - run.pieces[gate.raised.piece_id].granted
        _need(more <= MAX_GRANT, f"at most {MAX_GRANT} attempts are granted at a time, not {more}.")


def _active(run: Run) -> None:
    _need(run.ratified, "the plan is not ratified.")
    if run.ended:
        raise TooLate(f"run {run.name} has ended.")


def _piece(run: Run, piece_id: str) -> Piece:
    known = f"Its pieces: {', '.join(run.pieces)}." if piece_id not in run.pieces else ""
    _need(piece_id in run.pieces, f"run {run.name} has no piece {piece_id!r}.", known)
    return run.pieces[piece_id]


def _need(condition: bool, cause: str, next_step: str = "") -> None:
    if not condition:
        raise Refused(cause, next_step)
