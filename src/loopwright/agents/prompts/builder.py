"""What a builder is told. Each attempt starts with an empty context, so this is all it knows."""

from collections.abc import Iterator
from pathlib import Path

from loopwright.agents.prompts.critic import is_a_share
from loopwright.agents.prompts.sections import described, document, notes_for, services_of
from loopwright.core.findings import listed
from loopwright.core.outcome import outcome, setback
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict
from loopwright.formats.text import fenced, join_truncated, one_line
from loopwright.process.output import ends_of

MAX_FAILURE_BYTES = 32 * 1024
MAX_LESSONS = 10

_RULES = """\
- Work in the current folder. Leave your changes in its files: `loop` commits them. Do not push.
- Earn the pass. Do not delete, skip or loosen a test or a check, or special-case its inputs.
  `loop` looks for that, and also runs the original tests on your source.
- A dependency that you add must be in the project's manifest, or the checks will not have it.
- Nobody is watching, and nobody reads a question in a message.

When you finish you may write a JSON object to {result_file}
with any of these strings:

- "summary": what you did, in a sentence or two.
- "lesson": what the next attempt should know, if the checks fail.
- "question": what only a person can decide. This stops the run until they answer.
- "dispute": why a critic that failed your last attempt was wrong. A person will settle it.
- "blocked": why you cannot go on. This also stops the run."""


def builder_prompt(
    run: Run, piece: Piece, logs: Path, result_file: Path, more: dict[str, str]
) -> str:
    sections = {
        "Goal": run.plan.goal,
        "Your piece": _piece(run, piece),
        "The bar": _bar(run, piece),
        "Where you may work": _scope(piece) + _spec(run),
        "Services": services_of(run),
        **more,
        "Notes from the person": notes_for(run, piece.id),
        "Earlier attempts": _lessons(piece),
        "The last failure": "\n\n".join(_failures(run, piece, logs)),
        "Rules": _RULES.format(result_file=result_file),
    }
    opening = f"You are the builder, on attempt {piece.next_n} of {piece.last_n}."
    if piece.work and piece.work.files:
        opening += " The work so far is in this folder: go on from it."
    return document(opening, sections)


def _piece(run: Run, piece: Piece) -> str:
    if not is_a_share(run, piece):
        return piece.spec.brief
    others = [p for p in run.pieces.values() if p is not piece and not p.cancelled]
    groups = {
        "These pieces have passed and landed:": [other for other in others if other.landed],
        "Other builders have these pieces, so leave their work to them:": [
            other for other in others if not other.landed
        ],
    }
    parts = [f"{piece.id}: {piece.spec.title}\n{piece.spec.brief}".strip()]
    for heading, pieces in groups.items():
        if pieces:
            lines = [f"- {p.id}: {one_line(p.spec.title)}".rstrip(": ") for p in pieces[:50]]
            parts.append("\n".join([heading, *lines]))
    return "\n\n".join(parts)


def _bar(run: Run, piece: Piece) -> str:
    bar = run.bar_of(piece)
    parts = []
    if checks := [fenced(c.command_from_root) for c in bar if c.command and not c.hidden]:
        parts += [
            "`loop` runs these checks on a clean copy of your work, from its root. All must pass.",
            *checks,
        ]
    if judged := [described(criterion) for criterion in bar if not criterion.command]:
        parts += ["A critic or a person judges these:", *judged]
    if any(criterion.hidden for criterion in bar):
        parts.append(
            "There are hidden checks too. Meet the goal itself, not only what you can see."
        )
    if known := run.settings.known_failures:
        parts.append(
            f"These tests already fail, and may go on failing: {join_truncated(known, 50)}"
        )
    return "\n".join(parts)


def _scope(piece: Piece) -> str:
    allowed = (*piece.spec.owns, *piece.approved_paths)
    return f"Change only what is under: {', '.join(allowed)}" if piece.spec.owns else ""


def _spec(run: Run) -> str:
    change = run.settings.change
    return (
        f"\nThe change is specified in {change}. Under openspec/ touch only that folder, and not "
        "its tasks.md: `loop` ticks your task when it lands."
        if change
        else ""
    )


def _lessons(piece: Piece) -> str:
    lines = []
    for attempt in [a for a in piece.attempts if a.result][-MAX_LESSONS:]:
        lines.append(f"- Attempt {attempt.n}: {outcome(piece, attempt)}")
        if (result := attempt.result) and (said := result.lesson or result.summary):
            lines.append(f"  Its builder said: {one_line(said, 1000)}")
    return "\n".join(lines)


