"""What each of a run's processes may see and write."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.core.plan import Criterion, with_holdouts
from loopwright.formats import shell
from loopwright.process.run import Command
from loopwright.process.sandbox import TMP, Mounts, command_line, present
from loopwright.project import home_paths
from loopwright.store.home import home
from loopwright.workspace.checkout_view import CheckoutView
from loopwright.workspace.config import WorkspaceConfig

_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/nix", "/proc", "/sbin", "/sys", "/usr")
_IN_TMP = re.compile(r"(?<![\w.~/-])/tmp/[^\s:;,'\"|&<>()`]+")


class Access(NamedTuple):
    """What one process needs beyond what all get."""

    write: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    # Those files of `write` of which it gets a private copy.
    copied: tuple[Path, ...] = ()
    # The check that it is, if it is one.
    check: Criterion | None = None
    # A named agent must reach its model, and a preview be reached, whatever the setting. In a
    # private loopback, that decides what is in reach.
    online: bool = False
    # Any command may be a wrapper around any agent.
    any_login: bool = False
    only_looks: bool = False
    # Files and folders of writable caches that it finds empty.
    emptied: tuple[Path, ...] = ()


NO_MORE = Access()


def confine(
    workspace_config: WorkspaceConfig,
    command: Command,
    access: Access,
    tree: Path | None = None,
    views: Path | None = None,
) -> Command:
    """Return the command, wrapped to run in the sandbox.

    With a tree, the checkout's source shows as the tree's, through the folder `views`.
    """
    if workspace_config.unconfined:
        return command
    repo = workspace_config.repo
    chosen = workspace_config.settings.sandbox
    workers = workspace_config.settings.workers
    env = {**command.env, "TMPDIR": str(TMP)}

    def paths(written: Sequence[str]) -> list[Path]:
        found = (Path(os.path.realpath(repo.root / os.path.expanduser(p))) for p in written if p)
        return [path for path in found if not path.is_relative_to(home())]

    allowed = paths(chosen.write)
    for folder in (folder for folder in allowed if not os.path.exists(folder)):
        with suppress(OSError):
            folder.mkdir(parents=True)
    logins = (f for f in home_paths.logins() if not any(map(f.is_relative_to, access.write)))
    caches = home_paths.caches(env)
    # Poetry keeps the user's virtualenv in a cache, and checks import from it.
    users_venv = paths([workspace_config.env.get("VIRTUAL_ENV", "")]) if tree else []
    mounts = Mounts(
        keep=list(_named_in_tmp([*command.argv, *env.values(), str(repo.common_dir)])),
        hide=[
            *(home(), *home_paths.keys(), *(() if access.any_login else logins)),
            *paths([workers.tls_key, workers.api_key_file] if workers else ()),
            *([] if access.check and access.check.hidden else _hidden_files(workspace_config)),
            *paths(chosen.hide),
            *(path for path in access.emptied if not path.is_dir()),
        ],
        read=[
            *(repo.root, repo.common_dir, repo.root / ".git"),
            *home_paths.programs_among_keys(env.get("PATH", "")),
            *(venv for venv in users_venv if any(map(venv.is_relative_to, present(caches)))),
            *access.read,
            *paths(chosen.read),
        ],
        fresh=[*home_paths.runtime_folder(), *filter(Path.is_dir, access.emptied)],
        copied=access.copied,
        write=[*caches, *access.write, *allowed],
        network=chosen.network or access.online,
    )
    # `uvx` must write there even to run a tool, but those are programs that the user runs.
    if not any(map(home_paths.uv_tools(env).is_relative_to, allowed)):
        env["UV_TOOL_DIR"] = str(TMP / "uv-tools")
    if tree and views:
        for checkout in workspace_config.checkouts:
            mounts = _with_view(mounts, CheckoutView(checkout, tree, views), checkout.root)
    return command._replace(env=env, sandbox=command_line(mounts, command.cwd))


def _with_view(mounts: Mounts, view: CheckoutView, root: Path) -> Mounts:
    hidden = present(mounts.hide)
    return mounts._replace(
        read=[path for path in mounts.read if path != root],
        shown={**mounts.shown, **view.mounts([*hidden, *present([*mounts.read, *mounts.write])])},
        hide_again=[*mounts.hide_again, *view.second_places(hidden)],
    )


def _named_in_tmp(texts: Sequence[str]) -> Iterator[Path]:
    """A project, a script or a home that lives in the temp folder must not vanish with it."""
    ours = [sys.prefix, os.path.realpath(sys.executable), __file__]
    for name in set(_IN_TMP.findall("\n".join([*texts, *ours]))):
        with suppress(OSError):
            if not (path := Path(os.path.normpath(name))).is_socket() and len(path.parts) > 2:
                yield Path(*path.parts[:3])


def _hidden_files(workspace_config: WorkspaceConfig) -> list[Path]:
    """Those outside the work that a hidden check names, and that nothing else needs."""
    criteria = with_holdouts(workspace_config.criteria)
    hidden = {path for c in criteria if c.hidden for path in _paths_in(c.command)}
    if not hidden:
        return []
    others = [
        workspace_config.setup,
        *(c.command for c in criteria if not c.hidden),
    ]
    needed = {
        workspace_config.repo.root,
        workspace_config.folder,
        Path.home(),
        TMP,
        Path(sys.prefix),
    }
    needed.update(path for command in others for path in _paths_in(command))
    needed.update(map(Path, workspace_config.env.get("PATH", "").split(":")))
    return [
        path
        for path in hidden
        if not any(map(path.is_relative_to, _SYSTEM))
        and path.parent.name != "bin"
        and not any(other.is_relative_to(path) for other in needed)
    ]


def _paths_in(command: str) -> Iterator[Path]:
    """Yield the absolute paths that a command names, also as `--flag=PATH` or `PATH::test`."""
    for word in shell.all_words(command):
        name = word.rpartition("=")[2].partition("::")[0]
        name = os.path.expanduser(os.path.expandvars(name))
        if os.path.isabs(name):
            yield Path(os.path.normpath(name))
