"""What makes a plan sound, and the order that its dependencies give."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from loopwright.core.plan import MAX_CRITERIA, MAX_PIECES, Criterion, Metric, PieceSpec, Plan
from loopwright.core.red_pieces import check_red_pieces
from loopwright.errors import Refused, require
from loopwright.formats.text import nearest

_MEND = "Mend the plan."


def check_plan(plan: Plan) -> None:
    require(bool(plan.criteria), "the plan has no criteria, so nothing could verify it.", _MEND)
    require(len(plan.criteria) <= MAX_CRITERIA, f"a plan holds at most {MAX_CRITERIA} criteria.")
    _distinct("criterion", [criterion.id for criterion in plan.criteria])
    for criterion in plan.criteria:
        name = criterion.id
        command = criterion.command
        require(bool(name.strip()) and "," not in name, f"{name!r} cannot name a criterion.", _MEND)
        usable = bool(command.strip()) and "\0" not in command
        require(
            usable or not (command or criterion.judge == "check" or criterion.hidden),
            f"the check {name!r} has no usable command.",
            'Give it one, such as "pytest -q".',
        )
        if criterion.metric:
            _check_metric(criterion, criterion.metric)
    budget = plan.sections.budget
    amounts = (
        budget.max_attempts_per_piece,
        budget.max_tokens,
        budget.max_seconds,
        budget.max_parallel,
    )
    cost = 1 if budget.max_cost_usd is None else budget.max_cost_usd
    require(
        all(0 < a < 1e15 for a in (*amounts, cost)),
        "each amount in the budget must be above zero.",
        _MEND,
    )
    check_pieces(plan.pieces, [criterion.id for criterion in plan.criteria])
    check_red_pieces(plan)


def _check_metric(criterion: Criterion, metric: Metric) -> None:
    name = criterion.id
    require(bool(criterion.command), f"the metric {name!r} has no command to read.", _MEND)
    require(
        not criterion.hidden,
        f"the metric {name!r} is hidden, and a builder cannot improve what it cannot see.",
        "Give the hidden command as the `holdout` of one that it may see.",
    )
    is_finite = metric.target is None or math.isfinite(metric.target)
    require(is_finite, f"the target of {name!r} is not a finite number.", _MEND)
    is_usable = not metric.holdout or (bool(metric.holdout.strip()) and "\0" not in metric.holdout)
    require(is_usable, f"the holdout of {name!r} is no usable command.", _MEND)
    try:
        re.compile(metric.pattern)
    except (re.error, RecursionError, OverflowError) as error:
        cause = f"the pattern of {name!r} is no regular expression: {error}."
        raise Refused(cause, "Give one such as 'TOTAL.* (\\d+)%'.") from error


def check_judges(plan: Plan, standing: Plan) -> None:
    """Only a follow-up may go unjudged, and that is in the standing plan already."""
    for criterion in plan.criteria:
        require(
            criterion.judged_by != "nobody" or criterion in standing.criteria,
            f"nobody would judge {criterion.id}.",
            "Give it a command, or leave it to a critic or a person.",
        )


def check_pieces(pieces: Sequence[PieceSpec], criteria: Sequence[str]) -> None:
    require(len(pieces) <= MAX_PIECES, f"a plan holds at most {MAX_PIECES:,} pieces.")
    _distinct("piece", [piece.piece_id for piece in pieces])
    names = {piece.piece_id for piece in pieces}
    for piece in pieces:
        name = piece.piece_id
        plain = re.fullmatch(r"\w[\w.-]{0,63}", name)
        require(
            bool(plain),
            f"{name!r} cannot name a piece.",
            "Use up to 64 letters, digits and dashes.",
        )
        for what, wanted, known in (
            ("piece", piece.deps, names),
            ("criterion", piece.criteria, criteria),
        ):
            for unknown in (item for item in wanted or () if item not in known):
                raise Refused(
                    f"piece {name} names the unknown {what} {unknown!r}.{nearest(unknown, known)}",
                    _MEND,
                )
        for path in piece.owns:
            inside = path and not path.startswith(("/", "~")) and ".." not in path.split("/")
            require(
                bool(inside), f"piece {name} owns {path!r}, which is outside the repository.", _MEND
            )
    chain_lengths(pieces)


def chain_lengths(pieces: Iterable[PieceSpec]) -> dict[str, int]:
    """Return, for each piece, how many must be built in a row from it to the end."""
    needs = {piece.piece_id: piece.deps for piece in pieces}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise Refused(f"the pieces depend on each other in a cycle: {cycle}.", _MEND) from error
    lengths = dict.fromkeys(order, 1)
    for name in reversed(order):
        for dep in needs.get(name, ()):
            lengths[dep] = max(lengths[dep], lengths[name] + 1)
    return lengths


def _distinct(what: str, ids: list[str]) -> None:
    for name, times in Counter(ids).most_common(1):
        require(times == 1, f"the {what} id {name!r} is repeated.", _MEND)
