"""What a check comes down to, so that nothing is detected which another check already runs."""

import re
from collections.abc import Callable, Sequence

from loopwright.formats import shell
from loopwright.project.detect.found import Found, Kind

# Given a command's words, returns the steps of the scripts or targets that it calls, if it does.
Expand = Callable[[list[str]], frozenset[str] | None]

_LAUNCHERS = re.compile(r"^(npx( --no-install)?|(pnpm|yarn) exec) ")
_WHOLE_TSC = re.compile(
    r"tsc( --noEmit| --pretty| -b| --build| (-p|--project) (\.|tsconfig.json))*"
)
# These check TypeScript too, in projects whose files `tsc` alone cannot read.
_IN_PLACE_OF_TSC = ("svelte-check", "vue-tsc", "astro check")
_TEST_RUNNERS = re.compile(
    r"(?<![\w./-])(jest|vitest|mocha|ava|tape?|pytest|node --test|(go|cargo) test)(?![\w./-])"
)
_TYPE_CHECKERS = re.compile(r"\b(tsc|mypy|pyright)\b")
_LINTERS = re.compile(r"lint|\b(ruff|flake8|black|prettier|biome|vet|clippy|tsc|mypy|pyright)\b")


def steps_of(script: str, expand: Expand) -> frozenset[str]:
    """Return the commands that must all pass for a script to pass.

    A script that is more than a chain of `&&`, or that changes its folder, is one step.
    """
    commands = shell.parse(script)
    is_a_chain = all(command.operator == "&&" for command in commands[:-1])
    is_plain = not any(c.keywords or c.operator == "&" or c.words[:1] == ["cd"] for c in commands)
    if not (is_a_chain and is_plain):
        return frozenset([script.strip()])
    steps: set[str] = set()
    for command in commands:
        called = expand(command.words)
        steps |= _as_steps(command.text) if called is None else called
    return frozenset(steps)


def _as_steps(command: str) -> set[str]:
    command = _LAUNCHERS.sub("", command)
    if _WHOLE_TSC.fullmatch(command):
        return {"tsc"}
    return {command, "tsc"} if command.startswith(_IN_PLACE_OF_TSC) else {command}


def kind_of(steps: frozenset[str]) -> Kind:
    """Return the kind of a check whose name does not tell."""
    if any(map(_TEST_RUNNERS.search, steps)):
        return "tests"
    return "types" if any(map(_TYPE_CHECKERS.search, steps)) else "lint"


def only_lints(steps: frozenset[str]) -> bool:
    """Return whether there are steps, and each is known to be a linter or a type checker."""
    return bool(steps) and all(map(_LINTERS.search, steps)) and kind_of(steps) != "tests"


def without_repeats(checks: Sequence[Found]) -> list[Found]:
    """Leave out each check whose every step the others run. Later ones are left out first."""
    kept = list(checks)
    for index in reversed(range(len(checks))):
        check = kept[index]
        others = kept[:index] + kept[index + 1 :]
        if not _steps(check) <= frozenset().union(*map(_steps, others)):
            continue
        kept = others
        if check.kind == "tests" and all(other.kind != "tests" for other in kept):
            heir = max(kept, key=lambda other: len(_steps(other) & _steps(check)))
            kept[kept.index(heir)] = heir._replace(kind="tests")
    return kept


def _steps(check: Found) -> frozenset[str]:
    return check.steps or frozenset([check.command])
