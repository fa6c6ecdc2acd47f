"""Print what to type next for a run."""

from loopwright.app.next_steps import workable_steps
from loopwright.app.project import Project
from loopwright.cli import output
from loopwright.core.state import Run


def show_next_steps(project: Project, run: Run, supervised: bool) -> None:
    output.commands(workable_steps(project, run, supervised))
