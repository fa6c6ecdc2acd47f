"""Find a file's tests, and all around them that decides whether and how they run."""

import re
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from loopwright.guard.code.node import TRUE, Node, name, negated, string
from loopwright.guard.code.rust_macros import macro_tests
from loopwright.guard.code.syntax import convert, parse
from loopwright.guard.file_kinds import grammar_of, is_discovered, role_of

_SUITES = {"describe", "suite", "context", "xdescribe", "fdescribe"}
_TESTS = {"it", "test", "specify", "xit", "xtest", "fit"}
_SKIPS = re.compile(
    r"skip(if|unless|test|f|now)?|importorskip|xfail|expectedfailure|todo|failing|fails|fixme"
    r"|runif|flaky|xit|xtest|xdescribe|_?exit",
    re.IGNORECASE,
)
_HOOKS = re.compile(r"(before|after)\w*|extend|macro|step|use")


@dataclass(frozen=True)
class Guard:
    """A reason why a test or an assertion may not count, and the condition on it."""

    why: str
    condition: Node = TRUE
    line: int = 0


@dataclass(frozen=True)
class Scope:
    names: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()
    # Each table that the test is repeated over: its variables, and its rows.
    tables: tuple[tuple[Node, Node], ...] = ()
    bindings: ChainMap[str, Node] = field(default_factory=ChainMap)
    # The decorators of its classes, and the wrappers and aliases of `it` that it is declared with.
    marks: tuple[Node, ...] = ()

    def guarded(self, *guards: Guard) -> "Scope":
        return replace(self, guards=(*self.guards, *guards))


@dataclass(eq=False)
class Unit:
    """One test, as it is written."""

    file: "TestFile"
    name: str
    func: Node
    scope: Scope
    source: bytes
    line: int
    is_test: bool = True

    @property
    def title(self) -> str:
        return " > ".join([*self.scope.names, self.name])

    @property
    def is_named(self) -> bool:
        """Whether a runner reports it under just this name."""
        computed = self.file.grammar != "python" and self.scope.tables
        return bool(self.name) and self.is_test and not computed

    @cached_property
    def words(self) -> set[str]:
        """Every name and literal in it."""
        return {node.text for node in self.func.walk()}

    @cached_property
    def variables(self) -> set[str]:
        binders = (
            n
            for n in self.func.walk()
            if n.kind in ("func", "assign", "for", "as_pattern", "for_in_clause", "class")
        )
        found = set()
        for node in binders:
            target = node.kids[node.kind == "as_pattern"]
            found |= {
                node.text,
                *(n.text for n in target.walk() if n.kind == "name" and node.kind != "class"),
            }
        return found

    @cached_property
    def context(self) -> tuple[str, ...]:
        guards = (guard.why + guard.condition.key for guard in self.scope.guards)
        return (*guards, *(rows.key for _, rows in self.scope.tables))


