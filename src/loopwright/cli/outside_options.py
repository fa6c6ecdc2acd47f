"""What the outside lead's commands share. `push` is frequent, so imports are late."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loopwright.cli import output

if TYPE_CHECKING:
    from loopwright.cli.outside_client import OutsideClient


loop_option = click.option("--loop", "name", required=True, metavar="SLUG", help="The run's name.")
key_option = click.option(
    "--id", "key", default="", metavar="KEY", help="A repeat with it counts once."
)


def client_for(folder: Path) -> "OutsideClient":
    output.Mode.json = True
    if server := os.environ.get("LOOP_SERVER"):
        from loopwright.cli.outside_client.hosted import Hosted

        return Hosted(server)
    from loopwright.cli.outside_client.local import Local

    return Local(folder)


def checked_key(key: str) -> str:
    if len(key) > 100 or not key.isprintable():
        raise click.BadParameter("use up to 100 printable characters.", param_hint="--id")
    return key
