"""pip, uv and Poetry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from loopwright.formats.limits import load_toml
from loopwright.project.detect.found import Found
from loopwright.project.files import ProjectFiles

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py")
_REQUIREMENTS = (
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
)
_GROUPS = ("test", "tests", "testing", "dev")


def detect(files: ProjectFiles, said: str) -> Iterator[Found]:
    loose = [name for name in files.names_in("") if re.fullmatch(r"test_.*\.py|.*_test\.py", name)]
    folders = [name for name in ("tests", "test") if _test_files(files, name, 2)]
    if not (files.has(*_MANIFESTS, "pytest.ini") or loose or folders):
        return
    project: dict[str, Any] = {}
    with suppress(ValueError, RecursionError):
        project = load_toml(files.hint("pyproject.toml"))
    tools = _table(project, "tool")
    run = (
        "uv run "
        if files.has("uv.lock")
        else "poetry run "
        if files.has("poetry.lock") or "poetry" in tools
        else ""
    )
    texts = {
        name: files.hint(name) for name in (*_MANIFESTS, *_REQUIREMENTS, "tox.ini", "noxfile.py")
    }
    yield from _tests(files, run, texts, [*folders, *loose], said)
    lock = files.hint(f"{run.split()[0]}.lock") if run else ""
    for linter in _linters(files, run, tools, texts):
        program = linter.command.removeprefix(run).split()[0]
        is_unlocked = lock and f'name = "{program}"' not in lock
        yield linter._replace(unlocked_program=program) if is_unlocked else linter
    if command := _install(files, run, project):
        yield Found("setup", *command)
    if files.has("manage.py"):
        yield Found("dev", f'{run}python manage.py runserver "$LOOP_PORT"', "manage.py")
    for name in ("app.py", "main.py", "app/main.py"):
        if made := re.search(r"(?m)^(\w+) = (Flask|FastAPI)\(", files.hint(name)):
            app = f"{name[:-3].replace('/', '.')}:{made[1]}"
            server = f"flask --app {app} run" if made[2] == "Flask" else f"uvicorn {app}"
            yield Found("dev", f'{run}{server} --port "$LOOP_PORT"', name)


def _test_files(files: ProjectFiles, folder: str, depth: int) -> list[str]:
    names = files.names_in(folder)
    found = [f"{folder}/{n}" for n in names if re.fullmatch(r"test.*\.py|.*_test\.py", n)]
    below = (f"{folder}/{name}" for name in names[:30] if depth and "." not in name)
    return found or [file for inner in below for file in _test_files(files, inner, depth - 1)]


def _tests(
    files: ProjectFiles, run: str, texts: dict[str, str], places: list[str], said: str
) -> Iterator[Found]:
    own = [name for name in ("pytest.ini", "conftest.py", "tests/conftest.py") if files.has(name)]
    own += [name for name, text in texts.items() if "pytest" in text]
    samples = [file for place in places for file in _test_files(files, place, 2)]
    code = [files.hint(name) for name in [*samples, *places][:5] if name.endswith(".py")]
    classic = code and not any(re.search(r"(?m)^(def test|import pytest)", text) for text in code)
    if own or (places and ("pytest" in said or not classic)):
        yield Found("tests", f"{run}pytest", (own or places)[0])
    elif files.has("manage.py"):
        yield Found("tests", f"{run}python manage.py test", "manage.py")
    elif places:
        bare = not places[0].endswith(".py") and not files.has(f"{places[0]}/__init__.py")
        yield Found(
            "tests",
            f"{run}python -m unittest" + (f" discover -s {places[0]}" if bare else ""),
            places[0],
        )


def _linters(
    files: ProjectFiles, run: str, tools: dict[str, Any], texts: dict[str, str]
) -> Iterator[Found]:
    def configured(tool: str, *names: str) -> str:
        ini = (name for name in ("setup.cfg", "tox.ini") if f"[{tool}]" in texts[name])
        found = [*filter(files.has, names), *(["pyproject.toml"] if tool in tools else []), *ini]
        return found[0] if found else ""

    if source := configured("ruff", "ruff.toml", ".ruff.toml"):
        # Its config can turn fixing on.
        fixes = re.search(r"(?m)^\s*fix(-only)?\s*=\s*true", files.hint(source))
        off = (
            " --no-fix" + (" --no-fix-only" if "fix-only" in files.hint(source) else "")
            if fixes
            else ""
        )
        yield Found("lint", f"{run}ruff check{off} .", source)
    elif source := configured("flake8", ".flake8"):
        yield Found("lint", f"{run}flake8", source)
    if source := configured("mypy", "mypy.ini", ".mypy.ini"):
        listed = _table(tools, "mypy").keys() & {"files", "packages"} or (
            source != "pyproject.toml"
            and re.search(r"(?m)^(files|packages)\s*=", files.hint(source))
        )
        yield Found(
            "types", f"{run}mypy" + ("" if listed else " src" if files.has("src") else " ."), source
        )
    elif source := configured("pyright", "pyrightconfig.json"):
        yield Found("types", f"{run}pyright", source)


def _install(files: ProjectFiles, run: str, project: dict[str, Any]) -> tuple[str, str] | None:
    extras = [
        name for name in _GROUPS if name in _table(project, "project", "optional-dependencies")
    ]
    groups = [name for name in _GROUPS if name in _table(project, "dependency-groups")]
    if run == "uv run ":
        more = [f"--group {g}" for g in groups if g != "dev"][:1] or [
            f"--extra {x}" for x in extras
        ][:1]
        return " ".join(["uv sync --frozen", *more]), "uv.lock"
    if run:
        return "poetry install", "pyproject.toml"
    listed = [name for name in ("requirements.txt", *_REQUIREMENTS) if files.has(name)]
    parts = [f"-r {name}" for name in listed]
    if "project" in project or files.has("setup.py"):
        parts.append(f"-e '.[{extras[0]}]'" if extras else "-e .")
        wanted = (_table(project, "dependency-groups")[name] for name in groups[:1] if not extras)
        parts += [
            repr(need)
            for needs in wanted
            for need in needs
            if isinstance(need, str) and "'" not in need
        ]
    source = listed[0] if listed else "pyproject.toml" if project else "setup.py"
    return (f"python -m pip install {' '.join(parts)}", source) if parts else None


def _table(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
