"""Read the files that people write."""

import sys
from pathlib import Path

from loopwright.core.errors import Refused
from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.core.text import decode

STDIN = Path("-")


def read_text(path: Path, what: str, limit: int = MAX_GOAL_BYTES) -> str:
    """`-` is stdin. Reading stops just past the limit, so an endless file is refused at once."""
    source = "on stdin" if path == STDIN else f"in {path}"
    try:
        with open(
            sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN
        ) as file:
            data = file.read(limit + 1)
    except (OSError, AttributeError) as error:
        reason = getattr(error, "strerror", "it is closed")
        raise Refused(f"cannot read {what} {source}: {reason}.", "Check the path.") from error
    if len(data) > limit:
        raise Refused(f"{what} {source} is over the limit of {limit >> 20} MB.", "Shorten it.")
    try:
        return decode(data)
    except ValueError as error:
        raise Refused(f"cannot read {what} {source}: {error}.", "Save it as UTF-8.") from error


def find_file(folder: Path, name: str) -> Path | None:
    """The file of that name, in any letter case."""
    try:
        found = sorted(path for path in folder.iterdir() if path.name.lower() == name)
    except OSError:
        return None
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise Refused(f"{folder} holds both {names}.", "Keep one of them.")
    return found[0] if found else None


def inside_path(text: str, what: str) -> str:
    """A path within the repository, in the form that git gives it."""
    parts = [part for part in text.strip().split("/") if part not in ("", ".")]
    if not text.strip() or text.strip().startswith(("/", "~")) or {"..", ".git"} & set(parts):
        raise Refused(
            f"{what}: {text!r} is not a path inside the repository.",
            "Give it from the repository's root, such as src/api.",
        )
    return "/".join(parts) or "."
