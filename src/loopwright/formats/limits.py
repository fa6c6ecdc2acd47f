"""Limits on the shape of data from outside."""

import re
from typing import Any

from loopwright.errors import require

MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_CHARACTERS = 2 * 1024 * 1024
TOO_DEEP = f"nests deeper than the limit of {MAX_DEPTH}"
# Strings and comments. One that is not closed runs on, so that nothing is scanned twice.
_TOML_TEXT = (
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+"
)


def check_size(data: Any, what: str) -> None:
    level = [data]
    seen = 0
    for depth in range(MAX_DEPTH + 1):
        holders = [item for item in level if isinstance(item, dict | list)]
        require(depth < MAX_DEPTH or not holders, f"{what} {TOO_DEEP}.", "Flatten it.")
        level = []
        for holder in holders:
            level += holder.values() if isinstance(holder, dict) else holder
            require(seen + len(level) <= MAX_VALUES, f"{what} holds over {MAX_VALUES:,} values.")
        seen += len(level)


def check_yaml(text: str, loader: Any) -> None:
    """Refuse YAML that is too deep or too large.

    Before it is loaded: aliases can swell it, and libyaml's loader recurses in C.

    Raises ValueError or YAMLError.
    """
    import yaml

    values = characters = 0
    # The values and characters that each anchor stands for, and those before each open collection.
    anchors: dict[str | None, tuple[int, int]] = {}
    within: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, loader):
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value)
            values = values + 1
            characters = characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more = anchors.get(event.anchor, (1, 0))
            values = values + more[0]
            characters = characters + more[1]
        elif isinstance(event, yaml.CollectionStartEvent):
            within.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, *before = within.pop()
            anchors[anchor] = values - before[0], characters - before[1]
        if len(within) > MAX_DEPTH:
            raise ValueError(f"it {TOO_DEEP}")
        if values > 2 * MAX_VALUES:  # here keys count too
            raise ValueError(f"it holds over {MAX_VALUES:,} values")
        if characters > MAX_CHARACTERS:
            raise ValueError("with its aliases it is over the limit of 2 MB")


def load_toml(text: str) -> dict[str, Any]:
    """A long dotted key would take quadratic time and memory. Raises ValueError."""
    import tomllib

    bare = re.sub(_TOML_TEXT, "", text, flags=re.DOTALL)
    if any(key.count(".") >= MAX_DEPTH for key in re.findall(r"\.[\w \t.-]+", bare)):
        raise ValueError(f"it {TOO_DEEP}")
    return tomllib.loads(text)
