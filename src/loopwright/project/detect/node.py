"""npm, pnpm and Yarn."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from loopwright.project.detect.ci import names_a_check
from loopwright.project.detect.found import Found, Kind, is_safe
from loopwright.project.detect.steps import kind_of, steps_of
from loopwright.project.files import ProjectFiles

_SCRIPTS: dict[Kind, tuple[str, ...]] = {
    "tests": ("test", "test:ci", "test:run", "test:unit", "test-ci"),
    "lint": ("lint", "lint:check", "lint:ci"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types:check"),
}
_RUNNERS = r"\b(?:npm|pnpm|yarn|run-[sp]|npm-run-all|concurrently|turbo|lerna|nx)\b([^&;|\n]*)"
# What follows one of these flags picks packages, and is no script's name.
_PACKAGE_FILTER = r"(--filter|-F|--scope|--workspace|--projects|--include|--exclude)[= ]\S+"

_RUNS_A_SCRIPT = r"\b(?:(?:npm|bun) run(?:-script)?|(?:pnpm|yarn)(?: run)?)(?: -\S+)* ([\w:.-]+)"
_QUIET = ("-s", "--silent", "--if-present")
MAX_DEPTH = 20


def detect(files: ProjectFiles, said: str) -> Iterator[Found]:
    if not (manifest := _manifest(files, "")):
        return
    scripts = _scripts(manifest)
    tool, install = _manager(files, str(manifest.get("packageManager", "")))
    for kind, names in _SCRIPTS.items():
        for name in (name for name in names if name in scripts):
            if not scripts[name].strip() or "no test specified" in scripts[name]:
                continue
            check = _check(files, tool, name, scripts[name])
            yield check._replace(kind=kind)
            if check.safe:
                break
    needs = {
        key for group in ("dependencies", "devDependencies") for key in manifest.get(group) or ()
    }
    if (
        "typescript" in needs
        and files.has("tsconfig.json")
        and not scripts.keys() & _SCRIPTS["types"]
    ):
        run = "npx --no-install" if tool == "npm" else f"{tool} exec" if tool == "pnpm" else tool
        yield Found("types", f"{run} tsc --noEmit", "tsconfig.json", steps=frozenset(["tsc"]))
    if needs or manifest.get("workspaces") or files.has("pnpm-workspace.yaml"):
        yield Found("setup", install, "package.json", (files.root / "node_modules").is_dir())
    servers = {name: scripts[name] for name in ("dev", "start", "serve") if name in scripts}
    for name, script in servers.items():
        tests = re.search(r"\b(vitest|jest|mocha)\b|^tsc[^&;]*$", script)
        if tests or not is_safe(with_its_scripts(files, f"npm run {name}"), as_server=True):
            continue
        yield Found("dev", _run(tool, name), f"package.json: {name}")
        break


def checks_in(files: ProjectFiles, pipelines: str) -> Iterator[Found]:
    """Yield the scripts that CI runs, and whose names are those of checks."""
    manifest = _manifest(files, "")
    scripts = _scripts(manifest)
    tool, _ = _manager(files, str(manifest.get("packageManager", "")))
    for name in dict.fromkeys(re.findall(_RUNS_A_SCRIPT, pipelines)):
        if names_a_check(name) and scripts.get(name, "").strip():
            yield _check(files, tool, name, scripts[name])


def _check(files: ProjectFiles, tool: str, name: str, script: str) -> Found:
    whole = with_its_scripts(files, f"npm run {name}")
    safe = is_safe(whole) and "no test specified" not in whole
    steps = ScriptSteps(files).of_call([tool, "run", name]) or frozenset()
    command = _once(tool, name, script, whole)
    return Found(kind_of(steps), command, f"package.json: {name}", safe=safe, steps=steps)


class ScriptSteps:
    """Follows only what is sure to run, where `with_its_scripts` follows all that might."""

    def __init__(self, files: ProjectFiles) -> None:
        manifest = _manifest(files, "")
        self._scripts = _scripts(manifest)
        self._has_hooks = _runs_hooks(files, str(manifest.get("packageManager", "")))
        self._steps: dict[str, frozenset[str]] = {}

    def of_call(self, words: list[str], depth: int = 0) -> frozenset[str] | None:
        """Return the steps of the scripts that a command runs, if that is all that it does."""
        names = self._called(words)
        if not names or depth > MAX_DEPTH:
            return None
        hooks = ("pre", "", "post") if self._has_hooks else ("",)
        every = (f"{hook}{name}" for name in names for hook in hooks)
        return frozenset().union(*(self._of_script(name, depth) for name in every))

    def _of_script(self, name: str, depth: int) -> frozenset[str]:
        if name not in self._steps:
            self._steps[name] = frozenset()  # a script may lead back to itself
            script = self._scripts.get(name, "")
            self._steps[name] = steps_of(script, lambda words: self.of_call(words, depth + 1))
        return self._steps[name]

    def _called(self, words: list[str]) -> list[str]:
        match [word for word in words if word not in _QUIET]:
            case ["npm" | "pnpm" | "yarn", "run" | "run-script", name] | ["pnpm" | "yarn", name]:
                patterns = [name]
            case ["npm", "test" | "t"]:
                patterns = ["test"]
            case ["run-s" | "run-p" | "npm-run-all", *rest]:
                patterns = [word for word in rest if word not in ("-p", "--parallel", "--serial")]
            case _:
                return []
        matches = [[name for name in self._scripts if _matches(name, p)] for p in patterns]
        return [name for names in matches for name in names] if all(matches) else []


def _matches(name: str, pattern: str) -> bool:
    """To npm-run-all, one star stops at a colon."""
    is_deep_enough = "**" in pattern or name.count(":") == pattern.count(":")
    return is_deep_enough and fnmatchcase(name, pattern)


def _runs_hooks(files: ProjectFiles, declared: str) -> bool:
    """Return whether `pretest` and `posttest` run. Yarn 2 dropped them, as pnpm did until 9."""
    if re.search(r"ignore-scripts\s*=\s*true|pre-post-scripts\s*=\s*false", files.hint(".npmrc")):
        return False
    if files.has(".yarnrc.yml") or re.match(r"yarn@(?!1\.)|pnpm@[6-8]\.", declared):
        return False
    return not re.match(r"lockfileVersion: '?[56]", files.hint("pnpm-lock.yaml"))


def with_its_scripts(files: ProjectFiles, command: str) -> str:
    """The command, and every script that it leads to, in the workspace's packages too."""
    whole = _followed(_scripts(_manifest(files, "")), command, set())
    if re.search(r"workspaces|-ws\b|\s(-r|--recursive|--filter)\b|\b(turbo|lerna|nx)\b", whole):
        members = [
            f"{top}/{name}/" for top in ("packages", "apps", "libs") for name in files.names_in(top)
        ]
        members += [f"{name}/" for name in files.names_in("")]
        found = (
            _followed(_scripts(_manifest(files, member)), whole, set()) for member in members[:200]
        )
        return "\n".join([whole, *found])
    return whole


