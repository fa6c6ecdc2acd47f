"""Find the files of a tree that a command or a program refers to."""

import posixpath
import re
from collections.abc import Collection, Iterator

from loopwright.guard.config.shell import FAMILIES, Command
from loopwright.guard.file_kinds import grammar_of, is_code

_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import +(\([^)]*\)|.*)|import +(.*))", re.MULTILINE
)
_RELATIVE_IMPORT = re.compile(r"""(?:from|import|require)\s*\(?\s*['"](\.[^'"\n]*)['"]""")
_SCRIPT_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".tsx", "/index.js", "/index.ts")
_PATH_LITERAL = re.compile(r"""['"`]([\w./*-]{1,200})['"`]""")
_MODULE = re.compile(r"\s-m\s+([\w.]+)")


def imported_files(path: str, text: str, tracked: Collection[str]) -> set[str]:
    folder = posixpath.dirname(path)
    candidates: list[str] = []
    if grammar_of(path) == "python":
        for module in python_modules(text):
            candidates += _module_files(module, folder)
    for name in _RELATIVE_IMPORT.findall(text):
        candidates += [_at(folder, name) + ending for ending in _SCRIPT_ENDINGS]
    return {file for file in candidates if file in tracked and file != path}


def python_modules(text: str) -> Iterator[str]:
    """Yield each dotted name that the imports may take for a module."""
    for origin, names, modules in _PYTHON_IMPORT.findall(text):
        yield from re.findall(r"[\w.]+", modules)
        if origin:
            yield origin
            yield from (f"{origin}.{name}" for name in re.findall(r"\w+", names))


def programs_of(step: Command, folder: str, tracked: Collection[str]) -> list[str]:
    """Return the files that a command runs by another name than their path, or through a runner."""
    candidates: list[str] = []
    arguments = [_at(folder, word.partition("::")[0]) for word in step.words[1:]]
    if module := _MODULE.search(step.text):
        for name in (module[1], f"{module[1]}.__main__"):
            candidates += [one for one in _module_files(name, folder) if "__init__" not in one]
    if step.words[:2] == ("go", "run"):
        candidates += [*arguments[1:], *(_at(one, "main.go") for one in arguments[1:])]
    elif step.words[:2] == ("cargo", "run"):
        for name in step.words[2:]:
            candidates += [_at(folder, f"{place}/{name}.rs") for place in ("examples", "src/bin")]
    elif FAMILIES.get(step.tool) == "test" or step.tool in ("bun", "deno", "ts-node", "k6"):
        candidates += arguments
    return [file for file in dict.fromkeys(candidates) if file in tracked and grammar_of(file)]


def sources_of(program: str, tracked: Collection[str]) -> list[str]:
    """Return what a built program is likely made from: `bench.c` for `./build/bench`."""
    name = posixpath.basename(program)
    stems = ((path, posixpath.splitext(posixpath.basename(path))[0]) for path in tracked)
    return [path for path, stem in stems if stem == name and is_code(path)]


def argument_paths(command: str, folder: str) -> set[str]:
    return {_at(folder, word) for word in re.findall(r"[\w./-]+", command)}


def spelt_paths(path: str, text: str, tracked: Collection[str]) -> set[str]:
    """Return the paths that a program's strings may stand for. It may join one from parts."""
    literals = {one.partition("*")[0] for one in _PATH_LITERAL.findall(text)} - {""}
    paths = {_at(folder, one) for one in literals for folder in ("", posixpath.dirname(path))}
    return paths | {file for file in tracked if posixpath.basename(file) in literals}


def folders_of(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def _module_files(module: str, folder: str) -> list[str]:
    stem = module.strip(".").replace(".", "/")
    endings = (".py", "/__init__.py")
    return [_at(root, stem + ending) for root in (folder, "", "src") for ending in endings]


def _at(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
