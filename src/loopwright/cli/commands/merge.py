"""`loop merge`."""

import os
from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.deliver.merge import Wishes, merge_run
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.delivery_options import confirmer, include
from loopwright.cli.foreground import interrupts
from loopwright.errors import LoopError
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.checkout_update import UNCHANGED
from loopwright.project.files import read_text
from loopwright.workspace.config import Halted

_HINT = "# Lines that begin with # are left out. An empty message calls the merge off.\n"


@click.command()
@options.run_argument
@click.option("--squash", is_flag=True, help="As one commit.")
@click.option("-m", "--message", metavar="TEXT", help="The message of the commit that it makes.")
@click.option("--edit", is_flag=True, help="Edit that message first.")
@include
@options.common
def merge(
    name: str | None,
    squash: bool,
    message: str | None,
    edit: bool,
    include: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Merge a passed run into your branch. It never pushes.

    Your hooks judge each commit that enters your branch. With a message, a lone commit that your
    branch can simply move to is reworded; otherwise the message is a merge commit's.
    """
    refuse_own_agents(project := Project.at(folder), "merge")
    log = project.run(name)
    confirm = confirmer(include)
    tell = partial(output.say, colour="dim")
    draft = log.folder / "MERGE_MSG"
    editor = partial(_edited, project, draft, is_given=message is not None)
    wishes = Wishes(squash, message, editor if edit else None)
    try:
        branch, commit, moved = merge_run(project, log, confirm, tell, interrupts, wishes)
    except Halted:
        output.say(UNCHANGED)
        raise click.Abort from None
    except LoopError:
        if edit and draft.exists():
            output.say("Your message is kept, and the next --edit goes on from it.")
        raise
    draft.unlink(missing_ok=True)
    name = log.state.name
    if moved:
        output.say(f"Merged {name} into {branch}, at {commit[:10]}.")
    else:
        output.say(f"{branch} has all of {name} already.")
    steps = [(f"loop clean {name}", "remove its branch and snapshots")]
    if log.state.verified:
        steps.insert(0, (f'loop also "CHANGE" --run {name}', "ask for one more change"))
    output.commands(steps)
    if as_json:
        output.json({"run": name, "branch": branch, "commit": commit, "merged": moved})


def _edited(project: Project, draft: Path, message: str, *, is_given: bool) -> str:
    """What was typed stays in `draft` until a merge succeeds, and the next edit goes on from it."""
    if is_given or not draft.exists():
        draft.write_text(escape_invalid_utf8(f"{message.strip()}\n\n{_HINT}"), encoding="utf-8")
    editor = os.getenv("GIT_EDITOR") or project.repo.git.maybe("var", "GIT_EDITOR")
    click.edit(filename=str(draft), editor=editor)
    lines = read_text(draft, "the message").splitlines()
    text = "\n".join(line for line in lines if not line.startswith("#")).strip()
    if not text:
        draft.unlink()
    return text
