"""What a change renamed and moved."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

_WORD = re.compile(r"[^\W\d][\w$]*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
# An import may add or drop these and still mean the same file.
_FILLERS = frozenset({"crate", "super", "self", "index", "js", "mjs", "cjs", "ts"})


class Move(NamedTuple):
    """A definition that went from one file to another. With no name, all of the file went."""

    old_path: str
    new_path: str
    # The name that it has now.
    name: str = ""

    def explains(self, old: str, new: str) -> bool:
        """Whether two ways to name a module differ only as the two paths do."""
        was = words_in(old) - _FILLERS
        now = words_in(new) - _FILLERS
        return was - now <= words_in(self.old_path) and now - was <= words_in(self.new_path)

    def redirects(self, old: str, new: str, member: str = "") -> bool:
        """Whether what was imported from the module `old` is in `new` through this move."""
        if self.name:
            return self.name == member and self.explains(old, new)
        words = words_in(f"{old} {new} {member}")
        is_named = any(_module_of(path) <= words for path in (self.old_path, self.new_path))
        return is_named and self.explains(old, new)


@dataclass
class Renames:
    # What stands in the place of each old name. Two classes may rename one method differently.
    names: dict[str, set[str]] = field(default_factory=dict)
    # The part of `names` that is about files, folders and packages.
    modules: dict[str, set[str]] = field(default_factory=dict)
    # Renames of the source's that no test may follow, as that would change what it asks.
    refused: dict[str, set[str]] = field(default_factory=dict)
    moves: list[Move] = field(default_factory=list)
    # The new path of each file that moved whole.
    paths: dict[str, str] = field(default_factory=dict)
    # The new name of each test or suite that is called after something that was renamed.
    tests: dict[str, str] = field(default_factory=dict)

    def neutral(self, text: str) -> str:
        """Return a form that is equal for `test_total` and `TestSum`, if `total` is now `sum`."""
        plain = _plain(text)
        if not self._old_phrases:
            return plain
        return self._phrase.sub(lambda found: self._old_phrases[found[0]], plain)

    @cached_property
    def _old_phrases(self) -> dict[str, str]:
        phrases: dict[str, str] = {}
        for old, heirs in sorted(self.names.items()):
            family = [_plain(name) for name in (old, *sorted(heirs))]
            first = next((phrases[name] for name in family if name in phrases), family[0])
            phrases |= dict.fromkeys(filter(None, family), first)
        return phrases

    @cached_property
    def _phrase(self) -> re.Pattern[str]:
        longest_first = sorted(self._old_phrases, key=len, reverse=True)
        return re.compile(rf"\b(?:{'|'.join(map(re.escape, longest_first))})\b")


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def stem_of(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _module_of(path: str) -> set[str]:
    """Return the words by which an import names the file."""
    if path.endswith(".go") or stem_of(path) in ("__init__", "index", "mod"):
        return words_in(stem_of(posixpath.dirname(path)))
    return words_in(stem_of(path))


def _plain(text: str) -> str:
    return " ".join(_PART.findall(text)).lower()
