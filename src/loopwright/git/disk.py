"""Delete and walk folders that an agent or a check may have left unreadable or read-only."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def delete(path: Path) -> None:
    """Remove a file or a folder, read-only ones too. A link is removed and never followed."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        regain_access(path)
        shutil.rmtree(path)


def regain_access(top: Path) -> None:
    """Let the owner read every file under `top`, and enter and write every folder."""
    _grant(str(top))
    for parent, folders, files in os.walk(top):
        for name in (*folders, *files):
            _grant(f"{parent}/{name}")


def _grant(path: str) -> None:
    # What belongs to another user, such as a container's output, stays as it is.
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
        if not stat.S_ISLNK(mode) and mode & needed != needed:
            os.chmod(path, stat.S_IMODE(mode) | needed)


def names_in(folder: Path | str) -> list[str]:
    """Return the names in a folder, or none if it cannot be read."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def is_folder(path: Path | str) -> bool:
    """Return whether it is a folder itself, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def stamp(path: Path | str) -> tuple[int, int]:
    """Return a file's size and the time that it was last written, or -1s if it is absent."""
    try:
        status = os.lstat(path)
    except OSError:
        return (-1, -1)
    return (status.st_size, status.st_mtime_ns)


def disk_use(top: Path) -> int:
    """Return the bytes that the files under a folder take. Links are not followed."""
    total = 0
    for folder, _, names in os.walk(top):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{folder}/{name}").st_blocks * 512
    return total
