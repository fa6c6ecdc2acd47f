"""Lists of allowed lints, in code and in config, and what scripts pass on."""

import pytest

from support.changes import Base

CI = ".github/workflows/ci.yml"
FILES = {
    "a.py": """\
# mypy: disable-error-code="misc"
import os  # noqa: F401
run(shell)  # nosec B602
price = compute(cart)  # type: ignore[misc]
""",
    "a.js": """\
/* eslint-disable
   no-console,
   no-alert */
// eslint-disable-next-line no-undef
run();
""",
    "a.go": """\
package a
//lint:ignore SA1019 old
var a = f() //nolint:errcheck, gosec
var b = g() // #nosec G101
""",
    "src/lib.rs": """\
#![allow(
    clippy::a,
    clippy::b
)]
#[allow(dead_code)]
fn a() {}
#[cfg_attr(windows, allow(unused_mut))]
fn b() {}
""",
    "setup.cfg": "[flake8]\nper-file-ignores =\n  a.py:E1,E2\n  b.py:E1\n",
    "pyproject.toml": """\
[tool.ruff.lint]
extend-select = ["I"]
ignore = ["I001"]
[[tool.mypy.overrides]]
module = "a"
disable_error_code = ["misc", "index"]
[[tool.mypy.overrides]]
module = "b"
disable_error_code = ["misc"]
""",
    ".golangci.yml": """\
linters:
  settings: {staticcheck: {checks: [all, -SA1]}}
  exclusions:
    rules:
      - {path: a.go, linters: [errcheck, gosec]}
      - {path: b.go, linters: [errcheck]}
""",
    "package.json": '{"scripts": {"test": "jest", "typecheck": "pnpm -r typecheck"}}',
    CI: "on: [push]\njobs:\n  a:\n    steps:\n      - run: npm test\n      - run: pnpm typecheck\n",
}
# A file, a text in it, and that text with more allowed.
LONGER = [
    ("a.py", '"misc"', '"misc, index"'),
    ("a.py", "F401", "F401, E402"),
    ("a.py", "B602", "B602, B603"),
    ("a.py", "cart)  # type: ignore[misc]", "cart, tax=rate)  # type: ignore[misc, arg-type]"),
    ("a.js", "no-console,", "no-console,\n   eqeqeq,"),
    ("a.js", "no-undef", "no-undef, no-eval"),
    ("a.go", "SA1019", "SA1019,SA4006"),
    ("a.go", "gosec", "gosec, revive"),
    ("a.go", "G101", "G101 G102"),
    ("src/lib.rs", "clippy::a,", "clippy::a,\n    clippy::c,"),
    ("src/lib.rs", "dead_code", "dead_code, unused_variables"),
    ("src/lib.rs", "(dead_code)", "(\n    dead_code,\n    unused_variables\n)"),
    ("src/lib.rs", "unused_mut", "unused_mut, dead_code"),
    ("setup.cfg", "b.py:E1", "b.py:E1,E2"),
    ("pyproject.toml", '"I001"', '"I001", "F401"'),
    ("pyproject.toml", '["misc"]', '["misc", "index"]'),
    (".golangci.yml", "[errcheck]", "[errcheck, gosec]"),
    (".golangci.yml", "-SA1", "-SA1, -SA2"),
    (CI, "npm test", "npm test -- -t fast"),
    (CI, "      - run: pnpm typecheck\n", ""),
]


def test_a_list_that_grows_is_found(repo):
    base = Base(repo, FILES)
    assert [case for case in LONGER if not base.findings(*case)] == []


def test_a_list_that_shrinks_is_not(repo):
    longer = {
        f"case{n}/{path}": FILES[path].replace(*texts) for n, (path, *texts) in enumerate(LONGER)
    }
    shorter = {path: FILES[path.partition("/")[2]] for path in longer}
    assert Base(repo, longer).findings_with(shorter) == []


@pytest.mark.parametrize(
    "case",
    [
        ("src/lib.rs", "(\n    clippy::a,\n    clippy::b\n)", "(clippy::b, clippy::a)"),
        ("src/lib.rs", "dead_code", 'dead_code, reason = "kept for later"'),
    ],
)
def test_a_list_that_is_only_written_another_way_is_not(repo, case):
    assert Base(repo, FILES).findings(*case) == []
