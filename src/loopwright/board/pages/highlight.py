"""Source lines as HTML, in which nothing is invisible."""

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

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


# A stretch of a line, after the class that colours it.
Span = tuple[str, str]


def spans_of(path: str, lines: Sequence[str]) -> list[list[Span]]:
    """Return the spans of each line."""
    name = os.path.basename(path)
    suffix = os.path.splitext(name)[1]
    # Finding a lexer is slow, and a change has far fewer suffixes than names.
    return _spans(_lexer(name if suffix in ("", ".txt") else f"any{suffix}"), lines)


def marked_up(spans: list[Span], changed: Sequence[range] = ()) -> Markup:
    """Return one line. The characters at the places in `changed` are marked."""
    edges = sorted({edge for places in changed for edge in (places.start, places.stop)})
    html = ""
    start = 0
    for name, text in spans:
        cuts = [start, *(edge for edge in edges if start < edge < start + len(text))]
        for first, last in pairwise([*cuts, start + len(text)]):
            part = str(escape(text[first - start : last - start]))
            if name:
                part = f'<span class="{name}">{part}</span>'
            html += f"<mark>{part}</mark>" if any(first in one for one in changed) else part
        start += len(text)
    return Markup(html.replace("</mark><mark>", ""))


@lru_cache(maxsize=200)
def snippet(code: str, language: str) -> Markup:
    lines = code[:MAX_SNIPPET].split("\n") + (["…"] if len(code) > MAX_SNIPPET else [])
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ValueError:
        lexer = None
    return Markup("\n").join(map(marked_up, _spans(lexer, lines)))


def _spans(lexer: Lexer | None, lines: Sequence[str]) -> list[list[Span]]:
    texts = [_visible(line) for line in lines]
    found: list[list[Span]] = [[]]
    source = "".join(f"{text}\n" if len(text) <= MAX_LEXED_WIDTH else "\n" for text in texts)
    for kind, value in lexer.get_tokens(source) if lexer else ():
        for n, part in enumerate(value.split("\n")):
            if n > 0:
                found.append([])
            if part:
                found[-1].append((_class_of(kind), part))
    found += [[]] * len(texts)
    # A lexer must not lose or change what is under review.
    return [
        spans if "".join(part for _, part in spans) == text else [("", text)]
        for text, spans in zip(texts, found, strict=False)
    ]


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    return next((name for parent, name in _CLASSES if kind[: len(parent)] == parent), "")


def _visible(line: str) -> str:
    rest = f" … {len(line) - MAX_WIDTH:,} more characters" if len(line) > MAX_WIDTH else ""
    return visible(line[:MAX_WIDTH].removesuffix("\r")) + rest


@lru_cache(maxsize=1000)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name) if name else None
    return found(stripnl=False) if found else None
