"""Where state lives: never in the repository, and never in a temp folder."""

import os
import zlib
from pathlib import Path

from loopwright.formats.text import slug
from loopwright.system import sync_to_disk


def home() -> Path:
    if chosen := os.environ.get("LOOP_HOME"):
        return Path(chosen).expanduser().resolve()
    state = os.environ.get("XDG_STATE_HOME", "")
    parent = Path(state) if os.path.isabs(state) else Path.home() / ".local" / "state"
    return (parent / "loopwright").resolve()


def make(folder: Path) -> Path:
    """Create a folder under the home, which is private: it holds copies of `.env` files."""
    root = home()
    if not (marker := root / ".loopwright-home").exists():
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker.touch()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def project_folder(common_dir: Path) -> Path:
    """Return the folder that holds a repository's runs.

    All worktrees of a repository share one folder. Two repositories of one name do not.
    """
    name = common_dir.parent.name if common_dir.name == ".git" else common_dir.name
    path = os.fsencode(common_dir)
    # Two cheap sums, as importing hashlib would slow every command.
    key = f"{zlib.crc32(path):08x}{zlib.adler32(path):08x}"
    return home() / "projects" / f"{slug(name, 'project')}-{key}"


def hosted_root() -> Path:
    """Return the folder that holds the runs of `loop serve`.

    It is laid out as the home is. Neither server ever shows the other's runs.
    """
    return home() / "hosted"


def board_folder(root: Path | None = None) -> Path:
    return (root or home()) / "board"


def write_whole(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Readers see the old content or the new, and only the owner can read."""
    part = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                sync_to_disk(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def build_stamp(part: str = "") -> int:
    """A number that changes when the installed code does, or that part of it."""
    stamp = 0
    for top, folders, names in os.walk(Path(__file__).parents[1] / part):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            facts = os.stat(f"{top}/{name}")
            stamp = zlib.crc32(f"{name} {facts.st_size} {facts.st_mtime_ns}".encode(), stamp)
    return stamp
