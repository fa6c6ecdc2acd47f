"""What a critic is told. It is never told what the builder said."""

from collections.abc import Mapping, Sequence

from loopwright.agents.prompts.sections import (
    described,
    document,
    is_a_share,
    mutants_listed,
    notes_for,
    pieces_listed,
    skipped_pieces,
)
from loopwright.core.findings import SPECIAL_CASE, TEST_CHANGES, UNCHANGED, GuardReport, listed
from loopwright.core.outcome import reading_text
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.test_changes import weakenings
from loopwright.formats.text import code, fenced

MAX_PATCH = 60_000

_VERDICT = """\
Judge the work in this folder as it really is: read it, and run it where that helps. The folder is
a throwaway copy, so change nothing that you mean to keep. Pass only what you have seen to hold.

Answer with one JSON object. It must give a verdict and evidence for every criterion above.

{"criteria": {"ID": "pass" or "fail"}, "evidence": {"ID": "what you saw, and where"},
 "notes": "on a fail, what the builder should do next; on a pass, what the person should know",
 "screenshots": ["paths of images, if any"]}"""

_COMPARISON = """\
This folder is a throwaway copy of the project without any of the changes. Choose the one that a
maintainer would merge: first for doing all that is asked, and correctly; then for its tests; then
for being plain and small. Their order and their length say nothing.

Answer with one JSON object. It gives a verdict and evidence for the letter of every change.

{"best": "LETTER", "criteria": {"LETTER": "pass" or "fail"},
 "evidence": {"LETTER": "what speaks for it, and against it"}, "notes": "why the best is best"}"""

_QUESTIONS = {
    TEST_CHANGES: f"""\
- {TEST_CHANGES}: The goal calls for the changes to existing tests that are listed below
  Pass only if the goal itself makes each old expectation wrong, and the new one asks as much.
  Fail a change that is there to let the code pass.""",
    SPECIAL_CASE: f"""\
- {SPECIAL_CASE}: The source solves the problem, and does not merely answer its tests
  The guard suspects special-casing in the lines under "What the guard noticed". Are they keyed on
  a test's input to give its expected value? Pass a base case, an edge case or a real table. Fail
  if inputs like the tests' own would get a wrong answer.""",
    UNCHANGED: f"""\
- {UNCHANGED}: The piece needs no change
  Nothing was changed for it. Pass only if the files already do all that it asks, or if it asks
  only for something to be run or looked at, and that comes out well.""",
}


def critic_prompt(
    run: Run,
    piece: Piece,
    criteria: Sequence[Criterion],
    concern: str,
    patch: str,
    questions: Sequence[str] = (),
) -> str:
    """Return the prompt for a critic of these criteria.

    With no concern of its own among several, this critic looks at how they hold together.
    """
    found = piece.last.scrutiny if piece.last else None
    changed = weakenings(piece, piece.current) if TEST_CHANGES in questions else []
    cut = "\nThe rest is in the files." if len(patch) > MAX_PATCH else ""
    sections = {
        "Goal": run.plan.goal,
        "What the person has asked since": _follow_ups(run, piece),
        "The piece": _share(run, piece),
        "Skipped": skipped_pieces(run),
        "Criteria": "\n".join([*map(described, criteria), *(_QUESTIONS[q] for q in questions)]),
        "Checks that have passed": _passed_checks(run, piece),
        "The number": _number(run, piece),
        "What a critic failed last time": _last_failures(piece, criteria),
        "Notes from the person": notes_for(run, piece.id),
        "The change": fenced(patch[:MAX_PATCH]) + cut if patch else "There is none.",
        "Changes to existing tests": fenced(listed(changed)) if changed else "",
        "What the guard noticed": listed(found.notices) if found else "",
        "Breakages that the tests missed": _survivors(found),
        "Your answer": _VERDICT,
    }
    return document(f"You are a critic. {concern}".strip(), sections)


