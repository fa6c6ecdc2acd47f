"""Work through the queue in the terminal, and show its report."""

from loopwright.app.next_steps import takes_a_merge
from loopwright.app.project import Project
from loopwright.app.queue import shift
from loopwright.app.queue.listing import tickets_of
from loopwright.app.queue.report import notify, report
from loopwright.app.queue.run import Listeners, Options, QueueRunner
from loopwright.app.queue.try_forge import try_forge
from loopwright.cli import output
from loopwright.cli.foreground import interrupts
from loopwright.cli.narration import narrate
from loopwright.core.events import AgentStatus, Entry
from loopwright.core.state import Run
from loopwright.errors import Exit
from loopwright.formats.text import indent, one_line
from loopwright.views.queue import QueueView, standing

_EXITS = {"passed": Exit.DONE, "waiting": Exit.WAITING, "stopped": Exit.FAILED}
MAX_QUEUED_SHOWN = 10


def work_a_shift(project: Project, chosen: Options, *, detach: bool, lease: int | None) -> Exit:
    if not tickets_of(project):
        show_report(project, report(project))
        return Exit.DONE
    warnings = try_forge(project) if chosen.opens_pulls else []
    shifts = shift.begin_shift(project, chosen, lease)
    output.rows(shift.brief(project, shifts, chosen))
    output.rows(("Warning", text) for text in warnings)
    output.say()
    if detach:
        shift.in_background(project, shifts, chosen)
        output.say(f"Its log is {shifts.log}")
        show_report(project, report(project, compares=False))
        return Exit.DONE
    with interrupts() as interrupted:
        try:
            listeners = Listeners(_hear, _say, _rested)
            ended = QueueRunner(project, shifts, chosen, listeners, interrupted).run()
        finally:
            shifts.lease.release()
        view = report(project, compares=False)
        output.say()
        show_report(project, view)
        # A shift that found nothing to do is no news, nor is one that the person has just stopped.
        if (ended.spent_before or ended.halt) and ended.halt != "stopped":
            output.rows(
                ("Warning", f"a notification failed: {why}") for why in notify(project, view)
            )
        return Exit.INTERRUPTED if interrupted() else _EXITS[view.outcome]


def show_report(project: Project, view: QueueView) -> None:
    output.say(view.headline, bold=True)
    for group in ("passed", "waiting", "failed", "running", "queued"):
        tickets = view.in_group(group)
        for one in tickets[: MAX_QUEUED_SHOWN if group == "queued" else None]:
            facts = ", ".join(filter(None, [one.cost, one.pull_url]))
            first = f"{one.ticket.name} ({facts})" if facts else one.ticket.name
            output.rows([(group.title(), f"{first}\n{one.text}".strip())])
    output.rows(("Conflict", text) for text in view.conflict_texts)
    more = (("Halted", view.halted_because), ("Spent", view.spending))
    output.rows((heading, text) for heading, text in more if text)
    output.commands(
        [
            (f"loop {command}", why)
            for command, why in view.next_steps()
            if not command.startswith("merge ") or takes_a_merge(project.repo)
        ]
    )
    if output.Mode.json:
        output.json(view.json())


def _hear(run: Run, entry: Entry) -> None:
    """The agents' steps are left to `loop logs`, as several runs speak at once."""
    if not isinstance(entry.event, AgentStatus):
        for line in narrate(run, entry.event)[:1]:
            output.say(indent(line.text, f"{run.name} | "), line.colour)


def _say(name: str, text: str) -> None:
    output.say(indent(text, f"{name} | "))


def _rested(run: Run) -> None:
    group, text = standing(run, supervised=False)
    output.say(f"{run.name} | {group.title()}: {one_line(text, 300)}", bold=True)
