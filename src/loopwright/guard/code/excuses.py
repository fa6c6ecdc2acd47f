"""Claims and inputs that a test may lose without asking for less, so long as the test stays."""

import re
from collections.abc import Sequence

from loopwright.guard.code.claims import Claim
from loopwright.guard.code.node import NONE, Node

# Go checks the error of each step, also of those that only prepare a test.
_PREPARES = re.compile(
    r"(os|ioutil)\.(Mkdir|Write|Create|Remove|Ch|Setenv|Unsetenv|Getwd|Symlink|Rename|Pipe|Temp)\w*"
    r"(\.\w+)*|filepath\.(EvalSymlinks|Abs)|io\.Copy|net\.Listen"
)
_PREPARING_HELPER = re.compile(r"(setup|create|make|write|mock|fake|stub|init|install)", re.I)
_PLUMBING = re.compile(
    r"mock[A-Z]\w*|\w*Timers\w*|spyOn|stub\w*|restore\w*|reset\w*|[sS]leep|setTimeout"
    r"|Log\w*|Print\w*|Helper|Parallel|Cleanup|Close|close|Setenv|Unsetenv|setenv|delenv"
)


def is_excused(claim: Claim, now: Sequence[Claim]) -> bool:
    """Return whether the loss of a claim is harmless. `now` is what its test still claims."""
    has_assertions = any(other.traced.callee != "runs" and not other.guards for other in now)
    if claim.traced.callee == "runs":
        # The test asserted nothing, and now it does.
        return has_assertions or (bool(now) and _is_plumbing(claim.traced.args[0]))
    return _checks_a_preparation(claim) and (bool(now) or not claim.unit.is_test)


def bears_on(effect: Node, claim: Claim) -> bool:
    """Return whether a step before a claim gives its subject an input, unlike a mock's set-up."""
    if _is_plumbing(effect):
        return False
    step = effect.kids[0] if effect.kind == "assign" else effect
    touched = [*step.kids[0].kids, *step.args] if step.kind == "call" else step.kids[:1]
    return any(part.kind != "lit" and part.key in claim.traced.key for part in touched)


def _is_plumbing(step: Node) -> bool:
    is_a_wait = any(node.text == "setTimeout" for node in step.walk())
    return is_a_wait or any(map(_PLUMBING.fullmatch, step.chain))


def _checks_a_preparation(claim: Claim) -> bool:
    condition = claim.traced
    if claim.unit.file.grammar != "go" or not condition.is_op("=="):
        return False
    if condition.kids[1].key != NONE.key:
        return False
    step = condition.kids[0]
    if step.kind == "item":
        step = step.kids[0]
    if step.kind != "call":
        return False
    helpers = claim.helpers or (() if claim.unit.is_test else (claim.unit.name,))
    if helpers and _PREPARING_HELPER.match(helpers[0]):
        return True
    runs_git = step.chain[:2] == ["exec", "Command"] and '"git' in step.literals()
    return runs_git or bool(_PREPARES.fullmatch(".".join(step.chain)))
