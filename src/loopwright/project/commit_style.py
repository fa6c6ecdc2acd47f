"""How a repository writes its commit messages, for a builder to follow."""

import re

from loopwright.formats.text import fenced, one_line
from loopwright.git.repo import Repo

RECENT = 12
MAX_GUIDANCE = 1500
_GUIDE = r"(?i)(?:\.github/|docs?/)?(?:contributing|commit[_-]conventions?|agents|claude)(?:\.\w+)?"
_TOOLS = (
    r"\.?commitlint(?:rc|\.config)(?:\.\w+)?|\.gitlint|\.czrc|\.?cz\.\w+|\.gitmessage(?:\.\w+)?"
)
_ABOUT_MESSAGES = r"(?i)commit (?:message|subject|title|convention|guideline)|conventional.?commit"


def commit_style(repo: Repo, commit: str) -> str:
    """Return the recent subjects up to that commit, and what the project says of messages."""
    flags = ("--no-merges", "--no-show-signature", f"--max-count={RECENT * 4}")
    log = repo.git.fields("log", *flags, "--format=%ae %s", commit, "--")
    rows = (row.partition(" ") for row in log)
    subjects = [subject for author, _, subject in rows if not _is_a_program(author)][:RECENT]
    parts = []
    if subjects:
        # A forge adds the number of the pull request, and a builder would make one up.
        plain = (re.sub(r" \([#!]\d+\)$", "", subject) for subject in subjects)
        lines = "\n".join(one_line(subject, 120) for subject in plain)
        parts.append(f"The latest subjects in this repository:\n{fenced(lines)}")
    for path in repo.git.fields("ls-tree", "--name-only", commit, ".", ".github/", "docs/", "doc/"):
        if re.fullmatch(_TOOLS, path):
            parts.append(f"Messages must meet the rules in {path}.")
        elif re.fullmatch(_GUIDE, path) and (said := _guidance(repo.read(commit, path) or b"")):
            parts.append(f"{path} says:\n{fenced(said)}")
    return "\n".join(parts)


def _is_a_program(author: str) -> bool:
    return "[bot]" in author or author == "loop@localhost"


def _guidance(guide: bytes) -> str:
    """Return the guide from its first paragraph on messages, up to the next heading."""
    paragraphs = re.split(r"\n\s*\n", guide[:200_000].decode(errors="replace"))
    found: list[str] = []
    for paragraph in paragraphs:
        if found and paragraph.startswith("#"):
            break
        if found or re.search(rf"{_ABOUT_MESSAGES}|^#+ *commit", paragraph):
            found.append(paragraph)
    return "\n\n".join(found).strip()[:MAX_GUIDANCE]
