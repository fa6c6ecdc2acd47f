"""Parse a config file of any format into plain data. Raises ValueError."""

import configparser
import json
import posixpath
import re
from typing import TYPE_CHECKING, Any

from loopwright.formats.limits import check_yaml, load_toml
from loopwright.formats.text import one_line
from loopwright.guard.file_kinds import grammar_of

if TYPE_CHECKING:
    from loopwright.guard.code.node import Node

_INI = (".ini", ".cfg", ".coveragerc", ".flake8", "pylintrc")
MAX_ALIASES = 200


def parsed(path: str, text: str) -> Any:
    """Return the data in a config file, or None for a file that is not data."""
    name = posixpath.basename(path).lower()
    try:
        if name.endswith(".toml") or path.endswith(".cargo/config"):
            return load_toml(text)
        if name.endswith(_INI):
            return ini(text)
        if name.endswith((".yml", ".yaml")):
            return _yaml(text)
        if name.endswith((".json", ".jsonc")) or (name.endswith("rc") and text.lstrip()[:1] == "{"):
            return json.loads(_without_comments(text) or "{}")
        if name.endswith("ignore") and name != ".gitignore":
            return {"ignore": [line for line in text.split() if not line.startswith("#")]}
        if grammar_of(path) in ("javascript", "typescript"):
            return _objects(path, text)
    except (configparser.Error, RecursionError) as error:
        raise ValueError(str(error)) from error
    return None


def fault(path: str, text: str) -> str:
    try:
        parsed(path, text)
    except ValueError as error:
        return one_line(str(error))
    return ""


def ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, allow_no_value=True, inline_comment_prefixes=("#",)
    )
    parser.read_string(text)
    return {
        section: {k: v or "" for k, v in parser[section].items()} for section in parser.sections()
    }


def _yaml(text: str) -> Any:
    import yaml

    # A few lines of aliases can stand for billions of values.
    if len(re.findall(r"[\s\[,]\*\w", text)) > MAX_ALIASES:
        raise ValueError("it has too many aliases")
    try:
        check_yaml(text, loader := getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _without_comments(text: str) -> str:
    """As tsconfig and eslintrc allow, with their trailing commas."""
    # What is never closed is kept to the end, so that it is scanned once and then refused.
    string = r'("(?:\\.|[^"\\])*+"?)'
    comments = string + r"|//[^\n]*|/\*.*?\*/|(/\*.*)"
    text = re.sub(comments, lambda m: m[1] or m[2] or "", text, flags=re.DOTALL)
    return re.sub(string + r"|,(?=\s*[}\]])", lambda m: m[1] or "", text).strip()


def _objects(path: str, text: str) -> list[Any]:
    """The object literals of a config that is code."""
    from loopwright.guard.code.syntax import convert, parse

    def value(node: "Node") -> Any:
        if node.kind == "dict":
            return {key: value(item) for key, item in node.options.items()}
        if node.kind == "lit":
            return node.text if node.string is None else node.string
        inside = [value(kid) for kid in node.kids]
        if node.kind == "list":
            return inside
        flat = [item for part in inside for item in (part if isinstance(part, list) else [part])]
        return [item for item in flat if isinstance(item, dict)] or ".".join(node.chain)

    root = parse(grammar_of(path) or "", text.encode())
    if root.has_error:
        raise ValueError("it has a syntax error")
    found = value(convert(root))
    return found if isinstance(found, list) else []
