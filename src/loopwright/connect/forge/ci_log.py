"""Cut a CI job's log down to the part that says why it failed."""

import re
from itertools import takewhile

from loopwright.formats.text import last_lines, strip_controls

MAX_LINES = 60
MAX_CHARACTERS = 6000
MAX_LINE_LENGTH = 500
LINES_AFTER_AN_ERROR = 10

# GitLab's runner adds a stream's number to the time, and `+` where it has split a line.
_TIME = r"\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z"
_SPLIT = re.compile(rf"\n{_TIME} [0-9a-f]{{2}}[EO]\+")
_STAMP = re.compile(rf"^{_TIME}(?: [0-9a-f]{{2}}[EO] | |$)", re.MULTILINE)
_FOLDING = re.compile(r"section_(?:start|end):\d+:[^\r\n]*\r|##\[(?:end)?group\]")
_CLEAN_UP = re.compile(
    r"Post job cleanup|Cleaning up orphan processes"
    r"|Running after[_ ]script|Saving cache for failed job|Uploading artifacts for failed job"
    r"|Cleaning up (?:project directory and )?file based variables"
)
_GITHUB_ERROR = "##[error]"
_GITLAB_VERDICT = "ERROR: Job failed"
_LOOKS_LIKE_AN_ERROR = re.compile(
    r"\b(?:FAIL(?:ED|URES?)?|ERROR|ERR!|\w*(?:Error|Exception))(?![\w.])"
    r"|\b(?:error(?:\[\w+\]| \w+)?|fatal|panic):|\b[1-9]\d* (?:failed|failing|errors?)\b|^not ok "
)


def excerpt(log: str) -> str:
    """Return the lines that lead up to the last error, without colour or timestamps."""
    lines = _plain_lines(log)
    end, verdict = _ending(lines)
    return "\n".join([_shortened(lines[:end]), *verdict]).strip("\n")


def _plain_lines(log: str) -> list[str]:
    text = _FOLDING.sub("", _STAMP.sub("", _SPLIT.sub("", log)))
    plain = (_as_last_drawn(line) for line in text.split("\n"))
    return [line[:MAX_LINE_LENGTH] for line in plain if line]


def _as_last_drawn(line: str) -> str:
    """A progress bar draws over itself, after a carriage return."""
    drawings = (strip_controls(part).rstrip() for part in reversed(line.split("\r")))
    return next(filter(None, drawings), "")


def _ending(lines: list[str]) -> tuple[int, list[str]]:
    """Return where the failed step's output ends, and what the runner said of it."""
    clean_up = next((n for n, line in enumerate(lines) if _CLEAN_UP.match(line)), len(lines))
    errors = [n for n, line in enumerate(lines) if line.startswith(_GITHUB_ERROR)]
    if errors:
        # An error in the clean-up counts only if nothing failed before it.
        last = max((n for n in errors if n < clean_up), default=errors[-1])
        return last, _whole_error(lines[last:])
    # GitLab gives its verdict after the clean-up.
    verdicts = [n for n, line in enumerate(lines) if line.startswith(_GITLAB_VERDICT)]
    if verdicts:
        return min(clean_up, verdicts[-1]), [lines[verdicts[-1]]]
    return clean_up, []


def _whole_error(lines: list[str]) -> list[str]:
    """Return the first line, and the rest of its message if that goes on."""
    return [lines[0], *takewhile(_is_indented, lines[1:LINES_AFTER_AN_ERROR])]


def _is_indented(line: str) -> bool:
    return line[0].isspace()


def _shortened(lines: list[str]) -> str:
    """Return the end of the output, and the last error too if a long report came after it."""
    end = _tail(lines, MAX_LINES, MAX_CHARACTERS)
    backwards = reversed(range(len(lines)))
    error = next((n for n in backwards if _LOOKS_LIKE_AN_ERROR.search(lines[n])), None)
    # With too little before it, an error is a summary without its details.
    if error is None or len(lines) - error <= max(end.count("\n") // 2, LINES_AFTER_AN_ERROR):
        return end
    cut = error + 1 + LINES_AFTER_AN_ERROR
    # The end keeps half of the room, as what looked like an error may have been harmless.
    around = _tail(lines[: error + 1], MAX_LINES // 2, MAX_CHARACTERS // 2 - MAX_LINE_LENGTH)
    after = "\n".join(lines[error + 1 : cut])[:MAX_LINE_LENGTH]
    rest = _tail(lines[cut:], MAX_LINES // 2, MAX_CHARACTERS // 2)
    gap = "[…]" if len(lines) - cut > len(rest.splitlines()) else ""
    return "\n".join(filter(None, [around, after, gap, rest]))


def _tail(lines: list[str], most: int, characters: int) -> str:
    return last_lines("\n".join(lines[-most:]), most, characters)
