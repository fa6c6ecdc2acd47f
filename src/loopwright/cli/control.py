"""Commands that end a run, or take its result."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.control import ending
from loopwright.app.decide.callers import refuse_own_agents
from loopwright.app.deliver import result
from loopwright.app.project import Project
from loopwright.app.watch import summary, tidying
from loopwright.app.watch.next_steps import next_steps
from loopwright.app.watch.views import run_json
from loopwright.cli import options, output
from loopwright.core.text import count, some


@click.command()
@options.run_argument
@options.common
def stop(name: str | None, folder: Path, as_json: bool) -> None:
    """End a run's processes and save its work. It can be resumed."""
    project = Project.at(folder)
    run = ending.stop(project, project.run(name))
    output.headline(summary.headline(run, False))
    output.commands(next_steps(run, False, options.elsewhere(project)))
    if as_json:
        output.json(run_json(run, False))


@click.command()
@options.run_argument
@click.option("--unverified", is_flag=True, help="Even if the run has not passed.")
@options.common
def apply(name: str | None, unverified: bool, folder: Path, as_json: bool) -> None:
    """Put a run's work in the checkout, uncommitted. Your edits stay.

    A clash with them is exit 1, and changes nothing.
    """
    project = Project.at(folder)
    refuse_own_agents(project, "apply")
    log = project.run(name)
    tell = partial(output.say, colour="dim")
    paths, staged = result.apply(project, log, tell, unverified=unverified)
    if paths:
        output.say(f"Applied {count(len(paths), 'file')}, uncommitted: {some(paths, 8)}")
    else:
        output.say(f"The checkout already has all that run {log.state.name} changed.")
    if staged:
        output.say(f"Also staged, as git would not see the change otherwise: {some(staged, 8)}")
    output.commands(next_steps(log.state, False, options.elsewhere(project))[-1:])
    if as_json:
        verified = log.state.verified and log.state.delivery.applied == log.state.head
        output.json(
            {"run": log.state.name, "applied": paths, "staged": staged, "verified": verified}
        )


@click.command()
@options.run_argument
@click.option("--abandon", is_flag=True, help="Even if its work is neither applied nor merged.")
@options.common
def clean(name: str | None, abandon: bool, folder: Path, as_json: bool) -> None:
    """Remove a run's worktrees, branch and snapshots."""
    project = Project.at(folder)
    refuse_own_agents(project, "clean")
    log = project.run(name)
    variables = tidying.variables_left(project, log)
    output.rows(
        ("Warning", f"a worktree's {path} has new variables: {', '.join(names)}")
        for path, names in variables.items()
    )
    left = ending.clean(project, log, abandon=abandon)
    output.say(f"Cleaned run {log.state.name}. Its record and logs stay.")
    if left:
        output.say(f"Ignored files that the builder made are in {left}")
    if as_json:
        output.json(
            {
                "run": log.state.name,
                "cleaned": True,
                "left": left and str(left),
                "newVariables": variables,
            }
        )


@click.command()
@options.run_argument
@click.option("--apply", "act", is_flag=True, help="Do it. Nothing is started.")
@options.common
def recover(name: str | None, act: bool, folder: Path, as_json: bool) -> None:
    """Say what a crash left to put in order."""
    project = Project.at(folder)
    log = project.run(name)
    steps = ending.recover_run(project, log, apply=act)
    output.rows(("Did" if act else "Would", step) for step in steps)
    if not steps:
        output.say(f"Run {log.state.name} has nothing to reconcile.")
    elif not act:
        output.commands([(f"loop recover {log.state.name} --apply", "do it")])
    if as_json:
        output.json({"run": log.state.name, "applied": act, "steps": steps})
