"""Whether the failure of a script's command counts."""

import pytest

from loopwright.guard.config.shell import commands

COUNTS, IGNORED, NOT_RUN = [False], [True], []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("pytest", COUNTS),
        ("pytest && a", COUNTS),
        ("pytest; a", IGNORED),
        ("pytest; exit 0", IGNORED),
        ("pytest; a; exit $?", COUNTS),
        ("pytest &", IGNORED),
        ("pytest || true", IGNORED),
        ("pytest || { echo no; exit 1; }", COUNTS),
        ("(cd a && pytest)", COUNTS),
        ("(cd a && pytest) || true", IGNORED),
        ("if pytest; then a; fi", COUNTS),
        ("set -o errexit; pytest; a", COUNTS),
        ("set -e; set +o errexit; pytest; a", IGNORED),
        ("set -e; (set +e; a); pytest; a", COUNTS),
        ("set -- -e; pytest; a", IGNORED),
        ("pytest | tee log", IGNORED),
        ("pytest | grep passed", COUNTS),
        ("set -eo pipefail; pytest | tee log", COUNTS),
        ("pytest | tee log && set -o pipefail", IGNORED),
        ("#!/bin/bash -eo pipefail\npytest | tee log", COUNTS),
        ("timeout 9 uv run --with a python -m pytest ${{ matrix.a }}", COUNTS),
        ("sh -c 'pytest'", COUNTS),
        ("sh -c 'pytest' || true", IGNORED),
        ("bash -e <<END\npytest\na\nEND", COUNTS),
        ("cat <<END\npytest\nEND", NOT_RUN),
        ("echo '\npytest\n'", NOT_RUN),
        ("exit 0\npytest", NOT_RUN),
        ("true || pytest", NOT_RUN),
        ("until pytest; do a; done", NOT_RUN),
        ("unused() { pytest; }", NOT_RUN),
    ],
)
def test_whether_a_failure_of_pytest_fails_the_script(script, expected):
    found = [command for command in commands(script) if command.tool == "pytest"]
    assert [command.ignored for command in found] == expected
