"""`loop note`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.note import add_note
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.views.json import run_json


@click.command()
@click.argument("text")
@options.run_option
@click.option("--piece", metavar="ID", help="Only for this piece's builder.")
@click.option("--criterion", metavar="ID", help="On this criterion. A lead revises the plan.")
@click.option("--bar", is_flag=True, help="On the bar. A lead revises the plan.")
@options.common
def note(
    text: str,
    name: str | None,
    piece: str | None,
    criterion: str | None,
    bar: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Tell the builder something, from its next attempt on."""
    require_a_person("note")
    log = Project.at(folder).run(name)
    add_note(log, text, piece, criterion, bar=bar)
    output.say(f"The {log.state.note_reader} of run {log.state.name} will get the note.")
    if as_json:
        output.json(run_json(*log.snapshot()))
