"""Read a tool's arguments as flags and paths, with each flag in one spelling."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# For each tool, other spellings of its flags.
_CARGO = {
    "--all": "--workspace",
    "-p": "--package",
    "-F": "--features",
    "-A": "--allow",
    "-D": "--deny",
    "-W": "--warn",
}
_SPELLINGS = {
    "cargo": _CARGO,
    "clippy": _CARGO,
    "jest": {"-t": "--testnamepattern", "-u": "--update", "-o": "--onlychanged"},
    "vitest": {"-t": "--testnamepattern", "-u": "--update"},
    "mocha": {"-g": "--grep", "-f": "--fgrep", "-i": "--invert"},
    "ava": {"-u": "--update", "-m": "--match"},
    "playwright": {"-g": "--grep", "-u": "--update"},
    "pylint": {"-d": "--disable", "-E": "--errors-only"},
    "golangci-lint": {"-D": "--disable", "-E": "--enable", "-n": "--new"},
    "shellcheck": {"-e": "--exclude"},
    "workspaces": {"-F": "--filter"},
}
_TAKES_A_VALUE = re.compile(
    r"-[kmnpWDAtgoc]|-(run|skip|tags|count|timeout|parallel|cover(profile|pkg|mode)|vet)"
    r"|--(cov(-.*)?|fail-under|max-warnings|maxfail|reruns|retry|retries|tb|config|durations"
    r"|lines|branches|functions|statements|reporter|env|python.*|features|package|test|bin|target"
    r"|(extend-)?(ignore|exclude|select)(-(glob|pattern|path|dirs?))?|deselect|omit|skip|filter"
    r"|allow|deny|warn|disable|enable|(dis|en)able-error-code|f?grep|match|project|timeout|shard"
    r"|test-?name-?pattern|test-?path-?(ignore-?)?patterns?|test-skip-pattern|manifest-path"
    r"|cap-lints|follow-imports|issues-exit-code|output-format|format|ext|rootdir|junitxml)",
    re.IGNORECASE,
)
_VERBS = {"run", "check", "test", "vet", "clippy", "fmt", "format", "nextest", "lint", "miri"}


class Arguments(NamedTuple):
    # The values that each flag is given. A switch has the one value "".
    flags: dict[str, list[str]]
    paths: set[str]
    # How each flag was written.
    written: dict[str, str]

    def items(self, *flags: str) -> set[str]:
        """Return the values of flags that take lists, such as `--ignore=a,b --ignore c`."""
        values = [value for flag in flags for value in self.flags.get(flag, ())]
        return {item.rstrip("/") for value in values for item in re.split(r"[,\s]+", value)}

    def shown(self, flag: str, value: str = "") -> str:
        return f"{self.written[flag]} {value or self.flags[flag][-1]}".strip()


def read(tool: str, words: Sequence[str]) -> Arguments:
    program = tool.partition(":")[0]
    found = Arguments({}, set(), {})
    rest = [part for word in words for part in _unglued(program, word)]
    while rest:
        written, equals, value = rest.pop(0).partition("=")
        if not written.startswith("-"):
            if re.fullmatch(r"[\w./*:-]+", written) and written not in _VERBS:
                found.paths.add(written.rstrip("/").removeprefix("./") or ".")
            continue
        flag = _spelling(program, written)
        if not equals and rest and _is_value_of(flag, rest[0]):
            value = rest.pop(0)
        value = value.strip("'\"")
        if value == "false":
            found.flags.pop(flag, None)
            flag = f"--no-{flag.lstrip('-')}"
        found.flags.setdefault(flag, []).append("" if value in ("true", "false") else value)
        found.written[flag] = written if value != "false" else f"{written}=false"
    return found


def _is_value_of(flag: str, word: str) -> bool:
    if word in ("true", "false", "-1"):
        return True
    return bool(_TAKES_A_VALUE.fullmatch(flag)) and not word.startswith("-")


def _unglued(program: str, word: str) -> list[str]:
    """Return `-Dwarnings` as two words."""
    letters = {"cargo": "ADW", "clippy": "ADW", "pytest": "kmWp"}.get(program, "")
    if len(word) > 2 and word[0] == "-" and word[1] in letters and word[2] != "=":
        return [word[:2], word[2:]]
    return [word]


def _spelling(program: str, flag: str) -> str:
    if program == "go":
        return "-" + flag.lstrip("-").removeprefix("test.")
    if flag.startswith("--"):
        flag = flag.lower().replace("--extend-", "--")
    return _SPELLINGS.get(program, {}).get(flag, flag)
