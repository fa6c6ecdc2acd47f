"""`loop preview`."""

from contextlib import suppress
from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.foreground import interrupts
from loopwright.workspace.config import Halted


@click.command()
@options.run_argument
@click.option("--piece", metavar="ID", help="Its latest work, and not the run's head.")
@click.option("--port", type=click.IntRange(1, 65535), help="If not any free one.")
@click.option("--timeout", type=options.TIME, default="2m", help="For the server to answer (2m).")
@options.common
def preview(
    name: str | None,
    piece: str | None,
    port: int | None,
    timeout: float,
    folder: Path,
    as_json: bool,
) -> None:
    """Run the project's dev server on a run's work, until Ctrl-C."""
    from loopwright.app.deliver.preview import Preview

    project = Project.at(folder)
    log = project.run(name)
    server = Preview(project, log, piece, port, timeout)

    def announce(url: str, commit: str) -> None:
        output.say(f"{commit[:10]} is served at {url}", bold=True)
        if as_json:
            output.json({"run": log.state.name, "url": url, "commit": commit})

    output.say(f"Starting `{server.command}`")
    with interrupts() as interrupted, suppress(Halted):
        server.serve(announce, interrupted)
    if log.state.verified:
        again = f'loop resume {log.state.name} --findings "WHAT YOU SAW"'
        output.commands([(again, "have that fixed")])
