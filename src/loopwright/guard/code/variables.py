"""What a claim's variables stand for, where its own line does not show that."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import structs

from loopwright.core.findings import Finding
from loopwright.guard.code.claims import Claim
from loopwright.guard.code.discovery import Unit
from loopwright.guard.code.node import Node

_HOOK = re.compile(r"before\w* \d+|(async)?set_?up.*", re.IGNORECASE)


def setting_of(claim: Claim) -> frozenset[str]:
    """Return the hooks and fixtures that give the claim's variables their values.

    Two claims that read alike are about different things if these differ.
    """
    return frozenset(
        maker.key
        for variable, maker in _makers(claim.unit)
        if f"name:{variable}()" in claim.traced.key
    )


@lru_cache(maxsize=20_000)
def _makers(unit: Unit) -> list[tuple[str, Node]]:
    parameters = {part.text for part in unit.func.kids[0].kids}
    found = []
    for word, node in unit.scope.bindings.items():
        if word in parameters and node.kind == "func":
            found.append((word, node))
        elif _HOOK.fullmatch(word):
            found += [(variable, node) for variable in _assigned_in(node)]
    return found


@lru_cache(maxsize=2000)
def _assigned_in(hook: Node) -> set[str]:
    return {part.kids[0].text for part in hook.walk() if part.kind == "assign"}


def with_hidden_values(finding: Finding, old: Unit, claims: Sequence[Claim]) -> Finding:
    """Return the finding with the values of new claims whose lines read as they did.

    Its id then pins them, so that an approval covers no later value.
    """
    if not claims:
        return finding
    values = sorted({node.key for claim in claims for node in (claim.traced, *claim.effects)})
    was = _lines_behind(old)
    now = [line for unit in dict.fromkeys(c.unit for c in claims) for line in _lines_behind(unit)]
    return structs.replace(
        finding,
        before=_with_lines(finding.before, [line for line in was if line not in now]),
        after=_with_lines(finding.after, [line for line in now if line not in was]),
        content=hashlib.sha256(ascii(values).encode()).hexdigest(),
    )


def _lines_behind(unit: Unit) -> list[str]:
    """Return the lines of the constants and helpers that a test names, and its own."""
    sources = [node.source for word, node in unit.file.support if word and word in unit.words]
    text = b"\n".join([*sources, unit.source]).decode(errors="replace")
    return [line.strip() for line in text.split("\n") if line.strip()]


def _with_lines(shown: str, lines: list[str]) -> str:
    more = [line for line in dict.fromkeys(lines) if line not in shown]
    return "\n".join(filter(None, [*more, shown]))
