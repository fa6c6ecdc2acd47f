"""Stand first on PATH as `go` or `cargo`, to keep a copy of what their tests print.

This runs with no site-packages, so it and all that it imports use the standard library alone.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import BufferedWriter
from pathlib import Path
from typing import NoReturn

from loopwright.guard.probes import cargo, go
from loopwright.guard.probes.invocation import Invocation, StandAside, Watch
from loopwright.process.tee import Lines, become, tee

_DECIDERS = {"go": go.decide, "cargo": cargo.decide}


def main() -> NoReturn:
    program, real, *args = sys.argv[1:]
    _keep_cargo_in_this_tree()
    folder = os.environ.get("LOOP_INVENTORY")
    decision = _DECIDERS[program](_invocation(args)) if folder else None
    if not folder or decision is None:
        become([real, *args])
    del os.environ["LOOP_INVENTORY"]  # tests may start runners of their own
    stem = Path(folder, f"{os.getpid()}-{os.urandom(4).hex()}")
    if isinstance(decision, StandAside):
        with suppress(OSError):
            stem.with_suffix(".aside").write_text(decision.reason, encoding="utf-8")
        become([real, *decision.args])
    try:
        report = stem.with_suffix(f".{decision.suffix}").open("wb")
    except OSError:
        become([real, *args])
    with report:
        code = _watch(real, decision, report)
    Path(f"{report.name}.exit").write_text(str(code), encoding="ascii")
    is_forgiven = os.environ.get("LOOP_FORGIVE") and code == decision.failure_code
    sys.exit(0 if is_forgiven else code)


def _keep_cargo_in_this_tree() -> None:
    """A command may name a target folder for itself, which every tree would then share."""
    target = os.environ.get("CARGO_TARGET_DIR", "")
    ours = os.environ.get("LOOP_CARGO_TARGET")
    if ours and os.path.isabs(target) and not target.startswith(f"{os.getenv('LOOP_TREE')}/"):
        os.environ["CARGO_TARGET_DIR"] = ours


def _invocation(args: Sequence[str]) -> Invocation:
    only = []
    if file := os.environ.get("LOOP_ONLY"):
        only = [test["names"][0] for test in json.loads(Path(file).read_bytes())]
    has_one_stream = os.path.sameopenfile(1, 2)
    goes_to_the_log = has_one_stream and str(os.fstat(1).st_ino) == os.environ.get("LOOP_OUTPUT")
    return Invocation(
        args,
        os.environ,
        only,
        keeps_going=bool(only or os.environ.get("LOOP_FORGIVE")),
        is_read=not goes_to_the_log,
        has_one_stream=has_one_stream,
    )


def _watch(real: str, watch: Watch, report: BufferedWriter) -> int:
    return tee(
        [real, *watch.args],
        {**os.environ, **watch.env},
        lambda lines: watch.shown(_recorded(lines, report)),
        with_stderr=watch.reads_stderr and os.path.sameopenfile(1, 2),
    )


def _recorded(lines: Lines, report: BufferedWriter) -> Lines:
    for line in lines:
        report.write(line)
        report.flush()  # a check that times out still tells how far it got
        yield line
