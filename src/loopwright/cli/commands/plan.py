"""`loop plan`."""

from pathlib import Path

import click

from loopwright.cli import options, output
from loopwright.cli.outside_options import checked_key, client_for, key_option, loop_option
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.files import STDIN, read_text


@click.command()
@loop_option
@key_option
@options.common
def plan(name: str, key: str, folder: Path, as_json: bool) -> None:
    """Propose the plan on stdin as the next revision."""
    client = client_for(folder)
    output.json(
        {
            "revision": client.plan(
                escape_invalid_utf8(name), read_text(STDIN, "the plan"), checked_key(key)
            )
        }
    )
