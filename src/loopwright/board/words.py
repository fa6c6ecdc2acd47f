"""Say in a page's words what a use case says in the terminal's: no flag, and no JSON path."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from loopwright.errors import LoopError

# The labels of the plan's editor, by their keys in the plan's JSON.
_LABELS = {
    "maxAttemptsPerPiece": "Attempts a piece",
    "maxTokens": "Tokens",
    "maxCostUsd": "Cost",
    "maxSeconds": "Time",
    "maxParallel": "Pieces at once",
    "timeout": "Time limit",
    "pieceId": "Id",
    "label": "What it asks",
    "detail": "What it means",
    "checks": "Points to test",
    "dir": "Runs in the folder",
    "deps": "After these pieces",
    "criteria": "Answers to these criteria",
    "owns": "Paths that it owns",
}
_ROWS = {"criteria": "criterion", "pieces": "piece"}
_PATH = re.compile(
    r"`?(?:\$\.)?sections\.(?P<section>\w+)(?:\.items)?(?:[.\[](?P<row>\d+)\]?)?"
    r"(?P<keys>(?:\.\w+)*)`?"
)
# Each pattern, with what the page would say. They are applied in order.
_ADVICE = (
    (r"Add --attempts, --max-tokens, --max-cost or --max-time", "Fill in one of the amounts"),
    (r"Ratify it, or edit it: loop ratify --edit", "Ratify it, or edit the plan."),
    (r"drop it with `loop ratify --keep`", "keep the bar as it is"),
    (r",? with `loop ratify --edit`", " in the plan's editor"),
    (r"`loop piece cancel (\S+)`", r"cancel \1"),
    (r"let it go on: loop piece skip (\S+)", r"skip \1, so that it goes on."),
    (r"Leave out --now\.", "Add the note without interrupting."),
    (r"Leave out --piece, or ask .*", "Leave the note on the run, or ask for a follow-up."),
    (r"Ask for the change with `loop also`", "Ask for the change as a follow-up"),
    (r"For one more change: loop also .*", "For one more change, ask for a follow-up."),
    (r"`loop also` adds only to", "A follow-up is only for"),
    (r"use `loop note` or `loop also`", "leave a note or ask for a follow-up"),
    (r"use `loop also`", "ask for a follow-up"),
    (r"Tell the lead, with `loop note`", "Tell the lead in a note"),
    (r"`loop takeover[^`]*` takes one over.*", "Take one over in its drawer."),
    (r"Watch it with `loop logs .*", "Wait for it, or stop the run."),
    (r"`loop stop` stopped it", "A person stopped it"),
    (r"\s?(See `loop (status|piece list)[^`]*`|`loop piece (list|show)[^`]*` \w+ [\w ]+)\.", ""),
    (r": see `loop status [^`]*`", ""),
    (r"\s?For another run, add --run NAME\.", ""),
    (r"\s?--allow-test-changes covers only", " The leave to change tests covers only"),
    # Starting.
    (r'Say what to do: loop ".*', "Say what to do."),
    (r'Add one with --check "pytest -q", or under', "Type one under Checks, or add it under"),
    (r"Add one, such as --check pytest", "Type one under Checks, such as pytest"),
    (r"a --check is blank", "a check is blank"),
    (r"--tests-first needs", "writing tests first needs"),
    (
        r"--split needs a lead\.\s.*",
        "splitting the work needs a lead, and `agent_cmd` cannot be one.\n"
        "Choose a builder by name, or do not split.",
    ),
    (r"name any command with --agent-cmd\. .*", "set `agent_cmd` in loop.toml."),
    (r" or acp:COMMAND, or run any command with --agent-cmd", ""),
    (r"choose another --agent", "choose another agent"),
    (r"Choose with --agent \w+,", "Choose a builder,"),
    (r", and there is no terminal to ask at", ""),
    (r", or start --from a commit", ""),
    (r" --from HEAD overrides that\.", ""),
    (r" See `loop queue report`, or `loop queue stop`\.", ""),
    # Taking. The page has a button for each way out.
    (r"\sHave a builder mend it: loop merge .*", ""),
    (r"Go on with: loop merge \S+ --mend", "Let that pass first."),
    (r"Look with `loop diff \S+`\. To take it as it is, add --unverified\.", "Review it first."),
    (r"Take it with `loop apply [^`]*`, or add --abandon.*", "Take it first, or throw it away."),
    (r"`loop merge \S+` checks and merges them\..*", "Merging checks them first."),
    (r"Merge them with `loop merge \S+`", "Merge the run again"),
    (r'give another message: loop merge .*"MESSAGE"', "squash it with another message."),
    (r"(Merge|Apply) them in turn: loop .*", r"\1 those first."),
)


def page_words(text: str) -> str:
    for pattern, replacement in _ADVICE:
        text = re.sub(pattern, replacement, text)
    return _PATH.sub(_field_named, text)


@contextmanager
def in_page_words() -> Iterator[None]:
    """Reword any error of the block's."""
    try:
        yield
    except LoopError as error:
        error.args = (page_words(str(error)),)
        raise


def _field_named(path: re.Match[str]) -> str:
    key = path["keys"].rpartition(".")[2]
    label = f"“{_LABELS.get(key) or (key or path['section']).capitalize()}”"
    if path["row"] is None:
        return label
    row = f"{_ROWS.get(path['section'], 'row')} {int(path['row']) + 1}"
    return f"{label} of {row}" if path["keys"] else row
