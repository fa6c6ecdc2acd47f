"""`loop pr`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.deliver import pull_request
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.delivery_options import confirmer, include
from loopwright.errors import Exit
from loopwright.views.delivery import published_text


@click.command()
@options.run_argument
@click.option(
    "--base", "target", default="", metavar="BRANCH", help="If not the one that the run began on."
)
@click.option(
    "--watch", is_flag=True, help="Answer failed CI and review comments until it is green."
)
@include
@options.common
def pr(
    name: str | None, target: str, watch: bool, include: bool, folder: Path, as_json: bool
) -> Exit:
    """Push a passed run's branch, and open or update its pull request.

    --watch goes on pushing its fixes, never by force, and never merges.
    """
    refuse_own_agents(project := Project.at(folder), "pr")
    log = project.run(name)
    if watch:
        from loopwright.cli.watch import watch_in_foreground  # slow to import

        return watch_in_foreground(project, log, target, confirmer(include))
    pull, is_new = pull_request.publish(project, log, target, confirmer(include))
    output.say(published_text(pull.url, is_new=is_new))
    name = log.state.name
    output.commands([(f"loop resume {name} --from-pr", "answer failed CI and comments")])
    if as_json:
        output.json({"run": name, "url": pull.url, "number": pull.number, "created": is_new})
    return Exit.DONE
