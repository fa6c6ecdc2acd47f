"""What a person may be asked before a run starts: a clearer goal, or where a companion is."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from loopwright.app.trusted_commands import Answers
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.config import Config

# Asks the person a question at the terminal.
Asker = Callable[[str], str]
_VAGUE = set(
    """a and app all better bit clean code codebase cleanup do everything faster fix good great
    improve it make more my nice nicer optimize optimise polish project please refactor repo some
    something stuff the things this tidy up work""".split()  # noqa: SIM905
)


def is_vague(goal: str) -> bool:
    """Return whether a goal names nothing at all, as "make it better" does."""
    return _VAGUE.issuperset(re.findall(r"\w+", goal[:1000].lower()))


def with_companion(config: Config, answers: Answers, ask: Asker | None) -> Config:
    other = config.companion
    if other is None or other.path or other.url:
        return config
    if answers.companion is None and ask:
        question = (
            f"This is a {other.role}. Where is its other half? A path or a URL (Enter for none): "
        )
        answers.companion = escape_invalid_utf8(ask(question))
    if not (place := answers.companion):
        remark = "No companion is set. Give its `path` or `url` in docs/agents/topology.md."
        return replace(config, remarks=(*config.remarks, *([remark] if place is None else [])))
    is_url = re.match(r"\w+://|[\w.-]+@", place)
    return replace(config, companion=replace(other, **{"url" if is_url else "path": place}))
