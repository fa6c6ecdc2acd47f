"""What a builder is told. Each attempt starts with an empty context, so this is all it knows."""

from collections.abc import Iterator
from pathlib import Path

from loopwright.agents.prompts.earlier_work import earlier_attempts, number_to_improve
from loopwright.agents.prompts.failure_digest import digest
from loopwright.agents.prompts.sections import (
    described,
    document,
    is_a_share,
    mutants_listed,
    note_line,
    pieces_listed,
    services_of,
    skipped_pieces,
)
from loopwright.core import notes, stacks, test_changes, unchanged
from loopwright.core.budget import is_next_attempt_free
from loopwright.core.commit_messages import commits_of, message_of, written_for
from loopwright.core.conflicts import is_yet_to_be_mended
from loopwright.core.findings import UNCHANGED, listed
from loopwright.core.outcome import setback
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict
from loopwright.formats.text import code, fenced, join_truncated, one_line
from loopwright.process.output import ends_of

MAX_FAILURE_BYTES = 32 * 1024
MAX_READ_BYTES = 8 * 1024 * 1024
MAX_TESTS = 40
MAX_LESSONS = 10

_RULES = """\
- Work in the current folder. Leave your changes in its files: `loop` commits them. Do not push.
- Follow the repository's conventions: its guide for contributors, its style, and what it asks for
  beside a change, such as docs or a line in the changelog.
- {testing}
- Earn the pass. Do not delete, skip or loosen a test or a check, or special-case its inputs.
  `loop` looks for that, and also runs the original tests on your source.
- A test or a check may itself be wrong. If one contradicts the goal, do not bend the source to it:
  say so in "wrongTest", and a person will decide. That is a good outcome, not a failure.
- A dependency that you add must be in the project's manifest, or the checks will not have it.
- Nobody is watching, and nobody reads a question in a message.

When you finish, write a JSON object to {result_file}
with those of these strings that apply:

"""


def builder_prompt(
    run: Run, piece: Piece, logs: Path, result_file: Path, more: dict[str, str]
) -> str:
    last_n = piece.granted + sum(not one.is_charged for one in piece.attempts[: piece.next_n - 1])
    if is_next_attempt_free(run, piece):
        last_n += 1
    sections = {
        "Goal": run.plan.goal,
        "Your follow-up" if piece.is_follow_up else "Your piece": _piece(run, piece),
        "Skipped": skipped_pieces(run),
        "Tests first": _tests_first(run, piece),
        "Notes from the person": _notes(run, piece),
        "The bar": _bar(run, piece),
        "The number": number_to_improve(run, piece),
        "Where you may work": _scope(piece) + _spec(run),
        "Services": services_of(run),
        **more,
        "Earlier attempts": earlier_attempts(run, piece),
        "The last failure": "\n\n".join(_failures(run, piece, logs)),
        "Rules": _RULES.format(testing=_testing(run, piece), result_file=result_file)
        + "\n".join(_result_keys(run, piece, last_n)),
    }
    opening = f"You are the builder, on attempt {piece.next_n} of {last_n}."
    if piece.work and piece.work.files:
        opening += " The work so far is in this folder: go on from it."
    elif piece.discarded and not run.metric_of(piece):
        opening += (
            " Earlier attempts got stuck, so this folder is clean of their work. Think afresh, and"
            " do not assume that their approach was right."
        )
    if notes.has_a_new_task(run, piece):
        opening += (
            " The person has changed the goal or your brief since the last attempt. Bring the work"
            " in line with them as they stand below."
        )
    return document(opening, sections)


def _testing(run: Run, piece: Piece) -> str:
    if piece.is_red:
        return "Put the tests where the project keeps its others, and write them in their manner."
    if run.metric_of(piece):
        return "Keep what the code does. Where you rewrite what no test covers, add a test first."
    if stacks.red_under(run, piece):
        return "Add a test for anything that you change and that the approved tests leave out."
    return (
        "Cover what you change with a test. For a bug, add a regression test that fails without "
        "your fix."
    )


def _result_keys(run: Run, piece: Piece, last_n: int) -> Iterator[str]:
    work = "this follow-up" if piece.is_follow_up else "all of this work"
    if run.metric_of(piece):
        work = "this one change"
    yield f'- "commit": the commit message for {work}, in the repository\'s style.'
    if piece.attempts and (message := written_for(piece)):
        subject = message.partition("\n")[0]
        yield f"  So far it begins {code(subject)}. That stays unless you give another."
    yield f'- "summary": what {work} does, in a sentence or two.'
    if piece.next_n < last_n:
        yield '- "lesson": what the next attempt should know, if the checks fail.'
    yield (
        '- "testChanges": why the goal needs existing tests changed, if you changed any. A person '
        "then sees them with your reason."
    )
    if unchanged.is_open_to(run, piece):
        yield (
            '- "unchanged": why this piece needs no change, if it is done already or only asks you '
            "to run or look at something. Then change no file. The bar must still be met."
        )
    yield '- "wrongTest": which test or check contradicts the goal, and why. This stops the work.'
    yield '- "question": what only a person can decide. This stops the work until they answer.'
    if any(v.judge == "critic" for attempt in piece.attempts for v in attempt.failures):
        yield '- "dispute": why the critic was wrong to fail the work. A person will settle it.'
    yield '- "blocked": why you cannot go on. This also stops the work.'


