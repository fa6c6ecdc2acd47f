"""Compiled modules and libraries: those built in place, and those installed from the checkout."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from loopwright.git.disk import names_in, stamp
from loopwright.git.snapshot import checkout_submodules
from loopwright.project.built.product import Product, is_prose
from loopwright.project.checkout import Checkout
from loopwright.project.dependencies import is_binary, is_named
from loopwright.project.manifests import is_native, pip_install
from loopwright.project.python import site_packages

_BUILD_FILE = re.compile(
    r"(^|/)(setup\.py|setup\.cfg|pyproject\.toml|meson\.build|CMakeLists\.txt|(GNU)?[Mm]akefile"
    r"|SConstruct|Cargo\.toml|build\.(py|rs|sh))$"
)
_BUILD_SCRIPT = re.compile(r"setup|build|gen(?!er(ic|al))|conf(?!test)igure|ffi|compile")
_TESTS = re.compile(r"(^|/)(tests?|testing|benchmarks?|examples?)/|(^|/)(test_[^/]*|conftest)\.py$")
_PYTHON_TAG = re.compile(r"\.(cpython|pypy|abi3)[^/]*$")
_INCLUDE = re.compile(r"""(?:include\w*|embed|incbin)[!( \t]*["<']([^">'\n]+)""")
_NO_INPUT = re.compile(r"\.pyi$|(^|/)(py\.typed|(tox|pytest|mypy)\.ini|\.pre-commit-config\.yaml)$")


def extensions(
    checkout: Checkout, extras: list[str], copy: Sequence[str], env: Mapping[str, str]
) -> Iterator[Product]:
    """Yield one product for each package folder that has such files."""
    in_place: dict[str, list[str]] = {}
    for path in filter(is_binary, extras):
        in_place.setdefault(_package_of(checkout, path), []).append(path)
    installed = dict(_installed(checkout, env))
    for package in sorted({*in_place, *installed}):
        carried = in_place.get(package, [])
        elsewhere = installed.get(package, [])
        binaries = [*(str(checkout.root / path) for path in carried), *elsewhere]
        feeds = _Feeds(checkout, binaries, is_installed=bool(elsewhere))
        if not feeds.is_built_here and all(is_named(path, copy) for path in carried):
            continue  # the user says that a worktree needs it as it is
        built_at = min(stamp(path)[1] for path in binaries)
        sources = filter(feeds.is_compiled, checkout.tracked if feeds.is_built_here else ())
        yield Product(
            name=", ".join(carried[:3] or map(os.path.basename, elsewhere[:3])),
            carried=tuple(carried),
            is_fed_by=feeds,
            built_at=built_at,
            newer_sources=tuple(p for p in sources if stamp(checkout.root / p)[1] > built_at),
            rebuilds=_rebuilds(checkout, package, in_place=bool(carried)),
            is_in=_Presence(carried) if carried else None,
            imported_from=(*binaries, str(checkout.root / package / "build")),
        )


class _Feeds:
    """Tells whether a change to a path could change these binaries."""

    def __init__(self, checkout: Checkout, binaries: list[str], *, is_installed: bool) -> None:
        self._checkout = checkout
        self._modules = {_module(path) for path in binaries}
        self._submodules = set(checkout_submodules(checkout.repo))
        self._python_modules, self._words = _read_the_build(checkout)
        is_pythons = any(_PYTHON_TAG.search(path) for path in binaries)
        self.is_built_here = is_installed or is_pythons or self._is_named_in_the_project()

    def __call__(self, path: str) -> bool:
        if self.is_compiled(path) or _BUILD_FILE.search(path) or path in self._submodules:
            return True
        if not self.is_built_here:  # it was most likely downloaded
            return False
        name = PurePosixPath(path)
        if name.suffix == ".py":
            is_a_script = bool(_BUILD_SCRIPT.search(path)) and not _TESTS.search(path)
            return is_a_script or _importable_as(name) in self._python_modules
        if is_prose(path) or _NO_INPUT.search(path) or _TESTS.search(path):
            return self._is_included(name.name)
        return True

    def is_compiled(self, path: str) -> bool:
        """Cython and mypyc compile a Python file to a module of the same name."""
        return is_native([path]) or (path.endswith(".py") and _module(path) in self._modules)

    def _is_named_in_the_project(self) -> bool:
        """Return whether a build file mentions one of them, or a source is called like one."""
        stems = {_stem(module) for module in self._modules}
        named = (*self._words, *(_module(path) for path in self._checkout.tracked))
        return "-shared" in self._words or any(_stem(_module(word)) in stems for word in named)

    def _is_included(self, name: str) -> bool:
        """A README is mentioned as a package's description, which is in no binary."""
        if name in self._words:
            return not name.lower().startswith(("readme", "licen", "change"))
        return name in self._included

    @cached_property
    def _included(self) -> set[str]:
        """The names of the files that native source takes in."""
        found: set[str] = set()
        for path in (path for path in self._checkout.tracked if is_native([path])):
            with suppress(OSError):
                text = (self._checkout.root / path).read_text(errors="replace")
                found.update(map(os.path.basename, _INCLUDE.findall(text)))
        return found


class _Presence:
    """A build for another Python has another suffix, so only the module's name is compared."""

    def __init__(self, carried: list[str]) -> None:
        self._wanted = {(os.path.dirname(path), _module(path)) for path in carried}

    def __call__(self, tree: Path) -> bool:
        return all(
            any(is_binary(name) and _module(name) == module for name in names_in(tree / folder))
            for folder, module in self._wanted
        )


def _read_the_build(checkout: Checkout) -> tuple[set[str], set[str]]:
    """Return the Python modules that the build files use, however far, and all their words."""
    modules: dict[str, list[str]] = {}
    for path in (path for path in checkout.tracked if path.endswith(".py")):
        modules.setdefault(_importable_as(PurePosixPath(path)), []).append(path)
    pending = [path for path in checkout.tracked if _BUILD_FILE.search(path)]
    scripts = (path for path in checkout.tracked if path.endswith((".py", ".sh", ".mk")))
    pending += [path for path in scripts if _BUILD_SCRIPT.search(path) and not _TESTS.search(path)]
    used: set[str] = set()
    words: set[str] = set()
    while pending:
        with suppress(OSError):
            text = (checkout.root / pending.pop()).read_text(errors="replace")
            words.update(re.findall(r"[\w.-]+", text))
            imports = " ".join(re.findall(r"(?m)^\s*(?:from|import) (.*)", text))
            named = {*re.findall(r"\w+", imports), *re.findall(r"(\w+)(?:/__init__)?\.py\b", text)}
            for name in named.intersection(modules) - used:
                used.add(name)
                pending += modules[name]
    return used, words


def _stem(module: str) -> str:
    return module.removeprefix("lib").strip("_").lower()


def _importable_as(path: PurePosixPath) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem


def _module(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _package_of(checkout: Checkout, path: str) -> str:
    """Return the nearest folder above the path that can be installed, or else the root."""
    for folder in PurePosixPath(path).parents:
        if {"setup.py", "pyproject.toml"}.intersection(names_in(checkout.root / folder)):
            return str(folder)
    return "."


def _rebuilds(checkout: Checkout, package: str, *, in_place: bool) -> tuple[str, ...]:
    """Try the ways that need no network first."""
    folder = checkout.root / package
    ways = []
    if in_place and (folder / "setup.py").exists():
        ways.append("python setup.py --quiet build_ext --inplace --force")
    if (folder / "setup.py").exists() or _declares_a_build(folder / "pyproject.toml"):
        ways += [pip_install(f"--no-deps {how}-e .") for how in ("--no-build-isolation ", "")]
    return tuple(way if package == "." else f"cd {shlex.quote(package)} && {way}" for way in ways)


def _declares_a_build(manifest: Path) -> bool:
    with suppress(OSError):
        return b"[build-system]" in manifest.read_bytes()
    return False


def _installed(checkout: Checkout, env: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each package folder whose install put compiled code among the user's packages."""
    for site in site_packages(env):
        for origin in site.glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError, LookupError):
                url = json.loads(origin.read_bytes())["url"]
                source = Path(unquote(url.partition("file://")[2]) or "/").resolve()
                package = str(source.relative_to(checkout.root))
                rows = origin.with_name("RECORD").read_text(errors="replace").splitlines()
                files = [row.partition(",")[0] for row in rows]
                # Meson's editable install has only a loader, which builds in the checkout.
                compiled = [f for f in files if is_binary(f) or f.endswith("_editable_loader.py")]
                if compiled:
                    yield package, [str(site / file) for file in compiled]
