"""What a person has said once about a project, so that they are not asked again."""

from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.core.state import Run
from loopwright.store.home import make, write_whole
from loopwright.store.runs import DATABASE, Store


class Answers(msgspec.Struct):
    # Those of the repository's own config that may be run.
    commands: set[str] = set()
    # Where the other half of the project is. Empty if they did not say.
    companion: str | None = None
    offered_openspec: bool = False


def answers_in(project_folder: Path) -> Answers:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((project_folder / "answers.json").read_bytes(), type=Answers)
    # Runs from before there was such a file show what was accepted.
    store = Store(project_folder) if (project_folder / DATABASE).exists() else None
    runs = [store.open(name).state for name in store.names(50)] if store else []
    return Answers({command for run in runs if run.ratified for command in _commands(run)})


def keep(project_folder: Path, answers: Answers) -> None:
    write_whole(make(project_folder) / "answers.json", msgspec.json.encode(answers))


def approve(project_folder: Path, run: Run) -> None:
    """Ratifying a plan approves the commands that it still has."""
    dropped = {c.command for proposal in run.drafts.proposals for c in proposal.plan.criteria}
    dropped |= {proposal.plan.sections.setup.command for proposal in run.drafts.proposals}
    if approved := set(run.settings.unapproved) - (dropped - _commands(run)):
        answers = answers_in(project_folder)
        answers.commands |= approved
        keep(project_folder, answers)


def _commands(run: Run) -> set[str]:
    checks = (criterion.command for criterion in run.plan.criteria)
    return {run.plan.sections.setup.command, run.builder.command, *checks} - {""}
