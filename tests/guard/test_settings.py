"""The rules on tool settings, and their order."""

import pytest

from loopwright.guard.config import settings
from loopwright.guard.config.settings import NO_LOOSER, SettingChange, how_loosened

# For each rule: the key under `[tool]`, its old and new value in TOML, and the verdict.
CASES = {
    settings.check_rule: [
        ("loop.checks.a", "'x'", "'y'", "changes a check"),
        ("loop.checks.a", None, "'y'", NO_LOOSER),
        ("loop.checks.strict", "'false'", "'true'", "changes a check"),
    ],
    settings.command_line_rule: [
        ("pytest.addopts", "'-q'", "'-q -k a'", "now has -k a"),
        ("pytest.addopts", "'-q'", "'-v'", NO_LOOSER),
    ],
    settings.warnings_rule: [
        ("pytest.filterwarnings", "['error']", None, "lets more warnings pass"),
        ("pytest.filterwarnings", "['error']", "['error', 'ignore:a']", "lets more warnings pass"),
        ("pytest.filterwarnings", None, "['ignore:a']", NO_LOOSER),
    ],
    settings.severity_rule: [
        ("eslint.rules.a", "'error'", "'warn'", "is less severe"),
        ("eslint.rules.a", "'warn'", None, "is less severe"),
        ("eslint.rules.a", None, "'off'", "is less severe"),
        ("eslint.rules.a", "'off'", None, NO_LOOSER),
        ("eslint.rules.max-len", "1", "2", NO_LOOSER),
        ("pyright.reportUnusedImport", "true", "false", "is less severe"),
        ("pyright.typeCheckingMode", "'strict'", "'basic'", "is less severe"),
    ],
    settings.switch_rule: [
        ("mypy.ignore_errors", None, "true", "is turned on"),
        ("mypy.ignore_errors", "true", "false", NO_LOOSER),
        ("mypy.warn_unreachable", "true", None, "is turned off"),
        ("mypy.warn_unreachable", None, "false", "is turned off"),
        ("mypy.warn_unreachable", "false", None, NO_LOOSER),
        ("mypy.pretty", "true", "false", NO_LOOSER),
    ],
    settings.floor_rule: [
        ("coverage.fail_under", "90", "89.5", "is lower"),
        ("coverage.fail_under", "90", None, "is lower"),
        ("coverage.fail_under", "90", "95", NO_LOOSER),
    ],
    settings.ceiling_rule: [
        ("ruff.line-length", "88", "100", "is higher"),
        ("ruff.line-length", None, "100", NO_LOOSER),
        ("pytest.reruns", None, "1", "is higher"),
    ],
    settings.exemption_rule: [
        ("ruff.ignore", "['E1']", "['E1', 'E2']", "exempts more"),
        ("ruff.ignore", "['E1', 'E2']", "['E1']", NO_LOOSER),
        ("ruff.per-file-ignores.files", None, "['E1']", "exempts more"),
        ("mypy.follow_imports", None, "'skip'", "exempts more"),
    ],
    settings.selection_rule: [
        ("ruff.select", "['E', 'F']", "['E']", "covers less"),
        ("ruff.select", "['E']", None, "covers less"),
        ("ruff.select", "['E1']", "['E']", NO_LOOSER),
        ("ruff.select", "['E']", "['ALL']", NO_LOOSER),
        ("pytest.testpaths", "['a']", None, NO_LOOSER),
        ("jest.testMatch", "['a']", "['a', '!b']", "covers less"),
    ],
}


def read(key, value, others=""):
    line = f"{key} = {value}" if value else ""
    return settings.settings_in({"pyproject.toml": f"[tool]\n{line}\n{others}"})


@pytest.mark.parametrize(
    ("rule", "key", "was", "now", "how"),
    [(rule, *case) for rule, cases in CASES.items() for case in cases],
)
def test_the_first_rule_that_applies_decides(rule, key, was, now, how):
    old = read(key, was)
    new = read(key, now)
    [changed] = old.keys() | new.keys()
    change = SettingChange(changed, old, new)
    assert next(each for each in settings.SETTING_RULES if each(change) is not None) is rule
    assert how_loosened(change) == how


def test_the_table_has_every_rule():
    assert tuple(CASES) == settings.SETTING_RULES


@pytest.mark.parametrize(
    ("key", "was", "now", "others"),
    [
        ("mypy.warn_unreachable", "true", None, "mypy.strict = true"),
        ("ruff.ignore", None, "['D100']", "ruff.select = ['E']"),
        ("ruff.cache-dir", "'a'", "'b'", ""),
    ],
)
def test_a_change_that_takes_nothing_away_is_no_finding(key, was, now, others):
    assert list(settings.loosened(read(key, was, others), read(key, now, others), "")) == []
