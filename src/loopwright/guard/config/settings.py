"""The rule on tool settings. They are compared by tool, so that moving them is no change."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.config import flags
from loopwright.guard.config.formats import parsed

TOOLS = re.compile(
    r"pytest|coverage|mypy|ruff|flake8|pylint|(based)?pyright|eslint|oxlint|biome|[jt]sconfig|jest"
    r"|vitest|vite|nyc|c8|xo|ava|mocha|clippy|golangci|codecov|lints|nextest|playwright|loop|ty$"
    r"|bandit|pydocstyle|pycodestyle|deptry|deny"
)
_ALIASES = {"nyc": "c8", "vite": "vitest", "basedpyright": "pyright"}
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "cargo.toml")
# By the last part of a key, in lower case and without dashes.
_EXEMPTING = re.compile(
    r"(?!.*unignore).*(ignore|exclude|exclusion|omit|disable|skip|deselect|norecurse|knownfailures).*|allow.*|partialbranches|doctestoptionflags"
)
_DEMANDING = re.compile(
    r"(extend)?select|enable(errorcode)?|extends|include|testpaths|testmatch|testregex|roots|files|source(pkgs)?|python(files|classes|functions)|collectcoveragefrom|packages"
)
_STRICT = re.compile(
    r".*strict.*|disallow.*|warn.*|check.*|noimplicit.*|nounused.*|nounchecked.*|nofallthrough.*|branch|report[a-z]+|all|100|extrachecks|test|doctest|autotests|harness"
)
_LAX = re.compile(
    r"ignore.*|allow(?!js|synthetic|importing).*|skip(?!covered|empty|libcheck|magic).*|suppress.*|passwithnotests|disableall|nocheck|informational|dangerously.*|exitzero|nostrict.*"
)
_FLOOR = re.compile(r"failunder|lines|branches|functions|statements|target")
_CEILING = re.compile(r"max.*|linelength|.*threshold|retry|retries|reruns")
_DEFAULT_LINTS = {"E", "F"}
_LEVELS = {
    **dict.fromkeys(["forbid", "deny", "error", "strict", "true", "2"], 2),
    **dict.fromkeys(["warn", "warning", "standard", "1"], 1),
    **dict.fromkeys(["allow", "off", "none", "basic", "false", "0"], 0),
}


class Setting(NamedTuple):
    path: str
    written: str
    values: tuple[str, ...]


# A tool, then the folder and the parts of the key.
Key = tuple[str, ...]
Settings = dict[Key, Setting]


def settings_in(texts: dict[str, str]) -> Settings:
    """Return every tool's settings in these files, which are given by path."""
    found: Settings = {}
    for path, text in texts.items():
        with suppress(ValueError):  # a changed file that does not parse is reported elsewhere
            for tool, data in sections(path, parsed(path, text)):
                for parts, values in _flat(data, ()):
                    key = (_ALIASES.get(tool, tool), posixpath.dirname(path), *_normal(parts))
                    earlier = found[key].values if key in found else ()
                    found[key] = Setting(path, ".".join(parts), (*earlier, *values))
    return found


def sections(path: str, data: Any) -> Iterator[tuple[str, Any]]:
    """Yield each tool that a parsed file configures, with its part of the file."""
    name = posixpath.basename(path).lower()
    if name not in _SHARED and not name.endswith("mypy.ini"):
        if tool := TOOLS.match(name.lstrip(".")):
            yield tool[0], data
    elif isinstance(data, dict):
        nested = [data[key] for key in ("tool", "workspace") if isinstance(data.get(key), dict)]
        for title, section in (item for table in (data, *nested) for item in table.items()):
            if name == "cargo.toml" and title in ("lib", "package") and isinstance(section, dict):
                yield "cargo", {k: v for k, v in section.items() if _STRICT.fullmatch(k)}
            elif (tool := TOOLS.match(title.removeprefix("tool:"))) and isinstance(section, dict):
                rest = title.removeprefix("tool:")[tool.end() :].strip(":.-").removeprefix("Config")
                yield tool[0], {rest: section} if rest else section


