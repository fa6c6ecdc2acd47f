"""The rule on skips that an existing test now reaches through a helper, fixture or wrapper."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.code.discovery import Guard, TestFile, Unit, exits, skip_in
from loopwright.guard.code.matching import unmatched_guard
from loopwright.guard.code.node import TRUE, Node, negated, op, string
from loopwright.guard.code.shared_helpers import SharedHelpers
from loopwright.guard.code.surroundings import WORD, stale_names

MAX_DEPTH = 4
# Of the files that a change left alone, this many are read for the tests that a helper skips.
MAX_UNTOUCHED_FILES = 10
_SKIP_WORD = re.compile(r"skip|xfail|expectedfailure|runif|fixme", re.IGNORECASE)
_RUNS_FIRST = re.compile(
    r"(asyncS|s)etUp(Class|Module)?|setup_(method|function|class|module)|pytestmark|before\w* \d+"
)


class Skip(NamedTuple):
    guard: Guard
    file: TestFile
    # The helper that the test names, or "" if the skip is the test's own.
    through: str = ""


def skipped_through_helpers(
    pairs: Sequence[tuple[TestFile, TestFile]], was: "Skips", now: "Skips"
) -> Iterator[Finding]:
    """Yield a finding for each test that has gained such a skip. `pairs` are the changed files."""
    skipping = _helpers_that_gained_a_skip(pairs, was, now)
    changed = {after.path for _, after in pairs}
    users = [now.shared.file(path) for path in _files_that_use(skipping, changed, now.shared)]
    for before, after in (*pairs, *((file, file) for file in users)):
        earlier = {unit.title: unit for unit in before.units}
        same = {(unit.title, unit.source, _marks(unit)) for unit in before.units}
        has_new_helpers = bool(skipping) or _has_new_skipping_support(before, after, now)
        for unit in after.units:
            if unit.title not in earlier:
                continue
            is_the_same = (unit.title, unit.source, _marks(unit)) in same
            if is_the_same and not has_new_helpers:
                continue
            if skip := _gained_skip(earlier[unit.title], unit, was, now):
                yield _finding(unit, skip)


class Skips:
    """Finds the skips that code reaches in one commit."""

    def __init__(self, shared: SharedHelpers) -> None:
        self.shared = shared
        self._by_helper: dict[tuple[Node, bool], list[Skip]] = {}

    def of_test(self, unit: Unit, known: set[str] | None = None) -> list[Skip]:
        """Return a test's skips, without those of subtests whose titles are not in `known`."""
        _, body, *decorators = unit.func.kids
        marks = [*decorators, *unit.scope.marks]
        fixtures = [*_fixtures(unit.func), *_named_fixtures(marks)]
        skips = [Skip(guard, unit.file) for guard in unit.scope.guards]
        for node in (body, *marks):
            skips += self._in(node, unit.file, unit, (), 0, known)
        for mark in (*marks, *_wrappers(body)):
            skips += self.of_name(mark.chain[-1], unit.file, unit, 0, wraps=True)
        for word in (*fixtures, *self._implicit(unit)):
            skips += self.of_name(word, unit.file, unit, 0)
        return skips

    def of_name(
        self, word: str, file: TestFile, unit: Unit | None, depth: int, wraps: bool = False
    ) -> list[Skip]:
        """Return the skips of the helper that has this name in `file`."""
        helper = (unit.scope if unit else file.root).bindings.get(word)
        if helper is None and (found := self.shared.find(word, file)):
            file, helper = found
            unit = None
        if helper is None or depth >= MAX_DEPTH:
            return []
        if (helper, wraps) not in self._by_helper:
            self._by_helper[helper, wraps] = []  # it may call itself
            self._by_helper[helper, wraps] = self.of_helper(helper, file, unit, depth + 1, wraps)
        return [skip._replace(through=word) for skip in self._by_helper[helper, wraps]]

    def of_helper(
        self, helper: Node, file: TestFile, unit: Unit | None, depth: int, wraps: bool
    ) -> list[Skip]:
        """Return the skips of a function, a macro or an alias."""
        if helper.kind == "macro_definition":
            returns = re.search(rb"\breturn\b", helper.source)
            condition = string("".join(helper.source.decode(errors="replace").split()))
            return [Skip(Guard("is skipped", condition, helper.line), file)] if returns else []
        skips = self._in(helper, file, unit, (), depth, None)
        if helper.kind == "func":
            for fixture in _fixtures(helper) if b"fixture" in helper.source else ():
                skips += self.of_name(fixture, file, unit, depth)
            if wraps:
                skips += [Skip(guard, file) for guard in _ways_past_the_test(helper)]
        else:  # an alias, or a list of marks
            for part in helper.kids if helper.kind == "list" else [helper]:
                skips += self.of_name(part.chain[-1], file, unit, depth, wraps)
        return skips

    def _implicit(self, unit: Unit) -> Iterator[str]:
        """Yield the names of what runs before a test that does not name it."""
        scopes = [unit.scope, *(file.root for file in self.shared.conftests(unit.file))]
        for scope in scopes:
            for word, value in scope.bindings.items():
                if _RUNS_FIRST.fullmatch(word) or _is_autouse(value):
                    yield word

    def _in(
        self,
        node: Node,
        file: TestFile,
        unit: Unit | None,
        conditions: tuple[Node, ...],
        depth: int,
        known: set[str] | None,
    ) -> list[Skip]:
        """Return the skips in some code, which runs under these conditions."""
        if guard := _skip(node):
            return [Skip(_under(conditions, guard), file)]
        if known is not None and _is_a_new_subtest(node, known):
            return []
        skips = []
        if node.callee and _may_be_a_helper(node, file):
            for skip in self.of_name(node.callee, file, unit, depth):
                skips.append(skip._replace(guard=_under(conditions, skip.guard)))
        for kid, holds in _branches(node):
            skips += self._in(kid, file, unit, (*conditions, *holds), depth, known)
        return skips


