"""Commands that take a run's result further: into a branch, a pull request or a browser."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from loopwright.app.decide.callers import need_a_person, refuse_own_agents
from loopwright.app.deliver import merging, pulls
from loopwright.app.project import Project
from loopwright.app.watch import tidying
from loopwright.cli import options, output, prompts
from loopwright.cli.foreground import interrupts
from loopwright.core.errors import Refused, Waiting
from loopwright.core.text import indent
from loopwright.git.checkout_update import UNCHANGED
from loopwright.workspace.grounds import Halted

include = click.option(
    "--include-uncommitted",
    "include",
    is_flag=True,
    help="Also what was uncommitted when the run began.",
)


def _confirmer(include: bool) -> merging.Confirm:
    def confirm(verb: str, paths: list[str]) -> None:
        listed = indent("\n".join(paths))
        cause = f"would also {verb} what was uncommitted when the run began:\n{listed}"
        if include:
            output.say(f"This {cause}")
        elif (ask := prompts.asker()) is None:
            advice = "If that is meant, add --include-uncommitted. Else use `loop apply`."
            raise Waiting(f"this {cause}", advice)
        elif ask(f"This {cause}\nGo on? [y/N] ").lower() not in ("y", "yes"):
            raise Refused("nothing was done.", "`loop apply` takes the work, and commits nothing.")

    return confirm


@click.command()
@options.run_argument
@click.option("--squash", is_flag=True, help="As one commit.")
@include
@options.common
def merge(name: str | None, squash: bool, include: bool, folder: Path, as_json: bool) -> None:
    """Merge a passed run into your branch. It never pushes."""
    refuse_own_agents(project := Project.at(folder), "merge")
    log = project.run(name)
    confirm, tell = _confirmer(include), partial(output.say, colour="dim")
    try:
        branch, commit, moved = merging.merge_run(
            project, log, confirm, tell, interrupts, squash=squash
        )
    except Halted:
        output.say(UNCHANGED)
        raise click.Abort from None
    name = log.state.name
    if moved:
        output.say(f"Merged {name} into {branch}, at {commit[:10]}.")
    else:
        output.say(f"{branch} has all of {name} already.")
    output.commands([(f"loop clean {name}", "remove its branch and snapshots")])
    if as_json:
        output.json({"run": name, "branch": branch, "commit": commit, "merged": moved})


@click.command()
@options.run_argument
@click.option(
    "--base", "target", default="", metavar="BRANCH", help="If not the one that the run began on."
)
@include
@options.common
def pr(name: str | None, target: str, include: bool, folder: Path, as_json: bool) -> None:
    """Push a passed run's branch, and open or update its pull request."""
    refuse_own_agents(project := Project.at(folder), "pr")
    log = project.run(name)
    pull, is_new = pulls.publish(project, log, target, _confirmer(include))
    output.say(f"{'Opened' if is_new else 'Updated'} {pull.url}")
    name = log.state.name
    output.commands([(f"loop resume {name} --from-pr", "answer failed CI and comments")])
    if as_json:
        output.json({"run": name, "url": pull.url, "number": pull.number, "created": is_new})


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
        output.commands([(again, "have that mended")])


@click.command()
@click.argument("changes", nargs=-1, required=True, metavar="CHANGE...")
@options.common
def archive(changes: tuple[str, ...], folder: Path, as_json: bool) -> None:
    """Archive merged OpenSpec changes that you have checked."""
    need_a_person("archive")
    tidying.archive(Project.at(folder), list(changes))
    output.say(f"Archived {', '.join(changes)}. That is in your checkout, uncommitted.")
    if as_json:
        output.json({"archived": changes})