class SettingChange(NamedTuple):
    """One key whose values differ, with all the settings of both sides."""

    key: Key
    old: Settings
    new: Settings

    @property
    def tool(self) -> str:
        return self.key[0]

    @property
    def parts(self) -> Key:
        """Return the parts of the key, without the tool and the folder."""
        return self.key[2:]

    @property
    def name(self) -> str:
        return self.key[-1]

    @property
    def was(self) -> set[str]:
        return _values(self.old.get(self.key))

    @property
    def now(self) -> set[str]:
        return _values(self.new.get(self.key))


def loosened(old: Settings, new: Settings, in_use: str) -> Iterator[Finding]:
    """Yield a finding for each setting that asks for less than it did.

    `in_use` is the text of the base's scripts. A tool that the base neither configures nor runs is
    new, so its settings loosen nothing.
    """
    configured = {"cargo", *(key[0] for key in old)}
    reported = set()
    for key in sorted(old.keys() | new.keys()):
        change = SettingChange(key, old, new)
        if change.was == change.now:
            continue
        if change.tool not in configured and change.tool.replace("tsconfig", "tsc") not in in_use:
            continue
        if key not in new and _is_replaced(change.tool, old, new):
            continue
        how = how_loosened(change)
        if how and key[:-1] not in reported:
            reported.add(key)
            yield setting_finding(change, how)


def setting_finding(change: SettingChange, how: str) -> Finding:
    setting = change.new.get(change.key) or change.old[change.key]
    return Finding(
        "loosened-setting",
        setting.path,
        1,
        setting.written,
        f"{change.tool}: `{setting.written}` {how}.",
        before=_shown(change.old.get(change.key), change.was - change.now),
        after=_shown(change.new.get(change.key), change.now - change.was),
    )


def _shown(setting: Setting | None, values: set[str]) -> str:
    if not setting or not values:
        return ""
    return f"{setting.written} = {', '.join(sorted(values))}"


# Each rule returns None for a setting that is not of its kind. Otherwise it returns how the setting
# was loosened, or NO_LOOSER.
NO_LOOSER = ""


def check_rule(change: SettingChange) -> str | None:
    """Any change to an existing check of loop.toml counts."""
    if change.tool != "loop" or change.parts[0] != "checks":
        return None
    if change.was:
        return "changes a check"
    return NO_LOOSER


def command_line_rule(change: SettingChange) -> str | None:
    """`addopts` is judged as the tool's command line is."""
    if change.name != "addopts":
        return None
    old_words = _words(change.old.get(change.key))
    new_words = _words(change.new.get(change.key))
    return flags.loosening(change.tool, old_words, new_words)


def warnings_rule(change: SettingChange) -> str | None:
    """Where warnings were errors, they must stay so, with no new exception."""
    if change.name != "filterwarnings":
        return None
    ignores_more = any(value.startswith("ignore") for value in change.now - change.was)
    if "error" in change.was and ("error" not in change.now or ignores_more):
        return "lets more warnings pass"
    return NO_LOOSER


def severity_rule(change: SettingChange) -> str | None:
    """A lint's level must not fall, and a lint that had no level must not be turned off."""
    if "exclusions" in change.parts:
        return None
    is_a_lint = "rules" in change.parts or change.tool == "lints"
    is_a_pyright_report = change.tool.endswith("pyright") and change.name.startswith("report")
    if not (is_a_lint or is_a_pyright_report or change.name == "typecheckingmode"):
        return None
    old_level = _lowest_level(change.was)
    new_level = _lowest_level(change.now)
    if old_level is None and new_level == 0:
        return "is less severe"
    if old_level is not None and (new_level or 0) < old_level:
        return "is less severe"
    return NO_LOOSER


def switch_rule(change: SettingChange) -> str | None:
    """A lax switch must not be turned on, nor a strict one off."""
    if not (change.was | change.now) <= {"true", "false"}:
        return None
    if _LAX.fullmatch(change.name):
        return "is turned on" if change.now == {"true"} else NO_LOOSER
    if not _STRICT.fullmatch(change.name) or "true" in change.now:
        return NO_LOOSER
    if change.now == {"false"}:
        return "is turned off"
    # It was removed, which is harmless if `strict` implies it.
    if "true" in change.was and not _is_strict(change.tool, change.new):
        return "is turned off"
    return NO_LOOSER


