"""Read the number that a command printed, and show such numbers."""

import json
import math
import re
from typing import NamedTuple

from loopwright.formats.text import one_line, strip_controls

# Tools change their unit with the size of the number: 1.1 s is no gain over 990 ms.
_TIMES = {
    **dict.fromkeys(("ns", "nsec"), 1e-9),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    "min": 60.0,
}
_SIZES = {
    **dict.fromkeys(("B", "bytes"), 1.0),
    **dict.fromkeys(("kB", "KB"), 1e3),
    **dict.fromkeys(("K", "KiB"), 2.0**10),
    "MB": 1e6,
    **dict.fromkeys(("M", "MiB"), 2.0**20),
    "GB": 1e9,
    **dict.fromkeys(("G", "GiB"), 2.0**30),
}
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = (
    rf"(?<![\w.])(?P<number>[-+]?(?:(?:{_DIGITS})(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b))"
    r"(?: ?(?P<unit>%|[^\W\d]+\b))?"
)
_HYPERFINE_JSON = r'\{\s*"results"\s*:'
_HYPERFINE_TEXT = r"Time \((?:mean . .|abs .)\): +(\S+ \S+)"
# Squares of a reading must stay finite.
MAX_SIZE = 1e100


class Reading(NamedTuple):
    value: float
    unit: str
    # The line of the output that it is in.
    line: str

    def in_unit(self, unit: str) -> float:
        """Return the value in that unit, if both measure time or both size; else as it is."""
        for scale in (_TIMES, _SIZES):
            if self.unit in scale and unit in scale and scale[unit] != scale[self.unit]:
                return self.value * scale[self.unit] / scale[unit]
        return self.value


def read_number(output: str, pattern: str = "") -> Reading:
    """Return the last number printed, the one that the pattern picks, or hyperfine's mean.

    Raises ValueError, whose text reads on from "The command".
    """
    text = strip_controls(output)
    if not pattern and (mean := _hyperfines_mean(text)):
        return mean
    if not pattern and re.search(_HYPERFINE_TEXT, text):
        pattern = _HYPERFINE_TEXT
    start, end = _picked(text, pattern) if pattern else (0, len(text))
    numbers = list(re.finditer(_NUMBER, text[start:]))
    numbers = [number for number in numbers if start + number.start() < end]
    if not numbers:
        raise ValueError("printed no number" + (" where the pattern matches" if pattern else ""))
    last = numbers[-1]
    digits = text[start + last.start() : min(end, start + last.end("number"))]
    try:
        value = float(digits.replace(",", ""))
    except ValueError:
        cause = f"printed {one_line(last['number'], 20)}, of which the pattern matches only a part"
        raise ValueError(cause) from None
    if not abs(value) < MAX_SIZE:
        raise ValueError(f"printed {one_line(last['number'], 20)}, which is no finite number")
    unit = last["unit"] if last["unit"] in (*_TIMES, *_SIZES, "%") else ""
    return Reading(value, unit, _line_at(text, start + last.start()))


def parse_number(text: str) -> float:
    """Return a number that a person typed. A unit other than `%` would leave it in doubt."""
    match = re.fullmatch(_NUMBER, text.strip())
    value = float(match["number"].replace(",", "")) if match else math.nan
    if match is None or match["unit"] not in (None, "%") or not abs(value) < MAX_SIZE:
        raise ValueError(text)
    return value


def _picked(text: str, pattern: str) -> tuple[int, int]:
    """Return the span of the last match's first group, or of all the match if it has none."""
    matches = [match for match in re.finditer(pattern, text, re.MULTILINE) if match[0]]
    if not matches:
        raise ValueError("printed nothing that the pattern matches")
    last = matches[-1]
    groups = (n for n, group in enumerate(last.groups(), 1) if group is not None)
    return last.span(next(groups, 0))


def _hyperfines_mean(text: str) -> Reading | None:
    """Its last number is an exit code, so JSON that is damaged must not be read as text."""
    starts = list(re.finditer(_HYPERFINE_JSON, text))
    if not starts or not re.search(r'"(mean|exit_codes)"\s*:', text[starts[-1].start() :]):
        return None
    try:
        result = json.JSONDecoder().raw_decode(text, starts[-1].start())[0]["results"][-1]
        mean = result["mean"]
    except (ValueError, LookupError, TypeError, RecursionError):
        mean = math.nan
    if type(mean) not in (int, float) or not 0 <= mean < MAX_SIZE:
        raise ValueError("printed JSON like hyperfine's, in which no mean can be read")
    line = one_line(f"hyperfine's mean for {result.get('command', 'it')}")
    return Reading(float(mean), "s", line)


def _line_at(text: str, place: int) -> str:
    return one_line(text[text.rfind("\n", 0, place) + 1 :].partition("\n")[0])


def show_number(value: float, unit: str = "", digits: int = 4) -> str:
    """Return it with about so many significant digits, and a whole number in full."""
    if value and not 1e-4 <= abs(value) < 1e15:
        text = f"{value:.{digits}g}"
    else:
        places = max(0, digits - 1 - math.floor(math.log10(abs(value) or 1)))
        text = f"{value:,.{places}f}"
        text = text.rstrip("0").rstrip(".") if places else text
    return f"{text} {unit}" if unit not in ("", "%") else text + unit


def show_change(before: float, after: float, unit: str = "") -> str:
    """Return the change in percent, with its sign. From zero it is the difference.

    That of a percentage is in points, as 40% to 60% would read as +50%.
    """
    sign = "-" if after < before else "+"
    if unit == "%":
        points = show_number(abs(after - before), digits=3)
        return f"{sign}{points} point" if points == "1" else f"{sign}{points} points"
    if not before:
        return sign + show_number(abs(after))
    percent = abs((after - before) / before) * 100
    # Only a fall to nothing is -100%.
    return sign + show_number(percent, "%", digits=5 if 99 < percent < 100 else 2)
