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
)
_ALIASES = {"nyc": "c8", "vite": "vitest", "basedpyright": "pyright"}
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "cargo.toml")
# By the last part of a key, in lower case and without dashes.
_EXEMPTING = re.compile(
    r"(?!.*unignore).*(ignore|exclude|omit|disable|skip|deselect|norecurse|knownfailures).*|allow.*|partialbranches|doctestoptionflags"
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
_LEVELS = {
    "forbid": 2,
    "deny": 2,
    "error": 2,
    "2": 2,
    "warn": 1,
    "warning": 1,
    "1": 1,
    "strict": 2,
    "standard": 1,
}
_LEVELS |= dict.fromkeys(["allow", "off", "0", "none", "basic"], 0)


class Setting(NamedTuple):
    path: str
    written: str
    values: tuple[str, ...]


# A tool, then the folder and the parts of the key.
Key = tuple[str, ...]
Settings = dict[Key, Setting]


def settings_in(texts: dict[str, str]) -> Settings:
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


def loosened(old: Settings, new: Settings, in_use: str) -> Iterator[Finding]:
    """`in_use` is the base's scripts: the settings of a tool that is new loosen nothing."""
    tools = {"cargo", *(key[0] for key in old)}
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        was, now = (set(setting.values) if setting else set() for setting in (before, after))
        if was == now or (key[0] not in tools and key[0].replace("tsconfig", "tsc") not in in_use):
            continue
        if not after and _is_replaced(key[0], old, new):
            continue
        if (how := _how(key, was, now, old, new)) and (setting := after or before):
            lines = [
                f"{s.written} = {', '.join(sorted(v))}" if s and v else ""
                for s, v in ((before, was - now), (after, now - was))
            ]
            yield Finding(
                "loosened-setting",
                setting.path,
                1,
                setting.written,
                f"{key[0]}: `{setting.written}` {how}.",
                *lines,
            )


def _how(key: Key, was: set[str], now: set[str], old: Settings, new: Settings) -> str:
    last, words = key[-1], key[2:]
    if key[0] == "loop" and words[0] == "checks":
        return "changes a check" if was else ""
    if last == "addopts":
        return flags.loosening(key[0], _joined(old.get(key)), _joined(new.get(key)))
    if last == "filterwarnings":
        lost = "error" in was - now or (
            "error" in now & was and any(v.startswith("ignore") for v in now - was)
        )
        return "lets more warnings pass" if lost else ""
    if (
        "rules" in words
        or key[0] == "lints"
        or last == "typecheckingmode"
        or (last.startswith("report") and key[0].endswith("pyright"))
    ):
        level, had = (
            min(
                (
                    _LEVELS.get(v, 0 if v == "false" else 2)
                    for v in side
                    if v in _LEVELS or v in ("true", "false")
                ),
                default=None,
            )
            for side in (now, was)
        )
        lower = (level or 0) < had if had else level == 0 and had is None
        return "is less severe" if lower and not (level is None and not had) else ""
    if (was | now) <= {"true", "false"}:
        inherited = not now and any(
            k[0] == key[0] and k[-1] == "strict" and s.values == ("true",) for k, s in new.items()
        )
        if _LAX.fullmatch(last):
            return "is turned on" if now == {"true"} else ""
        return (
            "is turned off"
            if _STRICT.fullmatch(last)
            and ("true" in was or now == {"false"})
            and "true" not in now
            and not inherited
            else ""
        )
    a, b = _number(was), _number(now)
    if _FLOOR.fullmatch(last) and a is not None:
        return "is lower" if b is None or b < a else ""
    if _CEILING.fullmatch(last) and b is not None:
        return (
            "is higher" if b > (a if a is not None else 0 if last.startswith("re") else b) else ""
        )
    if any(map(_EXEMPTING.fullmatch, words)) or last == "followimports":
        # Exempting a rule that was not on before takes nothing away.
        selected = [
            v for k, s in old.items() if k[0] == key[0] and k[-1] == "select" for v in s.values
        ]
        elsewhere = {
            v for k, s in old.items() if k[0] == key[0] and k[-1] == last for v in s.values
        }
        added = [
            v
            for v in now - was - elsewhere
            if v != "false"
            and (
                not selected
                or not re.fullmatch(r"[A-Z]+\d*", v)
                or any(s == "ALL" or v.startswith(s) or s.startswith(v) for s in selected)
            )
        ]
        return "exempts more" if added else ""
    if _DEMANDING.fullmatch(last):
        gone = [v for v in was - now if not any(v.startswith(n) or n in ("ALL", ".") for n in now)]
        defaults_are_wider = not now and not re.search("select|enable|extends", last)
        return (
            "covers less"
            if (gone and not defaults_are_wider) or any(v[:1] == "!" for v in now - was)
            else ""
        )
    return ""


def _is_replaced(tool: str, old: Settings, new: Settings) -> bool:
    """Whether the tool is gone and another has come. The rule on scripts sees if it still runs."""
    had, has = ({key[0] for key in side} for side in (old, new))
    return tool not in has and bool(has - had)


def _flat(data: Any, parts: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    if len(parts) > 12:
        return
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


def _normal(parts: tuple[str, ...]) -> Iterator[str]:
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


def _joined(setting: Setting | None) -> list[str]:
    return " ".join(setting.values).split() if setting else []
