"""`loop diff`."""

import sys
from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.errors import require
from loopwright.git.changes import FileChange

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
@click.option(
    "--against", type=click.IntRange(1), metavar="M", help="What it changed of that attempt."
)
@click.option("--landed", is_flag=True, help="Of several pieces, only what has landed.")
@options.common
def diff(
    name: str | None,
    stat: bool,
    piece: str | None,
    attempt: int | None,
    candidate: int | None,
    against: int | None,
    landed: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Show what a run changed. Piped, it is a patch for `git apply`.

    That includes work that is unfinished, or has not landed.
    """
    from loopwright.app.deliver import diff as use_case

    is_an_attempt = bool(attempt or candidate)
    require(is_an_attempt or not against, "--against compares two attempts.", "Add --attempt N.")
    require(not (landed and (is_an_attempt or piece)), "--landed is for the whole run.")
    project = Project.at(folder)
    log = project.run(name)
    if is_an_attempt:
        found = use_case.attempt_difference(project, log, piece, attempt, candidate, against)
    elif piece:
        found = use_case.live_piece_difference(project, log, piece)
    elif landed:
        found = use_case.difference(project, log)
    else:
        found = use_case.whole_difference(project, log)
    for remark in found.remarks:
        output.write(sys.stderr, f"{remark}\n")
    if found.candidates:
        output.write(sys.stderr, "See another with --candidate K.\n")
    if as_json:
        output.json(
            {
                "run": log.state.name,
                "base": found.base,
                "head": found.head,
                "files": [change._asdict() for change in found.changes],
                "renames": [_rename_json(file) for file in found.files if file.renamed_from],
                "unlanded": found.unlanded,
                "leftOut": found.left_out,
                "candidates": dict(found.candidates),
                "patch": found.patch(binary=False).decode(errors="replace"),
            }
        )
    elif stat:
        for file in found.files:
            output.say(f"{file.size:>12}  {file.name}")
    elif sys.stdout.isatty():
        for line in found.patch(binary=False).decode(errors="replace").splitlines():
            output.say(line, _DIFF_COLOURS.get(line[:1]), bold=line.startswith("diff "))
    else:
        output.raw(found.patch(binary=True))


def _rename_json(file: FileChange) -> dict[str, object]:
    return {
        "from": file.renamed_from,
        "to": file.path,
        "added": file.added,
        "removed": file.removed,
    }
