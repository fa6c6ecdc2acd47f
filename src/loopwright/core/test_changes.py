"""Changes to tests that the goal may need, and what the guard asks a critic."""

from loopwright.core import unchanged
from loopwright.core.findings import SPECIAL_CASE, TEST_CHANGES, UNCHANGED, Finding
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Run, unjudged

# No goal needs these, so no reason spares the builder from undoing them.
_NEVER_NEEDED = (
    "special-case",
    "detects-tests",
    "shadowed-tool",
    "steers-measure",
    "fixed-answer",
    "patched-dependency",
    "ignored-failure",
    "no-report",
    "unreadable",
    "rail-refuse",
)


def builders_reason(piece: Piece) -> str:
    """Return why the builder says that tests had to change. A person's answer uses it up."""
    since = piece.attempts[max(piece.attempts_answered, piece.line_start) :]
    reasons = (attempt.result.test_changes for attempt in reversed(since) if attempt.result)
    return next(filter(None, reasons), "")


def weakenings(piece: Piece, attempt: Attempt) -> list[Finding]:
    return [finding for finding in piece.objections(attempt) if not finding.is_rail]


def are_explained(piece: Piece, attempt: Attempt) -> bool:
    """Whether the attempt's findings go to a person with the builder's reason, and not back."""
    if not builders_reason(piece) or not weakenings(piece, attempt):
        return False
    return not any(finding.rule in _NEVER_NEEDED for finding in piece.objections(attempt))


def may_be_let_through(run: Run, piece: Piece) -> bool:
    """Whether the candidate has no finding, or only such as go to a person or a critic as it is."""
    last = piece.current
    if are_explained(piece, last):
        return True
    ours = last.scrutiny.added_by_the_run if last.scrutiny and run.settings.critic else ()
    is_with_the_critic = last.opinion_on(TEST_CHANGES) is None
    return all(
        finding.rule == "rail-ask" or (is_with_the_critic and finding.id in ours)
        for finding in piece.objections(last)
    )


def has_failed(attempt: Attempt) -> bool:
    """Whether a builder has more to do. A critic that gave no answer is not its fault."""
    has_fault = attempt.red is not None and bool(attempt.red.fault)
    return has_fault or any(verdict.judge != "nobody" for verdict in attempt.failures)


def lacks_only_approval(run: Run, piece: Piece) -> bool:
    """Whether the work would pass, if a person approved the changes that the builder explained."""
    last = piece.current
    if piece.candidate is None or piece.is_red or last.failures:
        return False
    if unchanged.lacks_consent(run, piece):
        return False
    if not are_explained(piece, last) or last.critic_agrees(TEST_CHANGES) is False:
        return False
    return not unjudged(run.bar_of(piece), last.verdicts)


def questions_for_a_critic(run: Run, piece: Piece) -> list[str]:
    """Return the guard's questions about the piece's candidate that have no answer yet."""
    last = piece.last
    if not run.settings.critic or not last or not last.scrutiny or has_failed(last):
        return []
    found = weakenings(piece, last)
    is_the_critics = all(finding.id in last.scrutiny.added_by_the_run for finding in found)
    if not is_the_critics and not are_explained(piece, last):
        return []  # the work goes back anyway
    questions = []
    if found:
        questions.append(TEST_CHANGES)
    if any(doubt.id not in piece.approved_findings for doubt in last.scrutiny.doubts):
        questions.append(SPECIAL_CASE)
    if unchanged.is_claimed(piece):
        questions.append(UNCHANGED)
    return [question for question in questions if last.opinion_on(question) is None]
