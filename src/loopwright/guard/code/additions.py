"""Whether what a test file gained can change how its old tests run."""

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
    code = [*(node for _, node in gained), *(unit.func for unit in added)]
    targets = (
        n.kids[0] for node in code if b"=" in node.source for n in node.walk() if n.kind == "assign"
    )
    patched = any(t.kind != "name" and t.chain[0] in new.imports for t in targets)
    return not patched and not any(_MEDDLING.search(node.source) for node in code)


def _is_inert(node: Node) -> bool:
    return (
        node.kind in ("lit", "package_clause", "assign", "pass_statement") or node.callee == "main"
    )
