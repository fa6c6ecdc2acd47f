"""The result file, in which any agent may answer."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from loopwright.agents.base import Json, Usage, amount
from loopwright.errors import Refused
from loopwright.formats.limits import TOO_DEEP, check_size
from loopwright.formats.text import decode

MAX_RESULT_BYTES = 2 * 1024 * 1024
# Each costs a pass over the message.
MAX_BROKEN = 200
_OPENING = re.compile(r'\{\s*["}]')

_ASKING = re.compile(r'"(question|blocked|wrongTest)"\s*:\s*"[^"]')
MAX_ASKED = 2000


class BuilderResult(NamedTuple):
    summary: str = ""
    lesson: str = ""
    question: str = ""
    usage: Usage = Usage()
    # Why the file was set aside. The checks decide anyway, so this does not fail the attempt.
    fault: str = ""
    dispute: str = ""
    commit: str = ""
    test_changes: str = ""
    unchanged: str = ""


class BrokenResult(ValueError):
    """The file holds text, but no JSON object that can be stored."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(cause)
        self.text = text


def read_result(path: Path) -> Json:
    """Raises ValueError. No file, or an empty one, is an empty answer."""
    try:
        if path.is_symlink() or not path.is_file():  # a link could lead out of the sandbox
            return {}
        if path.stat().st_size > MAX_RESULT_BYTES:
            raise ValueError("it is larger than 2 MB")
        text = decode(path.read_bytes()).strip() or "{}"
    except OSError as error:
        raise ValueError(str(error)) from error
    try:
        return _answer(text)
    except ValueError as error:
        raise BrokenResult(str(error), text) from error


def _answer(text: str) -> Json:
    """Stricter than `json`, which lets in NaN and half a character. Neither can be stored."""
    try:
        check_size(answer := msgspec.json.decode(text, type=Json), "it")
    except RecursionError as error:
        raise ValueError(f"it {TOO_DEEP}") from error
    except Refused as error:
        raise ValueError(str(error).splitlines()[0].rstrip(".")) from error
    return answer


def answer_of(path: Path, last_message: str) -> Json:
    """The result file; or else the last JSON object in the final message. Raises ValueError."""
    if found := read_result(path):
        return found
    text = last_message[-MAX_RESULT_BYTES:]
    decoder = json.JSONDecoder()
    last = "{}"
    position = 0
    broken = 0
    while opening := _OPENING.search(text, position):
        try:
            position = decoder.raw_decode(text, opening.start())[1]
            last = text[opening.start() : position]
        except (ValueError, RecursionError) as error:
            position = opening.start() + 1
            broken = broken + 1
            if broken > MAX_BROKEN:  # an earlier object may be one that it only quoted
                raise ValueError("its message holds too much broken JSON") from error
    return _answer(last)


def builder_result(path: Path) -> BuilderResult:
    try:
        answer = read_result(path)
    except ValueError as error:
        question = _question_in(error.text) if isinstance(error, BrokenResult) else ""
        return BuilderResult(question=question, fault=f"the result file was not read: {error}")
    commit = answer.get("commit")
    unchanged = answer.get("unchanged")
    blocked = _text(answer.get("blocked"))
    wrong_test = _text(answer.get("wrongTest"))
    asked = [
        blocked and f"Blocked: {blocked}",
        wrong_test and f"A test or check contradicts the goal: {wrong_test}",
        _text(answer.get("question")),
    ]
    return BuilderResult(
        _text(answer.get("summary")),
        _text(answer.get("lesson")),
        "\n".join(filter(None, asked)),
        usage_in(answer),
        dispute=_text(answer.get("dispute")),
        commit=commit if isinstance(commit, str) else "",
        test_changes=_text(answer.get("testChanges")),
        unchanged=unchanged.strip() if isinstance(unchanged, str) else "",
    )


def _question_in(broken: str) -> str:
    """A slip in the JSON must not let work pass that its builder wanted a person to decide on."""
    if asking := _ASKING.search(broken):
        return f"In a result file that is not valid JSON: {broken[asking.start() :][:MAX_ASKED]}"
    return ""


def usage_in(answer: Json) -> Usage:
    usage = answer.get("usage")
    if not isinstance(usage, dict):
        return Usage()
    tokens = _amount(usage.get("tokens"))
    return Usage(None if tokens is None else round(tokens), _amount(usage.get("costUsd")))


def _amount(value: object) -> float | None:
    return None if isinstance(value, str) else amount(value)


def _text(value: object) -> str:
    if value is True:
        return "no reason was given"
    return "" if not value else value.strip() if isinstance(value, str) else str(value)