class TestFile:
    def __init__(self, path: str, source: bytes) -> None:
        self.path = path
        self.source = source
        self.grammar = grammar_of(path) or ""
        raw = parse(self.grammar, source)
        self.broken = raw.has_error
        self.imports: dict[str, Node] = {}
        # Every statement that is no test, by the name that it defines, if any.
        self.support: list[tuple[str, Node]] = []
        self.imported: set[tuple[str, str]] = set()
        self.focused: list[int] = []
        self._units: dict[object, Unit] = {}
        self.root = Scope(guards=self._file_guards())
        self._collect(convert(raw), self.root)

    @property
    def units(self) -> list[Unit]:
        return list(self._units.values())

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""

    def statement(self, number: int) -> str:
        """The line, and those after it until its brackets close."""
        text = self.line(number)
        for more in range(number + 1, number + 8):
            if sum(map(text.count, "([")) <= sum(map(text.count, ")]")) and not text.endswith(":"):
                break
            text += " " + self.line(more)
        return text

    @cached_property
    def lines(self) -> list[str]:
        return self.source.decode(errors="replace").split("\n")

    def _file_guards(self) -> tuple[Guard, ...]:
        guards = [] if is_discovered(self.path) else [Guard("is in a file that runners pass over")]
        tag = re.search(rb"^(?://go:build|// \+build|#!\[cfg)(.*)", self.source, re.MULTILINE)
        if tag:
            guards.append(Guard("has a build condition", string(tag[1].decode(errors="replace"))))
        return tuple(guards)

    def _collect(self, block: Node, scope: Scope) -> None:
        statements = block.kids if block.kind == "block" else [block]
        for statement in statements:  # these hold for the whole scope, wherever they stand
            scope = _declared(statement, scope)
        for statement in statements:
            scope = self._statement(statement, scope)

    def _statement(self, node: Node, scope: Scope) -> Scope:
        match node.kind:
            case "func" if self._is_test(node):
                self._add(node.text, node, scope, node)
            case "class":
                self._class(node, scope)
            case "if" if exits(node.kids[1]):
                return scope.guarded(Guard("is skipped", node.kids[0], node.line))
            case "if":
                for branch, condition in zip(
                    node.kids[1:], (node.kids[0], negated(node.kids[0])), strict=False
                ):
                    self._collect(
                        branch, scope.guarded(Guard("depends on a condition", condition, node.line))
                    )
            case "for":
                self._collect(node.kids[2], _repeated(scope, node.kids[0], node.kids[1]))
            case "block" | "try" | "handler":
                for part in node.kids:
                    self._collect(part, scope)
            case "import":
                self.imports |= node.options
                self.imported |= {(n, node.text) for n in node.options}
            case "call" if self.grammar == "rust" and self._macro(node, scope):
                pass
            case "call" if self._call(node, scope):
                pass
            case _:
                defined, value = _definition(node)
                self.support.append((defined, node))
                # A Rust file's own functions are what is tested, and no helpers.
                if defined and (scope.names or self.grammar != "rust" or "tests" in self.path):
                    scope.bindings[defined] = value
                if node.kind == "macro_definition":
                    scope.bindings[node.kids[0].text] = node
                if node.callee.startswith("before"):  # a hook has no name of its own
                    scope.bindings[f"{node.callee} {node.line}"] = node
                if value.callee == "require":
                    self.imports |= {n.text: n for n in node.kids[0].walk() if n.kind == "name"}
                    scope.bindings.pop(defined, None)
                is_an_alias = node.kind == "assign" and value.callee != "importorskip"
                if not is_an_alias and (guard := skip_in(value)):
                    return scope.guarded(guard)
        return scope

    def _is_test(self, func: Node) -> bool:
        if self.grammar == "rust":
            return any(
                re.match(r"(\w+::)*(test|rstest|test_case)\b", d.text) for d in func.kids[2:]
            )
        if self.grammar == "go":
            return (
                bool(re.match(r"(Test|Example|Fuzz)(?![a-z])", func.text))
                and func.text != "TestMain"
            )
        named = self.grammar == "python" and func.text.startswith("test")
        return named and not (
            b"fixture" in func.source and any("fixture" in d.chain for d in func.kids[2:])
        )

    def _class(self, node: Node, scope: Scope) -> None:
        inner = replace(scope, names=(*scope.names, node.text), bindings=scope.bindings.new_child())
        if self.grammar == "python" and not node.text.startswith("Test") and not node.kids[0].kids:
            inner = inner.guarded(Guard("is in a class that runners pass over", line=node.line))
        if self.grammar == "python":  # a second class of a name replaces the first
            for key in [k for k, u in self._units.items() if u.scope.names == inner.names]:
                del self._units[key]
        inner = replace(inner, marks=(*inner.marks, *node.kids[2:]))
        self._collect(node.kids[1], marked(inner, node.kids[2:]))

    def _macro(self, node: Node, scope: Scope) -> bool:
        """Take in the tests that a Rust macro defines. Return whether there are any."""
        is_test_code = role_of(self.path) == "test" or any("test" in n for n in scope.names)
        tests = macro_tests(node, self.source, is_test_code)
        for func in tests:
            self._add(func.text, func, scope, func)
        return bool(tests)

    def _call(self, node: Node, scope: Scope) -> bool:
        """A JavaScript suite or test, or a loop that makes some."""
        chain = node.chain
        func = next((arg for arg in reversed(node.args) if arg.kind == "func"), None)
        if func and chain[-1] == "forEach" and func.kids[0].kids:
            self._collect(func.kids[1], _repeated(scope, func.kids[0].kids[0], node.receiver))
            return True
        if chain[0] in ("t", "tap", "Deno") and chain[1:2] == ["test"]:
            chain = chain[1:]
        if func and node.args[0].string is not None and (meant := _aliased(chain[0], scope)):
            scope = replace(scope, marks=(*scope.marks, name(chain[0])))
            chain = [meant, *chain[1:]]
        if self.grammar == "python" or chain[0] not in _SUITES | _TESTS or not node.args:
            return False
        if any(map(_HOOKS.fullmatch, chain[1:])):
            return False
        if (
            "only" in chain
            or chain[0] in ("fit", "fdescribe")
            or any("only" in a.options for a in node.args)
        ):
            self.focused.append(node.line)
        scope = scope.guarded(*modifiers(node))
        wrapper = node.args[-1]
        if not func and wrapper.args and wrapper.args[-1].kind == "func":
            func = wrapper.args[-1]
            scope = replace(scope, marks=(*scope.marks, wrapper.kids[0]))
        maker = node.kids[0]
        if func and maker.callee in ("each", "for") and maker.args:
            variables = func.kids[0]
            spread = maker.callee == "each" and len(variables.kids) > 1
            scope = _repeated(
                scope, variables if spread else (variables.kids or [variables])[0], maker.args[0]
            )
        title = node.args[0].string or ""
        if func and _SUITES.intersection(chain):
            inner = replace(scope, names=(*scope.names, title), bindings=scope.bindings.new_child())
            self._collect(func.kids[1], inner)
        else:
            # With no function of its own, it hands its arguments to a macro.
            body = Node("block", "", [Node("call", "", node.args[1:] or [name("todo")])])
            self._add(title, func or Node("func", "", [Node("list"), body]), scope, node)
        return True

    def _add(self, title: str, func: Node, scope: Scope, node: Node) -> None:
        unit = Unit(self, title, func, scope, node.source or func.source, node.line)
        # In Python a second test of one name replaces the first.
        self._units[(scope.names, title, *unit.context) if self.grammar == "python" else unit] = (
            unit
        )