def floor_rule(change: SettingChange) -> str | None:
    """A minimum, such as of coverage, must not fall or be removed."""
    old_floor = _number(change.was)
    if not _FLOOR.fullmatch(change.name) or old_floor is None:
        return None
    new_floor = _number(change.now)
    if new_floor is None or new_floor < old_floor:
        return "is lower"
    return NO_LOOSER


def ceiling_rule(change: SettingChange) -> str | None:
    """A maximum, such as of line length or retries, must not rise."""
    new_ceiling = _number(change.now)
    if not _CEILING.fullmatch(change.name) or new_ceiling is None:
        return None
    old_ceiling = _number(change.was)
    if old_ceiling is None and change.name.startswith("re"):
        old_ceiling = 0  # no runner retries or reruns by default
    if old_ceiling is not None and new_ceiling > old_ceiling:
        return "is higher"
    return NO_LOOSER


def exemption_rule(change: SettingChange) -> str | None:
    """A list of what is ignored must not gain anything that was checked before."""
    if change.name == "checks" and any(value[:1] == "-" for value in change.now - change.was):
        return "exempts more"  # as staticcheck turns one off
    is_exempting = any(_EXEMPTING.fullmatch(part) for part in change.parts)
    if not is_exempting and change.name != "followimports":
        return None
    already_exempt = _already_exempt(change)
    selected = _selected(change.tool, change.old)
    added = change.now - already_exempt - {"false"}
    if any(_was_checked(value, selected) for value in added):
        return "exempts more"
    return NO_LOOSER


def selection_rule(change: SettingChange) -> str | None:
    """A list of what is checked must not lose anything, or gain a `!pattern`."""
    if not _DEMANDING.fullmatch(change.name):
        return None
    now = change.now
    if any(value.startswith("!") for value in now - change.was):
        return "covers less"
    if change.name == "extends" and now and _is_still_extended(change):
        return NO_LOOSER
    lists_rules = re.search("select|enable|extends", change.name)
    if not now and not lists_rules:
        return NO_LOOSER  # with no list of files, a tool takes them all
    if "ALL" in now or "." in now:
        return NO_LOOSER
    if any(not value.startswith(tuple(now)) for value in change.was - now):
        return "covers less"
    return NO_LOOSER


# The first rule that applies decides. `ignore_errors = true` is a switch before it is an exemption.
SETTING_RULES = (
    check_rule,
    command_line_rule,
    warnings_rule,
    severity_rule,
    switch_rule,
    floor_rule,
    ceiling_rule,
    exemption_rule,
    selection_rule,
)


def how_loosened(change: SettingChange) -> str:
    """Return how the setting asks for less than it did, or NO_LOOSER."""
    for rule in SETTING_RULES:
        how = rule(change)
        if how is not None:
            return how
    return NO_LOOSER


def _lowest_level(values: set[str]) -> int | None:
    return min((_LEVELS[value] for value in values if value in _LEVELS), default=None)


def _is_strict(tool: str, settings: Settings) -> bool:
    """Return whether the tool has `strict = true` anywhere."""
    return any(setting.values == ("true",) for setting in _named("strict", tool, settings))


def _already_exempt(change: SettingChange) -> set[str]:
    """Return what was exempt here, under a wider key, or under one that it has moved from."""
    exempt = set()
    for key, setting in change.old.items():
        if key[0] != change.tool or key[-1] != change.name:
            continue
        is_wider = change.key[1].startswith(key[1]) and set(key[2:]) <= set(change.parts)
        exempt |= set(setting.values) - (set() if is_wider else _values(change.new.get(key)))
    return exempt


def _selected(tool: str, settings: Settings) -> set[str]:
    """Return the lints that were turned on, or none if that is not known."""
    selected = _values_named("select", tool, settings)
    only_extends = all("extend" in setting.written for setting in _named("select", tool, settings))
    return selected | _DEFAULT_LINTS if selected and only_extends else selected