def _manifest(files: ProjectFiles, folder: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(manifest := json.loads(files.hint(f"{folder}package.json")), dict):
            return manifest
    return {}


def _scripts(manifest: dict[str, Any]) -> dict[str, str]:
    scripts = manifest.get("scripts")
    return {name: str(text) for name, text in scripts.items()} if isinstance(scripts, dict) else {}


def _manager(files: ProjectFiles, declared: str) -> tuple[str, str]:
    named = declared.partition("@")[0]
    if named == "pnpm" or (not named and files.has("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        return "pnpm", "pnpm install" + (
            " --frozen-lockfile" if files.has("pnpm-lock.yaml") else ""
        )
    if named == "yarn" or (not named and files.has("yarn.lock")):
        flag = " --immutable" if files.has(".yarnrc.yml") else " --frozen-lockfile"
        return "yarn", "yarn install" + flag * files.has("yarn.lock")
    locked = files.has("package-lock.json", "npm-shrinkwrap.json")
    return "npm", "npm ci" if locked else "npm install --no-package-lock"


def _run(tool: str, name: str) -> str:
    return f"{tool} {name}" if name in ("test", "start") else f"{tool} run {name}"


def _once(tool: str, name: str, script: str, whole: str) -> str:
    """Some runners watch unless they are told not to."""
    command = _run(tool, name)
    dashes = " --" if tool == "npm" else ""
    if re.search(r"\bng test\b(?!.*watch)[^&;|]*$", script):
        return f"{command}{dashes} --watch=false"
    watches = re.search(r"(react-scripts|craco) test|\bvitest\b(?![^&;|\n]*\brun\b)", whole)
    return f"CI=true {command}" if watches else command


def _followed(scripts: dict[str, str], text: str, seen: set[str]) -> str:
    arguments = re.sub(_PACKAGE_FILTER, "", " ".join(re.findall(_RUNNERS, text)))
    words = re.findall(r"[\w:*.-]+", arguments)
    forms = [f"{when}{word.removeprefix('npm:')}" for word in words for when in ("pre", "", "post")]
    called = [name for name in scripts.keys() - seen if any(fnmatchcase(name, f) for f in forms)]
    seen.update(called)
    return "\n".join([text, *(_followed(scripts, scripts[name], seen) for name in called)])
