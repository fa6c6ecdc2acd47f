"""`loop logs`."""

import sys
from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.core.state import piece_named
from loopwright.errors import require
from loopwright.formats.text import strip_controls


@click.command()
@options.run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the run stops.")
@click.option("--piece", metavar="ID", help="Only this piece's.")
@click.option(
    "--candidate", type=click.IntRange(1), metavar="K", help="Only this candidate's, in a race."
)
@options.common
def logs(
    name: str | None,
    follow: bool,
    piece: str | None,
    candidate: int | None,
    folder: Path,
    as_json: bool,
) -> None:
    """Print what the agents and the checks printed.

    The output of hidden checks needs a terminal. With --follow and --json, it prints one object a
    line.
    """
    from loopwright.app.logs import DistinctTitles, read, sources
    from loopwright.process.output import LOG_TAIL, ends_of

    log = Project.at(folder).run(name)
    if piece is not None:
        piece_named(log.state, piece)
    if candidate is not None:
        size = log.state.settings.race
        advice = f"Its races have {size} candidates." if size > 1 else "It has no races."
        cause = f"run {log.state.name} has no candidate {candidate}."
        require(size > 1 and candidate <= size, cause, advice)
    if as_json and not follow:
        found = [
            {"source": heading, "path": str(path), "text": ends_of(path, LOG_TAIL)[0]}
            for heading, path in sources(log, 0, piece, candidate)
        ]
        return output.json({"run": log.state.name, "logs": found})
    current = None
    titles = DistinctTitles()
    for source, text in read(log, follow=follow, piece_id=piece, candidate=candidate):
        if as_json:
            output.json({"source": source.title, "path": str(source.path), "text": text})
            continue
        if source != current:
            title = titles.of(source.path, source.title)
            output.say(("\n" if current else "") + f"==> {title} <==", bold=True)
            current = source
        if not output.write(sys.stdout, strip_controls(text)):
            break
    return None
