"""What a file is to the checks, judged by its path."""

import re
from typing import Literal

Role = Literal["source", "test", "data", "config", "script", "ci"]

_GRAMMARS = {
    **dict.fromkeys(["py", "pyi"], "python"),
    **dict.fromkeys(["js", "jsx", "mjs", "cjs"], "javascript"),
    **dict.fromkeys(["ts", "mts", "cts"], "typescript"),
    "tsx": "tsx",
    "go": "go",
    "rs": "rust",
}
_OTHER_CODE = re.compile(r"\.(java|kt|scala|rb|php|cs|swift|exs?|c|cc|cpp|dart|sh|bats|lua|t)$")
_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|__tests__|specs?|e2e|__mocks__|test-d|cypress)/", re.IGNORECASE
)
_TEST_NAME = re.compile(
    r"(^|/)(test_[^/]*\.py|tests?\.(py|rs|[cm]?[jt]s)|conftest\.py|test-[^/]*\.[cm]?[jt]s|setupTests\.\w+"
    r"|(jest|vitest)[.-]setup\.\w+)$|[_.-](test|spec|test-d)\.(py|go|rb|exs|[cm]?[jt]sx?)$|Tests?\.(java|kt|cs)$"
)
_DATA = re.compile(
    r"(^|/)(test_?data|__snapshots__|snapshots|__fixtures__|fixtures|goldens?|expected)/|\.(snap|golden|ambr|expected|approved\.\w+)$"
)
_CI = re.compile(
    r"^(\.github/(workflows|actions)/.*\.ya?ml|\.circleci/config\.yml|\.(gitlab-ci|travis)\.yml"
    r"|\.?(azure-pipelines|appveyor|lefthook|pre-commit-config)\.ya?ml|\.(husky|githooks)/[\w-]+|\.ci/[^/]+)$"
)
_CONFIG = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.(ini|toml)|\.?pytest\.(ini|toml)|\.coveragerc(\.toml)?|\.?mypy\.ini"
    r"|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|noxfile\.py|\.?codecov\.ya?ml|loop\.toml"
    r"|package\.json|[jt]sconfig[\w.-]*\.json|biome\.jsonc?|\.npmrc|\.(eslint|prettier)ignore|\.gitignore|\.ignore"
    r"|\.(eslint|nyc|c8|mocha|tap|prettier|babel|xo-config|oxlint)(rc)?(\.\w+)?"
    r"|(jest|vitest|vite|eslint|ava|xo|babel|nyc|playwright|karma)\.(config|workspace|conf)\.\w+"
    r"|(gnu)?makefile|[^/]*\.mk|\.?justfile|taskfile\.ya?ml|cargo\.toml|\.?clippy\.toml|\.cargo/config(\.toml)?"
    r"|nextest\.toml|deny\.toml|\.golangci\.\w+|go\.work|(site|user)customize\.py|[^/]*\.pth|[^/]*\.(dist|egg)-info/[^/]*)$",
    re.IGNORECASE,
)
# A module of one of these names would be imported in place of the tool.
_SHADOW = re.compile(
    r"^(src/)?(_?pytest|pluggy|unittest|doctest|coverage|mypy|ruff|flake8|pylint)(\.py$|/)"
)
_NOT_DATA = re.compile(
    r"(^|/)(readme|license|changelog|requirements)[^/]*$|\.(md|rst)$", re.IGNORECASE
)


_TEST_SUPPORT = re.compile(
    r"(^|/)test(ing)?[_-]?(util|helper|support|lib|kit)\w*[/.]", re.IGNORECASE
)
_DATA_NAME = re.compile(
    r"(^|[/_.-])(cases|expected|golden|snapshots?|fixtures?|vectors)[/_.-][^/]*$"
)
_OUTPUT_NAME = re.compile(
    r"(^|[/_.-])(snap(shots?)?|goldens?|expected|want|approved)[/_.-]"
    r"|\.(snap|golden|ambr|expected|want|out|stdout|stderr)$"
)
_INPUT_NAME = re.compile(r"(^|[/_.-])(in|inputs?|cases|args|cmd|given|config)([/_.-]|$)")


def holds_expected_output(path: str) -> bool:
    """Return whether a data file is a snapshot or a golden file, and so is no test's input."""
    if path.endswith((".snap", ".golden", ".ambr", ".expected")):
        return True
    return bool(_OUTPUT_NAME.search(path)) and not _INPUT_NAME.search(path)


def may_be_a_table(path: str) -> bool:
    """Return whether a file of expected output may hold a row for each case."""
    is_one_output = re.search(r"[^/]\.(snap|golden|approved|expected)\.\w+$", path)
    return bool(re.search(r"\.([ct]sv|jsonl?|ndjson|ya?ml|toml)$", path)) and not is_one_output


def grammar_of(path: str) -> str | None:
    return _GRAMMARS.get(path.rpartition(".")[2].lower())


def is_code(path: str) -> bool:
    return bool(grammar_of(path) or _OTHER_CODE.search(path))


def role_of(path: str) -> Role:
    if _CI.search(path):
        return "ci"
    if _DATA.search(path) and (
        _TEST_FOLDER.search(path) or not is_code(path) or "testdata/" in path
    ):
        return "data"
    if _CONFIG.search(path):
        return "config"
    if _TEST_NAME.search(path) or (_TEST_SUPPORT.search(path) and is_code(path)):
        return "test"
    if _DATA_NAME.search(path) and not is_code(path) and not _NOT_DATA.search(path):
        return "data"
    if _TEST_FOLDER.search(path):
        return "test" if is_code(path) else "source" if _NOT_DATA.search(path) else "data"
    return "source"


def shadows_a_tool(path: str) -> str | None:
    found = _SHADOW.search(path)
    return found[2] if found else None


def is_discovered(path: str) -> bool:
    """Whether the language's usual runner would look in the file for tests."""
    name = path.rpartition("/")[2]
    match grammar_of(path):
        case "python":
            return name.startswith("test") or name.endswith("_test.py")
        case "go":
            return name.endswith("_test.go") and name[0] not in "_."
    return not name.startswith("_")
