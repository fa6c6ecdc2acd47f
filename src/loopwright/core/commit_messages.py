"""The messages of the commits that a run makes."""

import re
import textwrap

from msgspec.structs import replace

from loopwright.core.outcome import value_text
from loopwright.core.piece import Piece
from loopwright.core.state import Run
from loopwright.formats.numbers import show_change, show_number
from loopwright.formats.text import first_sentence, one_line, strip_controls, subject_line

WIDTH = 72
# A goal of so few words is the heading of a list, such as "Backlog".
HEADING_WORDS = 2
_TRAILER = r"(?:[A-Za-z]+(?:-[A-Za-z]+)+|Fixes|Closes|Refs|BREAKING CHANGE): \S.*"
_TYPE = r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]*\))?!?: "


def landing_message(run: Run, piece: Piece) -> str:
    if mend := piece.open_mend:
        return merge_message(run) if mend.keeps_history else squash_message(run)
    message = _with_paragraph(message_of(run, piece), _gain_of(piece))
    return _with_trailer(_with_paragraph(message, _what_it_undoes(run, piece)), run)


def _what_it_undoes(run: Run, piece: Piece) -> str:
    """Name the commit that a chosen candidate takes the place of, which its diff undoes."""
    if not piece.landings or not any(one.chosen for one in piece.attempts[piece.landed_n :]):
        return ""
    subject = message_of(run, commits_of(piece)[-1]).partition("\n")[0]
    return _wrapped(f'This undoes "{subject}", and takes its place.')


def _gain_of(piece: Piece) -> str:
    """Say what `loop` measured, if the work is a gain."""
    for verdict in (*piece.current.verdicts, *piece.current.superseded):
        found = verdict.measurement
        if found and found.outcome == "gain" and found.against is not None:
            before = show_number(found.against, found.unit)
            change = show_change(found.against, found.value, found.unit)
            return f"Measured {verdict.criterion}: {before} -> {value_text(found)} ({change})."
    return ""


def _with_paragraph(message: str, paragraph: str) -> str:
    """Add it at the end of the body, which is before any trailers."""
    if not paragraph:
        return message
    if not _ends_in_trailers(message):
        return f"{message}\n\n{paragraph}"
    body, _, trailers = message.rpartition("\n\n")
    return f"{body}\n\n{paragraph}\n\n{trailers}"


def _ends_in_trailers(message: str) -> bool:
    _, has_body, last_paragraph = message.rpartition("\n\n")
    lines = last_paragraph.splitlines()
    return bool(has_body) and all(re.fullmatch(_TRAILER, line) for line in lines)


def message_of(run: Run, piece: Piece) -> str:
    """Return the message that was written for the work, or else one from its title and summary."""
    return written_for(piece) or _made_for(run, piece)


def written_for(piece: Piece) -> str:
    """Return the last message that was written for the work that has yet to land."""
    results = (attempt.result for attempt in reversed(piece.attempts[piece.line_start :]))
    messages = (_tidy(result.commit_message) for result in results if result)
    return next(filter(None, messages), "")


def commits_of(piece: Piece) -> list[Piece]:
    """Return the piece as it stood before each of its landings. Each made a commit."""
    return [
        replace(piece, attempts=piece.attempts[:n], landings=piece.landings[:index])
        for index, n in enumerate(piece.landings)
    ]


def subject_of(run: Run) -> str:
    """Return one line for all the work that is not merged yet."""
    # A second commit of a piece only amends the first, unless it is one more gain.
    commits = [one for one in _unmerged(run) if not one.landings or _gain_of(one)] or _unmerged(run)
    subjects = [message_of(run, commit).partition("\n")[0] for commit in commits]
    if len(subjects) == 1:
        return subjects[0]
    types = [match[1] for subject in subjects if (match := re.match(_TYPE, subject))]
    prefix = ""
    if types and len(types) == len(subjects):
        prefix = f"{'feat' if 'feat' in types else types[0]}: "
    goal = subject_line(run.plan.goal, WIDTH - len(prefix))
    is_a_heading = len(goal.split()) <= HEADING_WORDS or goal.startswith("Do the tasks in ")
    is_done_already = all(commit.is_follow_up or commit.landings for commit in commits)
    is_cut = goal != first_sentence(run.plan.goal)
    if subjects and (is_a_heading or is_done_already or is_cut):
        plain = [re.sub(f"^{_TYPE}", "", subject) for subject in subjects]
        return prefix + _listed(plain, WIDTH - len(prefix))
    return goal if re.match(_TYPE, goal) or not prefix else prefix + _lowered(goal)


