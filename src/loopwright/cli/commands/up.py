"""`loop up`."""

from pathlib import Path

import click

from loopwright.cli import options, output
from loopwright.cli.outside_options import client_for, loop_option
from loopwright.formats.text import escape_invalid_utf8


@click.command()
@loop_option
@click.option("--agent", default="", metavar="NAME", help="The agent that leads.")
@click.option("--model", default="", metavar="ID", help="Its model.")
@click.option("--no-open", is_flag=True, help="Open no browser.")
@options.common
def up(name: str, agent: str, model: str, no_open: bool, folder: Path, as_json: bool) -> None:
    """Create or reopen a run that you lead, and start the board."""
    output.json(
        client_for(folder).up(
            escape_invalid_utf8(name),
            escape_invalid_utf8(agent),
            escape_invalid_utf8(model),
            no_open,
        )
    )
