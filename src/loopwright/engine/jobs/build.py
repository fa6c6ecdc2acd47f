"""One attempt: brief a fresh builder, let it work, and record whatever it left."""

import time
from pathlib import Path

from loopwright.agents.base import Trouble
from loopwright.agents.prompts.builder import builder_prompt
from loopwright.checks.runner import LocalChecker
from loopwright.core import events as e
from loopwright.core import notes, races
from loopwright.core.budget import exhausted_shared, is_next_attempt_free
from loopwright.core.piece import Piece
from loopwright.core.settings import AgentSpec
from loopwright.core.state import Run
from loopwright.core.verdict import Work
from loopwright.engine.agent_process import AgentTask, result_file_in, wait_until
from loopwright.engine.builder_turn import AgentOutcome, builders_services, require_tools, take_turn
from loopwright.engine.checkout_writes import NO_CHANGES, Changes, Surroundings
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree, unresolved
from loopwright.engine.prompt_context import briefing
from loopwright.engine.self_test import require_able
from loopwright.errors import AgentUnready
from loopwright.formats.text import one_line
from loopwright.workspace.config import CancelToken, Halted

MAX_TEXT = 8000


def prepare(context: Context, piece_id: str, halt: CancelToken) -> None:
    """Make the piece's worktree ready for its builder, or for a person who has taken it over."""
    with context.tree_lock(piece_id):
        piece = context.run.pieces[piece_id]
        piece_tree = PieceTree(context, piece_id)
        if piece.is_taken_over:
            piece_tree.open_for_a_person(halt)
        elif not context.settings.workers and not races.is_due(context.run, piece):
            piece_tree.open(halt)
            _ = context.commit_style  # for the prompt, while the base's checks have their lead
        context.log.append(e.PiecePrepared(piece_id, for_a_person=piece.is_taken_over))


def build(context: Context, checker: LocalChecker, piece_id: str, halt: CancelToken) -> None:
    """Make one attempt, for a piece or a racer, on this machine."""
    piece_tree = PieceTree(context, piece_id)
    run = context.run
    piece_tree.open(halt)
    piece = run.piece(piece_id)
    spec = run.builder_for(piece, time.time())
    base = run.base_for(piece)
    require_tools(context, spec, run.bar_of(piece), piece_tree.site, base)
    if critic := run.settings.critic:  # before the builder spends on what it could not judge
        require_able(context, run.first_free(critic, time.time()), "critic")
    has_work = bool(piece.work and piece.work.files) or base != context.base
    with builders_services(piece_tree.site, spec, checker if has_work else None, halt) as services:
        # In a sandbox it can change nothing of the user's, so a change would be their own.
        before = Surroundings(context) if context.unconfined else None
        turn, folder = begin(context, piece_id, spec, piece_tree.start, halt)
        account = take_turn(context, turn, folder, services, halt, context.tell)
    work, fault = piece_tree.save()
    changes = before.changes() if before else NO_CHANGES
    conclude(context, piece_id, account._replace(fault=fault), work, halt, changes)


def begin(
    context: Context, piece_id: str, spec: AgentSpec, parent: str, halt: CancelToken
) -> tuple[AgentTask, Path]:
    """Record the intent. Returns what the builder is asked, and the folder for its logs."""
    if halt():
        raise Halted
    told = briefing(context, "builder", context.run.piece(piece_id))
    run = context.log.refresh()
    piece = run.piece(piece_id)
    folder = context.log_folder(piece_id, piece.next_n)
    prompt = builder_prompt(run, piece, context.logs, result_file_in(folder), told.sections)
    log = context.log_name(folder / "agent.log")
    context.log.append(
        e.AttemptStarted(
            piece_id,
            piece.next_n,
            spec.name,
            log,
            parent,
            notes_seen=len(run.notes),
            is_free=is_next_attempt_free(run, piece),
            revision=run.revision,
            model=spec.model,
        )
    )
    variables = {"LOOP_ATTEMPT": str(piece.next_n)}
    if piece.racer:
        variables["LOOP_CANDIDATE"] = str(piece.racer)
    lent = tuple(map(str, told.folders))
    cost = context.cost_for(spec)
    return AgentTask("builder", piece_id, spec, prompt, variables, cost, lent), folder


def conclude(
    context: Context,
    piece_id: str,
    account: AgentOutcome,
    work: Work,
    halt: CancelToken,
    changes: Changes = NO_CHANGES,
) -> None:
    piece = context.run.piece(piece_id)
    trouble = account.trouble
    result = account.result
    context.record_denials("builder", piece_id, account.denied)
    if trouble and trouble.hindrance and not account.timed_out:
        context.log.append(_pause(piece, work, trouble, account.progressed))
        if trouble.hindrance == "unready":
            raise AgentUnready(account.how)
        return
    ending, detail = _ending(context, piece, account, halt)
    if ending == "done" and (fault := account.fault or unresolved(context, piece, work)):
        ending = "failed"
        detail = fault
    elif ending == "failed" and not trouble:
        detail = f"{detail}\n{account.last_output}".strip()
    # What an interrupted builder printed last is a traceback, or half a line.
    said = "" if ending == "interrupted" else account.said
    context.log.append(
        e.AttemptFinished(
            piece_id,
            len(piece.attempts),
            work,
            ending,
            detail=context.mask(detail)[:MAX_TEXT],
            summary=context.mask(result.summary or said)[:MAX_TEXT],
            lesson=context.mask(result.lesson)[:MAX_TEXT],
            denials=account.denials,
            side_effects=changes.repository,
            dispute=context.mask(result.dispute)[:MAX_TEXT],
            reopen=account.reopen,
            refused=account.refused,
            checkout_writes=changes.files,
            service_fault=account.service_fault,
            commit_message=context.mask(result.commit)[:MAX_TEXT],
            test_changes=context.mask(result.test_changes)[:MAX_TEXT],
            unchanged=context.mask(result.unchanged)[:MAX_TEXT],
            wrote_summary=bool(result.summary),
            result_fault=context.mask(result.fault)[:MAX_TEXT],
            was_seen_to_end=context.has_recovered,
        )
    )


def _ending(
    context: Context, piece: Piece, account: AgentOutcome, halt: CancelToken
) -> tuple[e.Ending, str]:
    if account.result.question:
        return "asked", account.result.question
    if account.done:
        return "done", ""
    if account.interrupted and not halt.over_budget:
        return "interrupted", _interruption(context.run, piece)
    now = context.log.now()
    if out := exhausted_shared(context.log.refresh(), now, waits=False):
        return "budget", f"the builder was stopped when the {out[0]} ran out"
    if account.reached_its_cost:
        return "interrupted", "the builder reached its share of the queue's cost limit"
    return "failed", f"the builder {account.how}"


def _interruption(run: Run, piece: Piece) -> str:
    if piece.is_taken_over:
        return "a person took the work over"
    if notes.is_interrupted(run, piece):
        return "the builder was interrupted for a note"
    others = run.pieces[piece.id].racers
    if any(races.standing(run, other) == races.Standing.PASSED for other in others):
        return "the builder was ended, as another had passed"
    return "the builder was interrupted"


def _pause(piece: Piece, work: Work, trouble: Trouble, progressed: bool) -> e.AttemptPaused:
    hindrance = trouble.hindrance or "outage"
    before = piece.hindered
    streak = before.streak + 1 if before and before.hindrance == hindrance and not progressed else 1
    until = wait_until(trouble, streak)
    detail = one_line(trouble.detail, 500)
    return e.AttemptPaused(piece.key, len(piece.attempts), work, hindrance, detail, until, streak)