def marked(scope: Scope, marks: Sequence[Node]) -> Scope:
    """Return the scope with what decorators, `pytestmark` or attributes add to it."""
    for mark in marks:
        if mark.callee == "parametrize":
            names, rows = [*mark.args, *map(mark.options.get, ("argnames", "argvalues"))][:2]
            if names and rows:
                scope = _repeated(scope, _variables(names), rows)
        elif "suppress_health_check" in mark.options:
            scope = scope.guarded(Guard("suppresses a health check", line=mark.line))
        elif mark.kind == "attribute":
            if re.match(r"ignore|cfg\((?!test\))|cfg_attr.*ignore", mark.text):
                scope = scope.guarded(
                    Guard("is skipped", string(mark.text.partition("=")[0]), mark.line)
                )
            elif mark.text.startswith("should_panic"):
                scope = scope.guarded(Guard(f"is expected to panic: {mark.text}", line=mark.line))
        elif guard := skip_in(scope.bindings.get(mark.text, mark) if mark.kind == "name" else mark):
            scope = scope.guarded(replace(guard, line=mark.line))
    return scope


def with_case_attributes(scope: Scope, func: Node) -> Scope:
    """Return the scope with the table that Rust's `#[case(..)]` or `#[test_case(..)]` make."""
    rows = []
    for mark in func.kids[2:]:
        case = re.fullmatch(r"(?:test_)?case(?:::\w+)?\((.*?)(?:;\".*\")?\)", mark.text)
        if case and mark.kind == "attribute":
            constant = convert(parse("rust", f"const A: T = [{case[1]}];".encode())).kids[0]
            rows.append(Node("list", "tuple", constant.kids[-1].kids, mark.line))
    if not rows:
        return scope
    variables = [part for part in func.kids[0].kids if part.kind != "attribute_item"]
    return _repeated(scope, Node("list", "tuple", variables), Node("list", "list", rows))


