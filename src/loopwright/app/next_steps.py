"""What to type next for a run: the steps that its state calls for, and that git allows."""

from collections.abc import Callable
from functools import cached_property

from loopwright.app.project import Project
from loopwright.app.queue.listing import is_in_a_shift
from loopwright.core.state import Run
from loopwright.errors import LoopError
from loopwright.git.repo import Repo
from loopwright.views.next_steps import next_steps

# The use cases below are imported only when a rule needs them, to keep `loop status` quick.


def workable_steps(project: Project, run: Run, supervised: bool) -> list[tuple[str, str]]:
    """Return commands, each with what it does. One that is sure to be refused is left out."""
    is_queued = is_in_a_shift(project.store, run.name)
    rules = _Rules(project, run)
    steps = []
    for command, why in next_steps(run, supervised, is_in_a_shift=is_queued):
        verb = command.split()[1]
        if not rules.allow(verb):
            continue
        if verb == "merge" and (first := rules.unmerged_prerequisites):
            command = " ".join(["loop merge", *first, run.name])
            why = "commit it to your branch, after the work that it is built on"
        steps.append((command, why))
    return steps


def takes_a_merge(repo: Repo) -> bool:
    """Return whether the checkout is on a branch, and not in the middle of a rebase or the like."""
    return bool(repo.branch()) and not repo.unfinished()


def takes_a_pull_request(repo: Repo) -> bool:
    """Return whether the repository has a commit, and a remote on GitHub or GitLab."""
    if not repo.has_a_remote() or not repo.resolve("HEAD"):
        return False
    from loopwright.app.deliver.remote import forge_of_run

    try:
        forge_of_run(repo)
    except LoopError:
        return False
    return True


class _Rules:
    """Git is asked each question once."""

    def __init__(self, project: Project, run: Run) -> None:
        self._project = project
        self._repo = project.repo
        self._run = run

    def allow(self, verb: str) -> bool:
        rules: dict[str, Callable[[], bool]] = {
            "also": self._can_ask_for_more,
            "merge": self._can_merge,
            "apply": self._can_apply,
            "pr": self._can_open_a_pull_request,
            "clean": lambda: not self._is_checked_out,
        }
        try:
            return verb not in rules or rules[verb]()
        except LoopError:  # the command would meet the same refusal
            return False

    @cached_property
    def unmerged_prerequisites(self) -> list[str]:
        if not self._run.settings.after or not (head := self._repo.resolve("HEAD")):
            return []
        from loopwright.app.deliver.prerequisites import to_merge_first

        return to_merge_first(self._project, self._run, head)

    def _can_merge(self) -> bool:
        if not takes_a_merge(self._repo) or self._is_checked_out:
            return False
        _ = self._has_unchecked_commits  # `merge` checks those, but refuses a rewritten branch
        for name in self.unmerged_prerequisites:
            other = self._project.run(name).state
            if other.name != name or not other.passed or other.delivery.cleaned:
                return False
        return True

    def _can_apply(self) -> bool:
        if self._is_mid_operation or self._is_checked_out:
            return False
        if self._run.passed and self._has_unchecked_commits:
            return False
        return not self.unmerged_prerequisites

    def _can_open_a_pull_request(self) -> bool:
        repo = self._project.repo_of(self._project.store.open(self._run.name))
        return takes_a_pull_request(repo) and not self._has_unchecked_commits

    def _can_ask_for_more(self) -> bool:
        """The demo's agent is a script, which can make no other change."""
        return "loopwright.app.demo." not in self._run.builder.command

    @cached_property
    def _branch(self) -> str:
        return self._repo.branch()

    @cached_property
    def _is_mid_operation(self) -> bool:
        return bool(self._repo.unfinished())

    @property
    def _is_checked_out(self) -> bool:
        return not self._run.settings.in_place and self._branch == self._run.created.branch

    @cached_property
    def _has_unchecked_commits(self) -> bool:
        if self._repo.resolve(self._run.ref) in (None, self._run.head):
            return False
        from loopwright.app.deliver.apply import persons_commits

        return bool(persons_commits(self._repo, self._run))
