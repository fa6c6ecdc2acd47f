"""The programs that tests may see. Nothing else of the ambient PATH reaches them."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BASICS = """
    git sh bash env cat cp mv rm ls ln mkdir mkfifo chmod touch sleep true false test echo printf
    grep sed tr cut head tail wc seq yes sort cmp date dirname basename readlink uname mktemp
    setsid nohup kill id ps find xargs awk expr tee bwrap pasta
""".split()  # noqa: SIM905


def fill(folder):
    for name in BASICS:
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    return folder


def missing(what):
    """A laptop may lack a program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


AMBIENT_PATH = os.environ["PATH"]


def ambient(name):
    """A language's tool, never an agent."""
    return Path(shutil.which(name, path=AMBIENT_PATH) or missing(name))


def node_tool(name):
    """One of the pinned programs that `make tools` installs."""
    path = ROOT / ".tools" / "node_modules" / ".bin" / name
    return path if path.exists() else missing(f"{name} (make tools)")


def oldest_tool(name):
    """The oldest version of an agent that the docs name."""
    path = ROOT / ".tools" / "oldest" / "node_modules" / ".bin" / name
    return path if path.exists() else missing(f"the oldest {name} (make tools)")


def manager(name):
    """fnm, just or mise."""
    found = ROOT / ".tools" / "managers" / "bin" / name
    return found if found.exists() else ambient(name)


def python_manager(name):
    """Poetry, Pipenv or PDM."""
    path = ROOT / ".tools" / "python-managers" / "bin" / name
    return path if path.exists() else missing(f"{name} (make tools)")


def go():
    found = ROOT / ".tools" / "go" / "bin" / "go"
    return found if found.exists() else ambient("go")


def base_python():
    return Path(sys.executable).resolve()


def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = (shutil.which(name, path=AMBIENT_PATH) for name in names)
    return next(filter(None, found), None) or missing("Chromium")


def firefox():
    found = (shutil.which(name, path=AMBIENT_PATH) for name in ("firefox-esr", "firefox"))
    return next(filter(None, found), None) or missing("Firefox")


def axe():
    path = ROOT / ".tools" / "node_modules" / "axe-core" / "axe.min.js"
    return path.read_text() if path.exists() else missing("axe-core (make tools)")


def forge_cli(name):
    found = ROOT / ".tools" / "forge" / "bin" / name
    return found if found.exists() else ambient(name)


def temporal():
    found = ROOT / ".tools" / "temporal" / "bin" / "temporal"
    return found if found.exists() else ambient("temporal")


def newest_git():
    found = ROOT / ".tools" / "git" / "bin" / "git"
    return found if found.exists() else missing("git from conda-forge (.ci/run)")


def nextest():
    found = ROOT / ".tools" / "nextest" / "bin" / "cargo-nextest"
    return found if found.exists() else ambient("cargo-nextest")


def gradle():
    found = ROOT / ".tools" / "gradle" / "bin" / "gradle"
    return found if found.exists() else missing("Gradle from conda-forge (.ci/run)")


def maven_repository(*artifacts):
    """Debian's Java libraries, laid out for Maven. Return it, and each artifact's last version."""
    root = Path("/usr/share/maven-repo")
    versions = []
    for artifact in artifacts:
        found = [jar.parent.name for jar in root.glob(f"{artifact}/*/*.jar")]
        numbered = [name for name in found if name.replace(".", "").isdigit()]
        if not numbered:
            missing(f"{artifact} from Debian (.ci/run)")
        versions.append(max(numbered, key=lambda name: list(map(int, name.split(".")))))
    return root, versions


def postgresql():
    """The folder of its programs, which Debian keeps off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else ambient("initdb").resolve().parent
