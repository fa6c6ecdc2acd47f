"""Let a worktree use the user's Python packages, with its own code, and without changing them."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopwright.process.call import call

_SCRIPTS = Path(__file__).with_name("scripts")
_VENV_NAMES = (".venv", "venv", "env")


def activated(env: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """With the project's virtualenv active, if it has one."""
    if (python := interpreter(env)) and _is_venv(python.parent.parent):
        return {**env, "VIRTUAL_ENV": str(python.parent.parent)}
    chosen = [Path(env["VIRTUAL_ENV"])] if env.get("VIRTUAL_ENV") else []
    venv = next(filter(_is_venv, [*chosen, *(checkout / name for name in _VENV_NAMES)]), None)
    return dict(env) if venv is None else _using(env, venv)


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
        self._env, self._checkout, self._tree = env, checkout, tree
        self._hook = own / "python-hook"
        theirs = Path(env.get("VIRTUAL_ENV") or "/")
        theirs = theirs.parent.resolve() / theirs.name
        # A check may say `.venv/bin/pytest`, so one in the checkout has its twin in the worktree.
        inside = theirs.is_relative_to(checkout) and theirs != checkout
        self.venv = tree / theirs.relative_to(checkout) if inside else own / "venv"

    def create(self, extras: Sequence[str], home: Path, *, wanted: bool) -> None:
        """`extras` is what the checkout has and no worktree does: imports may still reach it."""
        self._hook.mkdir(parents=True, exist_ok=True)
        spared = [str(home), *(str(self._checkout / path) for path in extras)]
        source = (_SCRIPTS / "redirect.py").read_text(encoding="utf-8")
        call_ = f"install(*{(str(self._checkout), str(self._tree), spared)!a})"
        (self._hook / "sitecustomize.py").write_text(f"{source}\n\n{call_}\n", encoding="utf-8")
        twins = {
            self._tree / path: _using(self._env, self._checkout / path)
            for path in extras
            if _is_venv(self._checkout / path)
        }
        if wanted or self._env.get("VIRTUAL_ENV"):
            twins[self.venv] = dict(self._env)
        for venv, env in twins.items():
            if python := interpreter(env):
                places = map(str, (venv, self._hook, self._checkout, self._tree, python.parent))
                argv = [str(python), "-E", str(_SCRIPTS / "overlay.py"), *places]
                # A Python that cannot make a virtualenv still gets the redirect.
                if call(argv, self._checkout, env, timeout=60).code:
                    shutil.rmtree(venv, ignore_errors=True)

    def applied_to(self, env: Mapping[str, str]) -> dict[str, str]:
        # The hook is on PYTHONPATH too, for a command that names the user's Python by its path.
        search = ":".join(filter(None, [str(self._hook), env.get("PYTHONPATH")]))
        env = {**env, "PYTHONPATH": search}
        return env if (venv := self._active()) is None else _using(env, venv)

    def _active(self) -> Path | None:
        names = (name for name in _VENV_NAMES if not _is_venv(self._checkout / name))
        made_by_setup = [self._tree / name for name in names]
        return next(filter(_is_venv, [*made_by_setup, self.venv]), None)


def _is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() and (folder / "bin" / "python").exists()


def _using(env: Mapping[str, str], venv: Path) -> dict[str, str]:
    return {**env, "VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}:{env.get('PATH', '')}"}
