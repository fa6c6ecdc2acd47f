"""Whether this machine can give checks a loopback of their own, and what to do if not."""

import shutil
import sys
import threading
from functools import cache
from pathlib import Path

from loopwright.errors import Unready
from loopwright.formats.text import one_line
from loopwright.process import sandbox
from loopwright.process.call import call
from loopwright.process.loopback import can_enter
from loopwright.process.loopback_pool import borrowed
from loopwright.system import shell

_trying = threading.Lock()


def obstacle() -> str:
    """Return why checks cannot have a private loopback with a network, or nothing."""
    with _trying:
        return _obstacle()


def try_ahead() -> None:
    """Begin to find that out, so that the answer is there when it is needed."""
    threading.Thread(target=obstacle, daemon=True).start()


@cache
def _obstacle() -> str:
    if sys.platform != "linux":
        return "pasta needs Linux"
    if not shutil.which("pasta"):
        return "pasta is missing"
    if not can_enter():
        return "util-linux's nsenter is missing"
    try:
        with borrowed(online=True) as loopback:
            loopback.connect()
            # In the sandbox too, since that is how checks will run.
            inside = [] if sandbox.obstacle() else sandbox.opening()
            reply = call([*loopback.entry, *inside, *shell(":")], Path("/"), {})
    except (Unready, OSError) as error:
        return str(error).rstrip(".")
    said = one_line(reply.err.decode(errors="replace"), 200).rstrip(".")
    return f"pasta does not work here ({said})" if reply.code else ""


def remedy() -> str:
    if sys.platform != "linux":
        return "Use a Linux machine or VM."
    if not shutil.which("pasta"):
        return "Install the package `passt`."
    if not can_enter():
        return "Install the package `util-linux`."
    return "It needs user namespaces, /dev/net/tun and a default route."
