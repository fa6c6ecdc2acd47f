"""The folder that typed checks run in."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from loopwright.errors import Refused
from loopwright.formats.text import escape_invalid_utf8, one_line

# The files that show where each tool must be started.
_MANIFESTS = {
    **dict.fromkeys(("npm", "npx", "pnpm", "yarn", "bun", "jest", "vitest"), ("package.json",)),
    **dict.fromkeys(("uv", "poetry", "pdm", "hatch"), ("pyproject.toml",)),
    **dict.fromkeys(("bundle", "rake", "rspec"), ("Gemfile",)),
    "cargo": ("Cargo.toml",),
    "go": ("go.mod", "go.work"),
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "mvn": ("pom.xml",),
    "gradle": ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
    "mix": ("mix.exs",),
    "tox": ("tox.ini", "tox.toml", "pyproject.toml"),
    "composer": ("composer.json",),
}
_GOES_ELSEWHERE = re.compile(
    r"(^|[\s;&(])(cd|pushd|-C|--(prefix|dir|cwd|filter|directory|project|manifest-path))[\s=]"
)


def check_folder(typed: str, root: Path, cwd: Path) -> str:
    """Return `--check-dir` from the root. `.` and `..` are from where the command was typed."""
    if not typed:
        return ""
    starts = [cwd] if typed.split("/")[0] in (".", "..") else [root, cwd]
    for place in (Path(os.path.realpath(start / typed)) for start in starts):
        if place.is_relative_to(root) and os.path.isdir(place) and ".git" not in place.parts[-1:]:
            return "" if place == root else escape_invalid_utf8(str(place.relative_to(root)))
    raise Refused(
        f"--check-dir: {typed!r} is no folder of the repository.",
        "Give it from the repository's root, such as services/api.",
    )


def refuse_misplaced(commands: Sequence[str], root: Path, subfolder: str) -> None:
    """Refuse a check that would run at the root, and plainly belongs to the subfolder."""
    for command in commands if subfolder else ():
        if needed := _only_in_subfolder(command, root, subfolder):
            raise Refused(
                f"the check `{one_line(command)}` would run at the repository's root, "
                f"and only {subfolder} has {needed}.",
                f"Add --check-dir {shlex.quote(subfolder)}.",
            )


def _only_in_subfolder(command: str, root: Path, subfolder: str) -> str:
    """Return a file that the command needs, which the subfolder has and the root lacks."""
    if _GOES_ELSEWHERE.search(command) or re.search(rf"\b{re.escape(subfolder)}/", command):
        return ""
    words = [word.partition("::")[0] for word in re.findall(r"[\w./:@+-]+", command)]
    for word in (word for word in words if not word.startswith(("/", "-"))):
        is_path = bool(re.search(r"[./]", word)) or word in ("test", "tests", "spec")
        # In `npm test` and `test -e x` the word is no folder.
        is_path = is_path and not (word == "test" and not re.search(r"pytest .*\btest\b", command))
        names = _MANIFESTS.get(word, (word,) if is_path else ())
        here = [name for name in names if os.path.exists(root / subfolder / name)]
        if here and not any(os.path.exists(root / name) for name in names):
            return here[0]
    return ""
