"""With no sandbox, see what changed of the user's while a builder worked. Nothing is reverted."""

from collections.abc import Mapping
from typing import NamedTuple

from loopwright.core.plan import overlaps
from loopwright.core.state import private_ref
from loopwright.engine.context import Context
from loopwright.engine.run_branch import reclaim_branch
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.snapshot import checkout_stamps
from loopwright.store.home import home

MAX_FILES = 200


class Changes(NamedTuple):
    # Refs, config and hooks; and files of the checkout.
    repository: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


NO_CHANGES = Changes()


class Surroundings:
    """The user's repository and checkout, as they were when this was made."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._repository = context.repo.shared()
        self._files = self._stamps()

    def changes(self) -> Changes:
        """The run's own branch is put back, and what it was moved to is kept."""
        context = self._context
        ours = self._context.run.ref
        now = context.repo.shared()
        # Other runs move their own branches.
        siblings = ours.rpartition("/")[0] + "/" if ours.count("/") > 2 else ours
        names = [
            name for name in _differing(self._repository, now) if not name.startswith(siblings)
        ]
        if now.get(ours) != self._repository.get(ours):
            reclaim_branch(context)
            kept = private_ref(context.run.name, "displaced", now.get(ours, ""))
            if ours in now and context.repo.resolve(kept):
                names.append(f"{ours} (put back; its commit is at {kept})")
        files = _differing(self._files, self._stamps())
        return Changes(tuple(names), tuple(files[:MAX_FILES]))

    def _stamps(self) -> dict[str, tuple[int, int]]:
        if self._context.settings.in_place:
            return {}
        root = self._context.repo.root
        stamps = checkout_stamps(self._context.repo)
        return {
            path: stamps[path] for path in stamps if not overlaps([str(home())], [str(root / path)])
        }


def _differing(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    names = sorted(before.keys() | now.keys())
    return [escape_invalid_utf8(name) for name in names if before.get(name) != now.get(name)]
