"""Guess a project's commands from its files. Nothing is run."""

import re
from collections.abc import Iterable
from contextlib import suppress

from loopwright.project.detect import compiled, make, node, python
from loopwright.project.detect.found import Found, Kind
from loopwright.project.files import ProjectFiles

CHECKS: tuple[Kind, ...] = ("tests", "lint", "types")
_DOCS = (
    "contributing.md",
    "readme.md",
    "readme.rst",
    "contributing.rst",
    ".github/contributing.md",
)
_PIPELINES = (".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", "agents.md", "claude.md")


def detect(files: ProjectFiles) -> list[Found]:
    """One of each kind for each language. A Makefile that the project uses speaks for all."""
    workflows = [f".github/workflows/{name}" for name in files.names_in(".github/workflows")[:30]]
    said = "\n".join(map(files.hint, [*workflows, *_PIPELINES, *_DOCS]))
    languages = (python.detect, node.detect, compiled.go, compiled.rust, compiled.jvm)
    found: list[Found] = []
    for language in languages:
        with suppress(TypeError):  # a manifest of the wrong shape tells nothing
            found += _best(language(files, said), said)
    for target in _best(make.detect(files), said):
        if _uses(target, said) or all(one.kind != target.kind for one in found):
            found = [one for one in found if one.kind != target.kind] + [target]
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
