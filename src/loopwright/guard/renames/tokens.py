"""Split a file into tokens, and tell the names in it from the values."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from loopwright.guard.code.syntax import parse
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.renames.definitions import text_of

# A `variable` stands alone. A `label` is a member, a keyword, or a name in a comment or a
# reference. A `title` is the string that names a test or a suite. What is `fixed` is never renamed.
Use = Literal["variable", "label", "title", "fixed"]

_STRINGS = ("string", "interpreted_string_literal", "raw_string_literal", "string_literal")
_FUNCTIONS = ("function_definition", "function_declaration", "function_item", "arrow_function")
_FUNCTIONS_AND_METHODS = (*_FUNCTIONS, "function_expression", "method_declaration")
# The first string that these are given names a module or a member, and is no value.
_TAKES_A_MODULE = re.compile(
    r"(require|import|(jest|vi)\.(mock|doMock|unmock|\w+Actual|\w+Mock)|require\.resolve"
    r"|(\w+\.)*(import_module|importorskip|mock\.module|unstable_mockModule)|proxyquire)"
)
_TAKES_A_MEMBER = re.compile(
    r"(\w+\.)*(patch\.(object|dict|multiple)|(set|get|has|del)attr|spyOn|spy|stub|mock\.method)"
    r"|((unittest\.)?mock\.|\w*mocker\.)?patch"
)
_TAKES_A_TITLE = re.compile(r"(it|test|describe|suite|context|specify)(\.\w+)*|t\.Run")
_TAKES_A_MESSAGE = re.compile(r"t\.(Error|Fatal|Log)f?")
# What these start with belongs to a test library or to the language, whatever the source defines.
_NOT_THE_SOURCES = re.compile(
    r"(assert|require|pytest|unittest|jest|vi|math|Math|strings|Object|JSON)\.|expect[(.]|approx$"
    r"|self\.(assert|fail|skip)\w*$|.*\.should\.|(it|test|describe)\.(each|for|only|skip\w*)$"
    r"|t\.(Error|Fatal|Fail|Skip|Log|is|not|true|false|ok|equal|same|deepEqual|throws)\w*$"
)
_LIBRARY_NAMES = ("assert", "assert_eq", "assert_ne", "expect", "test", "it", "describe")
_IN_TEXT = re.compile(rb"""("[^"\n]*")|([A-Za-z_$][\w$]*)|::|\S""")
_IN_A_DOCTEST = re.compile(rb"""("[^"\n]*"|'[^'\n]*')|([A-Za-z_]\w*)|\S""")
_IN_A_PATH = re.compile(rb"()([A-Za-z_$][\w$]*)|\S")
_PROMPTED = re.compile(rb"^\s*(?:>>>|\.\.\.) .*", re.MULTILINE)


class Token(NamedTuple):
    start: int
    end: int
    text: str
    use: Use
    # Where the function around it starts, or 0.
    function: int = 0


class Reference(NamedTuple):
    """A module's name in an import, or the target of a mock."""

    start: int
    end: int
    text: str
    # What takes it: `import`, or a function such as `patch`.
    taker: str


