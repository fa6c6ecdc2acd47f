"""Compiled modules and libraries: those built in place, and those installed from the checkout."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from loopwright.git.disk import names_in, stamp
from loopwright.project.built.product import Product, is_prose
from loopwright.project.checkout import Checkout
from loopwright.project.dependencies import is_binary
from loopwright.project.manifests import is_native, pip_install
from loopwright.project.python import site_packages

_BUILD_FILE = re.compile(
    r"(^|/)(setup\.py|setup\.cfg|pyproject\.toml|meson\.build|CMakeLists\.txt|(GNU)?[Mm]akefile"
    r"|SConstruct|Cargo\.toml|build\.(py|rs|sh))$"
)
_BUILD_SCRIPT = re.compile(r"setup|build|gen(?!er(ic|al))|conf(?!test)igure|ffi|compile")
_TESTS = re.compile(r"(^|/)(tests?|testing|benchmarks?|examples?)/|(^|/)(test_[^/]*|conftest)\.py$")
_NO_INPUT = re.compile(r"\.pyi$|(^|/)(py\.typed|(tox|pytest|mypy)\.ini|\.pre-commit-config\.yaml)$")


def extensions(checkout: Checkout, extras: list[str], env: Mapping[str, str]) -> Iterator[Product]:
    """Yield one product for each package folder that has such files."""
    in_place: dict[str, list[str]] = {}
    for path in filter(is_binary, extras):
        in_place.setdefault(_package_of(checkout, path), []).append(path)
    installed = dict(_installed(checkout, env))
    for package in sorted({*in_place, *installed}):
        carried, elsewhere = in_place.get(package, []), installed.get(package, [])
        binaries = [*(str(checkout.root / path) for path in carried), *elsewhere]
        feeds = _Feeds(checkout, {_module(path) for path in binaries})
        if not any(map(feeds.is_compiled, checkout.tracked)):
            continue  # it was downloaded, as nothing here could be its source
        built_at = min(stamp(path)[1] for path in binaries)
        sources = filter(feeds.is_compiled, checkout.tracked)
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
    """Only prose, tests and plain Python that no build file mentions are known not to."""

    def __init__(self, checkout: Checkout, modules: set[str]) -> None:
        self._modules = modules
        self._words = _words_of_the_build(checkout)

    def __call__(self, path: str) -> bool:
        if self.is_compiled(path) or _BUILD_FILE.search(path):
            return True
        name = PurePosixPath(path)
        if is_prose(path) or _NO_INPUT.search(path) or _TESTS.search(path):
            return False
        if name.suffix != ".py":
            return True
        return bool(_BUILD_SCRIPT.search(path)) or _importable_as(name) in self._words

    def is_compiled(self, path: str) -> bool:
        """Cython and mypyc compile a Python file to a module of the same name."""
        return is_native([path]) or (path.endswith(".py") and _module(path) in self._modules)


class _Presence:
    """A build for another Python has another suffix, so only the module's name is compared."""

    def __init__(self, carried: list[str]) -> None:
        self._wanted = {(os.path.dirname(path), _module(path)) for path in carried}

    def __call__(self, tree: Path) -> bool:
        return all(
            any(is_binary(name) and _module(name) == module for name in names_in(tree / folder))
            for folder, module in self._wanted
        )


def _words_of_the_build(checkout: Checkout) -> set[str]:
    """Return the names of Python files that the build files import or mention, however far."""
    modules: dict[str, list[str]] = {}
    for path in (path for path in checkout.tracked if path.endswith(".py")):
        modules.setdefault(_importable_as(PurePosixPath(path)), []).append(path)
    pending = [path for path in checkout.tracked if _BUILD_FILE.search(path)]
    pending += [path for paths in modules.values() for path in paths if _BUILD_SCRIPT.search(path)]
    words: set[str] = set()
    while pending:
        with suppress(OSError):
            text = (checkout.root / pending.pop()).read_text(errors="replace")
            imports = " ".join(re.findall(r"(?m)^\s*(?:from|import) (.*)", text))
            named = {*re.findall(r"\w+", imports), *re.findall(r"(\w+)(?:/__init__)?\.py\b", text)}
            for word in named.intersection(modules) - words:
                words.add(word)
                pending += modules[word]
    return words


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
