"""What `merge` and `pr` share."""

import click

from loopwright.app.deliver.merge import Confirm
from loopwright.cli import output
from loopwright.cli.ask import asker
from loopwright.errors import Refused, Waiting
from loopwright.formats.text import indent

include = click.option(
    "--include-uncommitted",
    "include",
    is_flag=True,
    help="Also what was uncommitted when the run began.",
)


def confirmer(include: bool) -> Confirm:
    def confirm(verb: str, paths: list[str]) -> None:
        listed = indent("\n".join(paths))
        cause = f"would also {verb} what was uncommitted when the run began:\n{listed}"
        if include:
            output.say(f"This {cause}")
        elif (ask := asker()) is None:
            advice = "If that is meant, add --include-uncommitted. Else use `loop apply`."
            raise Waiting(f"this {cause}", advice)
        elif ask(f"This {cause}\nGo on? [y/N] ").lower() not in ("y", "yes"):
            raise Refused("nothing was done.", "`loop apply` takes the work, and commits nothing.")

    return confirm