def _gained_skip(old: Unit, new: Unit, was: Skips, now: Skips) -> Skip | None:
    skips = {_key(s.guard): s for s in now.of_test(new, old.words) if s.through}
    if not skips:
        return None
    had = {_key(skip.guard): skip.guard for skip in was.of_test(old)}
    if any(guard.condition.key == TRUE.key for guard in had.values()):
        return None  # it never ran
    guard = unmatched_guard(list(had.values()), [skip.guard for skip in skips.values()])
    return skips[_key(guard)] if guard else None


def keeps_its_skips(old: Unit, new: Unit, was: Skips, now: Skips) -> bool:
    """Return whether the test's own skips are those that it had through a helper."""
    had = was.of_test(old)
    has = [skip.guard for skip in now.of_test(new)]
    is_inlined = bool(has) and any(skip.through for skip in had)
    return is_inlined and not unmatched_guard([skip.guard for skip in had], has)


def _finding(unit: Unit, skip: Skip) -> Finding:
    helper = skip.through.partition(" ")[0]
    message = f"`{unit.title}` now {skip.guard.why}, through `{helper}`."
    return Finding(
        "skipped-test",
        unit.file.path,
        unit.line,
        unit.name,
        message,
        after=skip.file.statement(skip.guard.line),
        evidence=f"The skip is at {skip.file.path}:{skip.guard.line}.",
        content=skip.guard.condition.key,
    )


def _helpers_that_gained_a_skip(
    pairs: Sequence[tuple[TestFile, TestFile]], was: Skips, now: Skips
) -> dict[str, TestFile]:
    gained = {}
    for before, after in pairs:
        if not before.source and not after.path.endswith("conftest.py"):
            continue  # a test that uses a new file has changed too
        stale = stale_names(before, after)
        for word in after.root.bindings:
            if word.encode() in stale:
                had = [skip.guard for skip in was.of_name(word, before, None, 0, wraps=True)]
                has = [skip.guard for skip in now.of_name(word, after, None, 0, wraps=True)]
                if _is_autouse(after.root.bindings[word]) != _is_autouse(
                    before.root.bindings.get(word)
                ):
                    had = []
                if unmatched_guard(had, has):
                    gained[word] = after
    return gained


def _files_that_use(
    helpers: dict[str, TestFile], changed: set[str], shared: SharedHelpers
) -> list[str]:
    """Return untouched test files that name the helpers, or others that lead to them."""
    if not helpers:
        return []
    texts = shared.texts(path for path in shared.paths if path not in changed)
    words = {word.encode() for word in helpers}
    folders = tuple(
        file.path.removesuffix("conftest.py")
        for word, file in helpers.items()
        if _is_autouse(file.root.bindings[word]) and file.path.endswith("conftest.py")
    )
    users: list[str] = []
    for _ in range(MAX_DEPTH):
        for path, text in texts.items():
            if path in users or len(users) >= MAX_UNTOUCHED_FILES:
                continue
            if path.startswith(folders) or any(word.decode() in text for word in words):
                users.append(path)
                support = shared.file(path).support
                words |= {
                    name.encode()
                    for name, node in support
                    if name and words.intersection(WORD.findall(node.source))
                }
    return users


