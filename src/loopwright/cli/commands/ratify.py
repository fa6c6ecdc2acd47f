"""`loop ratify`."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.ratify import Changes, keep_the_bar, ratify_with
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.ask import edited_plan
from loopwright.cli.foreground import acknowledge
from loopwright.errors import require
from loopwright.views.revisions import proposal


@click.command()
@options.run_argument
@click.option("--edit", is_flag=True, help="Edit it in $EDITOR first.")
@click.option(
    "--plan", "file", type=click.Path(path_type=Path), help="Ratify this as the next revision."
)
@click.option("--drop", multiple=True, metavar="ID", help="Without this criterion. Repeatable.")
@click.option(
    "--known", multiple=True, metavar="ID", help="This check's failures on the base may stay."
)
@click.option("--keep", is_flag=True, help="Keep the ratified bar as it is: drop the revision.")
@options.common
def ratify(
    name: str | None,
    edit: bool,
    file: Path | None,
    drop: tuple[str, ...],
    known: tuple[str, ...],
    keep: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Accept the proposed plan, or a revision of your own."""
    require_a_person("ratify")
    project = Project.at(folder)
    log = project.run(name)
    if keep:
        require(not (edit or file or drop or known), "--keep changes nothing.", "Give it alone.")
        keep_the_bar(log)
        return acknowledge(project, log, f"The bar of run {log.state.name} stays as it is.")
    changes = Changes(known, drop, file, partial(edited_plan, log) if edit else None)
    proposed = ratify_with(log, changes)
    if changes.only_excuse:
        return acknowledge(project, log, "The tests that fail on the base may go on failing.")
    output.rows(proposal(proposed))
    return acknowledge(
        project, log, f"Ratified revision {log.state.revision} of run {log.state.name}."
    )
