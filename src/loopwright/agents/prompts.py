"""What a builder is told. Each attempt starts with an empty context, so this is all it knows."""

from collections.abc import Iterator
from pathlib import Path

from loopwright.core.events import Verdict
from loopwright.core.failures import outcome
from loopwright.core.findings import listed
from loopwright.core.state import Piece, Run
from loopwright.core.text import fenced, one_line, some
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
- "blocked": why you cannot go on. This also stops the run."""


def builder_prompt(run: Run, piece: Piece, logs: Path, result_file: Path) -> str:
    sections = {
        "Goal": run.plan.goal,
        "The bar": _bar(run),
        "Where you may work": _scope(piece),
        "Notes from the person": "\n".join(
            f"- {note.text}" for note in run.notes if note.piece_id in (None, piece.id)
        ),
        "Earlier attempts": _lessons(piece),
        "The last failure": "\n\n".join(_failures(run, piece, logs)),
        "Rules": _RULES.format(result_file=result_file),
    }
    opening = f"You are the builder, on attempt {piece.next_n} of {piece.last_n}."
    if piece.work and piece.work.files:
        opening += " The work so far is in this folder: go on from it."
    parts = (f"# {heading}\n\n{body}" for heading, body in sections.items() if body)
    return "\n\n".join([opening, *parts]) + "\n"


def _bar(run: Run) -> str:
    commands = "\n".join(
        fenced(criterion.command) for criterion in run.plan.criteria if not criterion.hidden
    )
    if any(criterion.hidden for criterion in run.plan.criteria):
        commands += (
            "\nThere are hidden checks too. Meet the goal itself, not only what you can see."
        )
    if known := run.settings.known_failures:
        commands += f"\nThese tests already fail, and may go on failing: {some(known, 50)}"
    return (
        "When you finish, `loop` runs these checks on a clean copy of your work, from its root. "
        f"All must pass.\n\n{commands}"
    )


def _scope(piece: Piece) -> str:
    allowed = (*piece.spec.owns, *piece.approved)
    return f"Change only what is under: {', '.join(allowed)}" if piece.spec.owns else ""


def _lessons(piece: Piece) -> str:
    lines = []
    for attempt in [a for a in piece.attempts if a.result][-MAX_LESSONS:]:
        lines.append(f"- Attempt {attempt.n}: {outcome(piece, attempt)}")
        if (result := attempt.result) and (said := result.lesson or result.summary):
            lines.append(f"  Its builder said: {one_line(said, 1000)}")
    return "\n".join(lines)


def _failures(run: Run, piece: Piece, logs: Path) -> Iterator[str]:
    last = next((attempt for attempt in reversed(piece.attempts) if attempt.counts), None)
    if last and last.result:
        if last.result.ending == "failed":
            yield f"Attempt {last.n} was not checked: {last.result.detail}"
        if last.result.ending == "asked":
            yield f"Attempt {last.n} asked this. Any answer is in the notes.\n{last.result.detail}"
        if strays := piece.strays(last):
            yield f"Undo the changes to these paths, which are out of bounds: {some(strays, 50)}"
    guarded = next((attempt for attempt in reversed(piece.attempts) if attempt.scrutiny), None)
    if guarded and (found := piece.objections(guarded)):
        yield (
            "These changes may weaken a check, so the work cannot pass with them. "
            "Undo them and fix "
            "the source instead. If the goal really needs one, leave it and say why in your "
            f"summary: a person will decide.\n{fenced(listed(found))}"
        )
    judged = next((attempt for attempt in reversed(piece.attempts) if attempt.verdicts), None)
    when = f"after attempt {judged.n}" if judged else "before any work"
    for verdict in judged.failures if judged else run.baseline:
        if not verdict.passed:
            yield _failure(run, verdict, when, logs)


def _failure(run: Run, verdict: Verdict, when: str, logs: Path) -> str:
    criterion = next(c for c in run.plan.criteria if c.id == verdict.criterion)
    if criterion.hidden:
        return f"A hidden check failed {when}."
    command = criterion.command
    output, whole = ends_of(logs / verdict.log, MAX_FAILURE_BYTES)
    rest = "" if whole else f"\nThe rest of the output is in {logs / verdict.log}"
    return f"The check `{command}` {verdict.detail} {when}:\n{fenced(output)}{rest}"
