"""Let a worktree use the user's Python packages, with its own code, and without changing them."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopwright.process.call import call

_SCRIPTS = Path(__file__).with_name("scripts")
_HOOK = "python-hook"
_VENV_NAMES = (".venv", "venv", "env")
# In a Makefile it may be `$(UV) venv`.
_CALLS_UV = re.compile(r"\buv\W{1,3}(venv|pip)\b", re.IGNORECASE)
_MAKES_A_VENV = re.compile(r"(\buv\W{1,3}|-m )venv\b|\bvirtualenv ", re.IGNORECASE)
# A virtualenv that is named by a variable, or by a path out of the tree, may be the user's own.
_MAY_LIE_OUTSIDE = re.compile(r"""\svenv[ \t][^;&|\n]*?(?<![\w.])([/~$`\\{]|\.\.)""")


def activated(env: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """Return the environment with the project's virtualenv active, if it has one."""
    if (python := interpreter(env)) and is_venv(python.parent.parent):
        return {**env, "VIRTUAL_ENV": str(python.parent.parent)}
    chosen = [Path(env["VIRTUAL_ENV"])] if env.get("VIRTUAL_ENV") else []
    venv = next(filter(is_venv, [*chosen, *(checkout / name for name in _VENV_NAMES)]), None)
    return dict(env) if venv is None else with_venv(env, venv)


def for_a_setup(env: Mapping[str, str], script: str) -> dict[str, str]:
    """If the script has uv fill a virtualenv of its own making, keep ours out of its way.

    uv would install into the active one, and refuse to replace the twin of the user's.
    """
    if not (_MAKES_A_VENV.search(script) and _CALLS_UV.search(script)):
        return dict(env)
    kept = {name: value for name, value in env.items() if name != "VIRTUAL_ENV"}
    return kept if _MAY_LIE_OUTSIDE.search(script) else {"UV_VENV_CLEAR": "1", **kept}


def interpreter(env: Mapping[str, str]) -> Path | None:
    folders = filter(None, env.get("PATH", "").split(":"))
    found = (
        shutil.which(name, path=folder) for folder in folders for name in ("python", "python3")
    )
    return next((Path(path).absolute() for path in found if path), None)


class Overlay:
    """A virtualenv of the worktree's own that also sees the user's packages.

    What an agent installs lands here. An import that would reach the checkout, as through an
    editable install, is redirected to the worktree.
    """

    def __init__(self, env: Mapping[str, str], checkout: Path, tree: Path, own: Path) -> None:
        self._env = env
        self._checkout = checkout
        self._tree = tree
        self._hook = own / _HOOK
        theirs = Path(env.get("VIRTUAL_ENV") or "/")
        theirs = theirs.parent.resolve() / theirs.name
        # A check may say `.venv/bin/pytest`, so one in the checkout has its twin in the worktree.
        inside = theirs.is_relative_to(checkout) and theirs != checkout
        self.venv = tree / theirs.relative_to(checkout) if inside else own / "venv"
        # A package manager adopts the active virtualenv, and must not see the machine's packages.
        self._bare = self.venv / "bare"

    def write_hook(self, roots: Sequence[Path], spared: list[str], refused: list[str]) -> None:
        """Send imports from `roots` to the tree, but for the `spared` paths, which it lacks.

        `refused` are compiled files of the user's that this tree's source has outdated.
        """
        arguments = (list(map(str, roots)), str(self._tree), spared, refused)
        _write_hook(self._hook, arguments)

    def create(self, extras: Sequence[str], *, wanted: bool, bare_python: Path | None) -> None:
        """Create the worktree's virtualenvs.

        `extras` is what the checkout has and no worktree does, its virtualenvs among it. With
        `bare_python`, the overlay is of that Python, and holds an empty one for a manager to fill.
        """
        for path in extras:
            if is_venv(self._checkout / path) and self._tree / path != self.venv:
                env = with_venv(self._env, self._checkout / path)
                self._create(self._tree / path, interpreter(env), env)
        if bare_python:
            self._create(self.venv, bare_python, self._env, str(self._bare))
        elif wanted or self._env.get("VIRTUAL_ENV"):
            self._create(self.venv, interpreter(self._env), self._env)

    def _create(self, venv: Path, python: Path | None, env: Mapping[str, str], *more: str) -> None:
        if python:
            places = map(str, (venv, self._hook, self._checkout, self._tree, python.parent))
            argv = [str(python), "-E", str(_SCRIPTS / "overlay.py"), *places, *more]
            # A Python that cannot make a virtualenv still gets the redirect.
            if call(argv, self._checkout, env, timeout=60).code:
                shutil.rmtree(venv, ignore_errors=True)

    def applied_to(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        venv = self._active(folder)
        if venv == self.venv and is_venv(self._bare):
            return with_venv(with_venv(env, self._bare), venv) | {"VIRTUAL_ENV": str(self._bare)}
        return dict(env) if venv is None else with_venv(env, venv)

    def with_hook(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the environment with the import hook on PYTHONPATH.

        It is on PYTHONPATH too, for a command that names the user's Python by its path.
        """
        return _with_hook(env, self._hook)

    def _active(self, folder: str) -> Path | None:
        """A package's own virtualenv comes first, then one that set-up made."""
        of_the_package = [self._tree / folder / name for name in _VENV_NAMES if folder]
        names = (name for name in _VENV_NAMES if not is_venv(self._checkout / name))
        made_by_setup = [self._tree / name for name in names]
        return next(filter(is_venv, [*of_the_package, *made_by_setup, self.venv]), None)


def with_probe_hook(env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """The hook also loads the probe that lists a check's tests, so the checkout needs one too."""
    if any(Path(entry).name == _HOOK for entry in env.get("PYTHONPATH", "").split(":")):
        return dict(env)
    _write_hook(scratch / _HOOK, ([], "", [], []))
    return _with_hook(env, scratch / _HOOK)


def site_packages(env: Mapping[str, str]) -> list[Path]:
    venv = env.get("VIRTUAL_ENV")
    python = Path(venv, "bin", "python") if venv else interpreter(env)
    return list(python.parent.parent.glob("lib/python*/site-packages")) if python else []


def _write_hook(folder: Path, arguments: tuple[object, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    source = (_SCRIPTS / "redirect.py").read_text(encoding="utf-8")
    last_line = f"install(*{arguments!a})"
    (folder / "sitecustomize.py").write_text(f"{source}\n\n{last_line}\n", encoding="utf-8")


def _with_hook(env: Mapping[str, str], hook: Path) -> dict[str, str]:
    return {**env, "PYTHONPATH": ":".join(filter(None, [str(hook), env.get("PYTHONPATH")]))}


def is_venv(folder: Path) -> bool:
    # Unlike pathlib, these say no for a folder that cannot be read.
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.exists(folder / "bin" / "python")


def with_venv(env: Mapping[str, str], venv: Path) -> dict[str, str]:
    return {**env, "VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}:{env.get('PATH', '')}"}
