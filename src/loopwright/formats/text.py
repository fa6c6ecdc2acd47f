"""Make outside text safe to show, short enough to fit, or fit to be a name."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Sequence

_ESCAPES = (
    r"\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links, clipboard writes
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours, cursor moves
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"  # controls, direction overrides
)
NAME_LENGTH = 40


def strip_controls(text: str) -> str:
    """Remove all that a terminal would obey instead of print."""
    if text.isprintable():  # most is, and compiling the pattern would slow every command
        return text
    text = escape_invalid_utf8(text).replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(_ESCAPES, "", text)


def visible(line: str) -> str:
    """Spell out what would hide or reorder code that is under review."""
    unseen = r"[\x00-\x08\n-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
    return re.sub(unseen, lambda match: f"<U+{ord(match[0]):04X}>", line)


def escape_invalid_utf8(text: str) -> str:
    """Spell out the stray bytes of an undecodable argument or file name, so it can be stored."""
    return text.encode("utf-8", "backslashreplace").decode()


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(strip_controls(text.strip()[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def title(text: str, width: int = 72) -> str:
    return one_line(text.strip().partition("\n")[0].lstrip("# "), width)


def first_sentence(text: str) -> str:
    """Return the first sentence of the first line, without its full stop."""
    sentence = re.split(r"(?<!e\.g)(?<!i\.e)\.(?: +|$)", title(text, 1000), maxsplit=1)[0]
    return sentence.strip()


def subject_line(text: str, width: int = 72) -> str:
    """Return the first sentence. A long one ends at a clause, or else at a word."""
    sentence = first_sentence(text)
    if len(sentence) <= width:
        return sentence
    start = sentence[: width + 1]
    joints = r"[,;:]?(?: (?:and|but|so|because|which|while|when|by|with)\b)+|[,;:] | \("
    clauses = re.finditer(joints, start)
    ends = [clause.start() for clause in clauses if clause.start() >= width // 3]
    return start[: ends[-1]] if ends else start.rpartition(" ")[0] or start[:width]


def last_lines(text: str, lines: int = 20, width: int = 2000) -> str:
    return "\n".join(strip_controls(text[-width:]).strip("\n").splitlines()[-lines:]).rstrip()


def both_ends(text: str, lines: int = 6) -> str:
    """Return the first and the last lines: a CLI may follow its error with all of its help."""
    kept = [line[:300].rstrip() for line in strip_controls(text).splitlines() if line.strip()]
    if len(kept) > 2 * lines:
        kept[lines:-lines] = ["..."]
    return "\n".join(kept)


def indent(text: str, by: str = "    ") -> str:
    return "\n".join((by + line).rstrip() for line in text.splitlines())


def fenced(text: str) -> str:
    """Return the text as a Markdown block, with a fence that it cannot close."""
    body = text.replace("\0", "").removesuffix("\n")
    return f"{_fence(text, 3)}\n{body}\n{_fence(text, 3)}"


def code(text: str, width: int = 200) -> str:
    """Return the text as a Markdown code span, so that it stays text."""
    line = one_line(text, width)
    gap = " " if "`" in line else ""
    return f"{_fence(line, 1)}{gap}{line}{gap}{_fence(line, 1)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall(r"`+", text))])


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def join_truncated(items: Sequence[str], most: int = 5, total: int = 0) -> str:
    """Name the first few. Give `total` if the items are only the first of that many."""
    rest = (total or len(items)) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def slug(text: str, fallback: str) -> str:
    """A short name that is valid as a branch, a folder and a shell word."""
    letters = unicodedata.normalize("NFKD", text[:500])
    unaccented = "".join(c for c in letters if not unicodedata.combining(c))
    name = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))
    if len(name) > NAME_LENGTH:
        name = name[: NAME_LENGTH + 1].rpartition("-")[0] or name[:NAME_LENGTH]
    return name or fallback


def nearest(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A suggestion to add to a sentence, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word[:100].lower(), list(known), 1, likeness)
    return f" Did you mean `{close[0]}`?" if close else ""


def decode(data: bytes, *, strict: bool = True) -> str:
    """Return the text of a UTF-8, UTF-16 or UTF-32 file, with no BOM and with Unix line ends.

    Raises ValueError if it is not text. Unless `strict`, a byte that is not valid UTF-8 is read
    as Latin-1, so that source files in older encodings can still be compared.
    """
    from json import detect_encoding  # `loop status` has no other use for `json`

    errors = "strict" if strict else "loopwright.latin-1"
    try:
        text = data.decode(detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f"line {line} is neither UTF-8 nor UTF-16") from error
    if "\0" in text:
        raise ValueError("it holds binary data")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_as_latin_1(error: UnicodeError) -> tuple[str, int]:
    """Handle a codec's error. Unlike `replace`, this keeps different bytes different."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("loopwright.latin-1", _read_as_latin_1)
