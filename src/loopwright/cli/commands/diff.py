"""`loop diff`."""

import sys
from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.run_argument
@click.option("--stat", is_flag=True, help="Only list the files.")
@click.option("--piece", metavar="ID", help="That piece's own change, landed or not.")
@click.option(
    "--attempt", type=click.IntRange(1), metavar="N", help="That attempt's work, kept or not."
)
@click.option(
    "--candidate", type=click.IntRange(1), metavar="K", help="That candidate's work in a race."
)
@options.common
def diff(
    name: str | None,
    stat: bool,
    piece: str | None,
    attempt: int | None,
    candidate: int | None,
    folder: Path,
    as_json: bool,
) -> None:
    """Show what a run changed. Piped, it is a patch for `git apply`.

    With one piece that includes unfinished work. With several, it is what has landed.
    """
    from loopwright.app.deliver.diff import attempt_difference, difference, piece_difference

    project = Project.at(folder)
    log = project.run(name)
    if attempt or candidate:
        found = attempt_difference(project, log, piece, attempt, candidate)
    elif piece:
        found = piece_difference(project, log, piece)
    else:
        found = difference(project, log)
    if as_json:
        files = [change._asdict() for change in found.changes]
        patch = found.patch(binary=False).decode(errors="replace")
        ends = {"base": found.base, "head": found.head}
        output.json({"run": log.state.name, **ends, "files": files, "patch": patch})
    elif stat:
        for path, added, removed in found.changes:
            output.say(f"{'binary' if added is None else f'+{added} -{removed}':>12}  {path}")
    elif sys.stdout.isatty():
        for line in found.patch(binary=False).decode(errors="replace").splitlines():
            output.say(line, _DIFF_COLOURS.get(line[:1]), bold=line.startswith("diff "))
    else:
        output.raw(found.patch(binary=True))
