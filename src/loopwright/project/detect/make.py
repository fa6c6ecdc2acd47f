"""Make. A target is judged by its recipe, and by those of all that it needs."""

import re
from collections import defaultdict
from collections.abc import Iterator

from loopwright.project.detect.ci import names_a_check
from loopwright.project.detect.found import Found, Kind, is_safe
from loopwright.project.detect.node import ScriptSteps, with_its_scripts
from loopwright.project.detect.steps import kind_of, only_lints, steps_of
from loopwright.project.files import ProjectFiles

MAX_TARGETS = 100
_TARGETS: dict[Kind, tuple[str, ...]] = {
    "tests": ("test", "tests", "check"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "mypy"),
    # Not `install`, which by custom writes outside the project.
    "setup": ("deps", "setup"),
    "dev": ("dev", "serve"),
}
_RULE = re.compile(
    r"^([^\s:=#][^:=#\n]*)::?(?!=)([^\n]*)((?:\n(?:\t.*|#.*|if.*|else.*|endif|[ ]*$))*)", re.M
)


def detect(files: ProjectFiles) -> Iterator[Found]:
    rules = _rules(files)
    for kind, targets in _TARGETS.items():
        yield from (_found(files, rules, target, kind) for target in targets if target in rules)


def checks_in(files: ProjectFiles, pipelines: str) -> Iterator[Found]:
    """Yield the targets that CI makes, and whose names are those of checks."""
    calls = re.findall(r"\bmake((?: +(?:-j ?\d*|-[ks]|\w[\w.-]*))+)", pipelines)
    rules = _rules(files) if calls else {}
    for target in dict.fromkeys(" ".join(calls).split()):
        if target in rules and names_a_check(target):
            found = _found(files, rules, target, "lint")
            yield found._replace(kind=kind_of(found.steps))


def _found(files: ProjectFiles, rules: dict[str, str], target: str, kind: Kind) -> Found:
    whole = with_its_scripts(files, _with_what_it_needs(rules, target, set()))
    safe = is_safe(whole, as_server=kind == "dev")
    steps = _TargetSteps(files, rules).of_target(target)
    if target == "check" and only_lints(steps):  # it must not take the place of the tests
        kind = kind_of(steps)
    return Found(kind, f"make {target}", "Makefile", safe=safe, steps=steps)


def _rules(files: ProjectFiles) -> dict[str, str]:
    """Return each target's recipe, after a line that makes what it needs."""
    text = files.hint("GNUmakefile") or files.hint("Makefile")
    included = " ".join(re.findall(r"(?m)^[-s]?include (.*)", text)).split()[:20]
    text = "\n".join([text, *map(files.hint, included)]).replace("\\\n", " ")
    values = dict(re.findall(r"(?m)^(?:export )?(\w+)\s*[:?+]?=\s*(.{0,500})", text))
    for _ in range(2):
        text = re.sub(
            r"\$[({](\w+)[)}]", lambda name: str(values.get(name[1], name[1])), text[:500_000]
        )
    rules = defaultdict[str, str](str)
    for names, needs, recipe in _RULE.findall(text):
        for name in names.split():
            rules[name] += f"make {needs.partition('#')[0]}\n{recipe}\n"
    return rules


class _TargetSteps:
    def __init__(self, files: ProjectFiles, rules: dict[str, str]) -> None:
        self._rules = rules
        self._scripts = ScriptSteps(files)
        self._seen: set[str] = set()

    def of_target(self, target: str) -> frozenset[str]:
        """Return the steps of the target, and of those that it needs, which are not yet seen."""
        if target in self._seen or len(self._seen) > MAX_TARGETS:
            return frozenset()
        self._seen.add(target)
        recipe = self._rules[target]
        if re.search(r"(?m)^if", recipe):
            return frozenset([recipe])
        # A leading `-` stays, so that a line whose failure is ignored is like no other.
        lines = (line.lstrip("\t @+") for line in recipe.splitlines())
        return frozenset().union(*(steps_of(line, self._of_call) for line in lines))

    def _of_call(self, words: list[str]) -> frozenset[str] | None:
        if words[:1] not in (["make"], ["MAKE"]):
            return self._scripts.of_call(words)
        if any(word.startswith("-") or "=" in word for word in words):
            return None
        return frozenset().union(*(self.of_target(w) for w in words[1:] if w in self._rules))


def _with_what_it_needs(rules: dict[str, str], target: str, seen: set[str]) -> str:
    seen.add(target)
    named = " ".join(re.findall(r"(?i)\bmake\b(.*)", rules[target])).split()
    needed = (name for name in named if name in rules and name not in seen)
    return "\n".join([rules[target], *(_with_what_it_needs(rules, name, seen) for name in needed)])
