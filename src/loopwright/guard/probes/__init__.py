"""Learn which tests a check ran, with no change to its command and nothing installed.

Each probe is loaded through the check's environment, and reads these variables:

    LOOP_INVENTORY   a fresh folder for its report, one file for each run of a runner
    LOOP_ONLY        a JSON file of the tests to run, if not all
    LOOP_FORGIVE     set when some tests may fail: the runner then exits 0 and its report tells,
                     so that the check's exit code speaks for all else in the command
    LOOP_OUTPUT      the inode of the check's own output, set by the shim that starts the check

A probe never changes what a check means. One that cannot be sure stands aside: it leaves a file
`*.aside` with the reason in place of a report, and forgives nothing.
"""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the stand-in imports this package, with no site-packages
    from loopwright.guard.inventory import Case

_HERE = Path(__file__).parent
_START_STAND_IN = (
    f"import sys; sys.path.append({str(_HERE.parents[2])!a}); "
    "from loopwright.guard.probes.stand_in import main; main()"
)


def probed(
    env: dict[str, str], folder: Path, *, only: Sequence["Case"] = (), forgive: bool = False
) -> dict[str, str]:
    reports = folder / "reports"
    reports.mkdir(parents=True)
    preload = json.dumps(str(_HERE / "node.cjs"), ensure_ascii=False)
    added = {
        "LOOP_INVENTORY": str(reports),
        "LOOP_PYTHON_PROBE": str(_HERE / "python.py"),
        "NODE_OPTIONS": f"--require={preload} {env.get('NODE_OPTIONS', '')}",
    }
    if forgive:
        added["LOOP_FORGIVE"] = "1"
    if only:
        rows = [{"id": case.id, "file": case.file, "names": case.names} for case in only]
        (folder / "only.json").write_text(json.dumps(rows), encoding="ascii")
        added["LOOP_ONLY"] = str(folder / "only.json")
    return env | added | _stand_ins(env, folder / "bin")


def _stand_ins(env: dict[str, str], folder: Path) -> dict[str, str]:
    """Write scripts that come before the real programs on PATH, and return their variables."""
    variables = {}
    scripts = {}
    for program in ("go", "cargo"):
        if real := shutil.which(program, path=env.get("PATH")):
            # All is in the script, as a check may clear the environment and keep PATH.
            words = [sys.executable, "-I", "-S", "-c", _START_STAND_IN, program, real]
            scripts[program] = f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'
    for program in ("tox", "nox"):
        if script := _with_environment(shutil.which(program, path=env.get("PATH"))):
            scripts[program] = script
    for name, script in scripts.items():
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(script, encoding="utf-8", errors="surrogateescape")
        (folder / name).chmod(0o755)
        variables["PATH"] = f"{folder}:{env['PATH']}"
    return variables


def _with_environment(program: str | None) -> str:
    """Return a script that starts the program without `python -E`, if that is how it starts.

    pipx installs programs so, and they would not load the probe.
    """
    if program is None:
        return ""
    try:
        with open(program, encoding="utf-8", errors="surrogateescape") as file:
            isolated = re.fullmatch(r"#!(\S+) -E\n", file.readline(1000))
    except OSError:
        return ""
    if not isolated:
        return ""
    return f'#!/bin/sh\nexec {shlex.join([isolated[1], program])} "$@"\n'
