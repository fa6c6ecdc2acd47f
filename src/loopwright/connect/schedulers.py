"""Have cron, systemd or launchd run a command. We keep no daemon of our own."""

import os
import plistlib
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopwright.errors import Refused, Unready, require
from loopwright.formats.text import indent, last_lines
from loopwright.process.call import call

NAMES = ("cron", "systemd", "launchd", "none")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WORDS = {
    "hourly": "0 * * * *",
    "daily": "0 3 * * *",
    "weekly": "0 3 * * 1",
    "monthly": "0 3 1 * *",
}
_PROGRAMS = {"cron": "crontab", "systemd": "systemctl", "launchd": "launchctl"}
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))


class Job(NamedTuple):
    label: str
    # Five fields, as in a crontab.
    when: str
    argv: Sequence[str]
    log: Path
    # Where the command is kept for cron, whose own lines are too short for a long PATH.
    script: Path


def schedule_of(text: str) -> str:
    """Return five cron fields for `hourly`, `daily`, `weekly`, `monthly`, `07:30` or cron."""
    words = " ".join(text.lower().lstrip("@").split())
    if clock := re.fullmatch(r"(\d\d?):(\d\d)", words):
        words = f"{int(clock[2])} {int(clock[1])} * * *"
    try:
        minute, hour, day, month, weekday = _WORDS.get(words, words).split()
        weekday = _numbered(weekday.replace("-sun", "-7"), _DAYS, 0)
        _values(when := " ".join([minute, hour, day, _numbered(month, _MONTHS, 1), weekday]))
    except ValueError as error:
        advice = 'Give hourly, daily, weekly, a time such as 07:30, or cron fields: "0 9 * * 1-5".'
        raise Refused(f"{text!r} is not a schedule.", advice) from error
    return when


def present() -> list[str]:
    return [name for name, program in _PROGRAMS.items() if shutil.which(program)]


def usual() -> str:
    if sys.platform == "darwin":
        return "launchd"
    if not (found := present()):
        advice = "Install cron, or give --scheduler none and call `loop automation run` yourself."
        raise Unready("this machine has neither cron nor systemd.", advice)
    return found[0]


def install(scheduler: str, job: Job) -> None:
    if scheduler == "none":
        return
    require(not any("\n" in word for word in job.argv), "a path here has a line break in it.")
    if scheduler == "cron":
        script = f"exec {shlex.join(job.argv)} >> {shlex.quote(str(job.log))} 2>&1\n"
        line = shlex.join(["/bin/sh", str(job.script)]).replace("%", r"\%")
        with _on_trial({job.script: os.fsencode(script)}):
            _set_crontab(job.label, f"{job.when} {line} # {job.label}")
        return
    values = _values(job.when)
    require(not (values[2] and values[4]), f"{scheduler} cannot take both a date and a weekday.")
    if scheduler == "systemd":
        with _on_trial(_units(job, values)):
            _run("systemctl", "--user", "daemon-reload")
            _run("systemctl", "--user", "enable", "--now", f"{job.label}.timer")
        return
    plist = str(_plist_file(job.label))
    _run("launchctl", "unload", plist, may_fail=True)  # or it keeps the old schedule
    with _on_trial(_plist(job, values)):
        _run("launchctl", "load", "-w", plist)


def remove(scheduler: str, label: str) -> None:
    if scheduler == "cron":
        _set_crontab(label, None)
    elif scheduler == "systemd":
        _run("systemctl", "--user", "disable", "--now", f"{label}.timer", may_fail=True)
        for kind in ("timer", "service"):
            (_unit_folder() / f"{label}.{kind}").unlink(missing_ok=True)
    elif scheduler == "launchd":
        _run("launchctl", "unload", str(_plist_file(label)), may_fail=True)
        _plist_file(label).unlink(missing_ok=True)


