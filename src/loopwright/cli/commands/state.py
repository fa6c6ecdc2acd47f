"""`loop state`."""

from pathlib import Path

import click

from loopwright.cli import options, output
from loopwright.cli.outside_options import client_for
from loopwright.formats.text import escape_invalid_utf8


@click.command()
@click.option("--loop", "name", metavar="SLUG", help="The run, if not the latest.")
@options.common
def state(name: str | None, folder: Path, as_json: bool) -> None:
    """Print the run as JSON."""
    output.json(client_for(folder).state(name and escape_invalid_utf8(name)))
