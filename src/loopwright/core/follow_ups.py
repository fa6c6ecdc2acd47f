"""A follow-up: one more piece, with a criterion of its own, in a revision of the plan."""

from collections.abc import Sequence

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import revisions
from loopwright.core.piece import Piece
from loopwright.core.plan import Criteria, Criterion, Pieces, PieceSpec
from loopwright.core.state import Run
from loopwright.core.updates import reordered, with_delivery, with_drafts
from loopwright.formats.text import subject_line


def follow_up(
    run: Run, kind: str, title: str, brief: str, checks: Sequence[Criterion] = ()
) -> e.RunReopened:
    """Return a follow-up that comes after all unfinished work. `kind` begins its id."""
    name = free_name(run, kind)
    unfinished = tuple(piece.id for piece in run.pieces.values() if not piece.done)
    spec = PieceSpec(name, title, unfinished, run.settings.owns, brief)
    names = [name, *(f"{name}.{n}" for n in range(2, len(checks) + 1))]
    criteria = [replace(c, id=id_, label=title) for c, id_ in zip(checks, names, strict=False)]
    in_words = Criterion(name, label=title, detail=brief)
    if not run.settings.critic:
        in_words = replace(in_words, judge="nobody")
    return e.RunReopened(spec, criteria=tuple(criteria or [in_words]))


def for_notes(run: Run, notes: Sequence[e.NoteAdded]) -> e.NotesFollowedUp:
    brief = "\n\n".join(note.text for note in notes)
    added = follow_up(run, "note", subject_line(notes[0].text), brief)
    return e.NotesFollowedUp(added.spec, added.criteria)


def added(run: Run, spec: PieceSpec, criteria: tuple[Criterion, ...]) -> Run:
    """Return the state with the follow-up in it."""
    run = with_delivery(replace(run, passed=False), merged=None)
    if criteria:
        run = _revised(run, spec, criteria)
    piece = Piece(spec, run.plan.sections.budget.max_attempts_per_piece, is_follow_up=True)
    return reordered(replace(run, pieces={**run.pieces, piece.id: piece}))


def _revised(run: Run, spec: PieceSpec, criteria: tuple[Criterion, ...]) -> Run:
    def pinned(other: PieceSpec) -> PieceSpec:
        """A piece that answered to all must not come to answer for the follow-up."""
        if other.criteria is not None:
            return other
        its_number = run.metric_of(run.piece(other.piece_id))
        earlier = (c.id for c in run.plan.criteria if c.metric is None or c == its_number)
        return replace(other, criteria=tuple(earlier))

    sections = replace(
        run.plan.sections,
        criteria=Criteria((*run.plan.criteria, *criteria)),
        pieces=Pieces(tuple(map(pinned, run.plan.pieces))),
    )
    plan = replace(run.plan, sections=sections, reason=f"the follow-up {spec.piece_id}", changed=())
    proposal = e.PlanProposed(len(run.drafts.proposals) + 1, plan)
    pieces = {name: replace(piece, spec=pinned(piece.spec)) for name, piece in run.pieces.items()}
    run = with_drafts(run, proposals=(*run.drafts.proposals, proposal), pending=proposal)
    return revisions.ratified(replace(run, pieces=pieces))


def free_name(run: Run, kind: str) -> str:
    taken = {*run.pieces, *run.criterion_revision}
    n = len(run.pieces) + 1
    while f"{kind}-{n}" in taken:
        n += 1
    return f"{kind}-{n}"