class Code:
    """The tokens and the references of one file."""

    def __init__(self, path: str, source: bytes) -> None:
        self.path = path
        self.source = source
        self.grammar = grammar_of(path)
        self.tokens: list[Token] = []
        self.references: list[Reference] = []
        if self.grammar is None:
            self.tokens += self._words(_IN_A_PATH, 0, len(source))
            return
        stack = [(parse(self.grammar, source), 0)]
        while stack:
            node, function = stack.pop()
            if self._read(node, function):
                continue
            if node.type in _FUNCTIONS_AND_METHODS:
                function = node.start_byte + 1
            stack += [(child, function) for child in reversed(node.children)]

    def _read(self, node: Node, function: int) -> bool:
        """Take in a node, or return False if its children are to be taken in."""
        if node.type.endswith("comment"):
            # Go compares an example's output with a comment.
            if self.grammar != "go":
                self.tokens += self._words(_IN_TEXT, node.start_byte, node.end_byte)
            return True
        if node.type in _STRINGS and node.is_named and self._read_string(node):
            return True
        if node.type == "dotted_name" and _is_imported_whole(node):
            self._refer(node.start_byte, node.end_byte, "import")
        if node.child_count:
            return False
        use = self._use_of(node) if node.type.endswith(("identifier", "_pattern")) else "fixed"
        self.tokens.append(Token(node.start_byte, node.end_byte, text_of(node), use, function))
        return True

    def _use_of(self, name: Node) -> Use:
        parent = name.parent
        if parent is None or text_of(name) in _LIBRARY_NAMES:
            return "fixed"
        if text_of(name.prev_sibling) in (".", "?.", "::"):
            return "fixed" if _NOT_THE_SOURCES.match(text_of(parent)) else "label"
        if parent.type == "keyword_argument" and parent.children[0] == name:
            callee = _callee(parent.parent)
            # The keywords of `format` belong to its template, which is a value.
            is_foreign = callee.endswith(".format") or _NOT_THE_SOURCES.match(callee)
            return "fixed" if is_foreign else "label"
        is_a_key = self.grammar != "python" and self.source.startswith(b":", name.end_byte)
        if is_a_key or name.type in ("property_identifier", "field_identifier"):
            return "label"
        return "variable"

    def _read_string(self, node: Node) -> bool:
        """Take in a string that holds names. Return False for one that is a value."""
        parent = node.parent
        if parent is None or node.child_count < 3:
            return False
        start = node.children[0].end_byte
        end = node.children[-1].start_byte
        if parent.type == "expression_statement" and self.grammar == "python":
            for line in _PROMPTED.finditer(self.source, start, end):
                self.tokens += self._words(_IN_A_DOCTEST, *line.span())
            return True
        taker = _taker_of(node, parent)
        if _TAKES_A_TITLE.fullmatch(taker):
            self.tokens.append(Token(start, end, self._text(start, end), "title"))
            return True
        if _TAKES_A_MESSAGE.fullmatch(taker) and self.grammar == "go":
            self.tokens += self._words(_IN_A_PATH, start, end)
            return True
        if _TAKES_A_MODULE.fullmatch(taker) or _TAKES_A_MEMBER.fullmatch(taker):
            self.tokens += self._words(_IN_A_PATH, start, end)
            self._refer(start, end, taker)
            return True
        return False

    def _refer(self, start: int, end: int, taker: str) -> None:
        self.references.append(Reference(start, end, self._text(start, end), taker))

    def _words(self, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[Token]:
        for found in pattern.finditer(self.source, start, end):
            is_a_name = found[2] and found[2].decode() not in _LIBRARY_NAMES
            yield Token(*found.span(), self._text(*found.span()), "label" if is_a_name else "fixed")

    def _text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")


def _is_imported_whole(name: Node) -> bool:
    parent = name.parent
    if parent is not None and parent.type == "aliased_import":
        parent = parent.parent
    return parent is not None and parent.type == "import_statement"


def _taker_of(string: Node, parent: Node) -> str:
    """Return the import or the function that takes this as its first string, or ""."""
    if parent.type in ("import_statement", "export_statement", "import_spec"):
        return "import"
    if parent.type == "list" and text_of(parent.prev_named_sibling) == "__all__":
        return "getattr"
    if parent.type not in ("argument_list", "arguments"):
        return ""
    first = parent.named_children[0]
    if first == string:
        return _callee(parent)
    is_second = parent.named_children[1] == string and first.type not in _STRINGS
    takes_an_owner = is_second and _TAKES_A_MEMBER.fullmatch(_callee(parent))
    return _callee(parent) if takes_an_owner and not _callee(parent).endswith("patch") else ""


def _callee(arguments: Node | None) -> str:
    call = arguments.parent if arguments else None
    return text_of(call.child_by_field_name("function")) if call else ""


def spliced(source: bytes, edits: Iterable[tuple[int, int, str]]) -> bytes:
    """Return the source with each span replaced by its text. Of two that overlap, one is made."""
    parts = []
    done = 0
    for start, end, text in sorted(edits):
        if start >= done:
            parts += [source[done:start], text.encode()]
            done = end
    return b"".join([*parts, source[done:]])
