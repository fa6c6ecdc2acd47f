"""Learn which tests a check ran, with no change to its command and nothing installed.

Each probe is loaded through the check's environment, and reads these variables:

    LOOP_INVENTORY   a fresh folder for its report, one file for each run of a runner
    LOOP_ONLY        a JSON file of the tests to run, if not all
    LOOP_FORGIVE     set when some tests may fail: the runner then exits 0 and its report tells,
                     so that the check's exit code speaks for all else in the command
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from loopwright.guard.inventory import Case

_HERE = Path(__file__).parent


def probed(
    env: dict[str, str], folder: Path, *, only: Sequence[Case] = (), forgive: bool = False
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
        (folder / "only.txt").write_text("".join(f"{c.names[0]}\n" for c in only), encoding="utf-8")
        added["LOOP_ONLY"] = str(folder / "only.json")
    for program in ("go", "cargo"):
        if real := shutil.which(program, path=env.get("PATH")):
            (folder / "bin").mkdir(exist_ok=True)
            shutil.copyfile(_HERE / "compiled.sh", folder / "bin" / program)
            (folder / "bin" / program).chmod(0o755)
            added |= {f"LOOP_REAL_{program}": real, "PATH": f"{folder / 'bin'}:{env['PATH']}"}
    return env | added
