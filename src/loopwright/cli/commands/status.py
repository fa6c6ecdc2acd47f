"""`loop status`."""

from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.decisions import show_decisions
from loopwright.cli.next_steps import show_next_steps
from loopwright.formats.text import count
from loopwright.views.json import run_json
from loopwright.views.model import RunView
from loopwright.views.terminal import status_rows


@click.command()
@options.run_argument
@click.option(
    "--all", "everything", is_flag=True, help="What all the project's runs have left about."
)
@options.common
def status(name: str | None, everything: bool, folder: Path, as_json: bool) -> None:
    """Say where a run stands, and what to type next."""
    project = Project.at(folder)
    if everything:
        return _overview(project)
    log = project.run(name)
    run, supervised = log.snapshot()
    if as_json:
        return output.json(run_json(run, supervised))
    view = RunView(run, supervised)
    output.headline(view.headline)
    output.rows(status_rows(view))
    show_decisions(run)
    return show_next_steps(project, run, supervised)


def _overview(project: Project) -> None:
    from loopwright.app.overview import overview

    unmerged, unpushed, disk, to_check = overview(project)
    if output.Mode.json:
        branches = [
            {"run": run.name, "branch": run.created.branch, "passed": run.passed}
            for run in unmerged
        ]
        return output.json(
            {"unmerged": branches, "unpushed": unpushed, "diskBytes": disk, "toCheck": to_check}
        )
    largest = [
        f"{name} {disk[name] / 1e6:.1f} MB"
        for name in sorted(disk, key=disk.__getitem__, reverse=True)
    ]
    rows = {
        "Unmerged": [
            run.created.branch + (" (not passed)" if not run.passed else "") for run in unmerged
        ],
        "Unpushed": [f"{branch}: {count(ahead, 'commit')}" for branch, ahead in unpushed.items()],
        "To check": to_check,
        "Disk": [f"{sum(disk.values()) / 1e6:.1f} MB in {count(len(disk), 'run')}", *largest[:5]],
    }
    output.rows((heading, "\n".join(lines) or "none") for heading, lines in rows.items())
    return output.commands(
        [(f"loop archive {name}", "once you have checked it") for name in to_check]
    )
