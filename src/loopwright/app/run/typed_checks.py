"""Checks that were typed on the command line."""

import os
import re
from collections.abc import Collection, Sequence

from loopwright.core import plan as p
from loopwright.errors import Refused, require
from loopwright.formats.text import escape_invalid_utf8, slug

NO_CHECK = (
    "there is no check, so nothing could show that the work is done.",
    'Add one with --check "pytest -q", or under [checks] in loop.toml, which `loop init` writes.',
)
ONLY_TYPED = (
    "--check-dir is for a check that you type.",
    "Add --check, or give the check in loop.toml a `dir`.",
)


def criteria_for(
    commands: Sequence[str], configured: tuple[p.Criterion, ...], folder: str = ""
) -> tuple[p.Criterion, ...]:
    require(bool(commands or configured), *NO_CHECK)
    require(bool(commands) or not folder, *ONLY_TYPED)
    return typed_criteria(commands, folder) or configured


def typed_criteria(commands: Sequence[str], folder: str = "") -> tuple[p.Criterion, ...]:
    typed: dict[str, p.Criterion] = {}
    for command in dict.fromkeys(commands):
        if escape_invalid_utf8(command) != command or not command.strip():
            raise Refused("a --check is blank, or is not UTF-8.", 'Give one such as "pytest -q".')
        name = _free_name(_name_for(command, "check"), typed)
        typed[name] = p.Criterion(name, command, dir=folder)
    return tuple(typed.values())


def typed_metric(
    command: str, metric: p.Metric, folder: str, taken: Collection[str]
) -> p.Criterion:
    name = _name_for(command, "metric")
    if name in taken:  # as for `pytest --cov` beside `pytest`
        name = _free_name("metric", taken)
    return p.Criterion(name, command, dir=folder, metric=metric)


def _free_name(stem: str, taken: Collection[str]) -> str:
    name = stem
    repeats = 1
    while name in taken:
        repeats += 1
        name = f"{stem}-{repeats}"
    return name


def _name_for(command: str, otherwise: str) -> str:
    """`pytest` for `FOO=1 python -m pytest -q`, and `npm-test` for `npm test`."""
    words = [os.path.basename(w) for w in command.split()[:20] if not re.match(r"\w+=", w)]
    while len(words) > 1 and re.fullmatch(r"python[\d.]*|-m|(ba)?sh|npx|uv|poetry|run", words[0]):
        del words[0]
    named = [word for word in words[:2] if re.fullmatch(r"\w[\w.:-]*", word)]
    return slug(" ".join(named if named[:1] == words[:1] else []), otherwise)
