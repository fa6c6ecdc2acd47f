"""Create a virtualenv that sees the packages and commands of the Python that runs this."""

from __future__ import annotations

import glob
import importlib.util
import json
import os
import re
import shlex
import shutil
import site
import sys
import sysconfig
import venv
from urllib.parse import unquote


def main(target: str, hook: str, checkout: str, tree: str, found_in: str, bare: str = "") -> None:
    sites = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    managed = [create_bare(bare, hook)] if bare else []
    create(target, [*managed, *sites], hook)
    with open(os.path.join(hook, "copies"), "a", encoding="utf-8") as file:
        file.writelines(
            f"{name} {path}\n" for name, path in installed_copies(sites, checkout, tree)
        )
    wrap_commands(os.path.join(target, "bin"), found_in)


def create(target: str, sites: list[str], hook: str) -> str:
    """Create a virtualenv that also sees `sites`. Return the folder of its own packages."""
    venv.EnvBuilder(symlinks=True).create(target)
    # Pip isolates a build by dropping the paths that `site` has noted in `known_paths`.
    steps = [f"site.addsitedir({path!a}, locals().get('known_paths'))" for path in sites]
    # The hook comes first on the path even when a command sets PYTHONPATH for itself.
    steps.append(f"sys.path.insert(0, {hook!a})")
    lines = [f"import site, sys; {step}\n" for step in steps]
    [packages] = glob.glob(os.path.join(glob.escape(target), "lib", "*", "site-packages"))
    with open(os.path.join(packages, "~loopwright.pth"), "w") as file:
        file.writelines(lines)
    return packages


def create_bare(target: str, hook: str) -> str:
    """Create a virtualenv that sees only pip. That is borrowed, as installing it takes seconds."""
    borrowed = os.path.join(target, "borrowed")
    os.makedirs(borrowed)
    packages = create(target, [borrowed], hook)
    pip = importlib.util.find_spec("pip")
    if pip and pip.origin:
        os.symlink(os.path.dirname(pip.origin), os.path.join(borrowed, "pip"))
        for name in ("pip", "pip3"):
            write_wrapper(os.path.join(target, "bin"), name, "-m", "pip")
    return packages


def installed_copies(sites: list[str], checkout: str, tree: str) -> list[tuple[str, str]]:
    """The modules that `pip install .` once copied from the checkout, and their sources."""
    found = []
    for folder in sites:
        for path in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "direct_url.json")):
            with open(path, encoding="utf-8") as file:
                origin = json.load(file)
            source = os.path.realpath(unquote(origin["url"].partition("file://")[2]) or "/")
            copied = "dir_info" in origin and not origin["dir_info"].get("editable")
            if copied and (source + "/").startswith(checkout + "/"):
                for name, there in sources(os.path.join(os.path.dirname(path), "RECORD"), source):
                    found.append((name, tree + there[len(checkout) :]))
    return found


def sources(record: str, project: str) -> list[tuple[str, str]]:
    with open(record, encoding="utf-8") as file:
        modules = re.findall(r"^((\w+)(?:/__init__)?\.py),", file.read(), re.MULTILINE)
    found = []
    for module, name in modules:
        places = (glob.glob(f"{glob.escape(project)}/{up}{module}") for up in ("", "*/", "*/*/"))
        real = [path for paths in places for path in paths if "/build/" not in path[len(project) :]]
        found += [(name, path) for path in real[:1]]
    return found


def wrap_commands(ours: str, found_in: str) -> None:
    """Give the virtualenv each of the user's commands.

    `pytest` and `pip` name the user's Python in their first line. Run them with ours.
    """
    folders = {sysconfig.get_path("scripts"), os.path.dirname(sys.executable)}
    if site.ENABLE_USER_SITE:
        folders.add(os.path.join(site.getuserbase(), "bin"))
    for folder in sorted(filter(os.path.isdir, folders)):
        for name in os.listdir(folder):
            script = os.path.join(folder, name)
            wrapper = os.path.join(ours, name)
            if os.path.lexists(wrapper) or not os.access(script, os.X_OK):
                continue
            if not is_python_command(script):
                if sys.prefix != sys.base_prefix and not name.startswith(("activate", "python")):
                    os.symlink(script, wrapper)
            elif os.path.dirname(shutil.which(name) or "") in (folder, found_in):
                write_wrapper(ours, name, script)


def write_wrapper(folder: str, name: str, *arguments: str) -> None:
    """Write a command that runs the Python beside it."""
    wrapper = os.path.join(folder, name)
    command = " ".join(map(shlex.quote, [os.path.join(folder, "python"), *arguments]))
    with open(wrapper, "w", encoding="utf-8") as file:
        file.write(f'#!/bin/sh\nexec {command} "$@"\n')
    os.chmod(wrapper, 0o755)


def is_python_command(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            first = file.readline(1024)
            second = file.readline(1024)
    except OSError:
        return False
    # A path too long for a first line, or with a space, is run through sh on the second.
    starter = second if second.startswith(b"'''exec'") else first
    ours = sys.prefix != sys.base_prefix or os.fsencode(os.path.dirname(sys.executable)) in starter
    return first.startswith(b"#!") and b"python" in starter and ours


if __name__ == "__main__":
    main(*sys.argv[1:])
