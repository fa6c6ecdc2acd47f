"""Keep from a reading what earlier processes of the run have left in caches.

A whole cache cannot be emptied: it may hold a browser, a data set or a toolchain. So a reading
sees what was there before any builder, what the base itself makes, and the toolchains' folders.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from loopwright.git.disk import delete, names_in
from loopwright.process.sandbox import MAX_ENTRIES

# These are keyed by content, and a check or a new dependency may be the first to fill one.
_TOOLCHAINS = {
    *("go-build", "go", "uv", "pip", "pypoetry", "pdm", "hatch", "yarn", "pnpm", "node"),
    *("node-gyp", "deno", "ccache", "sccache", "zig", "bazel", "mise", "ms-playwright"),
}


@contextmanager
def new_in_the_users_cache(
    env: Mapping[str, str], record: Path, *, is_of_the_base: bool
) -> Iterator[list[Path]]:
    """Give the entries to keep from the reading that is taken in the block."""
    cache = Path(env.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    before = set(names_in(cache))
    known = _recorded(record)
    if known is None:  # the first reading comes before any builder
        known = before
        _record(record, known)
    new = [cache / name for name in sorted(before - known - _TOOLCHAINS)]
    yield [path for path in new if not path.is_symlink()][:MAX_ENTRIES]
    if is_of_the_base and (made := set(names_in(cache)) - before):
        _record(record, known | made)


def node_caches(tree: Path, untracked: Iterable[str]) -> list[str]:
    """Return what is in the `.cache` of each `node_modules` among a tree's untracked paths."""
    modules = (Path(path) for path in untracked if Path(path).name == "node_modules")
    folders = (folder / ".cache" for folder in modules)
    # A link would lead out of the tree.
    inside = (one for one in folders if (tree / one).resolve() == tree.resolve() / one)
    return [str(folder / name) for folder in inside for name in names_in(tree / folder)]


def empty_node_caches(tree: Path, untracked: Iterable[str], keep: Iterable[str]) -> None:
    for path in set(node_caches(tree, untracked)).difference(keep):
        delete(tree / path)


def _recorded(record: Path) -> set[str] | None:
    with suppress(OSError, ValueError):
        return set(json.loads(record.read_bytes()))
    return None


def _record(record: Path, names: set[str]) -> None:
    draft = record.with_suffix(".new")
    draft.write_text(json.dumps(sorted(names)), encoding="ascii")
    draft.replace(record)
