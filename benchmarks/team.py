"""How close many pieces come to the least time that their plan allows."""

import json
import sys
import time

from harness import LOOP, SCALE, medians, scratch, verdict

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core import schedule as s
from loopwright.core.admit import admit
from loopwright.core.findings import GuardReport
from loopwright.core.fold import fold
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict, Work

# Each piece's seconds and dependencies. Level by level it would take 12 + 12 + 4.
GRAPH = {
    "a": (4, []),
    "b": (12, []),
    "c": (12, ["a"]),
    "d": (4, ["b"]),
    "e": (6, ["a"]),
    "f": (4, ["c", "d"]),
}
CRITICAL_PATH = 20


def timed(pieces: list[dict[str, object]], agent: str, check: str, jobs: int) -> float:
    with scratch() as project:
        project.fill(20 * SCALE)
        plan = {"sections": {"criteria": [{"id": "check", "command": check}], "pieces": pieces}}
        (file := project.root.parent / "plan.json").write_text(json.dumps(plan))
        began = time.perf_counter()
        project.call(LOOP, "--plan", str(file), "--agent-cmd", agent, "--jobs", str(jobs), "--yes")
        return time.perf_counter() - began


def uneven() -> bool:
    pieces: list[dict[str, object]] = [
        {"pieceId": name, "deps": deps} for name, (_, deps) in GRAPH.items()
    ]
    waits = " ".join(f"{name}) sleep {seconds};;" for name, (seconds, _) in GRAPH.items())
    took = timed(pieces, f"case $LOOP_PIECE in {waits} esac; touch $LOOP_PIECE", "true", 3)
    return verdict("uneven graph", took / CRITICAL_PATH, 1.08, "x", f"{took:.1f} s against 20 s")


def all_at_once() -> bool:
    seconds = (4, 5, 6, 7, 8, 10, 11, 12)
    pieces: list[dict[str, object]] = [{"pieceId": f"p{n}"} for n in seconds]
    took = timed(pieces, "sleep ${LOOP_PIECE#p}; touch $LOOP_PIECE", "true", len(pieces))
    return verdict("eight pieces at once", took / 12, 1.1, "x", f"{took:.1f} s against 12 s")


def together(size: int, limit: float) -> bool:
    pieces: list[dict[str, object]] = [{"pieceId": f"p{n}"} for n in range(size)]
    took = timed(pieces, "sleep 2; touch $LOOP_PIECE", "sleep 2", size)
    return verdict(f"{size} pieces together", took / 8, limit, "x", f"{took:.1f} s against 8 s")


def simulate(size: int) -> None:
    """Only `schedule`, `admit` and `fold`: every job succeeds at once."""
    run = Run()

    def add(*events: e.Event) -> None:
        nonlocal run
        for event in events:
            entry = e.Entry(run.cursor + 1, float(run.cursor), "user", event)
            admit(run, entry)
            run = fold(run, entry)

    def passed(name: str) -> Verdict:
        return Verdict("check", "pass", name, name, 1)

    specs = (
        p.PieceSpec(f"p{n}", deps=(f"p{n // 2}",) * (n % 3 == 1), owns=(f"src/{n}",))
        for n in range(size)
    )
    sections = p.Sections(
        p.Criteria((p.Criterion("check", "true"),)), pieces=p.Pieces(tuple(specs))
    )
    add(
        e.RunCreated("run", "", "", "base"),
        e.PlanProposed(1, p.Plan("", sections)),
        e.PlanRatified(1),
    )
    add(e.CheckFinished(None, 0, passed("base")))
    while not run.passed:
        match action := s.schedule(run, run.cursor)[0]:
            case act.Append():
                add(action.event)
            case act.Prepare():
                add(e.PiecePrepared(action.piece_id))
            case act.Build(piece_id=name):
                add(
                    e.AttemptStarted(name, 1, "agent"),
                    e.AttemptFinished(name, 1, Work(name, name, run.head, 1), "done"),
                )
            case act.Judge(piece_id=str(name)):
                add(e.CheckFinished(name, 1, passed(name)))
            case act.Guard(piece_id=name):
                add(e.GuardFinished(name, 1, name, GuardReport()))
            case act.Land():
                name = next(piece.id for piece in run.under_way if piece.passed)
                add(e.LandingStarted(name, name, name, run.head), e.PieceLanded(name, name))


def scaling() -> bool:
    small, large = medians(5, lambda: simulate(100), lambda: simulate(1000))
    detail = f"{large * 1e3:.0f} µs a piece against {small * 1e4:.0f} µs"
    return verdict("1,000 pieces against 100", large / small / 10, 2, "x", detail)


if __name__ == "__main__":
    sys.exit(not all([uneven(), all_at_once(), together(12, 1.3), together(120, 2.5), scaling()]))
