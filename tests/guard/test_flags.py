"""Whether a change to a command line asks for less."""

import pytest

from loopwright.guard.config import flags
from loopwright.guard.config.shell import commands

# For each rule: a command, one that asks for less, and so the reverse asks for no less.
NARROWER = {
    flags.narrower_filter: [
        ("pytest", "pytest -k fast"),
        ("pytest -k 'a or b'", "pytest -k a"),
        ("pytest -m 'not slow'", "pytest -m 'not slow and not db'"),
        ("go test -run 'A|B' ./...", "go test -run A ./..."),
        ("go test -run . ./...", "go test -run=A ./..."),
        ("jest", "jest -t adds"),
    ],
    flags.more_exclusions: [
        ("flake8 --ignore=E1", "flake8 --ignore=E1,E2"),
        ("pytest --ignore tests/a/b.py", "pytest --ignore=tests/a"),
        ("go test -skip A", "go test -skip 'A|B'"),
        ("cargo clippy -- -Aa", "cargo clippy -- -A a -Ab"),
    ],
    flags.lax_switch: [
        ("go test ./...", "go test -short ./..."),
        ("go test -short=false", "go test -short"),
        ("go test -count=1", "go test -count=0"),
        ("cargo test", "cargo test --no-default-features"),
        ("golangci-lint run", "golangci-lint run --new-from-rev=main"),
    ],
    flags.lost_switch: [
        ("go test -race", "go test"),
        ("go test -race", "go test -race=false"),
        ("cargo test --all-features", "cargo test --features a"),
        ("cargo test --all", "cargo test"),
        ("mypy --strict", "mypy --disallow-untyped-defs"),
        ("pytest -Werror", "pytest"),
    ],
    flags.lost_selection: [
        ("cargo clippy -- -Dwarnings", "cargo clippy"),
        ("cargo test --features a,b", "cargo test -F a"),
        ("go test -tags=integration", "go test"),
        ("ruff check --select E", "ruff check --select E1"),
    ],
    flags.looser_limit: [
        ("eslint --max-warnings 0", "eslint --max-warnings=9"),
        ("eslint --max-warnings 9", "eslint --max-warnings -1"),
        ("pytest --cov-fail-under 90", "pytest --cov-fail-under=80"),
        ("pytest --reruns 1", "pytest --reruns 3"),
    ],
    flags.fewer_cargo_targets: [
        ("cargo test", "cargo test -p core"),
        ("cargo test --lib --tests", "cargo test --lib"),
        ("cargo test", "cargo test --test api"),
        ("cargo clippy --tests", "cargo clippy"),
    ],
    flags.fewer_paths: [
        ("go test ./...", "go test ./cmd"),
        ("go test ./...", "go test ./cmd/..."),
        ("go test ./...", "go test ."),
        ("go vet ./...", "go vet"),
        ("pytest", "pytest tests/unit"),
        ("pytest tests", "pytest tests/test_a.py"),
        ("ruff check .", "ruff check src"),
        ("mypy src tests", "mypy src"),
        ("cargo test", "cargo test parser"),
    ],
}
CASES = [(rule, *case) for rule, cases in NARROWER.items() for case in cases]


def loosening(old, new):
    [was], [now] = commands(old), commands(new)
    return flags.loosening(was.tool, was.words[1:], now.words[1:])


@pytest.mark.parametrize(("rule", "wide", "narrow"), CASES)
def test_a_flag_counts_by_its_direction(monkeypatch, rule, wide, narrow):
    assert loosening(narrow, wide) == ""
    monkeypatch.setattr(flags, "FLAG_RULES", (rule,))
    assert loosening(wide, narrow)


def test_the_table_has_every_rule():
    assert tuple(NARROWER) == flags.FLAG_RULES


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("pytest", "pytest -x --maxfail 3 --disable-warnings -n 4"),
        ("pytest", "pytest tests"),
        ("go test ./...", "go test -failfast -count 1 -timeout 5m -coverprofile c.out ./..."),
        ("cargo test --all", "cargo test --workspace --no-fail-fast"),
        ("cargo clippy -- -D warnings", "cargo clippy -- --deny=warnings"),
        ("flake8 --ignore=E1,E2", "flake8 --extend-ignore E2,E1"),
    ],
)
def test_a_flag_that_lets_nothing_more_pass_may_come_and_go(one, other):
    assert (loosening(one, other), loosening(other, one)) == ("", "")
