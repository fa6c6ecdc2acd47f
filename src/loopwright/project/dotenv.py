"""The values in the `.env` files that a run copies into its worktrees."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from loopwright.core.state import Run
from loopwright.errors import Refused
from loopwright.formats.masking import Masker
from loopwright.project.dependencies import named_files
from loopwright.project.files import read_text

_ENV_FILE = re.compile(
    r"(?!.*\.(example|sample|template|dist)$)(\.env.*|.*\.env|\.dev\.vars)", re.I
)
_SETTING = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))""",
    re.M,
)
_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|auth|credential", re.I)
# Masking these would hide nothing, and would make every log unreadable.
_COMMON = re.compile(
    r"true|false|localhost|(127\.0\.0\.1|0\.0\.0\.0)|development|production|testing", re.I
)


def masker_for(checkout: Path, copy: Sequence[str]) -> Masker:
    return Masker(secret_values(checkout, copy))


def masker_of(run: Run) -> Masker:
    return masker_for(Path(run.created.checkout), run.settings.copy)


def secret_values(checkout: Path, copy: Sequence[str]) -> Iterator[str]:
    for path in (checkout / name for name in named_files(checkout, copy)):
        for file in path.rglob("*env*") if path.is_dir() else [path]:
            if _ENV_FILE.fullmatch(file.name) and file.is_file():
                with suppress(Refused):
                    yield from _values(read_text(file, "a copied file"))


def new_variables(file: Path, original: Path) -> list[str]:
    """The names that an `.env` file has, and the one that it was copied from lacks."""

    def names(path: Path) -> list[str]:
        with suppress(Refused):
            return (
                [name for name, *_ in _SETTING.findall(read_text(path, "it"))]
                if path.is_file()
                else []
            )
        return []

    found = names(file) if _ENV_FILE.fullmatch(file.name) else []
    return sorted(set(found) - set(names(original))) if found else []


def _values(text: str) -> Iterator[str]:
    for name, double, single, bare in _SETTING.findall(text):
        value = double or single or re.sub(r"\s+#.*", "", bare).strip().strip("`")
        # Loaders differ on escapes and on `#`, and a program may print a URL's password alone.
        forms = {value, value.replace("\\n", "\n").replace('\\"', '"'), bare.partition("#")[0]}
        for form in {*forms, *re.findall(r"://[^\s/:@]*:(\S+)@", value)}:
            for line in map(str.strip, form.splitlines()):
                long_enough = len(line) >= (4 if _SECRET_NAME.search(name) else 6)
                if long_enough and not _COMMON.fullmatch(line):
                    yield line
