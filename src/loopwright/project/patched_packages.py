"""Find edits to the user's own Python packages, which every worktree shares."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopwright.project.python import site_packages


def patched_packages(env: Mapping[str, str], since: float) -> dict[str, str]:
    """Files changed since then that no installer put there, each with a digest of its content."""
    found: dict[str, str] = {}
    for site in site_packages(env):
        if fresh := list(_changed(str(site), since)):
            records = "".join(
                r.read_text(errors="replace") for r in site.glob("*.dist-info/RECORD")
            )
            installed = set(re.findall(r"sha256=([\w-]+)", records))
            digests = {path: _digest(path) for path in fresh}
            found |= {path: digest for path, digest in digests.items() if digest not in installed}
    return found


def _changed(folder: str, since: float) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            if entry.name != "__pycache__" and not entry.name.endswith("-info"):
                yield from _changed(entry.path, since)
        # The change time, as the modification time can be set back.
        elif (
            entry.name.endswith((".py", ".pth"))
            and entry.is_file()
            and entry.stat().st_ctime > since
        ):
            yield entry.path


def _digest(path: str) -> str:
    digest = hashlib.sha256(Path(path).read_bytes()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
