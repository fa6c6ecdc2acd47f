"""Tell a value that honest code would name from one that only a test would."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from loopwright.guard.special_cases.values import Value

_EDGES = {"0", "1", "-1", "", "none", "true", "false"}
_VERDICTS = {"yes", "no"}
_HUMP = r"(?:[A-Z][a-z]{2,15}|I[dfns]|O[fnr]|A[st]|By|To|ID|URL)"
_PART = rf"(?:[A-Z]?[a-z]{{1,15}}{_HUMP}{{0,5}}|[A-Z]{{1,15}}s?)(?:\d{{1,4}}[a-zA-Z]{{0,2}})?"
# An identifier, flag, file name, route or media type.
_TERM = re.compile(
    rf"[-./@:$#_<\\]{{0,2}}{_PART}(?:(?!://)[-_./:+]{{1,3}}(?:{_PART}|\d{{1,4}}))*[-_.:/+#>=(]{{0,3}}"
)
_TITLE = re.compile(r"[A-Z][a-z]+(?: (?:[A-Z][a-z]+|of|the|and)){1,3}")
_PROSE = re.compile(r"[^\W\d_][^\W\d]*(?:[ ,.:;'/-]+[^\W\d]+)*[.!?]?")
_ADDRESS = re.compile(r"(?:0|127|255)(?:\.(?:0|1|255)){1,3}|\[?::1?\]?")
# A file's ending, or Morse code.
_CODE = re.compile(r"\.\w{1,5}|[.-]{1,6}")
_QUANTITY = re.compile(r"\d[a-z]")
# What people type when any text will do.
_PLACEHOLDER = re.compile(
    r"(?i)\b(hello|foo|foobar|baz|qux|abc\w*|xyz|lorem|alice|bob|john|jane|racecar|example\.\w+)\b"
)
# A letter three times over, or a Roman numeral that takes several symbols.
_NO_WORD = re.compile(r"(?i:([a-vx-z])\1\1)|^(?=.{3})M*(CM|CD|D?C*)(XC|XL|L?X*)(IX|IV|V?I*)$")


class Shape(Enum):
    """What an input looks like."""

    EDGE = auto()  # 0, 1, "", [] or None
    WORD = auto()  # "GET", "--help", ("rock", "paper")
    NUMBER = auto()  # 404
    PAIR = auto()  # 12 and 25
    SAMPLE = auto()  # [250, 750], "the quick brown fox"


def shape_of(values: Sequence[Value]) -> Shape:
    scalars = [scalar for value in values for scalar in value.scalars]
    telling = [scalar for scalar in scalars if not _is_edge(scalar)]
    numbers = [scalar for scalar in scalars if scalar.number is not None]
    if not telling and len(scalars) <= 3:
        return Shape.EDGE
    if [scalar.text for scalar in scalars] == ["2"]:
        return Shape.EDGE
    if any(scalar.is_string and not is_term(scalar) for scalar in telling):
        return Shape.SAMPLE
    if len(numbers) > 2 or any(len(value.scalars) > 2 for value in values):
        return Shape.SAMPLE
    if len(telling) > 2 and any(value.items for value in values):
        return Shape.SAMPLE
    if all(scalar.is_string for scalar in telling):
        return Shape.WORD
    return Shape.NUMBER if len(numbers) == 1 else Shape.PAIR


def is_term(value: Value) -> bool:
    """Whether a string could belong to a program's own vocabulary."""
    text = (value.text or "").strip()
    if _PLACEHOLDER.search(text) or _NO_WORD.search(text) or len(text) > 40:
        return False
    if _QUANTITY.fullmatch(text):
        return False
    if len(text) <= 2 or (len(text) == 3 and not any(map(str.isalnum, text))):
        return True
    if not text.isascii() and text.isalpha():
        return True
    return any(pattern.fullmatch(text) for pattern in (_TERM, _TITLE, _ADDRESS, _CODE))


def is_prose(value: Value) -> bool:
    """Whether a string could be a message."""
    text = value.text or ""
    return " " in text and _is_wording(text)


def is_trivial(result: Value) -> bool:
    """Whether so many inputs give this result that a test expecting it shows little."""
    if len(result.scalars) > 1:
        return all(map(_is_edge, result.scalars))
    return all(_is_edge(s) or (s.text or "").lower() in _VERDICTS for s in result.scalars)


def is_label(result: Value) -> bool:
    """Whether a result is a name or a message, which code looks up and does not work out."""
    texts = [scalar.text or "" for scalar in result.scalars if not _is_edge(scalar)]
    return bool(texts) and not is_trivial(result) and all(map(_is_wording, texts))


def is_worked_out(result: Value) -> bool:
    return not is_trivial(result) and not is_label(result)


def _is_wording(text: str) -> bool:
    if len(text) > 200 or _NO_WORD.search(text) or _PLACEHOLDER.search(text):
        return False
    is_symbol = len(text) <= 3 and not any(map(str.isdigit, text))
    return is_symbol or bool(_PROSE.fullmatch(text) or _TERM.fullmatch(text))


def _is_edge(scalar: Value) -> bool:
    return (scalar.text or "").strip() in _EDGES