@contextmanager
def _on_trial(files: dict[Path, bytes]) -> Iterator[None]:
    """Write them. If the block fails they are as before, so that none starts at the next login."""
    before = {file: file.read_bytes() for file in files if file.exists()}
    try:
        for file, data in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
        yield
    except Unready:
        for file in files:
            file.unlink()
        for file, data in before.items():
            file.write_bytes(data)
        raise


def _numbered(field: str, names: Sequence[str], first: int) -> str:
    return re.sub(r"[a-z]+", lambda name: str(names.index(name[0]) + first), field)


def _values(when: str) -> list[list[int] | None]:
    """Each field's numbers, or None for any. Raises ValueError."""
    found: list[list[int] | None] = []
    for field, (low, high) in zip(when.split(), _RANGES, strict=True):
        numbers: set[int] = set()
        for part in field.split(","):
            if not (match := re.fullmatch(r"(?:\*|(\d+)(?:-(\d+))?)(?:/(\d+))?", part, re.ASCII)):
                raise ValueError(part)
            first, last = (int(match[1]), int(match[2] or match[1])) if match[1] else (low, high)
            # Crons differ on what a step from one number means.
            if not low <= first <= last <= high or (match[1] and match[3] and not match[2]):
                raise ValueError(part)
            numbers.update(range(first, last + 1, int(match[3] or 1)))
        found.append(None if field == "*" else sorted(numbers))
    return found


def _set_crontab(label: str, line: str | None) -> None:
    """Every other line stays. A table that cannot be read is never written over."""
    reply = call(["crontab", "-l"], Path("/"), os.environ | {"LC_ALL": "C"}, timeout=30)
    if reply.code and b"no crontab" not in reply.err:
        raise Unready(f"cannot read your crontab: {reply.err.decode(errors='replace').strip()}")
    kept = [row for row in reply.out.splitlines() if not row.endswith(f" # {label}".encode())]
    kept += [os.fsencode(line)] if line else []
    _run("crontab", "-", stdin=b"".join(row + b"\n" for row in kept))


def _units(job: Job, values: list[list[int] | None]) -> dict[Path, bytes]:
    minute, hour, day, month = (",".join(map(str, v)) if v else "*" for v in values[:4])
    days = ",".join(dict.fromkeys(_DAYS[n % 7].title() for n in values[4] or ()))
    escaped = (
        re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$")
        for word in job.argv
    )
    command = " ".join(f'"{word}"' for word in escaped)
    calendar = f"{days} *-{month}-{day} {hour}:{minute}:00".strip()
    texts = {
        "service": f"[Service]\nType=oneshot\nExecStart={command}\nSuccessExitStatus=1 6\n",
        "timer": f"[Timer]\nOnCalendar={calendar}\nPersistent=true\n"
        "[Install]\nWantedBy=timers.target\n",
    }
    folder = _unit_folder()
    return {folder / f"{job.label}.{kind}": os.fsencode(text) for kind, text in texts.items()}


def _plist(job: Job, values: list[list[int] | None]) -> dict[Path, bytes]:
    moments: list[dict[str, int]] = [{}]
    for key, numbers in zip(("Minute", "Hour", "Day", "Month", "Weekday"), values, strict=True):
        moments = [moment | {key: n} for moment in moments for n in numbers] if numbers else moments
    logs = dict.fromkeys(("StandardOutPath", "StandardErrorPath"), str(job.log))
    agent = {
        "Label": job.label,
        "ProgramArguments": list(job.argv),
        "StartCalendarInterval": moments,
    }
    return {_plist_file(job.label): plistlib.dumps(agent | logs)}


def _unit_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")


def _plist_file(label: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{label}.plist"


def _run(*argv: str, stdin: bytes = b"", may_fail: bool = False) -> None:
    if may_fail and not shutil.which(argv[0]):
        return
    reply = call(argv, Path("/"), os.environ, stdin=stdin, timeout=30)
    if reply.code and not may_fail:
        said = indent(last_lines(reply.err.decode(errors="replace")))
        raise Unready(f"`{shlex.join(argv)}` failed:\n{said}", "Choose another with --scheduler.")