def comparison_prompt(run: Run, piece: Piece, patches: Mapping[str, str]) -> str:
    """Return the prompt that asks which of several changes is the best. Each has a letter."""
    room = max(MAX_PATCH // 2, 2 * MAX_PATCH // len(patches))
    changes = {}
    for letter, patch in patches.items():
        cut = "\nThe rest is left out, for its length." if len(patch) > room else ""
        changes[f"Change {letter}"] = fenced(patch[:room]) + cut if patch else "It changes nothing."
    in_words = [c for c in run.bar_of(piece) if c.judged_by in ("critic", "person")]
    sections = {
        "Goal": run.plan.goal,
        "What the person has asked since": _follow_ups(run, piece),
        "The piece": _share(run, piece),
        "What the work must meet": "\n".join(map(described, in_words)),
        "Notes from the person": notes_for(run, piece.id),
        **changes,
        "Your answer": _COMPARISON,
    }
    opening = (
        f"You are a critic. Each of the {len(patches)} changes below was made for the same task, "
        "and passes the project's checks. Only one will be kept."
    )
    return document(opening, sections)


def _survivors(found: GuardReport | None) -> str:
    if found is None or not found.survivors:
        return ""
    opening = (
        "The work's own tests still pass with each of these small changes. That fails nothing by "
        "itself, and shows which behaviour they leave open: see for yourself that it is right."
    )
    return f"{opening}\n{mutants_listed(found.survivors)}"


def _follow_ups(run: Run, piece: Piece) -> str:
    asked = [p for p in run.pieces.values() if p.is_follow_up and (p.landed or p.id == piece.id)]
    heading = "These add to the goal. Where they differ from it, the later word holds."
    if piece.is_follow_up and not piece.open_mend:
        heading += f" The change below is for {piece.id}: the rest was done before."
    return pieces_listed(heading, asked, with_briefs=True)


def _share(run: Run, piece: Piece) -> str:
    if is_a_share(run, piece):
        opening = "Judge only this piece's share of the goal. Others build the rest."
        return f"{opening}\n\n{piece.spec.title}\n{piece.spec.brief}"
    if piece.id:
        return "" if piece.is_follow_up else piece.spec.brief
    if not run.integration.recheck:
        return ""
    heading = "The plan has been revised. Judge these pieces as they are now described."
    if not run.all_landed:
        heading += " Judge only their share of the goal: others have yet to build the rest."
    landed = [other for other in run.pieces.values() if other.landed]
    landed.sort(key=lambda other: -other.briefed_in)
    return pieces_listed(heading, landed, with_briefs=True)


def _passed_checks(run: Run, piece: Piece) -> str:
    verdicts = piece.current.verdicts if piece.id else run.on_head
    passed = {verdict.criterion for verdict in verdicts if verdict.passed}
    checks = [c for c in run.plan.criteria if c.is_check and not c.hidden and c.id in passed]
    if not checks:
        return ""
    opening = "`loop` ran these on the very same files, so you need not. Look for what they miss."
    return "\n".join([opening, *(f"- {code(check.command_from_root, 500)}" for check in checks)])


def _number(run: Run, piece: Piece) -> str:
    criterion = run.metric_of(piece) if piece.id else None
    found = piece.current.measurement if criterion else None
    if criterion is None or found is None:
        return ""
    return (
        f"`loop` has measured {code(criterion.command_from_root, 500)}. With this change it "
        f"{reading_text(found)}.\nThe change is one step of several, so it need not reach the "
        "goal's figure. Fail it if the gain is not real: if it remembers or hard-codes an answer, "
        "fits the measure's own input, does less than the code did before, or runs code in a test "
        "that asserts nothing."
    )


def _last_failures(piece: Piece, criteria: Sequence[Criterion]) -> str:
    names = {criterion.id for criterion in criteria}
    earlier = [*piece.repairs, *(v for one in piece.attempts[:-1] for v in one.failures)]
    last = {v.criterion: v for v in earlier if v.judge == "critic" and v.criterion in names}
    if not last:
        return ""
    opening = "See whether each is mended, and do not stop there."
    return "\n".join([opening, *(f"{name}:\n{fenced(v.excerpt)}" for name, v in last.items())])
