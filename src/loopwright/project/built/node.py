"""What `node_modules` holds of the project's own source."""

import glob
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from loopwright.core.plan import covers
from loopwright.git.disk import stamp
from loopwright.project.built.product import Product, is_prose
from loopwright.project.checkout import Checkout
from loopwright.project.manifests import node_install

# What an installer applies to the packages that it puts there.
_INSTALLERS_INPUT = re.compile(r"\.(patch|prisma)$|(^|/)\.(npmrc|yarnrc.*|pnpmfile\.[cm]js)$")
_HARMLESS_HOOK = re.compile(
    r"(npx (-y )?)?(husky|lefthook|simple-git-hooks|only-allow|patch-package|prisma)\b[^&;|]*"
)


def node_products(checkout: Checkout, node_modules: list[str]) -> Iterator[Product]:
    if not node_modules:
        return
    root = checkout.root
    top = min(node_modules, key=len)
    sources = set(local_copies(root, checkout.tracked).values())
    if sources or any(map(_INSTALLERS_INPUT.search, checkout.tracked)):

        def feeds(path: str) -> bool:
            is_copied = any(covers(source, path) for source in sources) and not path.endswith(".md")
            return is_copied or bool(_INSTALLERS_INPUT.search(path))

        folders = {str(PurePosixPath(path).with_name("package.json")) for path in node_modules}
        installs = sorted({node_install(PurePosixPath(path), root) for path in folders})
        yield Product(
            name=top,
            carried=tuple(node_modules),
            is_fed_by=feeds,
            built_at=stamp(root / top)[1],
            newer_sources=(),
            rebuilds=(" && ".join(installs),),
            is_in=None,
            precedes_setup=True,
        )
    for path, manifest in _manifests(root, checkout.tracked).items():
        folder = os.path.dirname(path) or "."
        for script in _install_scripts(root / folder, manifest):
            yield Product(
                name=f"what the `{script}` of {path} makes",
                carried=(),
                is_fed_by=partial(_is_source_under, folder),
                built_at=0,
                newer_sources=(),
                rebuilds=(f"cd {shlex.quote(f'./{folder}')} && npm run {script}",),
                is_in=None,
            )


def local_copies(root: Path, tracked: Sequence[str]) -> dict[str, str]:
    """Return each package under `node_modules` that is a copy of a tracked path, with that path.

    pnpm copies a `file:` or an injected dependency, and Yarn a `file:` one. A link is no copy.
    """
    manifests = _manifests(root, tracked)
    by_name = {str(m.get("name")): os.path.dirname(path) for path, m in manifests.items()}
    copies = {}
    for path, manifest in manifests.items():
        folder = PurePosixPath(path).parent
        for name, wanted in _dependencies(manifest).items():
            if wanted.startswith(("file:", "./", "../")):
                source = os.path.normpath(folder / wanted.removeprefix("file:"))
            elif wanted.startswith("workspace:") and name in by_name:
                source = by_name[name] or "."
            else:
                continue
            for place in _installed_at(root, folder, name):
                if place.is_relative_to(root) and "node_modules" in place.relative_to(root).parts:
                    copies[str(place.relative_to(root))] = source
    return copies


def share_files(tree: Path, tracked: Sequence[str]) -> None:
    """Make each copied file a hard link to its source, as pnpm does, so that an edit shows."""
    for copy, source in local_copies(tree, tracked).items():
        for path in (path for path in tracked if path.startswith(f"{source}/")):
            twin = tree / copy / path.removeprefix(f"{source}/")
            is_plain = (tree / path).is_file() and (tree / path).resolve() == tree / path
            if is_plain and twin.is_file() and twin.resolve() == twin:
                twin.unlink()
                twin.hardlink_to(tree / path)


def _install_scripts(folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    """Yield the scripts that an install runs, and that may write to `node_modules`."""
    scripts = _table(manifest, "scripts")
    for name in ("preinstall", "install", "postinstall", "prepare"):
        text = str(scripts.get(name, "")).strip()
        if not text or _HARMLESS_HOOK.fullmatch(text):
            continue
        # The others mostly build what no worktree gets a copy of.
        if name == "postinstall" or "node_modules/" in _with_what_it_calls(text, scripts, folder):
            yield name


def _with_what_it_calls(text: str, scripts: dict[str, Any], folder: Path) -> str:
    text += "".join(f" {scripts[word]}" for word in text.split() if word in scripts)
    for word in text.split():
        with suppress(OSError, ValueError):
            if word.endswith((".js", ".cjs", ".mjs", ".ts", ".sh")):
                text += (
                    (folder / word)
                    .read_text(errors="replace")
                    .replace("node_modules", "node_modules/")
                )
    return text.replace("node_modules/.bin", "")


def _is_source_under(folder: str, path: str) -> bool:
    return covers(folder, path) and not is_prose(path.removeprefix(f"{folder}/"))


def _installed_at(root: Path, folder: PurePosixPath, name: str) -> Iterator[Path]:
    for parent in (folder, *folder.parents):
        modules = root / parent / "node_modules"
        if os.path.isdir(modules / name):
            yield (modules / name).resolve()
        for place in modules.glob(f".pnpm/*file+*/node_modules/{glob.escape(name)}"):
            yield place.resolve()


def _manifests(root: Path, tracked: Sequence[str]) -> dict[str, dict[str, Any]]:
    found = {}
    for path in tracked:
        if os.path.basename(path) == "package.json" and "node_modules" not in path:
            with suppress(OSError, ValueError, RecursionError):
                if isinstance(manifest := json.loads((root / path).read_bytes()), dict):
                    found[path] = manifest
    return found


def _dependencies(manifest: dict[str, Any]) -> dict[str, str]:
    groups = ("dependencies", "devDependencies", "optionalDependencies", "resolutions")
    named = (item for group in groups for item in _table(manifest, group).items())
    return {name: str(wanted) for name, wanted in named if re.fullmatch(r"[\w@][\w./-]*", name)}


def _table(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    value = manifest.get(key)
    return value if isinstance(value, dict) else {}
