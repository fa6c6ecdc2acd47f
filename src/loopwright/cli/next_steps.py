"""Print what to type next for a run."""

from loopwright.app.project import Project
from loopwright.app.queue.listing import is_in_a_shift
from loopwright.cli import options, output
from loopwright.core.state import Run
from loopwright.views.next_steps import next_steps


def show_next_steps(project: Project, run: Run, supervised: bool) -> None:
    folder = options.elsewhere(project)
    is_queued = is_in_a_shift(project, run.name)
    output.commands(next_steps(run, supervised, folder, is_in_a_shift=is_queued))
