"""Point an old file's imports and mocks at the places to which the source moved things.

The new file shows how to name each place. It is followed only where a move explains it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from loopwright.guard.renames.files import language_of
from loopwright.guard.renames.mapping import Move, words_in
from loopwright.guard.renames.tokens import Code, Reference, spliced

_NAMED_IMPORTS = {
    "python": rb"from (?P<module>[\w.]+) import (?P<items>\([^)]*\)|[^\n#;]*[\w*])",
    "javascript": rb"(?:import|const|let|var)\s+(?:type\s+)?\{(?P<items>[^{}]*)\}\s*"
    rb"""(?:from\s*|=\s*(?:require|await import)\()['"](?P<module>[^'"]+)['"]\)?;?""",
    "rust": rb"use (?P<module>[\w:]+)::(?P<items>\{[^;]*\}|\w+(?: as \w+)?|\*);",
}
# Imports of a whole module, where %b is the name that they bind.
_MODULE_IMPORTS = {
    "python": rb"^(?:import (?:[\w.]+ as )?%b\b[\w.]*|from [\w.]+ import [^;\n]*\b%b\b.*)$",
    "javascript": rb"^(?:import (?:\* as )?%b from .*|(?:const|let|var) %b = require\(.*)$",
    "go": rb"""^(?:import)?[ \t]*((?:%b "[^"\n]*"|"(?:[^"\n]*/)?%b"))$""",
    "rust": rb"^use [\w:]*::%b;$|^use %b;$",
}
_FIRST_IMPORT = rb"^(?:import |from (?!__future__)|use |.*\brequire\()"
_GO_IMPORT = re.compile(rb'^(?:import |\t)(?:([a-z]\w*) )?"(?:[^"\n]*/)?([a-z]\w*)"$', re.MULTILINE)
_GO_PACKAGE = re.compile(rb"^package \w+", re.MULTILINE)
# Each old file consults every new one.
CACHED_FILES = 256
Splice = tuple[int, int, str]


class Item(NamedTuple):
    """One name in an import."""

    module: str
    # With its alias, if it has one.
    text: str

    @property
    def name(self) -> str:
        return re.split(r"[\s:]", self.text.removeprefix("type "))[0]


def repointed(old: Code, own: list[Code], others: list[Code], moves: list[Move]) -> bytes:
    """Return the old file with its imports, mock targets and qualified names moved.

    `own` holds the file that it became, if any. Some of its tests may have gone to `others`.
    """
    modules = [
        *_named_imports(old, own, others, moves),
        *_references(old, own or others, moves),
        *_modules_now_in_a_package(old, own, moves),
    ]
    if modules:
        old = Code(old.path, spliced(old.source, modules))
    qualifiers = set(_qualifiers(old, own + others, moves))
    if not qualifiers:
        return old.source
    return without_unused_imports(old.path, spliced(old.source, qualifiers))


def in_the_package_of(new: Code, source: bytes) -> bytes:
    """Return a Go file that moved, with the package clause of its new place."""
    clause = _GO_PACKAGE.search(new.source) if new.grammar == "go" else None
    return _GO_PACKAGE.sub(clause[0], source, count=1) if clause else source


def without_unused_imports(path: str, source: bytes) -> bytes:
    """Go does not build a file that imports a package and has no use for it."""
    if not path.endswith(".go"):
        return source

    def if_used(found: re.Match[bytes]) -> bytes:
        name = found[1] or found[2]
        is_a_version = re.fullmatch(rb"v\d+", name)
        return found[0] if is_a_version or re.search(rb"\b%b\.\w" % name, source) else b""

    return _GO_IMPORT.sub(if_used, source)


def _named_imports(
    old: Code, own: list[Code], others: list[Code], moves: list[Move]
) -> Iterator[Splice]:
    """Split each import of names by the modules that hold them now."""
    statements = _statements(old)
    imported = {item.name for _, items in statements for item in items}
    unimported = {token.text for token in old.tokens if token.use == "variable"} - imported
    for statement, items in statements:
        near = _offered(own, _part_of(statement))
        offered = near + _offered(others, _part_of(statement))
        placed = [
            item if item in near else item._replace(module=_module_now(item, offered, moves))
            for item in items
        ]
        if any(item.name == "*" for item in items):
            placed += _lost_by_a_glob(unimported, near, moves)
        if placed != items:
            yield *statement.span(), _written(statement, placed)


def _offered(new: list[Code], part: str) -> list[Item]:
    statements = (statement for code in new for statement in _statements(code))
    return [item for found, items in statements if _part_of(found) == part for item in items]


def _part_of(statement: re.Match[bytes]) -> str:
    """Rust's examples, unit tests and other code each have their own way to name a module."""
    source = statement.string
    line_start = source.rfind(b"\n", 0, statement.start()) + 1
    if b"//" in source[line_start : statement.start()]:
        return "example"
    return "unit tests" if source.find(b"#[cfg(test)]", 0, line_start) >= 0 else "code"


def _module_now(item: Item, offered: list[Item], moves: list[Move]) -> str:
    for name in (item.name, "*"):
        for module in (other.module for other in offered if other.name == name):
            if module == item.module:
                return module
            if any(move.redirects(item.module, module, item.name) for move in moves):
                return module
    return item.module


def _lost_by_a_glob(names: set[str], offered: list[Item], moves: list[Move]) -> Iterator[Item]:
    """Yield an import for each moved name that a `*` used to bring in."""
    for move in (move for move in moves if move.name in names):
        modules = (item.module for item in offered if item.name in (move.name, "*"))
        fitting = (module for module in modules if words_in(module) & words_in(move.new_path))
        if module := next(fitting, None):
            yield Item(module, move.name)


@lru_cache(maxsize=CACHED_FILES)
def _statements(code: Code) -> list[tuple[re.Match[bytes], list[Item]]]:
    statements = []
    pattern = _NAMED_IMPORTS.get(language_of(code.path) or "")
    # A string may read as an import too.
    keywords = {(token.start, token.text) for token in code.tokens}
    for found in re.finditer(pattern, code.source) if pattern else ():
        if (found.start(), found[0].split()[0].decode()) in keywords:
            listed = re.sub(r"(#|//).*", "", found["items"].decode(errors="replace"))
            module = found["module"].decode(errors="replace")
            statements.append((found, list(_items(module, listed))))
    return statements


def _items(module: str, listed: str) -> Iterator[Item]:
    """Yield the items of a list, in which Rust may nest further paths and lists."""
    modules = [module]
    for text, mark in re.findall(r"([^{},()]*)([{},()]|$)", listed):
        path, _, name = text.strip().rpartition("::")
        inner = "::".join(filter(None, [modules[-1], path]))
        if mark == "{":
            modules.append(inner)
        elif name:
            yield Item(inner, name)
        if mark == "}" and len(modules) > 1:
            modules.pop()


def _written(statement: re.Match[bytes], items: list[Item]) -> str:
    """Return one import for each module, in the form of the statement and on its lines."""
    by_module = defaultdict(list)
    for item in items:
        by_module[item.module].append(item.text)
    form = statement[0].decode(errors="replace")
    lines = []
    for module, texts in by_module.items():
        listed = ", ".join(texts)
        if form.startswith("use ") and (len(texts) > 1 or listed == "self"):
            listed = f"{{{listed}}}"
        parts = (("module", module), ("items", listed))
        shift = statement.start()
        edits = [(statement.start(n) - shift, statement.end(n) - shift, text) for n, text in parts]
        lines.append(spliced(statement[0], edits).decode(errors="replace"))
    joined = (" " if form.endswith(";") else "; ").join(lines)
    return joined + "\n" * (form.count("\n") - joined.count("\n"))


def _references(old: Code, new: list[Code], moves: list[Move]) -> Iterator[Splice]:
    """Replace each module or mock target that is gone by the one that came in its place."""
    listed = [range(*statement.span()) for statement, _ in _statements(old)]
    was = {(reference.taker, reference.text) for reference in old.references}
    now = {(reference.taker, reference.text) for code in new for reference in code.references}
    for reference in old.references:
        if (reference.taker, reference.text) in now or any(reference.start in s for s in listed):
            continue
        fitting = [
            text
            for taker, text in sorted(now - was)
            if taker == reference.taker and _leads_to(reference, text, moves)
        ]
        if fitting:
            nearest = min(fitting, key=lambda text: len(words_in(text) ^ words_in(reference.text)))
            yield reference.start, reference.end, nearest


def _modules_now_in_a_package(old: Code, own: list[Code], moves: list[Move]) -> Iterator[Splice]:
    """Replace Python's `import shop` by `from store import shop`."""
    for start, end, name, _ in old.references:
        if not old.source.endswith(b"import ", 0, start):
            continue
        for item in _offered(own, "code"):
            if item.text == name and any(m.redirects("", item.module, name) for m in moves):
                yield start - len("import "), end, f"from {item.module} import {name}"


def _leads_to(reference: Reference, text: str, moves: list[Move]) -> bool:
    # A module that lost only some definitions is still imported for the others. A mock follows
    # the code that uses its target, and that may be any of them.
    is_an_import = reference.taker in ("import", "require")
    return any(
        move.redirects(reference.text, text, "" if is_an_import else move.name) for move in moves
    )


def _qualifiers(old: Code, new: list[Code], moves: list[Move]) -> Iterator[Splice]:
    """Replace the `shop.` of `shop.total` by the module that holds `total` now, and import it."""
    offered: dict[str, dict[str, Code]] = defaultdict(dict)
    for code in new:
        for name, qualifier in _qualifiers_in(code):
            offered[name].setdefault(qualifier, code)
    # A Go package is a folder, so a file that leaves it takes only its own definitions along.
    is_go = old.grammar == "go"
    usable = [move for move in moves if move.name or not is_go]
    statements = _statements(old)
    imported = {item.name for _, items in statements for item in items}
    unit_tests = old.source.find(b"#[cfg(test)]")
    for end, name, qualifier in _qualified(old):
        nearest = next(iter(offered[name].values()), None)
        # Go's tests and Rust's unit tests need no import for a name of their own package.
        is_local = is_go or (0 <= unit_tests < end and name not in imported)
        if offered[name].get(qualifier) is nearest or not (qualifier or is_local):
            continue
        if any(found.start() <= end < found.end() for found, _ in statements):
            continue
        for other, code in offered[name].items():
            if other == qualifier:
                break
            if (other or is_go) and any(move.redirects(qualifier, other, name) for move in usable):
                yield end - len(qualifier.encode()), end, other
                yield from _import_of(re.split(r"\W", other)[0], code, old)
                break


@lru_cache(maxsize=CACHED_FILES)
def _qualifiers_in(code: Code) -> list[tuple[str, str]]:
    return list(dict.fromkeys((name, qualifier) for _, name, qualifier in _qualified(code)))


def _qualified(code: Code) -> Iterator[tuple[int, str, str]]:
    """Yield where each name starts, the name, and the `a.b.` or `a::b::` before it."""
    quoted = {start for ref in code.references for start in range(ref.start, ref.end)}
    qualifier = ""
    for before, token in zip(code.tokens, code.tokens[1:], strict=False):
        is_joined = before.end == token.start
        if before.text in (".", "::"):
            qualifier = qualifier + before.text if is_joined else "?"
        elif token.text in (".", "::"):
            qualifier += before.text if is_joined and before.text.isidentifier() else "?"
        else:
            qualifier = ""
        if token.use != "fixed" and "?" not in qualifier and token.start not in quoted:
            yield token.start, token.text, qualifier


def _import_of(name: str, new: Code, old: Code) -> Iterator[Splice]:
    """Yield the new file's import of a module, to be put into the old file if that lacks it."""
    word = re.escape(name.encode())
    pattern = _MODULE_IMPORTS[language_of(old.path) or ""] % (word, word)
    found = re.search(pattern, new.source, re.MULTILINE)
    if not name or not found or re.search(pattern, old.source, re.MULTILINE):
        return
    if old.grammar == "go" and (clause := _GO_PACKAGE.search(old.source)):
        yield clause.end(), clause.end(), f"; import {found[1].decode(errors='replace')}"
    elif first := re.search(_FIRST_IMPORT, old.source, re.MULTILINE):
        yield first.start(), first.start(), found[0].decode(errors="replace") + "\n"
