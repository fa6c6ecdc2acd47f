"""Guess a project's commands from its files. Nothing is run."""

import re
from collections.abc import Iterable
from contextlib import suppress

from loopwright.project.detect import ci, compiled, make, node, python
from loopwright.project.detect.found import Found, Kind
from loopwright.project.detect.steps import without_repeats
from loopwright.project.files import ProjectFiles

CHECKS: tuple[Kind, ...] = ("tests", "lint", "types")
_DOCS = (
    "contributing.md",
    "readme.md",
    "readme.rst",
    "contributing.rst",
    ".github/contributing.md",
)
_FOR_AGENTS = ("agents.md", "claude.md")


def detect(files: ProjectFiles) -> list[Found]:
    """One of each kind for each language, and the other checks that CI runs, with no repeats.

    A Makefile that the project uses speaks for all languages.
    """
    said = "\n".join(map(files.hint, [*ci.workflows(files), *ci.PIPELINES, *_FOR_AGENTS, *_DOCS]))
    languages = (python.detect, node.detect, compiled.go, compiled.rust, compiled.jvm)
    found: list[Found] = []
    for language in languages:
        with suppress(TypeError):  # a manifest of the wrong shape tells nothing
            found += _best(language(files, said), said)
    for target in _best(make.detect(files), said):
        if _uses(target, said) or all(one.kind != target.kind for one in found):
            found = [one for one in found if one.kind != target.kind] + [target]
    checks = _in_order(one for one in found if one.kind in CHECKS)
    pipelines = ci.text_of_ci(files)
    in_ci = [*node.checks_in(files, pipelines), *make.checks_in(files, pipelines)]
    checks = without_repeats([*checks, *(one for one in in_ci if one.safe)])
    return _in_order([*checks, *(one for one in found if one.kind not in CHECKS)])


def _in_order(found: Iterable[Found]) -> list[Found]:
    return sorted(found, key=lambda one: (*CHECKS, "setup", "dev").index(one.kind))


def unsafe_tests(files: ProjectFiles) -> list[Found]:
    """Return the test commands that are passed over, as they could not run unattended."""
    found = list(make.detect(files))
    with suppress(TypeError):
        found += node.detect(files, "")
    return [one for one in found if one.kind == "tests" and not one.safe]


def _best(choices: Iterable[Found], said: str) -> list[Found]:
    """Of each kind, the one that the project's CI and docs use most, or else the first."""
    best: dict[Kind, Found] = {}
    for one in sorted(choices, key=lambda one: -_uses(one, said)):
        if one.safe:
            best.setdefault(one.kind, one)
    return list(best.values())


def _uses(found: Found, said: str) -> int:
    program, *words = found.command.split()
    rest = "".join(rf"[^\n]{{0,120}}?\s{re.escape(w)}" for w in words if not w.startswith("-"))
    gap = r"(?:\s+-\S+)*\s+" + re.escape(words[0]) if program == "make" else rest
    return len(re.findall(rf"\b{re.escape(program.removeprefix('./'))}{gap}(?![\w:-])", said))
