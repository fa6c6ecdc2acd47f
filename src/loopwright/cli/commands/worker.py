"""`loop worker`."""

from pathlib import Path
from typing import Any

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.foreground import interrupts
from loopwright.errors import require


@click.command()
@click.argument("address", required=False, envvar="TEMPORAL_ADDRESS")
@click.option("--jobs", type=options.COUNT, default="3", help="Attempts at once, and checks (3).")
@options.placement
@options.common
def worker(
    address: str | None, jobs: int, sandbox: str, folder: Path, as_json: bool, **rest: Any
) -> None:
    """Run attempts and checks for other machines, in this clone."""
    from loopwright.app.worker import work

    refuse_own_agents(project := Project.at(folder), "worker")
    where = options.take_workers({**rest, "workers": rest["workers"] or address})
    require(bool(where), "no server is named.", "Give Temporal's address: loop worker HOST:7233")
    assert where
    with interrupts() as interrupted:
        work(project, where, jobs, sandbox, output.say, interrupted)
