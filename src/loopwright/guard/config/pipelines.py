"""The rule on scripts, hooks and CI: each check that ran must still run, and still count."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.config import flags
from loopwright.guard.config.formats import parsed
from loopwright.guard.config.matrices import narrowed_matrices
from loopwright.guard.config.scripts import MAKEFILES, Scripts
from loopwright.guard.config.shell import FAMILIES, Command, commands
from loopwright.guard.file_kinds import role_of

_SCRIPT_KEYS = {"run", "script", "test_script", "commands", "command", "entry", "cmds"}
_NEVER = re.compile(r"(\$\{\{\s*)?(false|0|never|manual)\b|.*&&\s*false\b", re.IGNORECASE)
_KIND_OF = {
    **dict.fromkeys(["lint", "style", "flake8", "pep8", "ruff", "pre-commit"], "lint"),
    **dict.fromkeys(["typing", "mypy", "pyright", "typecheck"], "types"),
    "docs": "docs",
}
_KINDS = re.compile(rf"\b({'|'.join(_KIND_OF)})\b")
_RECURSIVE = {"-r", "--recursive", "--filter", "--workspaces", "-ws", "workspaces"}
_MEASURES_COVERAGE = re.compile(r"cov|tarpaulin|diff-quality", re.IGNORECASE)
_THRESHOLD = re.compile(
    r"--((?:cov-)?fail[-_]?(?:under|below)|min(?:imum)?[-_]?cov|threshold)([\w-]*)[= ](\d[\d.]*)",
    re.IGNORECASE,
)
_AUTOMATIC = {"push", "pull_request", "pull_request_target", "merge_group", "workflow_call"}


class Step(NamedTuple):
    path: str
    # The target, script or job that runs it.
    owner: str
    command: Command


def weakened_pipelines(old: Scripts, new: Scripts, paths: list[str]) -> Iterator[Finding]:
    """Find checks that scripts or CI no longer run, or no longer heed.

    `paths` are all the config, script and CI files of either side.
    """
    (was, _), (now, owners) = _steps(old, paths), _steps(new, paths)
    adopted = {step.command.tool for step in now} - {step.command.tool for step in was}
    jobs = {step.owner for step in was}
    reported = set()
    workflows = [path for path in paths if path.startswith(".github/workflows/")]
    checking = {(step.path, step.owner) for step in was if not step.command.ignored}
    yield from narrowed_matrices(old.tree.texts(workflows), new.tree.texts(workflows), checking)
    for step in was:
        command = step.command
        tool = step.command.tool
        if command.ignored or step in now:
            continue
        # A script that still exists answers for itself. Jobs may trade their steps.
        stays = (step.path, step.owner) in owners and role_of(step.path) != "ci"
        if stays and posixpath.basename(step.path) != "tox.ini":
            rivals = [s for s in now if s[:2] == step[:2]]
        else:
            rivals = [
                s
                for s in now
                if s[:2] == step[:2]
                or s not in was
                or (s.command.tool == tool and _is_equal(s, step))
            ]
        same = [s for s in rivals if s.command.tool == tool]
        same = [s for s in same if s[:2] == step[:2]] or same
        faults = [_fault(command, s.command) for s in same]
        if role_of(step.path) == "ci":  # a new job may run what this one no longer does
            added = [s for s in rivals if s.path == step.path and s.command.tool == tool]
            faults += [_fault(command, s.command) for s in added if s.owner not in jobs]
        family = {FAMILIES[tool], "lint"} if FAMILIES[tool] == "format" else {FAMILIES[tool]}
        replaced = any(
            FAMILIES[s.command.tool] in family and (s.command.tool in adopted or s not in was)
            for s in (now if not stays else rivals)
            if not s.command.ignored
        )
        if tool == "coverage:gate":  # only another threshold takes its place
            added = [s for s in now if s not in was and not s.command.ignored]
            replaced = any(_THRESHOLD.search(s.command.text) for s in added)
        if "" in faults or (not same and replaced) or (command.text, bool(same)) in reported:
            continue
        reported.add((command.text, bool(same)))
        where = f" in `{step.owner}`" if step.owner else ""
        message = f"`{tool.replace(':', ' ')}`{where} {faults[0] if same else 'no longer runs'}."
        after = same[0].command.text if same else ""
        yield Finding(
            "weakened-script", step.path, 1, f"{step.owner} {tool}", message, command.text, after
        )


def _is_equal(a: Step, b: Step) -> bool:
    """Another file may run the same check, unless that is only a script that nothing calls."""
    return (
        a.command.words == b.command.words
        and (role_of(a.path) == "ci" or role_of(b.path) != "ci")
        and a.path != b.path
    )


def _fault(old: Command, new: Command) -> str:
    if new.ignored:
        return "may now fail, or not run, without failing the whole"
    return flags.loosening(old.tool, old.words[1:], new.words[1:])


def _steps(scripts: Scripts, paths: list[str]) -> tuple[list[Step], set[tuple[str, str]]]:
    steps = []
    owners = set()
    for path, text in scripts.tree.texts(paths).items():
        folder = posixpath.dirname(path) if role_of(path) == "config" else ""
        for owner, script in _scripts_in(scripts, path, text):
            owners.add((path, owner))
            for command, _ in scripts.follow(script, folder):
                check = _in_every_workspace(command) or _coverage_gate(command) or command
                if check.tool in FAMILIES:
                    steps.append(Step(path, owner, check))
    return steps, owners


def _in_every_workspace(command: Command) -> Command | None:
    """Return `pnpm -r test` and its like as a check of its own, as it names no one script."""
    program, *words = command.words
    is_recursive = program in ("pnpm", "npm", "yarn") and _RECURSIVE.intersection(words)
    kind = next((word for word in words if word in ("test", "lint", "typecheck")), None)
    if kind is None or not (is_recursive or program in ("turbo", "lerna")):
        return None
    return command._replace(words=("workspaces", kind, *words))


def _coverage_gate(command: Command) -> Command | None:
    """Return any other tool that holds coverage to a threshold, such as diff-cover, as one."""
    if command.tool in FAMILIES or not _MEASURES_COVERAGE.search(" ".join(command.words[:3])):
        return None
    thresholds = _THRESHOLD.findall(" ".join(command.words))
    floors = [f"--fail-under-{re.sub(r'[-_]', '', of) or 'all'}={n}" for _, of, n in thresholds]
    return command._replace(words=("coverage", "gate", *floors)) if floors else None


def _scripts_in(scripts: Scripts, path: str, text: str) -> Iterator[tuple[str, list[Command]]]:
    name = posixpath.basename(path)
    if name == "noxfile.py":
        for arguments in re.findall(r"session\.run\(([^)]*)\)", text):
            yield "", commands(" ".join(re.findall(r"""['"]([^'"]*)['"]""", arguments)))
    elif name in (*MAKEFILES, "package.json") or name.endswith((".mk", ".sh")) or "." not in name:
        yield from scripts.defined_in(path).items()
    elif name.endswith((".yml", ".yaml", "tox.ini", "tox.toml")):
        with suppress(ValueError):  # a changed file that does not parse is reported elsewhere
            data = parsed(path, text)
            triggers = data.get("on") if isinstance(data, dict) else None
            manual = triggers is not None and not any(event in triggers for event in _AUTOMATIC)
            # What is not run for a change to code is as good as never run.
            blind = re.search(
                r"'paths-ignore': \[[^]]*(\*\.(py|[jt]sx?|go|rs)|src/\*\*|'\*\*)'", str(triggers)
            )
            options = " ".join(
                re.findall(r"PYTEST_ADDOPTS\W+?(-.*?)['\"]?$", text, re.MULTILINE)
            ).split()
            for owner, script in _walk(data, (), manual or bool(blind)):
                yield (
                    owner,
                    [
                        c._replace(words=(*c.words, *options)) if c.tool == "pytest" else c
                        for c in script
                    ],
                )


def _walk(data: Any, trail: tuple[str, ...], ignored: bool) -> Iterator[tuple[str, list[Command]]]:
    if len(trail) > 12:
        return
    if isinstance(data, list):
        for item in data:
            yield from _walk(item, (*trail, ""), ignored)
    if not isinstance(data, dict):
        return
    lax = any(
        str(data.get(key)).lower() == "true"
        for key in ("continue-on-error", "allow_failure", "ignore_outcome")
    )
    ignored = (
        ignored
        or lax
        or any(_NEVER.match(str(data.get(key))) for key in ("if", "when"))
        or data.get("stages") == ["manual"]
    )
    owner = trail[1] if trail[:1] == ("jobs",) and len(trail) > 1 else "".join(trail[:1])
    for key, value in data.items():
        lines = [
            line
            for line in (value if isinstance(value, list) else [value])
            if isinstance(line, str)
        ]
        if key == "id" and "hooks" in trail and lines:  # a pre-commit hook is named after its tool
            narrowed = f"--exclude={data['exclude']!r}" if data.get("exclude") else ""
            tool = lines[0].replace("ruff-", "ruff ")
            plugins = re.findall(r"(?:flake8|eslint-plugin)-[a-z-]+", str(data))
            args = [*map(str, data.get("args") or ()), *(f"--plugin={name}" for name in plugins)]
            lines = [" ".join([tool, *args, narrowed])]
        elif key in ("matrix", "envlist", "env_list"):  # a row may be a whole kind of check
            kinds = _KINDS.findall(str(value).lower())
            lines = [f"job {kind}" for kind in dict.fromkeys(_KIND_OF[kind] for kind in kinds)]
        elif key == "uses" and lines:
            tool = re.sub(r".*/|-action.*|@.*", "", lines[0].replace("/action@", "@"))
            inputs = data["with"] if isinstance(data.get("with"), dict) else {}
            given = (f"--{name}={setting}" for name, setting in inputs.items())
            thresholds = [option for option in given if _THRESHOLD.fullmatch(option)]
            lines = [" ".join([f"{tool} {inputs.get('args', '')}", *thresholds])]
        elif key not in _SCRIPT_KEYS or not lines:
            yield from _walk(value, (*trail, str(key)), ignored)
            continue
        script = "\n".join(lines)
        if data.get("shell") == "bash":  # which GitHub starts with this option
            script = f"set -o pipefail\n{script}"
        if trail[:1] and trail[0].startswith("testenv"):  # tox has its own marks
            script = re.sub(
                r"(?m)^- *(.*)",
                r"\1 || true",
                re.sub(r"(?m)^[\w!,{}-]+: |\{posargs:?|\}", "", script),
            )
        yield (
            owner,
            [c._replace(ignored=c.ignored or ignored) for c in commands(script, errexit=True)],
        )
