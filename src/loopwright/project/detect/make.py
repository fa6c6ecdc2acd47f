"""Make. A target is judged by its recipe, and by those of all that it needs."""

import re
from collections import defaultdict
from collections.abc import Iterator

from loopwright.project.detect.found import Found, Kind, is_safe
from loopwright.project.detect.node import with_its_scripts
from loopwright.project.files import ProjectFiles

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
    for kind, targets in _TARGETS.items():
        for target in (target for target in targets if target in rules):
            whole = with_its_scripts(files, _with_what_it_needs(rules, target, set()))
            safe = is_safe(whole, as_server=kind == "dev")
            yield Found(kind, f"make {target}", "Makefile", safe=safe)


def _with_what_it_needs(rules: dict[str, str], target: str, seen: set[str]) -> str:
    seen.add(target)
    named = " ".join(re.findall(r"(?i)\bmake\b(.*)", rules[target])).split()
    needed = (name for name in named if name in rules and name not in seen)
    return "\n".join([rules[target], *(_with_what_it_needs(rules, name, seen) for name in needed)])