def _failures(run: Run, piece: Piece, logs: Path) -> Iterator[str]:
    """Yield all that stands between the piece's work so far and a pass."""
    last = next((attempt for attempt in reversed(piece.attempts) if attempt.counts), None)
    if last:
        yield from _faults_of_the_attempt(piece, last)
    yield from _objections(run, piece)
    if last:
        yield from _why_it_did_not_land(last)
    yield from _failed_criteria(run, piece, logs)


def _faults_of_the_attempt(piece: Piece, attempt: Attempt) -> Iterator[str]:
    result = attempt.result
    if result is None:
        return
    if result.ending == "failed":
        yield f"Attempt {attempt.n} was not checked: {result.detail}"
    if result.ending == "asked":
        yield f"Attempt {attempt.n} asked this. Any answer is in the notes.\n{result.detail}"
    if result.work.left_out:
        yield (
            "These are named like a tool's own folder, so the checks did not get them: "
            f"{join_truncated(result.work.left_out, 20)}. If one is part of the work, move it."
        )
    if strays := piece.strays(attempt):
        paths = join_truncated(strays, 50)
        yield f"Undo the changes to these paths, which are out of bounds: {paths}"


def _objections(run: Run, piece: Piece) -> Iterator[str]:
    guarded = next((attempt for attempt in reversed(piece.attempts) if attempt.scrutiny), None)
    if guarded is None:
        return
    objections = piece.objections(guarded)
    rejected = {name for gate in run.gates if gate.answer == "reject" for name in gate.raised.paths}
    crossed = [
        finding
        for finding in objections
        if finding.rule == "rail-refuse" or (finding.is_rail and finding.id in rejected)
    ]
    if crossed:
        yield f"Undo these changes, which a rail does not allow.\n{fenced(listed(crossed))}"
    weakenings = [finding for finding in objections if not finding.is_rail]
    if weakenings:
        yield (
            "These changes may weaken a check, so the work cannot pass with them. Undo them and "
            "fix the source instead. If the goal really needs one, leave it and say why in your "
            f"summary: a person will decide.\n{fenced(listed(weakenings))}"
        )


def _why_it_did_not_land(attempt: Attempt) -> Iterator[str]:
    if attempt.returned is None:
        return
    why = setback(attempt.returned)
    yield f"Attempt {attempt.n} passed, but {why}. This folder now has the landed work."
    if attempt.returned.reason == "conflict" and attempt.result:
        yield (
            "Conflicts in text are marked in the files. One over a binary or a deleted file has "
            f"no marks, so compare each with your version in commit {attempt.result.work.commit}."
        )


def _failed_criteria(run: Run, piece: Piece, logs: Path) -> Iterator[str]:
    judged = next((a for a in reversed(piece.attempts) if a.verdicts or a.returned), None)
    if judged:
        when = f"after attempt {judged.n}"
        verdicts = list(judged.failures)
    else:
        when = "before any work"
        on_the_base = [
            verdict
            for verdict in run.baseline.verdicts
            if piece.spec.answers_to(verdict.criterion)
            and verdict.criterion not in run.integration.landed_criteria  # mended since
        ]
        verdicts = list(piece.repairs) or on_the_base
    criteria = {criterion.id: criterion for criterion in run.plan.criteria}
    for verdict in verdicts:
        if not verdict.passed and run.is_current(verdict):
            yield _failure(criteria[verdict.criterion], verdict, when, logs)


def _failure(criterion: Criterion, verdict: Verdict, when: str, logs: Path) -> str:
    if criterion.hidden:
        return f"A hidden check failed {when}."
    if verdict.judge == "person":
        return f"A person failed `{criterion.id}` {when}. See the notes."
    if not criterion.command:
        return f"The critic failed `{criterion.id}` {when}:\n{fenced(verdict.excerpt)}"
    output, whole = ends_of(logs / verdict.log, MAX_FAILURE_BYTES)
    rest = "" if whole else f"\nThe rest of the output is in {logs / verdict.log}"
    command = criterion.command_from_root
    if not output.strip():
        return f"The check `{command}` {verdict.detail} {when}, and printed nothing."
    return f"The check `{command}` {verdict.detail} {when}:\n{fenced(output)}{rest}"
