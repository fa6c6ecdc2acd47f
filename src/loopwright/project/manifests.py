"""Which files declare dependencies, and how to install what a change to them added."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from loopwright.formats.limits import load_toml

PYTHON_PROJECTS = ("pyproject.toml", "setup.py", "setup.cfg")
_MANIFEST = re.compile(
    r"(^|/)(package\.json|package-lock\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml"
    r"|bun\.lockb?|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml|[^/]*\.lock"
    r"|pylock[^/]*\.toml|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*\.txt"
    r"|go\.(mod|sum|work)|Cargo\.toml|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?"
    r"|mix\.exs|pubspec\.yaml|deno\.jsonc?|[^/]*\.csproj|\.gitmodules)$"
)
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --no-frozen-lockfile --config.confirmModulesPurge=false",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "package-lock.json": "npm install --no-audit --no-fund",
}
_NATIVE = re.compile(
    r"\.([ch](c|h|pp|xx|\+\+)?|[it]pp|in[cl]|mm?|cuh?|s|asm|pyx|px[di]|rs|go|zig|f(9[05]|03)?|pyf|i)"
    r"(\.in|\.src|\.tp)?$",
    re.IGNORECASE,
)
_PACKAGE_MANAGER = re.compile(r"\b(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go|bundle) ")
_WORKS_WITHOUT_ONE = re.compile(
    r"\buv venv\b|\b(uv )?pip3? install"
    r"""( -[qU]| --quiet| --upgrade| ["']?\w[\w.,=<>~!\[\]-]*["']?)+ *(?=$|[;&|\n])"""
)


def manifests(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if _MANIFEST.search(path)]


def needs_a_manifest(setup: str) -> bool:
    """Whether it installs what a manifest declares, and not just packages that it names."""
    return bool(_PACKAGE_MANAGER.search(_WORKS_WITHOUT_ONE.sub("", setup)))


def is_native(paths: Iterable[str]) -> bool:
    """Whether one is the source of an extension module, which is then out of date."""
    return any(map(_NATIVE.search, paths))


def pip_install(arguments: str) -> str:
    """Return the command that installs into the active virtualenv, which may have no pip."""
    return (
        "if python -m pip --version >/dev/null 2>&1;"
        f" then python -m pip install --require-virtualenv {arguments};"
        f" else uv pip install {arguments}; fi"
    )


def install_command(
    changed: list[str], tree: Path, before: Callable[[str], bytes | None], *, is_rebuilt: bool
) -> str:
    """Return the command that installs what changed manifests ask for.

    For a project with no `setup`. Go and Cargo fetch what they need by themselves.

    `is_rebuilt` says that its extension modules are seen to already.
    """
    commands: list[str] = []
    if not is_rebuilt and is_native(changed) and (tree / "setup.py").exists():
        commands.append(pip_install("-e ."))
    for path in manifests(changed):
        if (tree / path).is_file():
            try:
                commands += _installs(PurePosixPath(path), tree, before(path) or b"")
            except (ValueError, AttributeError, TypeError):
                continue  # the checks will say what is wrong with it
    return "\n".join(dict.fromkeys(commands))


def _installs(path: PurePosixPath, tree: Path, old: bytes) -> Iterator[str]:
    new = (tree / path).read_bytes()
    if path.name in _NODE_INSTALLS or (path.name == "package.json" and _node(new) != _node(old)):
        yield node_install(path, tree)
    elif path.name == "pyproject.toml" and (added := sorted(_python(new) - _python(old))):
        yield pip_install(f"-- {shlex.join(added)}")
    elif path.name in PYTHON_PROJECTS and _others(new) != _others(old):
        # Only the build backend can read these, so it installs the project, and they come along.
        yield pip_install(f"-e {shlex.quote(f'./{path.parent}')}")
    elif path.suffix == ".txt" and "requirements" in str(path):
        yield pip_install(f"-r {shlex.quote(f'./{path}')}")


def node_install(path: PurePosixPath, tree: Path) -> str:
    """Return the command that installs a package's dependencies.

    From the nearest folder with a lock file, as a workspace has one for all its packages.
    """
    for folder in path.parents:
        for lock, command in _NODE_INSTALLS.items():
            if (tree / folder / lock).exists():
                return f"(cd {shlex.quote(f'./{folder}')} && {command})"
    by_pnpm = (tree / path.parent / "node_modules/.pnpm").exists()
    command = _NODE_INSTALLS["pnpm-lock.yaml" if by_pnpm else "package-lock.json"]
    return f"(cd {shlex.quote(f'./{path.parent}')} && {command})"


def _node(manifest: bytes) -> dict[str, Any]:
    fields = json.loads(manifest or b"{}").items()
    return {k: v for k, v in fields if v and k.lower().endswith(("dependencies", "overrides"))}


def _python(manifest: bytes) -> set[str]:
    data = load_toml(manifest.decode())
    project = data.get("project", {})
    groups = [*project.get("optional-dependencies", {}).values(), project.get("dependencies", [])]
    groups += data.get("dependency-groups", {}).values()
    return {item for group in groups for item in group if isinstance(item, str)}


def _others(manifest: bytes) -> list[bytes]:
    """Return what else an install keeps: other forms of dependencies, and entry points."""
    declared = (
        rb"(?:install_requires|entry_points).*?(?:\n\S|\]|\Z)"
        rb"|\[(?:tool\.poetry\.dependencies|project\.scripts|project\.entry-points[^]]*)\]"
        rb".*?(?:\n\[|\Z)"
    )
    return re.findall(declared, manifest, re.DOTALL)
