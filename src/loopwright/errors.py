"""Errors that a user is meant to read. Each names its cause and the next step."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    REFUSED = 2
    TIMED_OUT = 3
    UNWATCHED = 4
    BOARD_DOWN = 5
    WAITING = 6
    UNREADY = 7
    BUG = 70
    INTERRUPTED = 130


class LoopError(Exception):
    exit = Exit.FAILED

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(f"{cause}\n{next_step}".strip())
        self.next_step = next_step.strip()


class Refused(LoopError):
    """Invalid input, or a request that the rules forbid. Nothing was written."""

    exit = Exit.REFUSED


class Missing(Refused):
    """What was asked for does not exist."""


class Waiting(LoopError):
    """A person must decide first."""

    exit = Exit.WAITING


class NotRatified(Waiting):
    pass


class Unready(LoopError):
    """The environment is wrong. Once it is mended, the run can go on."""

    exit = Exit.UNREADY


class AgentUnready(Unready):
    """An agent cannot work: its login, its credit or its start. No other run would fare better."""


class HiddenCheckUnready(Unready):
    """Its text names a hidden check, and so is only for the person."""


def require(condition: bool, cause: str, next_step: str = "") -> None:
    if not condition:
        raise Refused(cause, next_step)
