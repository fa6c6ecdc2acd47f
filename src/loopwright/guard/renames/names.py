"""Write new names into an old file, at the places where the change itself did.

A word that was renamed may also be another thing's name, such as a dictionary's `get`. So each
place takes the spelling that the new code has amid the same tokens.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from loopwright.guard.renames.tokens import Code, Token

# How many tokens to each side must agree, from the surest match down.
_REACHES = (12, 4, 2, 1)
Names = Mapping[str, set[str]]
Context = tuple[str, ...]


class Spellings:
    """How some new files spell each renamed name, by the tokens around it."""

    def __init__(self, files: Iterable[Code], names: Names) -> None:
        self.by_context: dict[Context, list[str]] = defaultdict(list)
        self.words: set[str] = set()
        for code in files:
            for token, contexts in _places(code, names):
                self.words.add(token.text)
                for context in contexts:
                    self.by_context[context].append(token.text)


def respelled(old: Code, names: Names, guides: list[Spellings]) -> Iterator[tuple[Token, str]]:
    """Yield each token that takes a new name, and that name. The first guide is the surest."""
    variables = {(token.function, token.text) for token in old.tokens if token.use == "variable"}
    seen: Counter[Context] = Counter()
    for token, contexts in _places(old, names):
        spelling = _spelling_amid(contexts, seen, guides)
        seen.update(contexts)
        heirs = names.get(token.text, set())
        if spelling is None and token.text not in guides[0].words:
            spelling = min(heirs & guides[-1].words, default=None)
        if spelling is None or spelling not in heirs:
            continue
        is_taken = (token.function, spelling) in variables or (0, spelling) in variables
        if not (token.use == "variable" and is_taken):
            yield token, spelling


def _spelling_amid(
    contexts: list[Context], seen: Counter[Context], guides: list[Spellings]
) -> str | None:
    for context in contexts:
        for guide in guides:
            if spellings := guide.by_context.get(context):
                return spellings[min(seen[context], len(spellings) - 1)]
    return None


def _places(code: Code, names: Names) -> Iterator[tuple[Token, list[Context]]]:
    """Yield each token that has an old or a new name, with its contexts from the widest down."""
    families: dict[str, str] = {}
    for old, heirs in sorted(names.items()):
        family = next((families[name] for name in sorted({old, *heirs}) if name in families), old)
        families |= dict.fromkeys([old, *heirs], family)
    texts = [families.get(token.text, token.text) for token in code.tokens]
    for index, token in enumerate(code.tokens):
        if token.use != "fixed" and token.text in families:
            spans = (texts[max(0, index - reach) : index + reach + 1] for reach in _REACHES)
            yield token, [(texts[index], *span) for span in spans]
