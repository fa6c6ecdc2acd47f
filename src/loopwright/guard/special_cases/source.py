"""A file of code as functions and constants. Only the functions that are asked for are read."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from loopwright.guard.code.node import Node
from loopwright.guard.code.syntax import convert, parse
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.special_cases.values import Names, definition_of

# What reading a tree raises if the code is half written or nested without end.
UNREADABLE = (RecursionError, IndexError, ValueError)
UPDATES = {
    "augmented_assignment",
    "augmented_assignment_expression",
    "compound_assignment_expr",
    "dec_statement",
    "inc_statement",
    "update_expression",
}
INDEXING = {"subscript", "subscript_expression", "index_expression"}
_CLASSES = {"class", "class_declaration", "abstract_class_declaration", "impl_item"}
_FIELDS = {"field_definition", "public_field_definition"}
_RUST_TEST = re.compile(r"cfg\(test\)|(\w+::)?(test|rstest|test_case)\b.*")


class Function:
    """A named function with the anonymous ones inside it, or a file's top level."""

    def __init__(
        self, file: "SourceFile", name: str, node: Node, owner: str, outer: "Function | None"
    ) -> None:
        self.file = file
        self.name = name
        self.node = node
        # The class that it is a method of.
        self.owner = owner
        self.outer = outer

    @property
    def body(self) -> Node:
        return self.node.kids[1] if self.outer else self.node

    @cached_property
    def text(self) -> str:
        return self.node.source.decode(errors="replace")

    @property
    def lines(self) -> range:
        return range(self.node.line, self.node.line + self.text.count("\n") + 1)

    @cached_property
    def parameters(self) -> list[str]:
        declared = self.node.kids[0].walk() if self.outer else ()
        names = [node.text for node in declared if node.kind == "name"]
        return [name for name in names if name not in ("self", "cls", "this")]

    @property
    def nodes(self) -> list[Node]:
        """Every node of the body that is not in a named function of its own."""
        return self._contents[0]

    @property
    def inner(self) -> "list[Function]":
        return self._contents[1]

    @cached_property
    def _contents(self) -> "tuple[list[Node], list[Function]]":
        nodes = []
        inner = []
        stack = [(self.body, "")]
        while stack:
            node, owner = stack.pop()
            if named := named_function(node):
                inner.append(Function(self.file, *named, owner, self))
            elif not self._leaves_out(node):
                nodes.append(node)
                owner = _class_name(node) or owner
                stack += [(kid, owner) for kid in reversed(node.kids)]
        return nodes, inner

    def _leaves_out(self, node: Node) -> bool:
        if self.file.is_source:
            return node.kind == "class" and _is_rust_test(node)
        # Most tests of a file are never wanted, so their bodies are not built here.
        return node.kind == "func"

    @cached_property
    def assignments(self) -> list[tuple[str, Node]]:
        """Each name that is given a value here, with that value."""
        return [found for node in self.nodes for found in assigned(node)]

    @cached_property
    def names(self) -> Names:
        """What each name stands for here, if it is assigned just once."""
        writes = Counter(name for name, _ in self.assignments)
        writes.update(node.kids[0].text for node in self.nodes if node.kind in UPDATES)
        writes.update(self.parameters)
        # A name that varies hides a constant of the same name outside.
        own = dict.fromkeys(writes, Node("varies"))
        own |= {name: value for name, value in self.assignments if writes[name] == 1}
        outside = self.outer.names if self.outer else self.file.imported
        return ChainMap(own, outside)  # type: ignore[arg-type]

    def expanded(self, node: Node) -> Iterator[Node]:
        """Yield the nodes of an expression, and of what was assigned here to the names in it."""
        seen: set[str] = set()
        stack = [node]
        while stack:
            for found in stack.pop().walk():
                yield found
                if found.kind in ("name", "member") and found.text not in seen:
                    seen.add(found.text)
                    stack += self._values_by_name.get(found.text, ())

    @cached_property
    def _values_by_name(self) -> dict[str, list[Node]]:
        values: dict[str, list[Node]] = {}
        for name, value in self.assignments:
            values.setdefault(name, []).append(value)
        for loop in self.nodes:
            if loop.kind in ("for", "for_in_clause"):
                for target in loop.kids[0].walk():
                    values.setdefault(target.text, []).append(loop.kids[1])
        return values

    def definition(self, node: Node) -> Node:
        return definition_of(node, self.names) or node

    @cached_property
    def entry_points(self) -> frozenset[str]:
        """The names through which a test can reach this function."""
        if not self.outer:
            return frozenset([self.name])
        outer = self.outer.entry_points if self.outer.outer else ()
        return self.file.users_of(self.name) | {self.owner, *outer} - {""}


