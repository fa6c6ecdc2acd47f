"""Turn a page into HTML. Whatever a person or an agent wrote comes out as text."""

import re
import time
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args

import jinja2
import msgspec
from markupsafe import Markup, escape

from loopwright.board.pages.lanes import mark_of, word_for
from loopwright.board.pages.stubs import stubs
from loopwright.board.words import page_words
from loopwright.core.outcome import outcome
from loopwright.core.plan import Criterion, PieceSpec
from loopwright.formats import amounts, numbers, text
from loopwright.views import attempts, metrics, plan
from loopwright.views.events import Mark
from loopwright.views.findings import fate_of

STATIC = Path(__file__).with_name("static")
MAX_MARKDOWN = 20_000
MAX_NOTE = 200_000
# `[[note#heading|label]]`, or `[label](target)`.
_LINK = re.compile(
    r"\[\[(?P<note>[^\[\]|#\n]+)(?:#[^\[\]|\n]*)?(?:\|(?P<alias>[^\[\]\n]+))?\]\]"
    r"|\[(?P<label>[^\[\]\n]+)\]\((?P<target>[^\s()]+)\)"
)
_ICON = Markup('<svg class="icon" data-mark="{0}" aria-hidden="true"><use href="#i-{0}"/></svg>')


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)


def compile_templates() -> None:
    for name in environment().list_templates():
        environment().get_template(name)


@cache
def environment() -> jinja2.Environment:
    sources = Path(__file__).with_name("templates").iterdir()
    found = jinja2.Environment(
        loader=jinja2.DictLoader({file.name: file.read_text(encoding="utf-8") for file in sources}),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters |= {
        "tokens": lambda n: "unknown" if n is None else amounts.show_tokens(n),
        "dollars": lambda n: "unknown" if n is None else amounts.show_dollars(n),
        "seconds": lambda n: amounts.show_seconds(round(n) if n >= 10 else n),
        "budget": plan.budget_text,
        "other_commands": plan.other_commands,
        "roles": plan.roles_text,
        "number": numbers.show_number,
        "aim": metrics.aim_text,
        "target": metrics.target_text,
        "whose": attempts.name_of,
        "agent": attempts.agent_of,
        "fate": attempts.fate_text,
        "number_of": attempts.number_of,
        "key": attempts.label_of,
        "visible": text.visible,
        "date": lambda at: time.strftime("%Y-%m-%d at %H:%M %Z", time.localtime(at)),
        "one_line": text.one_line,
        "headline": text.title,
        "stubs": lambda criteria, width: stubs([one.id for one in criteria], width),
        "some": text.join_truncated,
        "moment": moment,
        "markdown": markdown,
        "ticked": ticked,
        "linked_markdown": linked_markdown,
        "page_words": page_words,
        "sentence": sentence,
        "json": lambda value: msgspec.json.encode(value).decode().translate(_JSON_ESCAPES),
    }
    found.globals |= {
        "icons": {mark: _ICON.format(mark) for mark in (*get_args(Mark), "loop")},
        "word_for": word_for,
        "figure": metrics.figure,
        "race_text": plan.race_text,
        "attempts_made": attempts.number_made,
        "mark_of": mark_of,
        "outcome": outcome,
        "fate_of": fate_of,
        "blank": {"criterion": Criterion(""), "piece": PieceSpec("")},
    }
    return found


# What `_printable` would drop from JSON that a page must send back as it was.
_JSON_ESCAPES = {
    code: f"\\u{code:04x}"
    for code in (*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
}


def _printable(value: object) -> object:
    """Escaping leaves in colour codes, and the marks that reverse the direction of text."""
    if type(value) is str and not value.isprintable():
        return text.strip_controls(value)
    return "" if value is None else value


def moment(at: float, precise: bool = False) -> Markup:
    """Return a `<time>` element in the server's time zone. A browser puts it in its own."""
    clock = "%H:%M:%S" if precise else "%H:%M"
    today = time.localtime(at)[:3] == time.localtime()[:3]
    shown = time.strftime(clock if today else f"%b %d, {clock}", time.localtime(at))
    exact = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
    attribute = " data-precise" if precise else ""
    return Markup('<time datetime="{}"{}>{}</time>').format(exact, attribute, shown)


def ticked(sentence: str) -> Markup:
    """Our own messages put code in backticks."""
    return Markup(
        re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text.strip_controls(sentence))))
    )


@lru_cache(maxsize=512)
def markdown(source: str) -> Markup:
    """Lists, code, tables and emphasis. HTML, links and images are never parsed, so stay text."""
    cut = "\n\n…" if len(source) > MAX_MARKDOWN else ""
    return Markup(_parser().render(text.strip_controls(source[:MAX_MARKDOWN]) + cut))


def sentence(said: str) -> str:
    """Return it with a capital first letter, and the rest as it is."""
    return said[:1].upper() + said[1:]


def linked_markdown(source: str, address_of: Callable[[str], str | None]) -> Markup:
    """Like `markdown`, but with a link wherever `address_of` knows the target.

    It gives an address on the board; or "" to show only the label, or None to leave it all text.
    """
    cut = "\n\n…" if len(source) > MAX_NOTE else ""
    whole = text.strip_controls(source[:MAX_NOTE]) + cut
    return Markup(_parser().render(whole, {"address_of": address_of}))


def _known_link(state: Any, silent: bool) -> bool:
    """A rule of markdown-it. No address that the text holds ever reaches the page as one."""
    address_of = state.env.get("address_of")
    found = _LINK.match(state.src, state.pos, state.posMax) if address_of else None
    if found is None:
        return False
    address = address_of(found["target"] or f"{found['note'].strip()}.md")
    if address is None:
        return False
    state.pos = found.end()
    if silent:
        return True
    label = found["label"] or found["alias"] or found["note"]
    if address:
        state.push("link_open", "a", 1).attrSet("href", address)
    if label.startswith("`") and label.endswith("`"):
        state.push("code_inline", "code", 0).content = label.strip("` ")
    else:
        state.push("text", "", 0).content = label
    if address:
        state.push("link_close", "a", -1)
    return True


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

    def emphasis(_: object, tokens: Sequence[Token], index: int, *rest: object) -> str:
        token = tokens[index]
        if "_" in token.markup:  # as in __init__.py
            return token.markup
        return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"

    def block(_: object, tokens: Sequence[Token], index: int, *rest: object) -> str:
        return f"<pre>{escape(tokens[index].content)}</pre>"

    parser = MarkdownIt("zero", {"breaks": True})
    parser.enable(["backticks", "code", "emphasis", "fence", "heading", "list", "newline", "table"])
    parser.inline.ruler.push("known_link", _known_link)
    fixed = {
        "heading_open": "<p><b>",
        "heading_close": "</b></p>",
        "th_open": "<th>",
        "td_open": "<td>",
    }
    for name, tag in fixed.items():  # no heading of the page's own, and no inline style
        parser.add_render_rule(name, lambda *_, tag=tag: tag)
    for name in ("em_open", "em_close", "strong_open", "strong_close"):
        parser.add_render_rule(name, emphasis)
    for name in ("fence", "code_block"):
        parser.add_render_rule(name, block)
    return parser
