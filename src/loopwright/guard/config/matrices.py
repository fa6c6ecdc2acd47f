"""The rule on a CI matrix: a job that runs a check keeps its platforms and builds.

Versions of a language come and go with its releases, so they do not count.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.config.formats import parsed

# A workflow's path, and a job's name.
Job = tuple[str, str]
_VERSION_AXIS = re.compile(r"version|^(py(thon)?|node(js)?|go|ruby|java|jdk|php|rust|toolchain)$")
# The other fields of a row are mostly settings that its version needs.
_BUILD_FIELD = re.compile(r"os|platform|runner|runs.on|target|arch|build|browser|db|database")
_VERSION_PART = re.compile(
    r"(?!32$|64$)(v|c?python|py|pypy|graalpy|node|go|jdk)?(\d.*)?"
    r"|latest|lts|(old)?stable|beta|nightly|dev|tip|msrv|true|false"
)


class Builds(NamedTuple):
    named: set[str]
    # Those that every run of the job shares, which add no run of their own.
    fixed: set[str]


def narrowed_matrices(
    old: Mapping[str, str], new: Mapping[str, str], checking: set[Job]
) -> Iterator[Finding]:
    """Compare workflows, given by path. `checking` holds the jobs that ran a check."""
    was = _builds_by_job(old)
    now = _builds_by_job(new)
    gained = {job: builds.named - was[job].named for job, builds in now.items() if job in was}
    gained |= {job: builds.named for job, builds in now.items() if job not in was}
    taken_over = {build for builds in gained.values() for build in builds}
    for job in sorted(checking & was.keys() & now.keys()):
        lost = was[job].named - was[job].fixed - now[job].named - taken_over
        if len(lost) > len(gained[job]):
            path, name = job
            message = f"The matrix of `{name}` no longer has {', '.join(sorted(lost))}."
            before = ", ".join(sorted(was[job].named))
            after = ", ".join(sorted(now[job].named))
            yield Finding("weakened-script", path, 1, f"{name} matrix", message, before, after)


def _builds_by_job(workflows: Mapping[str, str]) -> dict[Job, Builds]:
    found = {}
    for path, text in workflows.items():
        with suppress(ValueError):  # a changed file that does not parse is reported elsewhere
            for name, job in _table(parsed(path, text), "jobs").items():
                strategy = _table(job, "strategy")
                is_computed = "fromjson(" in str(strategy).lower()
                if isinstance(job, dict) and not is_computed:
                    matrix = _table(strategy, "matrix")
                    alone = [axis[0] for axis in matrix.values() if len(_list(axis)) == 1]
                    fixed = _labels([job.get("runs-on"), *alone])
                    found[path, name] = Builds(_builds(matrix) | fixed, fixed)
    return found


def _builds(matrix: dict[str, Any]) -> set[str]:
    values = []
    for axis, entries in matrix.items():
        if axis == "exclude" or _VERSION_AXIS.search(axis.lower()):
            continue
        for entry in _list(entries):
            values += _build_fields(entry) if isinstance(entry, dict) else [entry]
    for row in _list(matrix.get("exclude")):
        if isinstance(row, dict) and len(row) == 1:  # with more, it leaves other combinations
            values = [value for value in values if value not in row.values()]
    return _labels(values)


def _build_fields(row: dict[str, Any]) -> list[Any]:
    return [value for field, value in row.items() if _BUILD_FIELD.fullmatch(field.lower())]


def _labels(values: list[Any]) -> set[str]:
    """Return the values without their versions: `ubuntu-22.04` is `ubuntu`."""
    labels = set()
    for value in values:
        if isinstance(value, str) and "${{" not in value:
            parts = re.split(r"[-\s]+", value.lower())
            labels.add("-".join(part for part in parts if not _VERSION_PART.fullmatch(part)))
    return labels - {""}


def _table(data: Any, key: str) -> dict[str, Any]:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else {}


def _list(data: Any) -> list[Any]:
    return data if isinstance(data, list) else []