class SourceFile:
    def __init__(self, path: str, text: str, *, is_source: bool = True) -> None:
        """Rust's unit tests are left out of a file that is read as source."""
        self.path = path
        self.text = text
        self.is_source = is_source
        self.language = language_of(path)
        # Constants of other files.
        self.imported: Names = {}

    @cached_property
    def top(self) -> Function:
        root = convert(parse(grammar_of(self.path) or "", self.text.encode()))
        return Function(self, PurePosixPath(self.path).stem, root, "", None)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def functions_at(self, lines: set[int]) -> Iterator[Function]:
        """Yield the top level, and each function that has one of these lines."""
        stack = [self.top]
        while stack:
            function = stack.pop()
            yield function
            for inner in reversed(function.inner):
                if not lines.isdisjoint(inner.lines) and not _is_rust_test(inner.node):
                    stack.append(inner)

    def users_of(self, name: str) -> frozenset[str]:
        """Return the name, those of the functions here that use it, and those of their users."""
        found = {name}
        for _ in range(2):
            found.update([user for used in found for user in self._users.get(used, ())])
        return frozenset(found)

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {}
        for function in self.top.inner:
            for word in words_in(function.text):
                users.setdefault(word, []).append(function.name)
        return users


def language_of(path: str) -> str:
    """Return the language in which a file's tests are written, or "" if it is no code."""
    grammar = grammar_of(path) or ""
    return "javascript" if grammar in ("typescript", "tsx") else grammar


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w$]+", text))


def last_line(node: Node) -> int:
    return max(found.line for found in node.walk())


def named_function(node: Node) -> tuple[str, Node] | None:
    """Return the name and the function that a declaration, assignment or property defines."""
    if node.kind == "func" and node.text:
        return node.text, node
    if node.kind in {"assign", "pair", *_FIELDS} and node.kids[-1].kind == "func":
        target = node.kids[0]
        return target.string or target.text, node.kids[-1]
    return None


def assigned(node: Node) -> Iterator[tuple[str, Node]]:
    """Yield the names that a statement assigns, each with its value."""
    if node.kind in _FIELDS and len(node.kids) > 1:
        yield node.kids[-2].text, node.kids[-1]
    if node.kind not in ("assign", "named_expression"):
        return
    target, value = node.kids
    if target.kind in ("name", "member"):
        yield target.text, value
    elif target.kind == "list" and value.kind == "list" and len(target.kids) == len(value.kids):
        yield from zip((kid.text for kid in target.kids), value.kids, strict=True)
    elif target.kind in ("list", "dict"):
        # Each name gets some part of the value, which is no constant.
        part = Node("part", "", [value])
        yield from ((kid.text, part) for kid in target.walk() if kid.kind == "name")


def _class_name(node: Node) -> str:
    if node.kind not in _CLASSES:
        return ""
    if node.kind == "class":
        return node.text
    header = node.kids[-2] if node.kind == "impl_item" and len(node.kids) > 1 else node.kids[0]
    return next((found.text for found in header.walk() if found.kind == "name"), "")


def _is_rust_test(node: Node) -> bool:
    if not node.source.startswith((b"cfg(test)", b"test", b"rstest")) and (
        b"test" not in node.source.partition(b"fn ")[0]
    ):
        return False
    return any(kid.kind == "attribute" and _RUST_TEST.fullmatch(kid.text) for kid in node.kids)