def _piece(run: Run, piece: Piece) -> str:
    others = [p for p in run.pieces.values() if p.id != piece.id and not p.cancelled]
    landed = [other for other in others if other.landed and not other.spec.red]
    lower = [other.id for other in stacks.under(run, piece)]
    others = [other for other in others if not other.spec.red and not other.landed]
    if piece.is_follow_up:
        opening = "Work on the goal has been done already. Now do this, even where it differs:"
        return "\n\n".join(filter(None, [opening, piece.spec.brief, _done_before(run, landed)]))
    if not is_a_share(run, piece):
        return piece.spec.brief
    parts = [
        f"{piece.id}: {piece.spec.title}\n{piece.spec.brief}".strip(),
        pieces_listed("These pieces have passed and landed, so you can build on them:", landed),
        pieces_listed(
            "The work of these is in this folder, so you can build on it:",
            [other for other in others if other.id in lower],
        ),
        pieces_listed(
            "Other builders have these pieces, so leave their work to them:",
            [other for other in others if other.id not in lower],
        ),
    ]
    return "\n\n".join(filter(None, parts))


def _tests_first(run: Run, piece: Piece) -> str:
    if piece.is_red:
        return (
            "Write only the tests for this task, and change no source: another agent will make "
            "them pass, and may not change them. They must fail now because the behaviour is "
            "missing, and every other test must still pass. Assert exact results, cover the edges, "
            "and ask for nothing that the goal does not."
        )
    red = [other.current.red for other in stacks.red_under(run, piece) if other.last]
    if not (tests := [test for one in red if one for test in one.failing]):
        return ""
    if stacks.is_unchecked(run, piece) and stacks.above(run, piece):
        return (
            "Tests for this part of the goal are written and approved, and are in this folder. "
            "Leave them as they are, and do only your task: they must pass once a later piece is "
            f"done. These fail now: {join_truncated(tests, MAX_TESTS)}"
        )
    return (
        "Tests for your task are written and approved, and are in this folder. Make them pass, and "
        f"leave them as they are. These fail now: {join_truncated(tests, MAX_TESTS)}"
    )


def _done_before(run: Run, landed: list[Piece]) -> str:
    lines = []
    for piece in [commit for one in landed for commit in commits_of(one)][-MAX_LESSONS:]:
        result = piece.current.result
        lines.append(f"- {message_of(run, piece).partition(chr(10))[0]}")
        if result and result.summary:
            lines.append(f"  Its builder said: {one_line(result.summary, 1000)}")
        if result and result.work.paths:
            lines.append(
                f"  It changed: {join_truncated(result.work.paths, 20, result.work.files)}"
            )
    return "\n".join(["What was done before, and is in this folder:", *lines]) if lines else ""


def _notes(run: Run, piece: Piece) -> str:
    new = notes.unread_by(run, piece) if piece.attempts else []
    lines = []
    for index, note in enumerate(run.notes):
        if not notes.is_for(note, piece.id):
            continue
        remark = ""
        if note in new:
            remark = "new"
        elif piece.is_follow_up and any(other.landed for other, _ in notes.readers(run, index)):
            remark = "earlier work had this, and your follow-up may overrule it"
        lines.append(note_line(note, remark))
    opening = "These bind you. Where one differs from the goal or an earlier note, it holds."
    return "\n".join([opening, *lines]) if lines else ""


