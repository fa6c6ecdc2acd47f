"""The only shell parser: it reads a script as a flat list of commands, with tree-sitter-bash.

The syntax tree decides what is a word, a quotation, a comment or a here-document. Commands are then
split at the operators, in the order of the text, because the grammar nests pipes and redirections
differently from the shell, and sometimes joins a line to the one before it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# The grammar needs quadratic time and memory for a long run of pipes or brackets.
MAX_SCRIPT_LENGTH = 100_000
MAX_PIPES_AND_BRACKETS = 2000
MAX_LINE_LENGTH = 5000

_RESERVED_WORDS = {
    *("if", "then", "elif", "else", "fi", "for", "select", "while", "until", "do", "done"),
    *("case", "esac", "function", "!", "{", "}"),
}
# Each way to end a command, and the one of five operators that it amounts to.
_OPERATORS = {"&&": "&&", "||": "||", "&": "&", "|": "|", "|&": "|"}
_OPERATORS |= dict.fromkeys([";", ";;", ";&", ";;&"], ";")
_REDIRECTIONS = {"<", ">", ">>", ">|", "&>", "&>>", "<&", ">&", "<<", "<<-", "<<<"}

# Types of node.
_HOLDS_A_SCRIPT = {"command_substitution", "process_substitution", "array"}
_ONE_WORD = {"string", "expansion", "simple_expansion", "arithmetic_expansion", *_HOLDS_A_SCRIPT}
_EXPRESSIONS = {"binary_expression", "parenthesized_expression", "c_style_for_statement"}
_SKIPPED = {"comment", "heredoc_body", "heredoc_end"}


@dataclass
class SimpleCommand:
    """One command and what surrounds it. A lone `fi` or `}` is one too, with no words."""

    # Its assignments, program and arguments, unquoted. Variables are left as they are written.
    words: list[str] = field(default_factory=list)
    # The reserved words and brackets before it, such as `then`, `!` or `(`. A `)` here is the end
    # of a `case` pattern or of a function's name.
    keywords: list[str] = field(default_factory=list)
    # How many subshells end with it.
    closed_subshells: int = 0
    # What follows it: `&&`, `||`, `|`, `&`, or `;`, which stands for a line's end too.
    operator: str = ";"
    heredoc: str = ""
    # All of it on one line, without quotes or the operator.
    text: str = ""


class _Token(NamedTuple):
    kind: Literal["word", "operator", "redirection", "bracket", "header_end", "heredoc"]
    text: str
    # Nothing separates it from the token before.
    is_attached: bool = False
    is_quoted: bool = False
    # The scripts that it holds, as in `$(...)`.
    scripts: tuple[str, ...] = ()


def parse(script: str) -> list[SimpleCommand]:
    """Return the script's commands in order. A substitution stays a word of its command."""
    commands = []
    pending: list[_Token] = []
    for token in _tokens(script):
        if token.kind != "operator":
            pending.append(token)
        elif pending:
            commands.append(_command(pending, token.text))
            pending = []
    return commands


def all_words(script: str) -> list[str]:
    """Return every word, unquoted, with those of redirections, substitutions and here-documents."""
    words = []
    scripts = [script]
    while scripts:
        for token in _tokens(scripts.pop()):
            scripts.extend(token.scripts)
            if token.kind == "word":
                words.append(token.text)
    return words


def is_valid(script: str) -> bool:
    """Return whether the script can be parsed as a whole, with no syntax error."""
    return _valid_tree(_encoded(script)) is not None


def _command(tokens: list[_Token], operator: str) -> SimpleCommand:
    command = SimpleCommand(operator=operator, text=_text(tokens))
    is_redirected = False
    for token in tokens:
        if token.kind == "heredoc":
            command.heredoc = token.text
        elif token.kind == "redirection":
            is_redirected = True
        elif is_redirected:
            is_redirected = False
        elif token.kind == "header_end":
            command.words.clear()
            command.keywords.append(")")
        elif token.kind == "bracket" and token.text == ")":
            command.closed_subshells += 1
        elif token.kind == "bracket" or (_is_reserved(token) and not command.words):
            command.keywords.append(token.text)
        else:
            command.words.append(token.text)
    return command


def _is_reserved(token: _Token) -> bool:
    return token.text in _RESERVED_WORDS and not token.is_quoted


def _text(tokens: list[_Token]) -> str:
    parts: list[str] = []
    for token in tokens:
        if token.kind == "heredoc":
            continue
        if parts and not token.is_attached:
            parts.append(" ")
        parts.append(token.text)
    return "".join(parts)


def _tokens(script: str) -> Iterator[_Token]:
    """Yield the script's tokens. The last is always an operator."""
    source = _encoded(script)
    root = _valid_tree(source)
    if root is not None:
        yield from _whole_words(_pieces(root, source))
        return
    # Line by line, so that one open quote or one line of another language hides no other line.
    for line in source.replace(b"\\\n", b" ").split(b"\n"):
        line = line[:MAX_LINE_LENGTH]
        yield from _whole_words(_pieces(_tree(line), line))


