"""Merge commits away from any checkout."""

import re
from typing import NamedTuple

from loopwright.git.call import split
from loopwright.git.repo import Repo


class Merged(NamedTuple):
    tree: str
    conflicts: list[str]


def merge(repo: Repo, base: str, ours: str, theirs: str) -> Merged:
    """Merge two trees that both come from the commit `base`. A commit stands for its tree."""
    # Before 2.40 git cannot be told the base, so each side gets a commit that has it as parent.
    sides = [
        side
        if repo.has_made(side, on=base)
        else repo.commit(f"{side}^{{tree}}", base, "A side of a merge")
        for side in (ours, theirs)
    ]
    flags = ("--write-tree", "--name-only", "--no-messages", "-z")
    reply = repo.git.reply("merge-tree", *flags, *sides)
    fields = split(reply.out)
    if reply.code > 1 or not fields:
        raise repo.git.failure("merge-tree", reply)
    # A tree is printed on a conflict too, and some conflicts name no file.
    # A file that a folder displaced gets the side's name after its own.
    paths = (re.sub(r"~[0-9a-f]{40,}$", "", path) for path in fields[1:] if path)
    conflicts = list(dict.fromkeys(paths)) or ["(a renamed folder)"]
    return Merged(fields[0], conflicts if reply.code else [])
