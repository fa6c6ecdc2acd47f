"""`loop archive`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.deliver import archive as use_case
from loopwright.app.project import Project
from loopwright.cli import options, output


@click.command()
@click.argument("changes", nargs=-1, required=True, metavar="CHANGE...")
@options.common
def archive(changes: tuple[str, ...], folder: Path, as_json: bool) -> None:
    """Archive merged OpenSpec changes that you have checked."""
    require_a_person("archive")
    use_case.archive(Project.at(folder), list(changes))
    output.say(f"Archived {', '.join(changes)}. That is in your checkout, uncommitted.")
    if as_json:
        output.json({"archived": changes})
