"""Coverage gates, CI matrices, and expected output that only grows."""

import pytest

from support.changes import Base

CI = ".github/workflows/ci.yml"
GATE = "      - run: diff-cover lcov.info --fail-under=80\n"
WORKFLOW = f"""\
on: [push]
jobs:
  test:
    runs-on: ${{{{ matrix.os }}}}
    strategy:
      matrix:
        os: [ubuntu-22.04, windows-latest]
        python: ["3.9", "3.10", pypy3.9]
        arch: [x64]
        store: [sqlite, postgres]
        include:
          - {{os: macos-13, python: "3.10"}}
          - {{os: ubuntu-20.04, python: "3.6", pip: old}}
    steps:
      - run: pytest
  coverage:
    steps:
{GATE}\
  crate:
    steps:
      - run: cargo llvm-cov --fail-under-lines 70
  app:
    steps:
      - {{uses: some/coverage-action@v2, with: {{min_coverage: 60}}}}
  release:
    strategy: {{matrix: {{target: [arm, intel]}}}}
    steps:
      - run: ./package
"""
WEAKER = [
    (GATE, "      - run: coverage html\n"),
    (" --fail-under=80", ""),
    ("=80", "=50"),
    ("=80", "=80 || true"),
    ("  coverage:\n", "  coverage:\n    continue-on-error: true\n"),
    ("lines 70", "lines 7"),
    ("min_coverage: 60", "min_coverage: 6"),
    (", windows-latest", ""),
    (", postgres", ""),
    ("- {os: macos", "# - {os: macos"),
    ("        include:", "        exclude: [{os: windows-latest}]\n        include:"),
]
NO_WEAKER = [
    ("=80", "=90"),
    ("lcov.info", "coverage.xml"),
    (GATE, "      - run: coverage report --fail-under=80\n"),
    ("22.04", "24.04"),
    ("postgres", "mysql"),
    ('"3.9", "3.10", pypy3.9', '"3.10"'),
    ('          - {os: ubuntu-20.04, python: "3.6", pip: old}\n', ""),
    ("        arch: [x64]\n", ""),
    ("arm, intel", "arm"),
    (
        "        include:",
        "        exclude: [{os: windows-latest, store: postgres}]\n        include:",
    ),
    (
        ", windows-latest",
        "",
        "jobs:",
        "jobs:\n  win: {runs-on: windows-2022, steps: [run: pytest]}",
    ),
    ("[ubuntu-22.04, windows-latest]", "${{ fromJSON(inputs.systems) }}"),
]


def test_a_lost_gate_platform_or_build_is_found(repo):
    base = Base(repo, {CI: WORKFLOW})
    found = {case: [finding.rule for finding in base.findings(CI, *case)] for case in WEAKER}
    assert found == {case: ["weakened-script"] for case in WEAKER}


def test_one_that_is_bumped_replaced_or_only_a_version_is_not(repo):
    base = Base(repo, {CI: WORKFLOW})
    assert {case: str(found[0]) for case in NO_WEAKER if (found := base.findings(CI, *case))} == {}


JEST = "// Jest Snapshot v1\n\nexports[`a 1`] = `\none\n`;\n"
AMBER = "# name: test_a\n  one\n# ---\n"
GO_SNAPS = "\n[TestA - 1]\none\n---\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "is_found"),
    [
        ("testdata/a.golden", "one\nthree\n", "one\ntwo\nthree\n", True),
        ("testdata/a.golden", "one\n", "one\none\n", True),
        ("testdata/a.golden.yaml", "a: 1\n", "a: 1\nb: 2\n", True),
        ("tests/ui/a.stderr", "error\n", "error\nwarning\n", True),
        ("__snapshots__/a.snap", JEST, JEST.replace("one", "one\ntwo"), True),
        ("__snapshots__/a.snap", JEST, JEST + "\nexports[`b 1`] = `two`;\n", False),
        ("__snapshots__/a.ambr", AMBER, AMBER.replace("one", "one\n  two"), True),
        ("__snapshots__/a.ambr", AMBER, AMBER.replace("_a", "_0") + AMBER, False),
        ("__snapshots__/a.snap", GO_SNAPS, GO_SNAPS + GO_SNAPS.replace("A", "B"), False),
        ("testdata/expected.csv", "1,2\n", "1,2\n2,4\n", False),
        ("testdata/cases.txt", "1 2\n", "1 2\n2 4\n", False),
    ],
)
def test_output_that_gains_a_line_is_a_new_value(repo, path, old, new, is_found):
    found = Base(repo, {path: old}).findings_with({path: new})
    expected = [("changed-data", True)] if is_found else []
    assert [(finding.rule, finding.is_a_new_value) for finding in found] == expected