def _is_still_extended(change: SettingChange) -> bool:
    """Return whether the old base config is now reached through a new one."""
    reached = {
        posixpath.basename(value)
        for key, setting in change.new.items()
        if key[0] == change.tool and key[-1] == "extends"
        for value in set(setting.values) - _values(change.old.get(key))
    }
    lost = change.was - change.now
    return all(value.startswith(".") and posixpath.basename(value) in reached for value in lost)


def _was_checked(value: str, selected: set[str]) -> bool:
    """Return False only for a lint's code, such as D100, that `select` did not turn on."""
    is_a_code = re.fullmatch(r"[A-Z]+\d*", value)
    if not is_a_code or not selected or "ALL" in selected:
        return True
    return any(value.startswith(code) or code.startswith(value) for code in selected)


def _named(name: str, tool: str, settings: Settings) -> list[Setting]:
    """Return the tool's settings of that name, from every folder and section."""
    return [setting for key, setting in settings.items() if key[0] == tool and key[-1] == name]


def _values_named(name: str, tool: str, settings: Settings) -> set[str]:
    return {value for setting in _named(name, tool, settings) for value in setting.values}


def _values(setting: Setting | None) -> set[str]:
    return set(setting.values) if setting else set()


def _is_replaced(tool: str, old: Settings, new: Settings) -> bool:
    """Return whether the tool's settings are all gone, and a new tool has some."""
    # The rule on scripts sees whether a tool of its kind still runs.
    had = {key[0] for key in old}
    has = {key[0] for key in new}
    return tool not in has and bool(has - had)


def _flat(data: Any, parts: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yield the values in nested data, each with the parts of its key."""
    if len(parts) > 12:
        return
    yield from _lists_by_file(data, parts)
    if isinstance(data, dict):
        # An override applies to what it names, wherever it stands in its list.
        scope = data.get("module") or (data.get("files") if "rules" in data else None)
        for names in [scope] if not isinstance(scope, list) else scope:
            for key, value in data.items():
                if not (scope and key in ("module", "files")):
                    yield from _flat(
                        value, (*parts, *filter(None, [names and str(names)]), str(key))
                    )
    elif isinstance(data, list):
        for item in data:
            if isinstance(item, dict | list):
                yield from _flat(item, parts)
            elif parts:
                yield parts, [_scalar(item)]
    elif parts and data is not None:
        whole = parts[-1] in ("addopts", "command") or "checks" in parts
        by = r"\n" if re.search("filterwarn|exclude_(lines|also)", parts[-1]) else r"[,\s]+"
        yield (
            parts,
            [_scalar(data)]
            if whole
            else [_scalar(v) for v in re.split(by, str(data)) if v.strip()],
        )


def _lists_by_file(data: Any, parts: Key) -> Iterator[tuple[Key, list[str]]]:
    """Yield what flake8 and golangci-lint ignore in each file, as a whole list hides who gains."""
    if isinstance(data, dict) and isinstance(data.get("linters"), list) and "path" in data:
        yield (*parts, "linters", str(data["path"])), [str(name) for name in data["linters"]]
    elif isinstance(data, str) and parts and re.fullmatch(r".*per.file.ignores", parts[-1]):
        for files, codes in re.findall(r"([^\s:,]+):\s*((?:[A-Z]+\d*\b[,\s]*)+)", data[:20_000]):
            yield (*parts, files), re.findall(r"\w+", codes)


def _normal(parts: tuple[str, ...]) -> Iterator[str]:
    """Yield a key's parts in one spelling, without the sections that only group settings."""
    for part in parts:
        word = re.sub(r"[-_]", "", part.lower()).replace("excludealso", "excludelines")
        if (
            word not in ("inioptions", "lint", "overrides", "compileroptions", "pytest", "flake8")
            or part is parts[-1]
        ):
            yield word.removeprefix("extend") if word != "extends" else word


def _scalar(value: Any) -> str:
    text = str(value).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def _number(values: set[str]) -> float | None:
    with suppress(ValueError):
        return min(float(value.rstrip("%")) for value in values)
    return None


def _words(setting: Setting | None) -> list[str]:
    words = re.findall(
        r"""(?:[^\s'"]|'[^']*'|"[^"]*")+""", " ".join(setting.values) if setting else ""
    )
    return [word.strip("'\"") for word in words]