def squash_message(run: Run) -> str:
    """Return the message of the only commit, or else one that lists the commits."""
    pieces = _unmerged(run)
    if len(pieces) == 1:
        return _with_trailer(_with_paragraph(message_of(run, pieces[0]), _gain_of(pieces[0])), run)
    lines = []
    for piece in pieces:
        subject = message_of(run, piece).partition("\n")[0]
        lines.append(f"- {subject}")
        task = one_line(piece.spec.title or piece.id, 96)
        if _is_a_ticket(run, piece) and not _words(task) <= _words(subject):
            lines.append(f"  ({task})")
        if gain := _gain_of(piece):
            lines.append(f"  {gain}")
    return _with_trailer("\n".join([subject_of(run), "", *lines]), run)


def merge_message(run: Run) -> str:
    return _with_trailer(f"Merge branch '{run.created.branch}'\n\n{subject_of(run)}", run)


def _unmerged(run: Run) -> list[Piece]:
    """Return the commits since the last merge, oldest first."""
    left = {name: commits_of(run.pieces[name]) for name in set(run.delivery.unmerged)}
    commits = [left[name].pop() for name in reversed(run.delivery.unmerged)]
    # Red tests are in the commit that makes them pass. A mend only carries the others.
    own = (commit for commit in reversed(commits) if not commit.incoming)
    made = (commit for commit in own if not (commit.is_red or commit.open_mend))
    return [one for one in made if not one.current.why_unchanged and not _is_replaced(run, one)]


def _is_replaced(run: Run, commit: Piece) -> bool:
    """Whether a person's choice of another candidate has undone it."""
    piece = run.pieces[commit.id]
    later = piece.attempts[len(commit.attempts) : piece.landed_n]
    return bool(later and later[0].chosen)


def _is_the_whole(run: Run) -> bool:
    return sum(not (piece.is_follow_up or piece.spec.red) for piece in run.pieces.values()) == 1


def _is_a_ticket(run: Run, commit: Piece) -> bool:
    """Whether it is the first commit of a piece whose name means something to a reader."""
    is_named = bool(commit.spec.title) or not _is_the_whole(run)
    return is_named and not commit.is_follow_up and not commit.landings


def _made_for(run: Run, piece: Piece) -> str:
    task = piece.spec.title or (run.plan.goal if _is_the_whole(run) else piece.spec.brief)
    results = (attempt.result for attempt in reversed(piece.attempts[piece.line_start :]))
    summary = next((one.summary for one in results if one and one.wrote_summary), "")
    sentence = first_sentence(task)
    if summary and _gain_of(piece):  # each gain is another idea, towards the same goal
        sentence = first_sentence(summary)
    elif piece.landings and not (_gain_of(piece) or piece.current.chosen):
        sentence = f"Revise: {sentence or piece.id}"
    # Of the two, the first that fits whole. A cut one has all of itself in the body.
    whole = (text for text in (sentence, first_sentence(summary)) if 0 < len(text) <= WIDTH)
    subject = next(whole, subject_line(sentence or summary or piece.id, WIDTH))
    is_cut = len(sentence) > WIDTH and subject != first_sentence(summary)
    paragraphs = [f"{sentence}."] if is_cut else []
    if one_line(summary, 1000).rstrip(".") != subject:
        paragraphs += strip_controls(summary).splitlines()
    return "\n\n".join([subject, *(_wrapped(text) for text in paragraphs if text.strip())])


def _listed(subjects: list[str], width: int) -> str:
    """Return as many of the subjects as fit, in one sentence."""
    phrases = [subjects[0], *map(_lowered, subjects[1:])]
    for shown in range(len(phrases), 0, -1):
        rest = len(phrases) - shown
        text = ", ".join(phrases[:shown]) + (f", and {rest} more" if rest else "")
        if len(text) <= width:
            return text
    return subject_line(subjects[0], width)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _lowered(text: str) -> str:
    """Lower the first letter, unless it begins a name such as README."""
    return text[0].lower() + text[1:] if text[1:2].islower() else text


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def _tidy(message: str) -> str:
    """Git takes the whole first paragraph for the subject, so a blank line must follow it."""
    subject, _, body = strip_controls(message).strip().partition("\n")
    lines = (line.rstrip() for line in body.strip("\n").splitlines())
    return "\n".join([subject.strip(), "", *lines]).strip()


def _with_trailer(message: str, run: Run) -> str:
    lines = [line for line in message.strip().splitlines() if not line.startswith("Loop-Run:")]
    text = "\n".join(lines).strip() or run.name
    gap = "\n" if _ends_in_trailers(text) else "\n\n"
    return f"{text}{gap}Loop-Run: {run.name}\n"
