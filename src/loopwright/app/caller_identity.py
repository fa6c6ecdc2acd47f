"""Tell a person from an agent. This stops a careless agent, not a hostile one."""

import os
from pathlib import Path

from loopwright.app.project import Project
from loopwright.errors import Refused
from loopwright.process.orphans import inherited
from loopwright.project.environment import AGENT_MARKERS
from loopwright.store.home import home


def why_not_a_person() -> str | None:
    if marker := _marker():
        return f"{marker} is set, so an agent is calling"
    if not os.isatty(0):
        return "stdin is not a terminal"
    return "it was started by one of loop's own agents or checks" if is_own_agent() else None


def is_own_agent() -> bool:
    """Whether a run of this store started us."""
    return bool(os.getenv("LOOP_ROLE")) or any(Path(m).is_relative_to(home()) for m in inherited())


def require_a_person(command: str) -> None:
    if reason := why_not_a_person():
        raise Refused(
            f"only a person may use `loop {command}`, and {reason}.",
            "Run it yourself, in a terminal.",
        )


def refuse_any_agent(command: str) -> None:
    """Refuse an agent, but let through a script that has no terminal."""
    if _marker() or is_own_agent():
        raise Refused(f"an agent may not use `loop {command}`.", "Run it yourself.")


def _marker() -> str | None:
    return next((name for name in ("LOOP_ROLE", *AGENT_MARKERS) if os.getenv(name)), None)


def refuse_own_agents(project: Project, command: str) -> None:
    """Else an agent could start runs that start runs, or take its own work out unjudged."""
    says_so = os.getenv("LOOP_ROLE") and os.getenv("LOOP_RUN") in project.names()
    # By the folder's name, which is the same under any LOOP_HOME.
    if says_so or any(project.folder.name in Path(mark).parts for mark in inherited()):
        raise Refused(
            f"an agent or a check of this project's own run may not use `loop {command}`.",
            "Leave the work in the files: `loop` checks it when the agent ends.",
        )