def _bar(run: Run, piece: Piece) -> str:
    bar = run.bar_of(piece)
    parts = []
    if checks := [fenced(c.command_from_root) for c in bar if c.is_check and not c.hidden]:
        wanted = "Only your new tests may fail." if piece.is_red else "All must pass."
        parts += [
            f"`loop` runs these checks on a clean copy of your work, from its root. {wanted}",
            *checks,
        ]
    if judged := [described(c) for c in bar if c.judged_by in ("critic", "person")]:
        parts += ["A critic or a person judges these:", *judged]
    if any(criterion.hidden for criterion in bar):
        parts.append(
            "There are hidden checks too. Meet the goal itself, not only what you can see."
        )
    if known := run.settings.known_failures:
        parts.append(
            f"These tests already fail, and may go on failing: {join_truncated(known, 50)}"
        )
    if allowed := run.settings.allow_test_changes:
        parts.append(
            f"Where the goal needs it, you may change expected values under {', '.join(allowed)}. "
            "That does not cover skipping, removing or loosening a test."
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


def _failures(run: Run, piece: Piece, logs: Path) -> Iterator[str]:
    """Yield all that stands between the piece's work so far and a pass."""
    last = next((attempt for attempt in reversed(piece.attempts) if attempt.counts), None)
    if last and last.fate == "kept" and not last.returned:
        return
    if last and last.fate == "discarded":
        yield from _of_discarded_work(run, piece, last, logs)
        return
    if last:
        yield from _faults_of_the_attempt(piece, last)
    yield from _objections(run, piece)
    # For a stacked piece, what has moved under it need not have landed.
    other_work = "the work that you build on" if run.awaited_by(piece) else "the landed work"
    if piece.open_mend:
        other_work = f"the branch {piece.open_mend.branch}"
    if last:
        yield from _why_it_did_not_land(last, other_work)
    yield from _conflict(piece, other_work)
    if last:
        yield from _weak_tests(run, last)
    yield from _failed_criteria(run, piece, logs)


def _of_discarded_work(run: Run, piece: Piece, attempt: Attempt, logs: Path) -> Iterator[str]:
    """Yield why it failed. There is nothing to undo, and only something not to do again."""
    if attempt.result and attempt.result.ending == "failed":
        yield f"Attempt {attempt.n} was not checked: {attempt.result.detail}"
    if strays := piece.strays(attempt):
        yield f"Attempt {attempt.n} went out of bounds, in: {join_truncated(strays, 50)}"
    if found := piece.objections(attempt):
        yield f"Attempt {attempt.n} was refused. Do not repeat this:\n{fenced(listed(found))}"
        yield from _what_the_critic_said(attempt)
    if attempt.failures:
        yield from _failed_criteria(run, piece, logs)


def _faults_of_the_attempt(piece: Piece, attempt: Attempt) -> Iterator[str]:
    result = attempt.result
    if result is None:
        return
    if result.ending == "failed":
        yield f"Attempt {attempt.n} was not checked: {result.detail}"
    if result.ending == "asked":
        yield f"Attempt {attempt.n} asked this. Any answer is in the notes.\n{result.detail}"
    if attempt.red and attempt.red.fault:
        yield f"The tests of attempt {attempt.n} were not accepted: {attempt.red.fault}."
    if (opinion := attempt.opinion_on(UNCHANGED)) and opinion.agrees is False:
        yield f"The critic holds that this piece does need a change:\n{fenced(opinion.said)}"
    if result.result_fault:
        yield f"In attempt {attempt.n} {result.result_fault}. Write valid JSON this time."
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
    if guarded is None or guarded.fate == "discarded":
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
    if not (found := test_changes.weakenings(piece, guarded)):
        return
    if rejected.issuperset(finding.id for finding in found):
        yield (
            "A person saw these changes and rejected them. Follow their note, if there is one, "
            f"and else undo them.\n{fenced(listed(found))}"
        )
        return
    if all(finding.rule == "special-case" for finding in found):
        yield (
            "This source answers the tests instead of the goal, so the work cannot pass with it. "
            f"Undo that, and solve the general problem.\n{fenced(listed(found))}"
        )
        yield from _what_the_critic_said(guarded)
        return
    if test_changes.are_explained(piece, guarded):
        yield (
            "You said that the goal needs these changes to tests. A person will see them once all "
            f"else passes, so keep only those that it does need.\n{fenced(listed(found))}"
        )
        return
    yield (
        "These changes may weaken a check, so the work cannot pass with them. Undo them and fix "
        'the source instead. If the goal really needs one, leave it and say why in "testChanges": '
        f"a person will decide.\n{fenced(listed(found))}"
    )
    yield from _what_the_critic_said(guarded)


def _what_the_critic_said(attempt: Attempt) -> Iterator[str]:
    for opinion in attempt.opinions:
        if opinion.agrees is False:
            yield f"The critic said of that:\n{fenced(opinion.said)}"


def _weak_tests(run: Run, attempt: Attempt) -> Iterator[str]:
    survivors = attempt.scrutiny.survivors if attempt.scrutiny else ()
    if survivors and run.settings.prove == "strict":
        yield (
            f"The checks passed after attempt {attempt.n}, but your tests also pass with each of "
            "these breakages of your source. Add or sharpen tests so that they notice, and pass "
            f"over one that changes no behaviour.\n{mutants_listed(survivors)}"
        )


def _why_it_did_not_land(attempt: Attempt, other_work: str) -> Iterator[str]:
    if attempt.returned and attempt.returned.reason != "note":
        why = setback(attempt.returned, other_work)
        yield f"Attempt {attempt.n} passed, but {why}. This folder now has {other_work}."


def _conflict(piece: Piece, other_work: str) -> Iterator[str]:
    if piece.conflict and is_yet_to_be_mended(piece):
        yield (
            f"Mend the conflicts with {other_work} in {join_truncated(piece.conflict.paths, 50)}"
            ", and keep what both sides meant. Conflicts in text are marked in the files. One over "
            "a binary or a deleted file has no marks, so compare each with your version in commit "
            f"{piece.conflict.unmarked.commit}."
        )


def _failed_criteria(run: Run, piece: Piece, logs: Path) -> Iterator[str]:
    judged = next((a for a in reversed(piece.attempts) if a.verdicts or a.returned), None)
    if judged:
        when = f"after attempt {judged.n}"
        verdicts = list(judged.failures)
    else:
        when = "on the merged work" if piece.open_mend else "before any work"
        on_the_base = [
            verdict
            for verdict in run.baseline.verdicts
            if piece.spec.answers_to(verdict.criterion)
            and verdict.criterion not in run.integration.landed_criteria  # mended since
        ]
        # What it is stacked on has met its own bar, or is red on purpose.
        lower = stacks.under(run, piece)
        mended = {criterion.id for other in lower for criterion in run.bar_of(other)}
        red = [v for other in lower if other.is_red and other.last for v in other.last.verdicts]
        on_the_base = [verdict for verdict in on_the_base if verdict.criterion not in mended]
        verdicts = list(piece.repairs) or [*red, *on_the_base]
    criteria = {criterion.id: criterion for criterion in run.plan.criteria}
    for verdict in verdicts:
        # A number that was read is told with the attempts. Its command did not fail.
        if not verdict.passed and run.is_current(verdict) and not verdict.measurement:
            base = _on_the_base(run, verdict) if judged or piece.repairs else None
            yield _failure(criteria[verdict.criterion], verdict, base, when, logs)
    is_unchecked = piece.attempts if piece.open_mend else piece.work and piece.work.files
    if not judged and is_unchecked and any(not v.passed for v in verdicts):
        yield "The work so far has not been checked, and may have changed that."
    if judged and judged.failures and _has_changed_since(piece, judged):
        yield "The work has changed since then, and has not been checked."
    result = judged.result if judged and verdicts and not judged.returned else None
    if result and piece.work and result.work.onto != piece.work.onto:
        yield "Other work has landed since, and is in this folder now. It may change the result."


def _has_changed_since(piece: Piece, judged: Attempt) -> bool:
    """Whether a later attempt, such as an interrupted one, left other files on the same base."""
    then = judged.result.work if judged.result else None
    now = piece.work
    if then is None or now is None or judged.n == piece.current.n:
        return False
    return now.onto == then.onto and now.tree != then.tree


def _on_the_base(run: Run, verdict: Verdict) -> Verdict | None:
    """Return the failure of the same check before any work, unless landed work has mended it."""
    if verdict.criterion in run.integration.landed_criteria and not verdict.excused:
        return None
    before = (one for one in run.baseline.verdicts if one.criterion == verdict.criterion)
    return next((one for one in before if not one.passed), None)


def _failure(
    criterion: Criterion, verdict: Verdict, base: Verdict | None, when: str, logs: Path
) -> str:
    if criterion.hidden:
        return f"A hidden check failed {when}."
    if verdict.judge == "person":
        return f"A person failed `{criterion.id}` {when}. See the notes."
    if not criterion.command:
        return f"The critic failed `{criterion.id}` {when}:\n{fenced(verdict.excerpt)}"
    output, is_read_whole = ends_of(logs / verdict.log, MAX_READ_BYTES)
    opening = f"The check `{criterion.command_from_root}` {verdict.detail} {when}"
    tests = list(_failing_tests(verdict, base))
    if verdict.is_partial:
        tests.append(
            "Only the tests that failed before were run. The rest did not run, and must pass too."
        )
    if not output.strip():
        return " ".join([f"{opening}, and printed nothing.", *tests])
    shown, is_whole = digest(output, MAX_FAILURE_BYTES)
    lines = [f"{opening}.", *tests, fenced(shown)]
    if not (is_read_whole and is_whole):
        lines.append(f"The rest of the output is in {logs / verdict.log}")
    return "\n".join(lines)


def _failing_tests(verdict: Verdict, base: Verdict | None) -> Iterator[str]:
    if not verdict.failed:
        if base:
            how = "in the same way" if base.fingerprint == verdict.fingerprint else "too"
            yield f"It fails {how} on the base, before any work."
        return
    old = set(base.failed if base else ())
    yield "These tests fail:"
    # Those that the work broke come first.
    for test in sorted(verdict.failed, key=old.__contains__)[:MAX_TESTS]:
        yield f"- {one_line(test, 300)}" + (" (fails on the base too)" if test in old else "")
    if len(verdict.failed) > MAX_TESTS:
        yield f"- and {len(verdict.failed) - MAX_TESTS} more"
