"""Confine a process with bubblewrap: all is read-only, but for what the walls say."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from loopwright.core.settings import SandboxMode
from loopwright.errors import Unready
from loopwright.formats.text import one_line
from loopwright.process import namespaces
from loopwright.process.call import call
from loopwright.system import (
    shell,
)

TMP = Path("/tmp")
TURNED_OFF = "it is turned off"
# The shim is the first process inside. When it ends, the kernel ends all the others.
_APART = ("--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent")
_ROOT = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# Root keeps what installers expect of it, and nothing that could undo a mount.
_ROOTS_POWERS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")
# The new `/dev` would lack them, and a test that skips without a GPU would pass unnoticed.
_GPUS = re.compile(r"nv(idia|host|gpu|map).*|dri|kfd|dxg|accel.*")
# Each takes a mount, and each mount slows the start.
MAX_ENTRIES = 500
_REFUSED = re.compile(r"(?i).{0,200}read-only file system.{0,200}")


class Mounts(NamedTuple):
    """The rule for a deeper path wins. For one path, the later field does."""

    # What stays in sight of the machine's temp folder, which is otherwise a new, empty one.
    keep: Sequence[Path] = ()
    # Folders to read, by the place where they appear.
    shown: Mapping[Path, Path] = {}
    hide: Sequence[Path] = ()
    # Hidden paths, each with a second place at which `shown` would reveal it.
    hide_again: Sequence[tuple[Path, Path]] = ()
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    # Folders to replace with new, empty ones that only this process can write.
    fresh: Sequence[Path] = ()
    # Writable files of which it gets copies, in a folder where it can lock and replace them.
    copied: Sequence[Path] = ()
    network: bool = True


# By its place, the words of each mount. A path among them is a file to open; see `Command`.
_Binds = dict[Path, tuple[str | Path, ...]]


def command_line(mounts: Mounts, cwd: Path) -> list[str | Path]:
    """The words to put before a command."""
    binds: _Binds = {TMP.resolve(): ("--tmpfs",)}
    binds |= {path: ("--dev-bind-try", str(path)) for path in _gpus()}
    binds |= {path: ("--ro-bind", str(path)) for path in present(mounts.keep)}
    binds |= {place: ("--ro-bind", str(path)) for place, path in mounts.shown.items()}
    hidden = {
        place: ("--tmpfs",) if path.is_dir() else ("--dev-bind", os.devnull)
        for path, place in [*((path, path) for path in present(mounts.hide)), *mounts.hide_again]
    }
    binds |= hidden
    binds |= dict.fromkeys(present(mounts.fresh), ("--perms", "0700", "--tmpfs"))
    binds |= {path: ("--ro-bind", str(path)) for path in present(mounts.read)}
    for path in present(mounts.write):
        binds[path] = ("--dev-bind" if path.is_relative_to("/dev") else "--bind", str(path))
    spoken_for = [*mounts.shown, *hidden, *present(mounts.write)]
    for file in mounts.copied:
        file = file.parent.resolve() / file.name
        if not any(map(file.parent.is_relative_to, spoken_for)):
            binds = _with_a_copy(binds, file)
    words: list[str | Path] = [*opening(), *(["--unshare-net"] if not mounts.network else [])]
    for place in sorted(binds, key=lambda place: len(place.parts)):
        words += [*binds[place], str(place)]
    # Last, as the places for deeper mounts had to be made in them.
    for place in (place for place in hidden if binds[place] == ("--tmpfs",)):
        words += ["--remount-ro", str(place)]
    return [*words, "--chdir", str(cwd), "--"]


def _with_a_copy(binds: _Binds, file: Path) -> _Binds:
    """Rebuild the file's folder in memory, with all else in it as it was.

    The mount of a single file can be neither replaced, nor locked by a file beside it.
    """
    folder = file.parent
    # The others of its name are its backups, and the locks of processes outside.
    others = [path for path in folder.glob("*") if not path.name.startswith(file.name)]
    if len(others) > MAX_ENTRIES or folder in (Path("/"), TMP.resolve()):
        return binds
    rebuilt: _Binds = {}
    for path in others:
        if os.path.islink(path):
            rebuilt[path] = ("--symlink", os.readlink(path))
        elif os.path.exists(path) and path.suffix != ".lock":
            rebuilt[path] = ("--ro-bind-try", str(path))
    rebuilt |= binds
    rebuilt[folder] = ("--tmpfs",)
    if os.access(file, os.R_OK):
        rebuilt[file] = ("--perms", "0600", "--file", file)
    return rebuilt


@cache
def _gpus() -> list[Path]:
    return [Path("/dev", name) for name in os.listdir("/dev") if _GPUS.fullmatch(name)]


def why_unconfined(mode: SandboxMode) -> str:
    """Return why the sandbox does not apply, or nothing if it does."""
    fault = TURNED_OFF if mode == "off" else obstacle()
    if fault and mode == "strict":
        raise Unready(f"the sandbox is strict, and {fault}.", f"{remedy()} Or use --sandbox auto.")
    return fault


@cache
def obstacle() -> str:
    if sys.platform != "linux":
        return "bubblewrap needs Linux, so it is left to the agent's own sandbox"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    reply = call([*opening(), *shell(":")], Path("/"), {}, timeout=20)
    said = one_line(reply.err.decode(errors="replace"), 200).rstrip(".")
    return f"bubblewrap cannot start here ({said})" if reply.code else ""


def remedy() -> str:
    if sys.platform != "linux":
        return "Use a Linux machine or VM."
    if not shutil.which("bwrap"):
        return "Install the package `bubblewrap`."
    return namespaces.remedy()


def refusal_in(output: str) -> str:
    """Advice, if the output shows a write that the sandbox denied."""
    output = output.replace("\\n", "\n")  # in an agent's JSON
    at = output.lower().find("read-only file system")
    if at < 0 or not (line := _REFUSED.search(output, max(0, at - 200), at + 250)):
        return ""
    path = _denied_path(line[0])
    return (
        f"the sandbox denied a write{f' to {one_line(path, 200)}' if path else ''}. To allow a "
        'folder, add it to loop.toml under [sandbox]: write = ["FOLDER"]'
    )


def _denied_path(line: str) -> str:
    """A path may hold spaces, so it runs to its closing quote, or else to a colon."""
    found = re.search(r"""(?<![\w.])(['"`\u2018])?(/(?!bin/|usr/bin/).*)""", line)
    if found is None:
        return ""
    ends = r"""['"`\u2019\\](?!\w)""" if found[1] else r"""[:'"`\\]|, | \(|\s*$"""
    return re.split(ends, found[2], maxsplit=1)[0]


def opening() -> list[str]:
    """Return the words that every sandbox begins with."""
    powers = [w for power in _ROOTS_POWERS for w in ("--cap-add", power)] * (os.geteuid() == 0)
    return [shutil.which("bwrap") or "bwrap", *_APART, "--cap-drop", "ALL", *powers, *_ROOT]


def present(paths: Sequence[Path]) -> list[Path]:
    """Return the real paths of those that exist."""
    found = []
    for path in paths:
        # The kernel does in three calls what `realpath` does in one for each folder.
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):  # it may well exist, and be a key
                raise
            continue
        real = os.readlink(f"/proc/self/fd/{descriptor}")
        os.close(descriptor)
        found.append(path if real == str(path) else Path(real))
    return found