def _whole_words(pieces: Iterator[_Token]) -> list[_Token]:
    """Join the parts of words such as `--name="a b"`."""
    tokens: list[_Token] = []
    for piece in pieces:
        if piece.kind == "word" and piece.is_attached and tokens and tokens[-1].kind == "word":
            start = tokens[-1]
            tokens[-1] = start._replace(
                text=start.text + piece.text,
                is_quoted=start.is_quoted or piece.is_quoted,
                scripts=start.scripts + piece.scripts,
            )
        else:
            tokens.append(piece)
    return tokens


def _pieces(root: "Node", source: bytes) -> Iterator[_Token]:
    """Yield a token for each leaf of the tree, and an operator for each line's end."""
    position = 0
    for node, parent in _leaves(root):
        # The grammar counts the line break before `\word` as part of that word.
        written = source[node.start_byte : node.end_byte].lstrip(b"\n")
        start = node.end_byte - len(written)
        gap = source[position:start].replace(b"\\\n", b"")
        position = node.end_byte
        if b"\n" in gap:
            yield _Token("operator", ";")
        if node.type not in _SKIPPED:
            yield _token(node, parent, _decoded(written))._replace(is_attached=not gap)
        if node.type == "heredoc_start":
            yield _heredoc(parent)
    yield _Token("operator", ";")


def _leaves(root: "Node") -> Iterator[tuple["Node", "Node"]]:
    """Yield each leaf with its parent. A quotation or an expansion counts as one leaf."""
    # Not recursive, as the tree is as deep as the longest `a && b && ...` is long.
    stack = [(child, root) for child in reversed(root.children)]
    while stack:
        node, parent = stack.pop()
        if node.children and node.type not in _ONE_WORD and node.type not in _SKIPPED:
            stack.extend((child, node) for child in reversed(node.children))
        elif node.end_byte > node.start_byte:
            yield node, parent


def _token(node: "Node", parent: "Node", written: str) -> _Token:
    if node.type == ")" and parent.type in ("case_item", "function_definition"):
        return _Token("header_end", written)
    if _is_part_of_a_header_or_test(node, parent):
        return _Token("word", written)
    if node.type in _OPERATORS:
        return _Token("operator", _OPERATORS[node.type])
    if node.type in _REDIRECTIONS or node.type == "file_descriptor":
        return _Token("redirection", written)
    if node.type in ("(", ")", "((", "))"):
        return _Token("bracket", written)
    text = _unquoted(node.type, written)
    return _Token("word", text, is_quoted=text != written, scripts=tuple(_scripts_in(node)))


def _is_part_of_a_header_or_test(node: "Node", parent: "Node") -> bool:
    """Return whether a sign has another meaning here, as in `a|b)`, `f()` or `[[ a && b ]]`."""
    if node.is_named:
        return False
    if parent.type == "case_item":
        return node.type in ("(", "|")
    return parent.type == "function_definition" or parent.type in _EXPRESSIONS


def _unquoted(node_type: str, written: str) -> str:
    if node_type == "raw_string":
        return written[1:-1]
    if node_type == "ansi_c_string":
        return written[2:-1]
    if node_type == "string":
        inside = written[1:].removesuffix('"').replace("\\\n", "")
        return re.sub(r'\\([$`"\\])', r"\1", inside)
    if node_type == "word":
        return re.sub(r"\\(.)", r"\1", written)
    return written


def _scripts_in(word: "Node") -> Iterator[str]:
    """Yield what is inside each outermost substitution or array of a word."""
    stack = [word]
    while stack:
        node = stack.pop()
        if node.type in _HOLDS_A_SCRIPT:
            opening = _decoded(node.children[0].text)
            yield _decoded(node.text)[len(opening) : -1]
        else:
            stack.extend(node.children)


def _heredoc(redirection: "Node") -> _Token:
    bodies = [_decoded(node.text) for node in redirection.children if node.type == "heredoc_body"]
    return _Token("heredoc", "".join(bodies), scripts=tuple(bodies))


def _valid_tree(source: bytes) -> "Node | None":
    if len(source) > MAX_SCRIPT_LENGTH:
        return None
    if source.count(b"|") + source.count(b"(") > MAX_PIPES_AND_BRACKETS:
        return None
    root = _tree(source)
    if root.has_error:
        return None
    return root


def _tree(source: bytes) -> "Node":
    # Imported on first use, so that commands that parse nothing start sooner.
    from tree_sitter import Parser

    return Parser(_language()).parse(source).root_node


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _encoded(text: str) -> bytes:
    # A command-line argument or a JSON string can hold half a character.
    return text.encode(errors="replace")


def _decoded(source: bytes | None) -> str:
    return (source or b"").decode(errors="replace")
