"""Put the store on a disk that is small or read-only."""

import shlex
from pathlib import Path

from support.ordeal import MORTAL
from support.programs import ambient


def state_of(project):
    return Path(project.env["LOOP_HOME"])


def mounted(project, mount, script):
    """Runs the script where the store is on another disk."""
    state_of(project).mkdir(exist_ok=True)
    wrapper = [
        ambient("bwrap"),
        "--dev-bind",
        "/",
        "/",
        *mount,
        state_of(project),
        "sh",
        "-c",
        script,
    ]
    return project.sh(shlex.join(map(str, wrapper)))


def loop(*args):
    return shlex.join(map(str, [*MORTAL, *args]))
