"""`loop wait`."""

import re
from pathlib import Path
from typing import Any

import click

from loopwright.cli import options, output
from loopwright.cli.outside_options import client_for, loop_option
from loopwright.errors import Exit
from loopwright.formats.amounts import parse_seconds
from loopwright.formats.text import escape_invalid_utf8


def _seconds(text: str) -> float:
    return 0 if re.fullmatch(r"0+(\.0*)?s?", text.strip()) else parse_seconds(text)


@click.command()
@loop_option
@click.option(
    "--since",
    type=click.IntRange(0, 10**15),
    required=True,
    metavar="CURSOR",
    help="The last that you saw.",
)
@click.option("--timeout", type=_seconds, default="100", metavar="S", help="100 by default.")
@click.option(
    "--wake-on",
    type=click.Choice(["any", "user", "gate"]),
    default="any",
    help="Any event, a person's, or one after which the run needs a person or has ended.",
)
@options.common
def wait(name: str, since: int, timeout: float, wake_on: Any, folder: Path, as_json: bool) -> Exit:
    """Print every event after the cursor, once there is one to wake for."""
    answer, code = client_for(folder).wait(escape_invalid_utf8(name), since, timeout, wake_on)
    output.json(answer)
    if code == Exit.UNWATCHED:
        output.say("A decision waits, and no browser shows the board. Give the person its link.")
    elif code == Exit.BOARD_DOWN:
        output.say("The board is down. Call `loop up` again.")
    return code
