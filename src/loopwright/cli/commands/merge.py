"""`loop merge`."""

import os
from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents, require_a_person
from loopwright.app.deliver.merge import Confirm, Merged, Wishes, merge_run
from loopwright.app.deliver.merge_several import MergeOne, in_turn, runs_to_merge
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.delivery_options import confirmer, include
from loopwright.cli.foreground import interrupts
from loopwright.cli.mending import merge_mending
from loopwright.cli.merge_ending import conclude_merges
from loopwright.cli.suggestions import with_folder
from loopwright.errors import Exit, LoopError, Waiting, require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.checkout_update import UNCHANGED
from loopwright.project.files import read_text
from loopwright.store.runs import RunLog
from loopwright.views.delivery import merged_text
from loopwright.views.json import run_json
from loopwright.workspace.config import Halted

_HINT = "# Lines that begin with # are left out. An empty message calls the merge off.\n"


@click.command()
@click.argument("names", type=options.RunName(), nargs=-1, metavar="[RUN]...")
@click.option("--squash", is_flag=True, help="As one commit for each run.")
@click.option("-m", "--message", metavar="TEXT", help="The message of the commit that it makes.")
@click.option("--edit", is_flag=True, help="Edit that message first.")
@click.option("--mend", is_flag=True, help="Have a builder fix a conflict or a failed check.")
@include
@options.common
def merge(
    names: tuple[str, ...],
    squash: bool,
    message: str | None,
    edit: bool,
    mend: bool,
    include: bool,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Merge passed runs into your branch. It never pushes.

    Several are merged in turn, each checked on top of those before. One that fails is left, with
    those that are built on it, and the rest go on.

    Your hooks judge each commit that enters your branch. With a message, a lone commit that your
    branch can simply move to is reworded; otherwise the message is a merge commit's.
    """
    refuse_own_agents(project := Project.at(folder), "merge")
    if mend:
        require_a_person("merge --mend")
    require(
        message is None or len(names) < 2,
        "one message cannot be for several runs.",
        "Merge them one at a time, or use --edit.",
    )
    confirm = _asking_once(confirmer(include))
    logs = runs_to_merge(project, names, confirm, mend=mend)
    merge_one: MergeOne = partial(_merge, project, confirm, Wishes(squash, message), edit)
    if mend:
        merge_one = partial(merge_mending, project, merge=merge_one)
    flags = " --squash" if squash else ""
    if len(logs) == 1:
        return _one(logs[0], merge_one, flags)
    outcomes = []
    for outcome in in_turn(logs, merge_one):
        outcomes.append(outcome)
        if outcome.status == "failed":
            output.say(f"{outcome.run} is not merged: {outcome.why}")
    return conclude_merges(outcomes, project.repo.branch(), flags, mend=mend)


def _one(log: RunLog, merge_one: MergeOne, flags: str) -> Exit:
    name = log.state.name
    again = with_folder(f"loop merge {name}{flags} --mend")
    try:
        branch, commit, moved = merge_one(log)
    except Halted:
        if log.state.is_being_mended:
            output.say(f"\nYour branch is as it was. To go on: {again}")
        else:
            output.say(UNCHANGED)
        raise click.Abort from None
    except Waiting:
        if not log.state.is_being_mended:
            raise
        output.say(f"\nYour branch is as it was. Once you have decided: {again}")
        if output.Mode.json:
            output.json(run_json(log.state, False))
        return Exit.WAITING
    steps = [(f"loop clean {name}", "remove its branch and snapshots")]
    if log.state.verified:
        steps.insert(0, (f'loop also "CHANGE" --run {name}', "ask for one more change"))
    output.commands(steps)
    if output.Mode.json:
        output.json({"run": name, "branch": branch, "commit": commit, "merged": moved})
    return Exit.DONE


def _merge(project: Project, confirm: Confirm, wishes: Wishes, edit: bool, log: RunLog) -> Merged:
    tell = partial(output.say, colour="dim")
    draft = log.folder / "MERGE_MSG"
    if edit:
        editor = partial(_edited, project, draft, is_given=wishes.message is not None)
        wishes = wishes._replace(edit=editor)
    try:
        merged = merge_run(project, log, confirm, tell, interrupts, wishes)
    except LoopError:
        if edit and draft.exists():
            output.say("Your message is kept, and the next --edit goes on from it.")
        raise
    draft.unlink(missing_ok=True)
    output.say(merged_text(log.state.name, *merged))
    return merged


def _asking_once(confirm: Confirm) -> Confirm:
    """What the person agreed to at the start is not asked again at a run's turn."""
    agreed: set[str] = set()

    def ask(verb: str, paths: list[str]) -> None:
        if not agreed.issuperset(paths):
            confirm(verb, paths)
            agreed.update(paths)

    return ask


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
