"""Read renames off the source: a definition is gone, and a new one stands in its place.

Tests have no say in this, so a test cannot make one name stand for another.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from loopwright.git.call import split
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.renames import files
from loopwright.guard.renames.definitions import Definition, definitions_in
from loopwright.guard.renames.mapping import Move, Renames, stem_of, words_in

# How alike two functions or types must be, where one is not in the very place of the other.
MIN_LIKENESS = 0.7
MAX_PAIRS = 40_000
_PACKAGE_NAME = {
    "Cargo.toml": r'^name\s*=\s*"([^"]+)"',
    "go.mod": r"^module\s+(\S+)",
    "package.json": r'^\s*\{?\s*"name"\s*:\s*"([^"]+)"',
}
_GO_PACKAGE = re.compile(r"^package (\w+)", re.MULTILINE)
# A file, and the types and functions around a definition in it.
Scope = tuple[str, tuple[str, ...]]
ByName = dict[tuple[Scope, str], Definition]


def infer_renames(change: TreeDiff, tests: list[Edit]) -> Renames:
    """Return the source's renames and moves. `tests` are the changed files that hold tests."""
    sources = [edit for edit in change.of_role("source") if grammar_of(edit.path)]
    moved = files.moved_files(sources)
    folders = files.moved_folders(change, moved)
    renames = Renames(paths=files.carried_along(change, folders) | moved)
    renames.moves += [Move(old, new) for old, new in moved.items()]
    renames.moves += _renamed_packages(change)
    whole = _whole_modules(moved, folders)
    modules = [
        *files.module_names(moved),
        *files.module_names(folders),
        *_package_words(change, sources, whole),
    ]
    for was, now in modules:
        if not _are_neighbours(change, was, now):
            renames.modules.setdefault(was, set()).add(now)
            renames.names.setdefault(was, set()).add(now)
    pairing = _Pairing(sources, whole)
    pairs = pairing.pairs()
    renamed = [(old, new) for old, new in pairs if old.name != new.name]
    in_tests = words_in(" ".join(edit.new_text for edit in tests))
    both_remain = _both_remain(change, [pair for pair in renamed if pair[1].name in in_tests])
    for old, new in renamed:
        has_another_value = old.kind == "constant" and not pairing.same_value(old, new)
        is_refused = has_another_value or (old.name, new.name) in both_remain
        names = renames.refused if is_refused else renames.names
        names.setdefault(old.name, set()).add(new.name)
    for old, new in pairs:
        if not old.scope and _is_elsewhere(whole.get(old.path, old.path), new.path):
            renames.moves.append(Move(whole.get(old.path, old.path), new.path, new.name))
    # A file that is gone went, as a whole, wherever its definitions did.
    merged = (move for move in renames.moves if move.name and not change.new.id_of(move.old_path))
    wholes = [move._replace(name="") for move in merged]
    renames.moves = list(dict.fromkeys(renames.moves + wholes))
    return renames


def _whole_modules(moved: dict[str, str], folders: dict[str, str]) -> dict[str, str]:
    """Leave out each Go file that left its package behind: its definitions moved one by one."""
    return {
        old: new
        for old, new in moved.items()
        if not old.endswith(".go")
        or posixpath.dirname(old) in folders
        or posixpath.dirname(old) == posixpath.dirname(new)
    }


def _is_elsewhere(old: str, new: str) -> bool:
    """Whether two files are different modules."""
    if old.endswith(".go"):
        return posixpath.dirname(old) != posixpath.dirname(new)
    return old != new


def _are_neighbours(change: TreeDiff, old: str, new: str) -> bool:
    """Whether some folder of the new source holds modules of both names."""
    folders = []
    for name in (old, new):
        paths = [path for path in change.new.entries if name in path and grammar_of(path)]
        folders.append({posixpath.dirname(path) for path in paths if stem_of(path) == name})
    return bool(folders[0] & folders[1])


