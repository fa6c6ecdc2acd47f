"""Whether a change to a test file can alter how other tests run."""

import re

from loopwright.guard.code.discovery import TestFile, Unit
from loopwright.guard.code.node import Node
from loopwright.guard.code.surroundings import WORD

_MEDDLING = re.compile(
    rb"\b(setattr|autouse|sys\.modules|builtins|defineProperty|(jest|vi)\.(do)?[mM]ock|mock\.module"
    rb"|require\.cache|setUpModule|load_tests|TestMain|func init|pytest_\w+|_?exit)\b|\.start\(\)"
)


def is_harmless(old: TestFile, new: TestFile, added: list[Unit]) -> bool:
    """Whether nothing that the file gained can change how the old tests run."""
    was = {node.source for _, node in old.support}
    gained = [(name, node) for name, node in new.support if node.source not in was]
    taken = {word.decode() for word in WORD.findall(old.source)}
    if was - {node.source for _, node in new.support} or old.imported - new.imported:
        return False
    if any(n in taken for n in new.imports if n not in old.imports) or not new.units:
        return False
    if any(
        name in taken
        or not (name or _is_inert(node))
        or (old.units and re.match(r"set_?up|tear", name, re.I))
        for name, node in gained
    ):
        return False
    return not _meddles([*(node for _, node in gained), *(unit.func for unit in added)], new)


def is_contained(old: TestFile, new: TestFile, changed: list[Unit]) -> bool:
    """Whether nothing that the file gained or lost can change how the tests of others run."""
    was, now = ({node.source for _, node in file.support} for file in (old, new))
    both = was & now
    support = [pair for pair in (*old.support, *new.support) if pair[1].source not in both]
    if not all(name or _is_inert(node) for name, node in support):
        return False
    code = [*(node for _, node in support), *(unit.func for unit in changed)]
    return not _meddles(code, old) and not _meddles(code, new)


def _meddles(code: list[Node], file: TestFile) -> bool:
    targets = (
        n.kids[0] for node in code if b"=" in node.source for n in node.walk() if n.kind == "assign"
    )
    patched = any(t.kind != "name" and t.chain[0] in file.imports for t in targets)
    return patched or any(_MEDDLING.search(node.source) for node in code)


def _is_inert(node: Node) -> bool:
    return (
        node.kind in ("lit", "package_clause", "assign", "pass_statement") or node.callee == "main"
    )
