"""Find edits to the user's own Python packages, which every worktree shares."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from loopwright.project.python import site_packages

# In an editable project, a folder whose name starts so holds none of its code.
_NOT_SOURCE = (".", "node_modules")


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


def has_edits(env: Mapping[str, str], since: float, checkouts: Sequence[Path]) -> bool:
    """Whether a package's code has changed, or that of an editable one from another project."""
    sites = site_packages(env)
    editables = (folder for site in sites for folder in _editable_projects(site))
    others = [one for one in editables if not any(map(one.is_relative_to, checkouts))]
    return any(any(_changed(str(site), since)) for site in sites) or any(
        any(_changed(str(folder), since, skips=_NOT_SOURCE)) for folder in others
    )


def _editable_projects(site: Path) -> Iterator[Path]:
    for record in site.glob("*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if origin.get("dir_info", {}).get("editable"):
            folder = Path(unquote(urlsplit(origin["url"]).path))
            if folder.is_dir():
                yield folder.resolve()


def _changed(folder: str, since: float, skips: tuple[str, ...] = ()) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            is_skipped = entry.name == "__pycache__" or entry.name.startswith(skips)
            if not is_skipped and not entry.name.endswith("-info"):
                yield from _changed(entry.path, since, skips)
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
