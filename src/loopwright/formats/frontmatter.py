"""Markdown that opens with a block of YAML."""

import re
from collections import Counter
from typing import Any

from loopwright.formats.limits import check_size, check_yaml
from loopwright.formats.text import escape_invalid_utf8, one_line

_BLOCK = re.compile(
    r"\s*(?:<!--[^>]*-->\s*)?---+[^\S\n]*\n(.*?)^(?:---+|\.\.\.)[^\S\n]*$\n?",
    re.DOTALL | re.MULTILINE,
)


def split(text: str) -> tuple[dict[str, Any], str]:
    """Return a Markdown file's front matter and its prose.

    Its fields and its prose. Every scalar is text, and keys are folded. Raises ValueError.
    """
    import yaml

    if not (block := _BLOCK.match(text)):
        if re.match(r"\s*---+[^\S\n]*\n(?:\s*+#.*\n)*+\s*+[\w-]+\s*:", text):
            raise ValueError("the front matter has no closing `---`")
        return {}, text
    # An editor's no-break space would become part of a key. A blank line may hold a tab.
    source = re.sub(r"(?m)(?<![ \t])[ \t]++$", "", block[1].replace("\xa0", " "))
    try:
        if "*" in source or len(source) > 1000:  # few need it, and an index reads thousands
            check_yaml(source, yaml.BaseLoader)
        fields = yaml.compose(source, yaml.BaseLoader)
        if isinstance(fields, yaml.MappingNode):
            check_size(data := yaml.load(source, yaml.BaseLoader), "the front matter")
            _refuse_repeats(fields)
            return _folded(data), text[block.end() :]
    except (yaml.YAMLError, RecursionError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1 + text.count(chr(10), 0, block.start(1))}" if mark else ""
        fault = one_line(getattr(error, "problem", None) or str(error))
        raise ValueError(f"the front matter is not valid YAML{line}: {fault}") from error
    return {}, text if fields else text[block.end() :]


def _refuse_repeats(node: Any) -> None:
    """YAML would keep the last without a word."""
    keys = Counter(_key(key.value) for key, _ in node.value)
    for key in (key for key in keys if keys[key] > 1):
        raise ValueError(f"`{key}` is given twice")
    for _, value in node.value:
        if value.id == "mapping":
            _refuse_repeats(value)


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return {_key(key): _folded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return (
        "" if value.strip() in ("~", "null", "Null", "NULL") else escape_invalid_utf8(value.strip())
    )


def _key(key: object) -> str:
    return escape_invalid_utf8(str(key)).strip().lower().replace("-", "_")
