"""What the page that starts a run sends, and what it is told."""

from typing import Annotated, Literal

import msgspec

from loopwright.agents import registry
from loopwright.app.run.request import Request
from loopwright.board.amounts import typed_amounts
from loopwright.core.settings import MAX_RACERS
from loopwright.errors import require

Rows = list[tuple[str, str]]


class StartForm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """It has no field for an agent's command: only the project's config can name one."""

    # `edit` records the run and starts nothing, so that its plan can be edited first.
    do: Literal["offer", "brief", "start", "edit", "run-queue", "stop-queue"]
    project: str
    goal: str = ""
    # One a line. They replace the project's.
    checks: str = ""
    agent: str = ""
    model: str = ""
    critic: str = ""
    attempts: str = ""
    tokens: str = ""
    cost: str = ""
    time: str = ""
    race: Annotated[int, msgspec.Meta(ge=1, le=MAX_RACERS)] = 1
    split: bool = False
    tests_first: bool = False
    queue: bool = False
    # Of the brief that the person has read.
    digest: str = ""

    def request(self) -> Request:
        critics = [] if self.critic == "none" else [self.critic]
        for name in filter(None, [*self.agent.split(","), *critics]):
            is_a_name = name in registry.names()
            require(is_a_name, f"there is no agent named {name!r}.", "Choose one from the list.")
        require("\0" not in self.goal + self.checks + self.model, "the text holds a NUL.")
        return Request(
            self.goal,
            checks=[line.strip() for line in self.checks.split("\n") if line.strip()],
            agent=self.agent,
            model=self.model.strip(),
            critic=self.critic,
            amounts=typed_amounts(self.attempts, self.tokens, self.cost, self.time),
            race=self.race,
            split=self.split,
            tests_first=self.tests_first,
        )


class Offer(msgspec.Struct, frozen=True, tag=True):
    """What a run in this project would have, if the person changed nothing."""

    # Each check's id, command, and where it comes from.
    checks: list[tuple[str, str, str]]
    configured_agent: str
    # By name: what keeps it from being ready, or None.
    agents: dict[str, str | None]
    attempts: str
    tokens: str
    cost: str
    time: str
    tickets: list[str]
    is_queue_running: bool
    queue_brief: Rows


class Brief(msgspec.Struct, frozen=True, tag=True):
    rows: Rows
    digest: str
    # Its plan has what nobody has ratified yet, and the rows show all of that.
    needs_ratifying: bool
    is_led: bool


class Done(msgspec.Struct, frozen=True, tag=True):
    message: str
    run: str = ""


class Failure(msgspec.Struct, frozen=True, tag=True):
    text: str
    is_a_refusal: bool


Answer = Offer | Brief | Done | Failure
