"""Links to the board, and the browser that they open in."""

import os
import shlex
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from loopwright.process.call import detach
from loopwright.project.environment import outside_agents
from loopwright.store.credentials import Credential, Credentials
from loopwright.store.home import board_folder

LINK_SECONDS = 15 * 60
# An opener that fails does so at once. A browser itself does not exit at all.
OPENER_PATIENCE = 1.0


def path_of(project: str, run: str) -> str:
    return f"/p/{quote(project, safe='')}/{quote(run, safe='')}"


def to_view(url: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}token={Credentials().view_token()}"


def to_decide(url: str) -> str:
    """Return a link that works once, and lets that browser make a person's decisions."""
    once = Credential("person", time.time() + LINK_SECONDS, once=True)
    return f"{url}{'&' if '?' in url else '?'}token={Credentials().issue(once)}"


def open_browser(url: str) -> bool:
    """What the opener prints is dropped: it may repeat the link, and an agent may be reading."""
    for words in _openers():
        link = to_decide(url)
        argv = [word.replace("%s", link) for word in words]
        with suppress(OSError):
            if argv == words:
                argv += [link]
            exited = detach(argv, board_folder(), Path(os.devnull), env=outside_agents())
            deadline = time.monotonic() + OPENER_PATIENCE
            while exited() is None and time.monotonic() < deadline:
                time.sleep(0.01)
            if not exited():
                return True
    return False


def _openers() -> list[list[str]]:
    """Unlike `webbrowser`, never a text browser, which would take over the run's terminal."""
    if chosen := os.environ.get("BROWSER"):
        with suppress(ValueError):
            lines = filter(str.strip, chosen.split(os.pathsep))
            return [[line] if shutil.which(line) else shlex.split(line) for line in lines]
    if sys.platform == "darwin":
        return [] if os.environ.get("SSH_CONNECTION") else [["open"]]
    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return [
        [name] for name in ("wslview", *(["xdg-open"] if has_screen else [])) if shutil.which(name)
    ]