def _skip(node: Node) -> Guard | None:
    if node.kind == "raise_statement" and exits(node):
        return Guard("is skipped", line=node.line)
    if node.kind in ("call", "member") and _SKIP_WORD.search(node.chain[-1]):
        return skip_in(node)
    return None


def _branches(node: Node) -> Iterator[tuple[Node, tuple[Node, ...]]]:
    """Yield the parts of some code, each with the conditions under which it runs."""
    if node.kind in ("if", "ternary_expression"):
        condition, then, *otherwise = node.kids
        yield condition, ()
        yield then, (condition,)
        yield from ((branch, (negated(condition),)) for branch in otherwise)
    elif node.kind == "block":
        for before, step in zip((TRUE, *node.kids), node.kids, strict=False):
            # In `_, err := find("git"); if err != nil`, what is looked for tells skips apart.
            is_tested = before.kind == "assign" and step.kind == "if"
            is_tested = is_tested and any(
                part.kind == "name" and part.key in step.kids[0].key
                for part in before.kids[0].walk()
            )
            yield step, (before.kids[1],) if is_tested else ()
    else:
        yield from ((kid, ()) for kid in node.kids)


def _under(conditions: Sequence[Node], guard: Guard) -> Guard:
    parts = [part for part in (*conditions, guard.condition) if part.key != TRUE.key]
    if len(parts) > 1:
        return Guard(guard.why, op("and", *parts), guard.line)
    return Guard(guard.why, parts[0] if parts else TRUE, guard.line)


def _ways_past_the_test(wrapper: Node) -> Iterator[Guard]:
    """Yield each condition under which a wrapper does not call the test that it is given."""
    functions = [node for node in wrapper.walk() if node.kind == "func"]
    given = {part.text for function in functions for part in function.kids[0].kids} - {""}

    def uses_the_test(code: Node) -> bool:
        return any(
            node.callee in given
            or (node.kind == "return" and node.kids and node.kids[0].text in given)
            for node in code.walk()
        )

    if not uses_the_test(wrapper):
        return
    for node in wrapper.walk():
        if node.kind != "if" or node.kids[0].text in given:
            continue
        condition, then, *otherwise = node.kids
        if exits(then) and not uses_the_test(then):
            yield Guard("is skipped", condition, node.line)
        elif not otherwise and uses_the_test(then) and not exits(then):
            yield Guard("is skipped", negated(condition), node.line)


def _wrappers(body: Node) -> list[Node]:
    """Return the call to which a test hands all of its code, if it has one."""
    if len(body.kids) != 1 or body.kids[0].kind != "call":
        return []
    [step] = body.kids
    return [step] if any(arg.kind == "func" for arg in step.args) else []


def _may_be_a_helper(call: Node, file: TestFile) -> bool:
    """Return False for a method of some object, whatever helper has the same name."""
    chain = call.chain
    if len(chain) == 1 or file.grammar in ("go", "rust"):
        return len(chain) <= 2 and chain[0] != "t"
    return len(chain) == 2 and (chain[0] in ("self", "cls") or chain[0] in file.imports)


def _is_a_new_subtest(node: Node, known: set[str]) -> bool:
    is_a_subtest = node.callee in ("Run", "test") and len(node.args) > 1
    return is_a_subtest and node.args[0].string is not None and node.args[0].text not in known


def _fixtures(function: Node) -> list[str]:
    is_python = b"def " in function.source
    return [part.text for part in function.kids[0].kids if is_python and part.kind == "name"]


def _named_fixtures(marks: Sequence[Node]) -> list[str]:
    uses = (mark for mark in marks if mark.callee == "usefixtures")
    return [arg.string for mark in uses for arg in mark.args if arg.string]


def _is_autouse(helper: Node | None) -> bool:
    return helper is not None and b"autouse=True" in helper.source


def _marks(unit: Unit) -> tuple[str, ...]:
    return tuple(mark.key for mark in unit.scope.marks)


def _has_new_skipping_support(old: TestFile, new: TestFile, now: Skips) -> bool:
    """Return whether a changed hook, method or import may skip tests that read as they did."""
    if not old.units:
        return False
    had = {node.source for _, node in old.support}
    changed = (node for _, node in new.support if node.source not in had)
    reimported = (name for name, _ in new.imported - old.imported if name.encode() in old.source)
    if any(now.of_name(name, new, None, 0, wraps=True) for name in reimported):
        return True
    return any(now.of_helper(_value_of(node), new, None, 0, wraps=True) for node in changed)


def _value_of(statement: Node) -> Node:
    return statement.kids[1] if statement.kind == "assign" else statement


def _key(guard: Guard) -> str:
    return guard.why + guard.condition.key
