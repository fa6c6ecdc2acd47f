"""Carry commits between clones through a remote, under refs that no ordinary fetch brings."""

import os
import re
import threading

from loopwright.errors import Unready
from loopwright.git.repo import Repo

# A commit that one fetch has half brought would look whole to another thread.
_fetching = threading.Lock()
_PUSH = ("push", "-q", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = (
    "fetch",
    "-q",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--refmap=",
)


class Transit:
    """`key` names one run among all that share the remote."""

    def __init__(self, repo: Repo, remote: str, key: str) -> None:
        self._repo = repo
        self._remote = remote
        self.key = key
        self._prefix = f"refs/loopwright-transit/{key}/"
        self._sent: set[str] = set()
        self._sending = threading.Lock()

    def send(self, *commits: str) -> None:
        with self._sending:
            if new := set(filter(None, commits)) - self._sent:
                self._repo.git(*_PUSH, "--", self._remote, *(f"{c}:{self._prefix}{c}" for c in new))
                self._sent |= new

    def receive(self, *commits: str) -> None:
        wanted = set(filter(None, commits))
        if not all(re.fullmatch(r"[0-9a-f]{40,64}", commit) for commit in wanted):
            raise Unready("a worker's message names something that is no commit.")
        with _fetching:
            if lacking := [commit for commit in wanted if not self._repo.resolve(commit)]:
                self._repo.git(*_FETCH, "--", self._remote, *(self._prefix + c for c in lacking))

    def post(self, data: bytes) -> str:
        """Send the data as a commit's one file."""
        blob = self._repo.git("hash-object", "-w", "--stdin", stdin=data)
        tree = self._repo.git("mktree", stdin=os.fsencode(f"100644 blob {blob}\tdata\n"))
        self.send(commit := self._repo.commit(tree, None, "A message"))
        return commit

    def collect(self, commit: str) -> bytes:
        self.receive(commit)
        return self._repo.read(commit, "data") or b""

    def clear(self) -> None:
        listed = self._repo.git("ls-remote", "--", self._remote, f"{self._prefix}*").split()[1::2]
        for start in range(0, len(listed), 500):
            self._repo.git(*_PUSH, "--delete", "--", self._remote, *listed[start : start + 500])
        self._sent.clear()
