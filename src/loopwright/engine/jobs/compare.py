"""Have a critic put in order the racers that have passed, without knowing who they are."""

from pathlib import Path
from string import ascii_uppercase

from loopwright.agents.base import Json
from loopwright.agents.prompts.critic import comparison_prompt
from loopwright.core import events as e
from loopwright.core.piece import Piece
from loopwright.core.verdict import Work
from loopwright.engine.ask_agent import NoAnswer, Question, consult
from loopwright.engine.context import Context
from loopwright.engine.jobs.critique import MAX_EVIDENCE, TRIES
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.workspace.config import CancelToken, Halted


def compare(context: Context, piece_id: str, numbers: tuple[int, ...], halt: CancelToken) -> None:
    run = context.run
    piece = run.pieces[piece_id]
    racers = [racer for racer in piece.racers if racer.racer in numbers and racer.candidate]
    if not racers or run.settings.critic is None:
        raise Halted
    # The order of their trees' hashes tells nothing of who made them, or who was first.
    racers.sort(key=lambda racer: _work_of(racer).tree)
    by_letter = dict(zip(ascii_uppercase, racers, strict=False))
    patches = {letter: _patch(context, racer) for letter, racer in by_letter.items()}

    def read(answer: Json, _tree: Path, _folder: Path) -> tuple[list[str], str]:
        return _order_in(answer, list(by_letter)), _reasons_in(answer, by_letter)

    question = Question(
        "critic",
        run.settings.critic,
        racers[0].key,
        _without_messages(context, racers[0]),
        comparison_prompt(run, piece, patches),
        {"LOOP_CRITERIA": ",".join(by_letter), "LOOP_ATTEMPT": str(racers[0].current.n)},
        TRIES,
    )
    try:
        letters, said = consult(context, question, read, halt)
        ranking = [by_letter[letter] for letter in letters]
    except NoAnswer as error:
        ranking = sorted(racers, key=lambda racer: racer.current.guarded_at)
        said = f"The critic {error}, so the first to pass goes first."
    said = context.mask(escape_invalid_utf8(said))[:MAX_EVIDENCE]
    context.log.append(e.RacersCompared(piece_id, tuple(racer.racer for racer in ranking), said))


def _order_in(answer: Json, letters: list[str]) -> list[str]:
    """Return the letters, the best first: the one that it names, then those that it passes."""
    results = answer.get("criteria")
    results = results if isinstance(results, dict) else {}
    best = str(answer.get("best") or "").strip().upper()
    require(
        best in letters or (not best and all(letter in results for letter in letters)),
        f"`best` needs one of {', '.join(letters)}.",
    )
    return sorted(letters, key=lambda one: (one != best, str(results.get(one)).lower() != "pass"))


def _reasons_in(answer: Json, by_letter: dict[str, Piece]) -> str:
    evidence = answer.get("evidence")
    evidence = evidence if isinstance(evidence, dict) else {}
    lines = [str(answer.get("notes") or "")]
    for letter, racer in by_letter.items():
        lines.append(f"Candidate {racer.racer} was {letter}. {evidence.get(letter) or ''}")
    return "\n".join(filter(None, map(str.strip, lines)))


def _work_of(racer: Piece) -> Work:
    assert racer.candidate
    return racer.candidate


def _patch(context: Context, racer: Piece) -> str:
    work = _work_of(racer)
    return context.repo.patch(work.onto, work.commit).decode(errors="replace")


def _without_messages(context: Context, racer: Piece) -> str:
    """Return a commit of the files that the racers began from, with no builder's words under it."""
    onto = _work_of(racer).onto
    if onto == context.base:
        return onto
    return context.repo.commit(context.repo.tree_of(onto), context.base, "The work that has landed")
