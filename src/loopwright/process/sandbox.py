"""Confine a process with bubblewrap: all is read-only, but for what the walls say."""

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
    network: bool = True


def command_line(mounts: Mounts, cwd: Path) -> list[str]:
    """The words to put before a command."""
    binds: dict[Path, tuple[str, ...]] = {TMP.resolve(): ("--tmpfs",)}
    binds |= {path: ("--ro-bind", str(path)) for path in present(mounts.keep)}
    binds |= {place: ("--ro-bind", str(path)) for place, path in mounts.shown.items()}
    hidden = {
        place: ("--tmpfs",) if path.is_dir() else ("--dev-bind", os.devnull)
        for path, place in [*((path, path) for path in present(mounts.hide)), *mounts.hide_again]
    }
    binds |= hidden
    binds |= {path: ("--ro-bind", str(path)) for path in present(mounts.read)}
    for path in present(mounts.write):
        binds[path] = ("--dev-bind" if path.is_relative_to("/dev") else "--bind", str(path))
    words = [*opening(), *(["--unshare-net"] if not mounts.network else [])]
    for place in sorted(binds, key=lambda place: len(place.parts)):
        words += [*binds[place], str(place)]
    # Last, as the places for deeper mounts had to be made in them.
    for place in (place for place in hidden if binds[place] == ("--tmpfs",)):
        words += ["--remount-ro", str(place)]
    return [*words, "--chdir", str(cwd), "--"]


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
    return (
        "Allow it user namespaces: an AppArmor profile on Ubuntu, more privileges in a container."
    )


def refusal_in(output: str) -> str:
    """Advice, if the output shows a write that the sandbox denied."""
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
    return [Path(os.path.realpath(path)) for path in paths if os.path.exists(path)]
