"""What a person asks of a new run, and the options that cannot go together."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from loopwright.app.caller_identity import refuse_any_agent
from loopwright.app.project import Project
from loopwright.app.run import sandbox_and_workers
from loopwright.app.run.location import Place, check_name
from loopwright.core.budget import Amounts
from loopwright.core.plan import Metric, Plan
from loopwright.core.settings import Prove, Workers
from loopwright.errors import Refused, require


class Request(Struct, frozen=True):
    """Anything left empty comes from the plan, then the config, or has a default.

    A ticket stores one: never rename a field, and give new ones defaults.
    """

    goal: str
    plan: Path | None = None
    checks: Sequence[str] = ()
    check_dir: str = ""
    hidden_checks: Sequence[str] = ()
    known_failures: Sequence[str] = ()
    allow_test_changes: Sequence[str] = ()
    prove: Prove = "report"
    no_reuse: bool = False
    tests_first: bool = False
    owns: Sequence[str] = ()
    agent: str = ""
    agent_cmd: str = ""
    model: str = ""
    critic: str = ""
    critic_cmd: str = ""
    critic_model: str = ""
    lead: str = ""
    lead_cmd: str = ""
    split: bool = False
    parallel: bool = False
    sandbox: str = ""
    workers: Workers | None = None
    include_uncommitted: bool = False
    amounts: Amounts = Amounts()
    jobs: int | None = None
    timeout: float | None = None
    idle_timeout: float | None = None
    name: str = ""
    base: str = ""
    in_place: bool = False
    expected_root: Path | None = None
    dry_run: bool = False
    # Only a ticket has these: its plan, as that was read when it was queued; the branch that it is
    # for; and the runs whose results are in its base.
    is_ticket: bool = False
    written: Plan | None = None
    # That plan came from a task file, so the project's checks are added to it.
    is_of_a_task_file: bool = False
    target: str = ""
    after: tuple[str, ...] = ()
    race: int = 1
    # The command that prints the number to improve, and what is to be done with that.
    measure: str = ""
    metric: Metric | None = None

    @property
    def is_led(self) -> bool:
        return self.split or bool(self.lead or self.lead_cmd)


def check_options(request: Request, place: Place) -> None:
    if request.name:
        check_name(request.name)
    if request.allow_test_changes:
        refuse_any_agent("run --allow-test-changes")
    if request.tests_first and request.in_place:
        raise Refused("--tests-first needs worktrees, for its two pieces.", "Leave out --in-place.")
    if request.race > 1 and request.in_place:
        raise Refused("--race needs a worktree for each builder.", "Leave out --in-place.")
    if request.base and request.in_place:
        raise Refused("--in-place works on the checkout as it is.", "Leave out --from.")
    if request.base and place.repo is None:
        raise Refused(f"{place.root} has no commits to start --from.", "Leave out --from.")
    if request.workers:
        require(
            not request.in_place, "a run in place cannot use workers.", "Leave out one of them."
        )
        require(bool(place.repo), f"{place.root} is no repository that workers could clone.")
        assert place.repo
        sandbox_and_workers.require_remote(place.repo, request.workers)
    if request.in_place and place.repo:
        refuse_second_in_place(Project(place.repo), place.root)


def refuse_second_in_place(project: Project, checkout: Path, but: str = "") -> None:
    live = [project.store.open(name) for name in project.store.live()] if project.names() else []
    rivals = [
        run.name
        for run in (log.state for log in live)
        if run.settings.in_place and run.created.checkout == str(checkout) and run.name != but
    ]
    if rivals:
        raise Refused(
            f"run {rivals[0]} is at work in this checkout already.",
            "Wait for it, or work in a worktree: leave out --in-place.",
        )