class _Pairing:
    """Pairs the definitions that are gone with those that came, from the outermost scope in."""

    def __init__(self, sources: list[Edit], moved: dict[str, str]) -> None:
        self._moved = moved
        self._old: list[Definition] = []
        self._new: list[Definition] = []
        for edit in sources:
            self._old += definitions_in(edit.path, edit.old or b"", edit.new or b"")
            self._new += definitions_in(edit.path, edit.new or b"", edit.old or b"")
        # Where the members of each paired definition are to be looked for.
        self._homes: dict[Scope, Scope] = {}
        self._new_names: dict[str, str] = {}
        self._places: dict[Definition, tuple[Scope, str]] = {}

    def pairs(self) -> list[tuple[Definition, Definition]]:
        found = []
        for depth in sorted({len(definition.scope) for definition in self._old}):
            old = [d for d in self._old if len(d.scope) == depth]
            new = [d for d in self._new if len(d.scope) == depth]
            for was, now in self._best_first(*self._gone_and_come(old, new)):
                self._homes[was.path, (*was.scope, was.name)] = (now.path, (*now.scope, now.name))
                self._new_names[was.name] = now.name
                found.append((was, now))
        return found

    def _home(self, old: Definition) -> Scope:
        """Return the scope in which an old definition would be now, had it stayed."""
        for depth in range(len(old.scope), 0, -1):
            if home := self._homes.get((old.path, old.scope[:depth])):
                return home[0], home[1] + old.scope[depth:]
        return self._moved.get(old.path, old.path), old.scope

    def _gone_and_come(
        self, old: list[Definition], new: list[Definition]
    ) -> tuple[list[Definition], list[Definition]]:
        was = {(self._home(d), d.name): d for d in old}
        now = {((d.path, d.scope), d.name): d for d in new}
        for key in _kept_as_aliases(was, now):
            del now[key]
        for side in (was, now):
            last_kept: dict[Scope, str] = {}
            for (scope, name), definition in side.items():
                self._places[definition] = (scope, last_kept.get(scope, ""))
                if (scope, name) in was and (scope, name) in now:
                    last_kept[scope] = name
        gone = [definition for key, definition in was.items() if key not in now]
        come = [definition for key, definition in now.items() if key not in was]
        return gone, come

    def _best_first(
        self, gone: list[Definition], come: list[Definition]
    ) -> Iterator[tuple[Definition, Definition]]:
        """Yield one heir at most for each. Among equals, the order in the file decides."""
        by_scope = defaultdict(list)
        for number, new in enumerate(come):
            by_scope[new.scope].append((number, new))
        ranked = []
        for order, old in enumerate(gone):
            scopes = {self._home(old)[1], tuple(self._new_names.get(n, n) for n in old.scope)}
            rivals = [rival for scope in scopes for rival in by_scope[scope]]
            if len(rivals) * len(gone) > MAX_PAIRS:
                home = self._home(old)[0]
                rivals = [(n, d) for n, d in rivals if d.path == home or d.name == old.name]
                rivals = rivals[: MAX_PAIRS // len(gone) + 1]
            ranked += [(-self._score(old, new), order, number) for number, new in rivals]
        taken: set[Definition] = set()
        for score, order, number in sorted(ranked):
            pair = (gone[order], come[number])
            if score < 0 and taken.isdisjoint(pair):
                taken.update(pair)
                yield pair

    def _score(self, old: Definition, new: Definition) -> float:
        """Return how surely the new definition is the old one, or 0 if it is not."""
        if old.kind != new.kind or files.language_of(old.path) != files.language_of(new.path):
            return 0
        alike = files.likeness(Counter(old.tokens), Counter(new.tokens))
        if old.name == new.name:
            return 2 + alike
        in_its_place = self._places[old] == self._places[new]
        if old.kind in ("function", "type"):
            is_heir = in_its_place or alike >= MIN_LIKENESS
        elif old.kind == "constant":
            has_a_literal = bool(re.search(r"""\d|['"]""", old.value))
            is_heir = in_its_place or (has_a_literal and self.same_value(old, new))
        else:
            is_heir = in_its_place
        return 1 + alike + in_its_place / 100 if is_heir else 0

    def same_value(self, old: Definition, new: Definition) -> bool:
        """Whether two constants differ only in layout, and in names that may be renamed too."""
        if all(d.value.strip("'\"").lower() == d.name.lower() for d in (old, new)):
            return True  # as with `OPEN = "open"`
        return _outline(old.value, self._names_gone) == _outline(new.value, self._names_come)

    @cached_property
    def _names_gone(self) -> set[str]:
        return {d.name for d in self._old} - {d.name for d in self._new}

    @cached_property
    def _names_come(self) -> set[str]:
        return {d.name for d in self._new} - {d.name for d in self._old}


def _kept_as_aliases(was: ByName, now: ByName) -> list[tuple[Scope, str]]:
    """Return the old names that remain only to lead their users to a new one."""
    aliases = []
    come = now.keys() - was.keys()
    scopes = {scope for scope, _ in come}
    for scope, name in was.keys() & now.keys():
        if scope in scopes and (scope, now[scope, name].stands_for) in come:
            aliases.append((scope, name))
    return [key for key in aliases if not was[key].stands_for or was[key].kind == "function"]


def _outline(value: str, blanked: set[str]) -> list[str]:
    tokens = re.findall(r"""'[^'\n]*'|"[^"\n]*"|\w+|[^\w\s,]""", value)
    return ["" if token in blanked else token.replace("'", '"') for token in tokens]


def _both_remain(
    change: TreeDiff, pairs: list[tuple[Definition, Definition]]
) -> set[tuple[str, str]]:
    """Return the pairs of names that some scope of the new source defines side by side.

    There a test that goes from one to the other tests something else, whatever was renamed.
    """
    if not pairs:
        return set()
    request = "".join(f"{old.name}\n" for old, _ in pairs).encode()
    options = ("-z", "--name-only", "--word-regexp", "--fixed-strings", "--no-color", "-f", "-")
    listed = change.new.repo.git.reply("grep", *options, change.new.commit, stdin=request).out
    paths = [row.partition(":")[2] for row in split(listed)]
    # A stub lists an alias as it does a function.
    code = [path for path in paths if grammar_of(path) and not path.endswith((".pyi", ".d.ts"))]
    sources = [path for path in code if change.role(path) == "source"]
    found = set()
    for path, text in change.new.texts(sources).items():
        words = words_in(text)
        suspects = [(old, new) for old, new in pairs if {old.name, new.name} <= words]
        if not suspects:
            continue
        defined = {(d.scope, d.name): d for d in definitions_in(path, text.encode())}
        for (old, new), (scope, name) in product(suspects, defined):
            if name != old.name or (scope, new.name) not in defined:
                continue
            kept = defined[scope, name]
            is_alike = (kept.kind == "parameter") == (old.kind == "parameter")
            if is_alike and kept.stands_for != new.name:
                found.add((old.name, new.name))
    return found


def _renamed_packages(change: TreeDiff) -> Iterator[Move]:
    """Yield each package whose manifest gives it another name."""
    for path in change.paths:
        if pattern := _PACKAGE_NAME.get(posixpath.basename(path)):
            old = re.search(pattern, change.old.text(path), re.MULTILINE)
            new = re.search(pattern, change.new.text(path), re.MULTILINE)
            if old and new and old[1] != new[1]:
                yield Move(old[1], new[1])


def _package_words(
    change: TreeDiff, sources: list[Edit], moved: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name by which code knows a renamed crate or Go package."""
    for move in _renamed_packages(change):
        yield move.old_path.replace("-", "_"), move.new_path.replace("-", "_")
    new_texts = {edit.path: edit.new_text for edit in sources}
    for edit in sources:
        if edit.path.endswith(".go"):
            old = _GO_PACKAGE.search(edit.old_text)
            new = _GO_PACKAGE.search(new_texts[moved.get(edit.path, edit.path)])
            if old and new and old[1] != new[1]:
                yield old[1], new[1]
                yield f"{old[1]}_test", f"{new[1]}_test"
