"""Tests first: a red piece writes tests that fail, and a piece after it makes them pass."""

from collections.abc import Collection

from msgspec.structs import replace

from loopwright.core.plan import Pieces, PieceSpec, Plan
from loopwright.errors import require


def with_tests_first(plan: Plan, but: Collection[str] = ()) -> Plan:
    """Put a red piece before each that a check judges. A plan that has one is left as it is."""
    if any(spec.red for spec in plan.pieces):
        return plan
    taken = {*but, *(spec.piece_id for spec in plan.pieces)}
    pieces = []
    for spec in plan.pieces:
        if spec.piece_id in but or not _has_a_check(plan, spec):
            pieces.append(spec)
            continue
        name = "tests" if len(plan.pieces) == 1 else f"{spec.piece_id[:50]}-tests"
        while name in taken:
            name += "-2"
        taken.add(name)
        title = f"Tests for: {spec.title}" if spec.title else ""
        pieces.append(replace(spec, piece_id=name, title=title, red=True))
        pieces.append(replace(spec, deps=(*spec.deps, name)))
    require(
        bool(but) or len(pieces) > len(plan.pieces),
        "--tests-first needs a check that runs the tests, and no piece answers to one.",
        "Add one, such as --check pytest.",
    )
    return replace(plan, sections=replace(plan.sections, pieces=Pieces(tuple(pieces))))


def check_red_pieces(plan: Plan) -> None:
    needed = {name for spec in plan.pieces for name in spec.deps}
    for spec in (spec for spec in plan.pieces if spec.red):
        name = spec.piece_id
        require(
            name in needed,
            f"piece {name} is red, and no piece comes after it to make its tests pass.",
            f"Name {name} in another piece's deps.",
        )
        require(
            _has_a_check(plan, spec),
            f"piece {name} is red, and answers to no check that could show that.",
            "Give it a check that runs its tests, and is not hidden.",
        )


def unchecked_steps(plan: Plan) -> list[str]:
    """Return the pieces between red tests and their fix, which answer to no check."""
    needed = {name for spec in plan.pieces for name in spec.deps}
    still_red = {spec.piece_id for spec in plan.pieces if spec.red}
    steps = []
    for spec in plan.pieces:
        is_between = spec.piece_id in needed and not still_red.isdisjoint(spec.deps)
        if is_between and not _has_a_check(plan, spec):
            still_red.add(spec.piece_id)
            steps.append(spec.piece_id)
    return steps


def _has_a_check(plan: Plan, spec: PieceSpec) -> bool:
    return any(c.is_check and not c.hidden and spec.answers_to(c.id) for c in plan.criteria)
