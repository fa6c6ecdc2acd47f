"""Rust tests that a macro defines, read as the functions that they stand for."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node as Raw

from loopwright.guard.code.node import Node, call, lit, name
from loopwright.guard.code.syntax import convert, parse

_INVOCATION = re.compile(rb"(?:#\[.*\]\s*)?[\w:]+\s*!", re.DOTALL)
_NAMED_FOR_TESTS = re.compile(r"(?<!la)test|quickcheck|(^|_)cases?$")
_COMMENTS = ("line_comment", "block_comment")
Tokens = Sequence[Raw]


def macro_tests(statement: Node, file: bytes, is_test_code: bool) -> list[Node]:
    """Return a function for each test that the statement defines, if it is such a macro."""
    if not _INVOCATION.match(statement.source) or not _makes_tests(statement, file, is_test_code):
        return []
    *attributes, last = _without_comments(parse("rust", statement.source).named_children)
    invocation = last.named_children[0] if last.type == "expression_statement" else last
    if invocation.type != "macro_invocation":
        return []
    macro = _Macro(statement, invocation)
    return [macro.test(entry, attributes) for entry in _entries(macro.tokens)]


def _makes_tests(statement: Node, file: bytes, is_test_code: bool) -> bool:
    macro = statement.callee
    if macro.startswith("cfg_"):  # these only put a condition on the code inside
        return False
    if _NAMED_FOR_TESTS.search(macro):
        return True
    start = re.search(rb"(?m)^([ \t]*)macro_rules!\s*%b\b" % re.escape(macro.encode()), file)
    if start:
        definition = file[start.end() :].partition(b"\n%b}" % start[1])[0]
        if re.search(rb"test\]|test\w*!", definition):
            return True
    if re.search(rb"#\[(\w+::)*test\]", statement.source):
        return True
    # Tests are named as functions are, and other macros are mostly given a type.
    arguments = statement.args
    is_a_case = len(arguments) > 1 and arguments[0].kind == "name" and arguments[0].text.islower()
    has_own_code = start is not None and b"!" not in definition
    return is_test_code and is_a_case and not has_own_code


def _entries(tokens: Tokens) -> list[Tokens]:
    """Split a macro's tokens into its tests: functions, the rows of a table, or just one."""
    words = [token.text for token in tokens]
    if b"fn" in words and b"|" not in words:
        return list(_functions(tokens))
    if b";" in words:
        return _split(tokens, b";")
    rows = _split(tokens, b",")
    return rows if all(map(_is_a_row, rows)) else [tokens]


def _functions(tokens: Tokens) -> Iterator[Tokens]:
    start = 0
    for index, token in enumerate(tokens):
        if _text(token).startswith(b"{"):
            yield tokens[start : index + 1]
            start = index + 1


def _split(tokens: Tokens, separator: bytes) -> list[Tokens]:
    parts: list[list[Raw]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def _is_a_row(tokens: Tokens) -> bool:
    """Return whether it reads `name: ...`, `name => ...`, `name(...)` or `(...)`."""
    if len(tokens) > 2 and tokens[1].text in (b":", b"=>"):
        return True
    return tokens[-1].type == "token_tree"


class _Macro:
    """One use of a macro. Its parts are parsed again as code, at their lines in the file."""

    def __init__(self, statement: Node, invocation: Raw) -> None:
        self._name = statement.callee
        self._source = statement.source
        self._lines_above = statement.line - 1 - invocation.start_point[0]
        self.tokens = _without_comments(invocation.named_children[-1].children[1:-1])

    def test(self, tokens: Tokens, outer_attributes: Tokens) -> Node:
        marks = [mark for raw in outer_attributes for mark in self._attribute(raw, _text(raw))]
        source = b"".join(map(_text, outer_attributes)) + self._name.encode() + self._span(tokens)
        line = self._line(tokens[0])
        while len(tokens) > 3 and tokens[0].text == b"#":
            is_inner = tokens[1].text == b"!"
            attribute, *tokens = tokens[2:] if is_inner else tokens[1:]
            marks += self._attribute(attribute, b"#" + _text(attribute))
        words = [token.text for token in tokens]
        if b"fn" in words[:3] and len(tokens) > words.index(b"fn") + 2:
            tokens = tokens[words.index(b"fn") + 1 :]
        title = ""
        if len(tokens) > 1 and tokens[0].type == "identifier":
            title = _text(tokens[0]).decode(errors="replace")
            line = self._line(tokens[0])
            tokens = tokens[2:] if tokens[1].text in (b",", b":", b"=>") else tokens[1:]

        def parts() -> list[Node]:
            return [Node("list", "tuple"), Node("block", "", self._body(tokens, line)), *marks]

        return Node("func", title, parts, line, source)

    def _body(self, tokens: Tokens, line: int) -> list[Node]:
        """Return the code that it is given, and a claim that all else stays as it is."""
        given = self._expressions(tokens)
        if given is None and tokens and _text(tokens[-1]).startswith(b"{"):
            given = [*_quoted(tokens[:-1]), *(self._expressions(tokens[-1:]) or _quoted(tokens))]
        if given is None:
            given = _quoted(tokens)
        code: list[Node] = []
        if given and given[-1].kind in ("func", "block"):
            last = given.pop()
            code = _with_its_result(last.kids[1] if last.kind == "func" else last)
        if code and not given:
            return code
        return [Node("assert", "", [call(f"{self._name}!", *given)], line), *code]

    def _expressions(self, tokens: Tokens) -> list[Node] | None:
        if not tokens:
            return []
        padding = b"\n" * (self._line(tokens[0]) - 1)
        root = parse("rust", b"%bconst _: T = f(%b);" % (padding, self._span(tokens)))
        return None if root.has_error else convert(root).kids[0].kids[1].args

    def _attribute(self, at: Raw, text: bytes) -> list[Node]:
        found = convert(parse("rust", text + b" fn f() {}")).kids[-1].kids[2:]
        return [Node(mark.kind, mark.text, line=self._line(at)) for mark in found]

    def _span(self, tokens: Tokens) -> bytes:
        return self._source[tokens[0].start_byte : tokens[-1].end_byte]

    def _line(self, token: Raw) -> int:
        return self._lines_above + token.start_point[0] + 1


def _with_its_result(body: Node) -> list[Node]:
    """Return a body's statements. A comparison at its end is what a property claims."""
    statements = list(body.kids)
    if statements and statements[-1].kind == "op":
        last = statements.pop()
        statements.append(Node("assert", "", [last], last.line))
    return statements


def _quoted(tokens: Tokens) -> list[Node]:
    """Return tokens that are no expression, without their layout."""
    found = []
    for token in _without_comments(tokens):
        text = _text(token).decode(errors="replace")
        if token.type == "token_tree":
            inside = _quoted(token.children[1:-1])
            found += [Node("list", "tuple", inside)] if inside else []
        elif token.type == "identifier":
            found.append(name(text))
        elif text != ",":
            found.append(lit(text))
    return found


def _without_comments(tokens: Tokens) -> list[Raw]:
    return [t for t in tokens if t.type not in (*_COMMENTS, "empty_statement")]


def _text(token: Raw) -> bytes:
    return token.text or b""
