"""Watch a pull request in the foreground, and say how that ended."""

from collections.abc import Callable

from loopwright.app.deliver.merge import Confirm
from loopwright.app.deliver.watch import watch
from loopwright.app.next_steps import workable_steps
from loopwright.app.project import Project, leased
from loopwright.app.run.supervise import drive
from loopwright.app.run_note import remember
from loopwright.cli import ask, output
from loopwright.cli.attendant import Attendant
from loopwright.cli.decisions import show_decisions
from loopwright.cli.foreground import interrupts, notified, suspensions
from loopwright.cli.live import View
from loopwright.core.state import Run
from loopwright.errors import Exit
from loopwright.store.runs import RunLog
from loopwright.views.json import run_json
from loopwright.views.model import RunView
from loopwright.views.watch import watch_rows


def watch_in_foreground(project: Project, log: RunLog, target: str, confirm: Confirm) -> Exit:
    was_published = bool(log.state.delivery.published)
    with leased(log), interrupts() as interrupted, suspensions(log), notified(log, yes=False):
        watched = watch(
            project,
            log,
            lambda: _drive(project, log, interrupted),
            interrupted,
            output.say,
            target=target,
            confirm=confirm,
        )
    remember(log, project.repo_of(log))
    _conclude(project, log.state, was_published)
    if log.state.delivery.is_watching:
        return Exit.INTERRUPTED
    if watched.is_done:
        return Exit.DONE
    return Exit.WAITING if watched.needs_a_person else Exit.FAILED


def _drive(project: Project, log: RunLog, interrupted: Callable[[], bool]) -> Run:
    view = View(log)
    attendant = Attendant(log, view, interrupted, yes=False)

    def attend(*_: object) -> None:
        if ask.can_ask():
            attendant.wait()

    view.start()
    try:
        with attendant:
            return drive(project, log, attend, interrupted)
    finally:
        view.stop()


def _conclude(project: Project, run: Run, was_published: bool) -> None:
    view = RunView(run)
    output.say()
    output.rows([*watch_rows(run), ("Spent", view.spending)])
    show_decisions(run)
    steps = workable_steps(project, run, False)
    output.commands([step for step in steps if not run.passed or _is_about_the_review(step[0])])
    if output.Mode.json:
        shown = run_json(run, supervised=False)
        pull = shown["pullRequest"] or {}
        is_new = bool(pull) and not was_published
        output.json(
            shown | {"url": pull.get("url"), "number": pull.get("number"), "created": is_new}
        )


def _is_about_the_review(command: str) -> bool:
    return not {"--watch", "--from-pr"}.isdisjoint(command.split())
