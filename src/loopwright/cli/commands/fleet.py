"""`loop fleet`."""

from pathlib import Path

import click

from loopwright.cli.open_board import server_options, stop_server, visit


@click.command()
@server_options
def fleet(no_open: bool, port: int | None, stop: bool, folder: Path, as_json: bool) -> None:
    """See every run of this machine in the browser."""
    return stop_server() if stop else visit("/", folder, port, no_open)
