"""What a person is told once a run's work has been taken."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopwright.formats.text import count, join_truncated


def merged_text(name: str, branch: str, commit: str, moved: bool) -> str:
    if moved:
        return f"Merged {name} into {branch}, at {commit[:10]}."
    return f"{branch} has all of {name} already."


def applied_lines(name: str, paths: Sequence[str], staged: Sequence[str]) -> Iterator[str]:
    if paths:
        yield f"Applied {count(len(paths), 'file')}, uncommitted: {join_truncated(paths, 8)}"
    else:
        yield f"The checkout already has all that run {name} changed."
    if staged:
        yield f"Also staged, as git would not see the change otherwise: {join_truncated(staged, 8)}"


def published_text(url: str, *, is_new: bool) -> str:
    return f"{'Opened' if is_new else 'Updated'} {url}"


def cleaned_lines(name: str, left: Path | None) -> Iterator[str]:
    yield f"Cleaned run {name}. Its record and logs stay."
    if left:
        yield f"Ignored files that the builder made are in {left}"


def variable_warnings(variables: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"a worktree's {path} has new variables: {', '.join(names)}"
        for path, names in variables.items()
    ]
