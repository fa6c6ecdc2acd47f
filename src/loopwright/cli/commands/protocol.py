"""`loop protocol`."""

from pathlib import Path

import click

from loopwright.app.outside import VERSION
from loopwright.cli import options, output
from loopwright.cli.outside_options import client_for


@click.command()
@options.common
def protocol(folder: Path, as_json: bool) -> None:
    """Print the protocol's version."""
    client_for(folder).greet()
    output.json(VERSION)
