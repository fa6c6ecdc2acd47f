"""What a ticket's run is made from. It is stored: give new fields defaults."""

from pathlib import Path

import msgspec

from loopwright.app.run.request import Request
from loopwright.core.plan import Plan, Record
from loopwright.core.settings import AgentSpec, Settings
from loopwright.errors import Unready
from loopwright.store.tickets import Tickets


class Recipe(Record, frozen=True):
    # Its `base` is a branch, whose tip is taken when the ticket starts, or else a commit.
    request: Request
    # Where it was queued.
    folder: Path
    # As they were chosen then.
    builder: AgentSpec
    onlookers: tuple[AgentSpec, ...] = ()
    yes: bool = False
    # The commands that the person typed or ratified. A plan with no other needs no more.
    ratified: tuple[str, ...] = ()

    def encode(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=str)


def recipe_of(tickets: Tickets, name: str) -> Recipe | None:
    """Return None if the ticket has been removed."""
    data = tickets.recipe(name)
    try:
        return msgspec.json.decode(data, type=Recipe, dec_hook=_as) if data else None
    except msgspec.DecodeError as error:
        cause = f"ticket {name} cannot be read, as if from a newer Loopwright: {error}."
        raise Unready(cause, f"Upgrade Loopwright, or run `loop queue remove {name}`.") from error


def commands_of(plan: Plan, settings: Settings) -> set[str]:
    """Return all that ratifying the plan lets a run execute."""
    checks = (criterion.command_from_root for criterion in plan.criteria)
    return {*checks, plan.sections.setup.command, *settings.unapproved} - {""}


def _as(kind: type, value: object) -> object:
    return kind(value)
