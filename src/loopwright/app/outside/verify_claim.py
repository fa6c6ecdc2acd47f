"""Hold an outside lead's claim of a pass to what `loop` finds, and to a person where it must."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from loopwright.app.outside.parse_push import blaming
from loopwright.app.project import Project
from loopwright.app.run_note import remember
from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core.findings import listed
from loopwright.core.outside import admit
from loopwright.core.outside.events import PieceExamined
from loopwright.core.outside.fold import approved
from loopwright.core.state import WHOLE, Run
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.context import Context
from loopwright.engine.examine_checkout import Examiner
from loopwright.engine.jobs.check import verdicts_on
from loopwright.errors import Refused, Waiting
from loopwright.formats.text import indent
from loopwright.store.runs import RunLog
from loopwright.workspace.pool import workspaces


@contextmanager
def examining(
    log: RunLog, project: Project | None, claimed: dict[int, tuple[Run, str]]
) -> Iterator[dict[int, PieceExamined]]:
    """Gives what was found for each claim, by its index, if all of them hold."""
    if project is None:
        yield {index: _upheld(log, None, index, *claim) for index, claim in claimed.items()}
        return
    context = Context(project.repo_of(log), log)
    log.lease.take(math.inf)  # one at a time, as they share the trees and move one ref
    try:
        head = log.refresh().head
        examiner = Examiner(context)
        yield {index: _upheld(log, examiner, index, *claim) for index, claim in claimed.items()}
        if log.state.head != head:
            context.repo.set_ref(log.state.ref, log.state.head)
        for space in workspaces(context) if log.state.ended else ():
            space.remove()
    finally:
        log.lease.release()
    if log.state.ended:
        remember(log, context.repo)


def wait_at(log: RunLog, gate: e.GateRaised, cause: str, n: int | None = None) -> Waiting:
    """Raise the gate, unless it is open. It is on the whole if its attempt is not in the log."""

    def twin(run: Run) -> e.GateRaised | None:
        about = (gate.kind, gate.paths, gate.tree if gate.kind == "review" else "")
        for other in (other.raised for other in run.open_gates):
            same = (other.kind, other.paths, other.tree if other.kind == "review" else "") == about
            if same and (other.shared or other.piece_id in (gate.piece_id, WHOLE)):
                return other
        return None

    def events(run: Run) -> list[e.Event]:
        stored = gate.piece_id in run.pieces and n in (None, len(run.piece(gate.piece_id).attempts))
        ours = replace(
            gate, gate_id=gates.gate_id(run), piece_id=gate.piece_id if stored else WHOLE
        )
        return [] if twin(run) else [ours]

    raised = twin(log.decide(events)) or gate
    advice = f"Gate {raised.gate_id} is open. Wait for a person, then push all of it again."
    return Waiting(cause, advice)


def _upheld(
    log: RunLog, examiner: Examiner | None, index: int, run: Run, piece_id: str
) -> PieceExamined:
    piece = run.pieces[piece_id]
    n = len(piece.attempts)
    if examiner:
        found = examiner.examine(piece_id, n, admit.checks_to_pass(run, piece))
    else:  # with no files, a person's verdict is on the attempt
        found = PieceExamined(piece_id, n, Work("", f"{piece_id}#{n}", ""))
    asked = [c for c in admit.bar_to_pass(run, piece) if c.judged_by == "person"]
    given = (verdicts_on(log.refresh(), criterion, found.work.tree) for criterion in asked)
    found = replace(found, verdicts=(*found.verdicts, *(v[-1] for v in given if v)))
    findings = found.scrutiny.findings if found.scrutiny else ()
    objections = [finding for finding in findings if finding.id not in approved(log.state)]
    work = found.work
    review = gates.review(run, piece, asked, found.verdicts, work.commit, work.tree)
    failures = [verdict for verdict in found.verdicts if not verdict.passed]
    if not (failures or objections or review):
        return found

    log.append(found)
    with blaming(index):
        if failures:
            told = map(_told, failures)
            cause = (
                f"{piece_id} has not passed. At the root of a copy without ignored files:\n"
                + "\n".join(told)
            )
            stored = len(log.state.piece(piece_id).attempts) == n
            advice = "" if stored else " None of this push was written, so send it all again."
            raise Refused(cause, f"That used an attempt. Mend it in the next.{advice}")
        if not objections:
            assert review
            raise wait_at(log, review, f"a person must judge {', '.join(review.paths)}.", n)
        gate = replace(gates.objection(run, piece, objections), tree=work.tree)
        cause = f"a person must allow these changes.\n\n{listed(objections)}\n"
        refusals = (other.raised for other in log.state.gates if other.answer == "reject")
        if any((other.paths, other.tree) == (gate.paths, gate.tree) for other in refusals):
            raise Refused(cause, "A person rejected this. Undo it in another attempt.")
        raise wait_at(log, gate, cause, n)


def _told(verdict: Verdict) -> str:
    detail = (
        "was rejected by a person: see their notes" if verdict.judge == "person" else verdict.detail
    )
    return f"{verdict.criterion} {detail}\n{indent(verdict.excerpt)}".strip()
