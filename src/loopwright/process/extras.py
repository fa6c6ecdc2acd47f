"""The optional parts of the package."""

import shlex
import sys


def how_to_install(extra: str) -> str:
    """Return the command that installs an optional part.

    By this interpreter, as the `pip` on the PATH may belong to another.
    """
    return f"In a clone of Loopwright: {shlex.quote(sys.executable)} -m pip install '.[{extra}]'"
