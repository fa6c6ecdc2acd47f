"""`loop note`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.note import add_note
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.views.json import run_json
from loopwright.views.notes import what_follows


@click.command()
@click.argument("text")
@options.run_option
@click.option("--piece", metavar="ID", help="Only for this piece's builder.")
@click.option("--criterion", metavar="ID", help="On this criterion. A lead revises the plan.")
@click.option("--bar", is_flag=True, help="On the bar. A lead revises the plan.")
@click.option("--now", is_flag=True, help="End the attempt under way, and keep its files.")
@options.common
def note(
    text: str,
    name: str | None,
    piece: str | None,
    criterion: str | None,
    bar: bool,
    now: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Tell the builder something that it must read before work passes.

    A note buys one attempt that is not charged. A note to the whole run binds every piece that has
    not landed; if all have, it becomes a follow-up.
    """
    require_a_person("note")
    log = Project.at(folder).run(name)
    output.say(what_follows(add_note(log, text, piece, criterion, bar=bar, now=now)))
    if as_json:
        output.json(run_json(*log.snapshot()))
