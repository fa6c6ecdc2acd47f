"""Tell a person who is away. A channel that fails gives a reason, and never an exception."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopwright.core.plan import Record
from loopwright.errors import LoopError
from loopwright.formats.text import one_line
from loopwright.process import extras
from loopwright.process.call import call
from loopwright.system import (
    shell,
)

PATIENCE = 10
# In a process of its own, so that it can be given up on. URLs hold secrets, so go by stdin.
_APPRISE = """\
import apprise, os, sys
sender = apprise.Apprise()
known = all([sender.add(url) for url in sys.stdin.read().split("\\n")])
# With no format, a service that takes HTML or Markdown would read the message as that.
sent = sender.notify(os.environ["LOOP_MESSAGE"], os.environ["LOOP_TITLE"], body_format="text")
sys.exit(0 if known and sent else "a URL is not valid, or its service refused")
"""
_APPLE = (
    'display notification (system attribute "LOOP_MESSAGE") '
    'with title (system attribute "LOOP_TITLE")'
)


class Channels(Record, frozen=True):
    bell: bool = True
    desktop: bool = True
    command: str = ""
    urls: tuple[str, ...] = ()


def send(channels: Channels, folder: Path, facts: Mapping[str, str]) -> Iterator[str]:
    """Send a notification on every channel.

    `facts` are variables, LOOP_TITLE and LOOP_MESSAGE among them. Yields what went wrong.
    """
    ways: dict[str, list[str]] = {}
    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if channels.desktop and sys.platform == "darwin":
        ways["the desktop"] = ["osascript", "-e", _APPLE]
    elif channels.desktop and has_screen and shutil.which("notify-send"):
        body = facts["LOOP_MESSAGE"].replace("&", "&amp;").replace("<", "&lt;")
        ways["the desktop"] = ["notify-send", "--", facts["LOOP_TITLE"], body]
    if channels.command:
        ways["the command"] = shell(channels.command)
    if channels.urls:
        ways["Apprise"] = [sys.executable, "-P", "-c", _APPRISE]
    env = {**os.environ, **facts}
    for name, argv in ways.items():
        stdin = "\n".join(channels.urls) if name == "Apprise" else facts["LOOP_MESSAGE"] + "\n"
        try:
            reply = call(argv, folder, env, stdin=stdin.encode(), timeout=PATIENCE)
        except (LoopError, OSError) as error:
            yield f"{name}: {one_line(str(error))}"
            continue
        if b"No module named 'apprise'" in reply.err:
            yield f"Apprise URLs need the `notify` extra. {extras.how_to_install('notify')}"
        elif reply.code:
            said = one_line(reply.err[-200:].decode(errors="replace"))
            yield f"{name} exited with code {reply.code}: {said}"