def _aliased(word: str, scope: Scope) -> str:
    """Return the `it` or `describe` that a name of the project's own stands for, if any."""
    value = scope.bindings.get(word)
    if value is not None and value.kind != "func":
        return next((n.text for n in value.walk() if n.text in _SUITES | _TESTS), "")
    named = re.fullmatch(r"(describe|it|test)[A-Z_]\w*", word)
    return named[1] if named and value is None else ""


def skip_in(node: Node) -> Guard | None:
    """The guard that a call or a mark such as `skipif(...)` or `t.Skip()` stands for."""
    chain = node.chain
    if not _SKIPS.fullmatch(chain[-1]) or node.kind not in ("call", "member", "name"):
        return None
    if (
        len(chain) > 1
        and chain[-2] != "T"
        and chain[0]
        not in (
            "pytest",
            "unittest",
            "mark",
            "self",
            "t",
            "tb",
            "this",
            "ctx",
            "context",
            "sys",
            "os",
            "process",
            *_TESTS,
            *_SUITES,
        )
    ):
        return None
    word = chain[-1].lower()
    conditional = word in ("skipif", "skipunless", "runif", "xfail", "importorskip")
    condition = (node.args or [node.options.get("condition", TRUE)])[0] if conditional else TRUE
    if word in ("skipunless", "runif"):
        condition = negated(condition)
    why = (
        "is expected to fail"
        if "fail" in word
        else "is retried"
        if word == "flaky"
        else "is skipped"
    )
    return Guard(why, condition, node.line)


def modifiers(node: Node) -> list[Guard]:
    """Return what keeps a test from running.

    Those of a JavaScript test: `test.skip(...)`, `test.skipIf(x)(...)`, `{todo: true}`.
    """
    guards = []
    part = node.kids[0]
    while True:
        if guard := skip_in(part):
            guards.append(replace(guard, line=node.line))
            part = part.kids[0] if part.kind == "call" else part
        if not part.kids:
            break
        part = part.kids[0]
    for key, value in (
        pair for arg in node.args for pair in arg.options.items() if arg.kind == "dict"
    ):
        if key in ("skip", "todo", "fails", "retry") and value.text != "false":
            why = "is retried" if key == "retry" else "is skipped"
            guards.append(Guard(why, TRUE if value.kind == "lit" else value, node.line))
    return guards


def exits(block: Node) -> bool:
    """Whether the block ends by leaving the test, without failing it."""
    last = block.kids[-1] if block.kind == "block" and block.kids else block
    if last.kind == "raise_statement":
        return any("Skip" in node.text for node in last.walk())
    return last.kind == "return" or (last.kind == "call" and skip_in(last) is not None)


def _declared(statement: Node, scope: Scope) -> Scope:
    if statement.kind != "assign":
        return scope
    target, value = statement.kids
    if target.text == "pytestmark":
        return marked(scope, value.kids if value.kind == "list" else [value])
    if target.text == "__test__" and value.text != "true":
        return scope.guarded(Guard("is hidden by __test__", line=statement.line))
    return scope


def _definition(node: Node) -> tuple[str, Node]:
    if node.kind == "assign":
        return node.kids[0].text * (node.kids[0].kind == "name"), node.kids[1]
    return node.text * (node.kind == "func"), node


def _repeated(scope: Scope, variables: Node, rows: Node) -> Scope:
    return replace(scope, tables=(*scope.tables, (variables, rows)))


def _variables(names: Node) -> Node:
    if names.string is None:
        return Node("list", "tuple", [name(item.string or "") for item in names.kids])
    words = [name(word) for word in re.findall(r"\w+", names.string)]
    return words[0] if len(words) == 1 and "," not in names.string else Node("list", "tuple", words)
