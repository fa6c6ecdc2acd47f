"""`loop push`."""

import os
from pathlib import Path

import click

from loopwright.app.outside import parse_push
from loopwright.cli import options, output
from loopwright.cli.outside_options import checked_key, client_for, key_option, loop_option
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.files import STDIN, read_text


@click.command()
@loop_option
@key_option
@options.common
def push(name: str, key: str, folder: Path, as_json: bool) -> None:
    """Report the events on stdin: all of them, or none."""
    client = client_for(folder)
    name = escape_invalid_utf8(name)
    batch = parse_push.read_push(read_text(STDIN, "the push", parse_push.MAX_BYTES))
    for index, pushed in enumerate(batch):
        if pushed.type == "audit" and pushed.payload["kind"] == "screenshot":
            from loopwright.store.images import read_image

            with parse_push.blaming(index, "path"):
                image = read_image(folder / os.path.expanduser(pushed.payload["path"]))
            pushed.payload["image"] = client.keep_image(name, image)
    output.json({"cursor": client.push(name, batch, checked_key(key))})
