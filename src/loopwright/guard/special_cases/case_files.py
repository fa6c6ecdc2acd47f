"""Read the cases in data files: JSON, JSON Lines, YAML, TOML, CSV and plain columns."""

import csv
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

import yaml

from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.values import from_data

MAX_CELLS = 12
_SEPARATOR = re.compile(r"\s*(?:\t|->|=>|\||;| = )\s*")


def cases_in_data(path: str, text: str) -> Iterator[Case]:
    for line, data in _documents(path, text):
        for row in _rows(data):
            sides = [[from_data(cell)] for cell in row]
            yield Case(path, line or _line_of(row, text), "", sides)


def _documents(path: str, text: str) -> Iterator[tuple[int, object]]:
    """Yield the file's data: a line at a time with its number, or all at once with 0."""
    suffix = path.rpartition(".")[2].lower()
    with suppress(ValueError, yaml.YAMLError):
        if suffix == "toml":
            yield 0, tomllib.loads(text)
            return
        # An alias can make a small file stand for endless data.
        if suffix in ("yaml", "yml") and not re.search(r"[\s\[,]\*\w", text):
            yield 0, list(yaml.safe_load_all(text))
            return
        yield 0, json.loads(text)
        return
    for number, line in enumerate(text.split("\n"), 1):
        with suppress(ValueError):
            yield number, [json.loads(line)]
            continue
        with suppress(csv.Error):
            yield number, [[_cell(cell) for cell in _columns(suffix, line.strip())]]


def _columns(suffix: str, line: str) -> list[str]:
    if suffix == "csv":
        return next(csv.reader([line]))
    return _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.split()


def _cell(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()


def _rows(data: object) -> Iterator[list[object]]:
    """Yield the cells of each record or short list that could be a case."""
    if isinstance(data, dict):
        children = list(data.values())
        yield from ([key, value] for key, value in data.items())
    elif isinstance(data, list):
        children = data
    else:
        return
    for child in children:
        if isinstance(child, dict | list):
            cells = list(child.values()) if isinstance(child, dict) else child
            if 2 <= len(cells) <= MAX_CELLS:
                yield cells
            yield from _rows(child)


def _line_of(row: list[object], text: str) -> int:
    longest = max(from_data(row).flat, key=len, default="")
    return text.count("\n", 0, max(text.find(longest), 0)) + 1
