"""Source lines as HTML, in which nothing is invisible."""

import os
from functools import lru_cache

from markupsafe import Markup, escape
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name

from loopwright.formats.text import visible

MAX_WIDTH, MAX_SNIPPET = 2000, 20_000
# Lexers are regular expressions, and some take minutes over a minified line.
MAX_LEXED_WIDTH = 400
_CLASSES = [
    (token.Comment, "c"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Name.Builtin, "n"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Tag, "k"),
]


def highlighted(path: str, lines: list[str]) -> list[Markup]:
    """One for each line."""
    return _marked_up(_lexer(os.path.basename(path)), lines)


@lru_cache(maxsize=200)
def snippet(code: str, language: str) -> Markup:
    lines = code[:MAX_SNIPPET].split("\n") + (["…"] if len(code) > MAX_SNIPPET else [])
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ValueError:
        lexer = None
    return Markup("\n").join(_marked_up(lexer, lines))


def _marked_up(lexer: Lexer | None, lines: list[str]) -> list[Markup]:
    texts = [_visible(line) for line in lines]
    if lexer is None or max(map(len, texts), default=0) > MAX_LEXED_WIDTH:
        return [escape(text) for text in texts]
    found = [""]
    seen = ""
    source = "\n".join(texts) + "\n"
    for kind, value in lexer.get_tokens(source):
        seen += value
        name = next(
            (name for parent, name in _CLASSES if token.is_token_subtype(kind, parent)), None
        )
        for n, part in enumerate(value.split("\n")):
            if n > 0:
                found += [""]
            found[-1] += (
                f'<span class="{name}">{escape(part)}</span>'
                if name and part
                else str(escape(part))
            )
    if seen != source:  # a lexer must not lose or change what is under review
        return [escape(text) for text in texts]
    return [Markup(line) for line in found[: len(texts)]]


def _visible(line: str) -> str:
    rest = f" … {len(line) - MAX_WIDTH:,} more characters" if len(line) > MAX_WIDTH else ""
    return visible(line[:MAX_WIDTH].removesuffix("\r")) + rest


@lru_cache(maxsize=1000)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name) if name else None
    return found(stripnl=False) if found else None
