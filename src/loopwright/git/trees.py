"""Read a commit's files, and make a commit from parts of others, without any checkout."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from loopwright.formats.text import decode
from loopwright.git.call import Git
from loopwright.git.repo import Repo

MAX_TEXT_BYTES = 2 * 1024 * 1024


class Entry(NamedTuple):
    mode: str
    id: str
    size: int


@lru_cache(maxsize=8)  # each attempt is compared with the same base
def _listing(repo: Repo, commit: str) -> dict[str, Entry]:
    found = {}
    for row in repo.git.fields("ls-tree", "-r", "--long", commit):
        facts, _, path = row.partition("\t")
        mode, _, name, size = facts.split()
        found[path] = Entry(mode, name, int(size) if size.isdigit() else -1)
    return found


class Tree:
    def __init__(self, repo: Repo, commit: str) -> None:
        self.repo = repo
        self.commit = commit
        self._texts: dict[str, str] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return _listing(self.repo, self.commit)

    def id_of(self, path: str) -> str:
        return self.entries[path].id if path in self.entries else ""

    def read(self, paths: Iterable[str], limit: int) -> dict[str, bytes]:
        """Return the content of each file that exists and has at most `limit` bytes."""
        wanted = [p for p in paths if p in self.entries and 0 <= self.entries[p].size <= limit]
        blobs = self.repo.blobs([self.entries[path].id for path in wanted])
        return {path: blobs[self.entries[path].id] for path in wanted}

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the text of each file that exists. It is empty if binary or too large."""
        paths = [path for path in paths if path in self.entries]
        for path, data in self.read(set(paths) - self._texts.keys(), MAX_TEXT_BYTES).items():
            try:
                self._texts[path] = decode(data, strict=False)
            except ValueError:
                self._texts[path] = ""
        return {path: self._texts.get(path, "") for path in paths}

    def text(self, path: str) -> str:
        return self.texts([path]).get(path, "")

    def altered(self, files: Mapping[str, Entry | bytes | None], message: str) -> str:
        """Make a commit on top of this one, with these files replaced or, for None, deleted."""
        rows = []
        for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
            if isinstance(file, bytes):
                file = Entry("100644", self.repo.git("hash-object", "-w", "--stdin", stdin=file), 0)
            mode, name, _ = file or ("0", "0" * len(self.commit), 0)
            rows.append(os.fsencode(f"{mode} {name}\t{path}\0"))
        with tempfile.TemporaryDirectory() as scratch:
            git = Git(
                self.repo.root, "core.sparseCheckout=false", GIT_INDEX_FILE=Path(scratch, "index")
            )
            git("read-tree", self.commit)
            git("update-index", "--replace", "-z", "--index-info", stdin=b"".join(rows))
            return self.repo.commit(git("write-tree"), self.commit, message)
