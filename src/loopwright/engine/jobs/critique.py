"""Have critics judge what no command can, on a piece's candidate or on the head."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.agents.base import Json
from loopwright.agents.prompts.critic import critic_prompt
from loopwright.agents.prompts.sections import is_a_share
from loopwright.core import events as e
from loopwright.core.findings import Opinion
from loopwright.core.fingerprint import fingerprint
from loopwright.core.plan import GOAL, Criterion
from loopwright.core.state import WHOLE
from loopwright.core.test_changes import questions_for_a_critic
from loopwright.core.verdict import Verdict
from loopwright.engine.ask_agent import NoAnswer, Question, consult
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import Subject, subject_of, verdicts_on
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store.images import keep_image
from loopwright.workspace.config import CancelToken, Halted

TRIES = 2
MAX_PANEL = 8
MAX_EVIDENCE = 8000
# In place of a piece's id, the share of the goal that has landed so far.
LANDED = "(landed)"
COHERENCE = (
    "Others judge each concern. You judge coherence: fail a criterion only where the work on one "
    "concern undoes or contradicts another."
)


class Seat(NamedTuple):
    """What one critic is asked."""

    concern: str
    criteria: list[Criterion]
    # The guard's.
    questions: Sequence[str] = ()


class Judgement(NamedTuple):
    verdicts: list[Verdict]
    opinions: list[Opinion]


def critique(context: Context, piece_id: str, halt: CancelToken) -> None:
    run = context.run
    subject = subject_of(context, piece_id, "critic")
    piece = run.piece(piece_id)
    share = piece_id if is_a_share(run, piece) else ""
    if piece_id == WHOLE and not run.all_landed:
        share = LANDED
    # A pass from before a note says nothing of whether the note was followed.
    has_new_note = any(one.notes_seen < piece.current.notes_seen for one in piece.attempts[-2:])
    questions = questions_for_a_critic(run, piece)
    verdicts = {}
    concerns = dict[str, list[Criterion]]()
    for criterion in subject.criteria:
        earlier = [v for v in verdicts_on(run, criterion, subject.tree) if v.share in ("", share)]
        if earlier and earlier[-1].passed and not has_new_note:
            verdicts[criterion.id] = replace(earlier[-1], commit=subject.commit, reused=True)
        else:
            concerns.setdefault(criterion.concern, []).append(criterion)
    panel = [
        Seat(f"Your concern is: {name}." if name else "", group) for name, group in concerns.items()
    ]
    if len(set(concerns) - {""}) > 1:
        panel.append(Seat(COHERENCE, [one for group in concerns.values() for one in group]))
    if questions:  # they cost no call of their own, where a critic is called anyway
        first = panel.pop(0) if panel else Seat("", [])
        panel.insert(0, first._replace(questions=questions))
    with ThreadPoolExecutor(MAX_PANEL) as threads:
        answers = list(
            threads.map(lambda seat: _judge(context, piece_id, subject, seat, halt), panel)
        )
    for verdict in (verdict for answer in answers for verdict in answer.verdicts):
        # A fail wins over a pass, and over silence.
        held = verdicts.get(verdict.criterion)
        if held is None or (not verdict.passed and (held.passed or held.judge == "nobody")):
            is_shared = verdict.criterion == GOAL
            verdicts[verdict.criterion] = replace(verdict, share=share if is_shared else "")
    for criterion in subject.criteria:
        earlier = verdicts_on(run, criterion, subject.tree)
        if verdicts[criterion.id].passed and any(
            not v.passed and v.judge == "critic" for v in earlier
        ):
            verdicts[criterion.id] = replace(verdicts[criterion.id], flaky=(criterion.id,))
    opinions = (opinion for answer in answers for opinion in answer.opinions)
    context.log.append(
        *(e.OpinionGiven(piece_id, subject.commit, opinion) for opinion in opinions),
        *(e.VerdictGiven(piece_id, verdict) for verdict in verdicts.values()),
    )


def _judge(
    context: Context, piece_id: str, subject: Subject, seat: Seat, halt: CancelToken
) -> Judgement:
    run = context.run
    names = [criterion.id for criterion in seat.criteria]
    if run.settings.critic is None:
        raise Halted
    blank = Verdict("", "fail", subject.commit, subject.tree, subject.revision, judge="critic")

    def read(answer: Json, tree: Path, folder: Path) -> Judgement:
        results, evidence = (answer.get(key) for key in ("criteria", "evidence"))
        if not isinstance(results, dict) or not isinstance(evidence, dict):
            raise ValueError("the answer needs the objects `criteria` and `evidence`")
        for name in names:
            require(
                str(results.get(name)).lower() in ("pass", "fail"),
                f'`criteria` needs "pass" or "fail" for {name}.',
            )
            require(
                isinstance(evidence.get(name), str) and bool(evidence[name].strip()),
                f"`evidence` needs text for {name}.",
            )
        kept = tuple(context.log_name(file) for file in _screenshots(answer, tree, folder))
        notes = context.mask(str(answer.get("notes") or "")).strip()[:MAX_EVIDENCE]
        verdicts = []
        for name in names:
            verdict = replace(blank, criterion=name, attachments=kept)
            said = context.mask(evidence[name]).strip()
            if results[name].lower() == "pass":
                verdict = replace(verdict, result="pass", notes=notes)
            else:
                said = f"{said}\n{notes}".strip()
            said = said[:MAX_EVIDENCE]
            verdicts.append(replace(verdict, excerpt=said, fingerprint=fingerprint(said)))
        return Judgement(
            [replace(verdict, detail="was judged by the critic") for verdict in verdicts],
            [_opinion(context, name, results, evidence) for name in seat.questions],
        )

    patch = context.repo.patch(subject.onto, subject.commit).decode(errors="replace")
    prompt = critic_prompt(
        run, run.piece(piece_id), seat.criteria, seat.concern, patch, seat.questions
    )
    variables = {
        "LOOP_CRITERIA": ",".join([*names, *seat.questions]),
        "LOOP_ATTEMPT": str(subject.n),
    }
    commit = _without_messages(context, subject)
    question = Question("critic", run.settings.critic, piece_id, commit, prompt, variables, TRIES)
    try:
        return consult(context, question, read, halt)
    except NoAnswer as error:
        silent = replace(blank, judge="nobody", detail=escape_invalid_utf8(str(error)))
        return Judgement(
            [replace(silent, criterion=name) for name in names],
            [Opinion(name, None) for name in seat.questions],
        )


def _opinion(context: Context, question: str, results: Json, evidence: Json) -> Opinion:
    """A missing answer is not worth another call, as it leaves the matter to a person."""
    agrees = {"pass": True, "fail": False}.get(str(results.get(question)).lower())
    said = context.mask(str(evidence.get(question) or "")).strip()
    return Opinion(question, agrees, said[:MAX_EVIDENCE])


def _without_messages(context: Context, subject: Subject) -> str:
    """Return a commit of the same files, whose history holds nothing that a builder said."""
    repo = context.repo
    if context.run.head == context.base:
        return subject.commit
    parent = context.base
    if subject.onto != parent:
        parent = repo.commit(repo.tree_of(subject.onto), parent, "The work that has landed")
    return repo.commit(subject.tree, parent, "The work to judge")


def _screenshots(answer: Json, tree: Path, folder: Path) -> list[Path]:
    """Saved before the tree goes. Only images that the critic made or found there."""
    named = answer.get("screenshots")
    kept = []
    for n, name in enumerate(named[:20] if isinstance(named, list) else (), 1):
        file = (tree / str(name)).resolve()
        ours = file.is_relative_to(tree) or file.is_relative_to(folder)
        if ours and (copy := keep_image(file, folder / f"screenshot-{n}")):
            kept.append(copy)
    return kept
