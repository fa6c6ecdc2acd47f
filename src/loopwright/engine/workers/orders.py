"""What a supervisor and a worker say to each other. Neither stores it."""

import zlib
from typing import TypeVar

import msgspec

from loopwright.checks.check import Check
from loopwright.core.events import BudgetSpent, CheckIsolated
from loopwright.core.plan import Criterion, Record
from loopwright.core.settings import Settings
from loopwright.core.verdict import Server
from loopwright.engine.agent_process import AgentTask
from loopwright.engine.builder_turn import AgentOutcome
from loopwright.errors import Unready
from loopwright.git.remote_transfer import Transit
from loopwright.guard.inventory import Inventory
from loopwright.process.run import Ended

VERSION = 2
# Temporal takes 2 MiB. Anything near that travels through git.
MAX_PAYLOAD = 1_500_000
MAX_LOG = 1_000_000
T = TypeVar("T")


class Order(Record, frozen=True):
    run: str
    base: str
    settings: Settings
    setup: str
    criteria: tuple[Criterion, ...]
    commit: str
    checks: tuple[Check, ...] = ()
    # For an attempt. The worker keeps to what is left of the budget, should the supervisor die.
    turn: AgentTask | None = None
    onto: str = ""
    bar: tuple[Criterion, ...] = ()
    tokens_left: float = 0
    seconds_left: float = 0
    # The supervisor's folder for the attempt, which the prompt names.
    folder: str = ""


class Progress(Record, frozen=True):
    """Totals, so that one which is missed or heard twice does no harm."""

    spent: BudgetSpent = BudgetSpent()
    steps: tuple[tuple[int, str], ...] = ()


class RemoteCheck(Record, frozen=True):
    ended: Ended
    detail: str
    log: str
    inventory: Inventory
    passed: bool
    hint: str
    excused: tuple[str, ...] = ()
    overlapped: bool = False
    hidden: tuple[Server, ...] = ()
    exposed: tuple[Server, ...] = ()
    used_a_server: bool = False
    left_files: bool = False


class Report(Record, frozen=True):
    unconfined: str | None = None
    progress: Progress = Progress()
    # Why the worker could not begin; or the set-up's command and how it failed.
    error: str = ""
    error_names_hidden_check: bool = False
    setup_failed: tuple[str, str] | None = None
    log: str = ""
    account: AgentOutcome | None = None
    commit: str = ""
    checked: tuple[RemoteCheck, ...] = ()
    shared_loopback: str | None = None
    # The service that the work broke, and how it failed.
    service_failed: tuple[str, str] | None = None
    # The checks that this worker runs alone.
    isolated: tuple[CheckIsolated, ...] = ()


class _Envelope(Record, frozen=True):
    version: int
    key: str
    data: bytes = b""
    commit: str = ""


def pack(message: Order | Report, transit: Transit) -> bytes:
    data = zlib.compress(msgspec.msgpack.encode(_spelt(msgspec.to_builtins(message))))
    if len(data) > MAX_PAYLOAD:
        return msgspec.msgpack.encode(_Envelope(VERSION, transit.key, commit=transit.post(data)))
    return msgspec.msgpack.encode(_Envelope(VERSION, transit.key, data))


def key_of(payload: bytes) -> str:
    return msgspec.msgpack.decode(payload, type=_Envelope).key


def unpack(payload: bytes, kind: type[T], transit: Transit) -> T:
    try:
        envelope = msgspec.msgpack.decode(payload, type=_Envelope)
        if envelope.version != VERSION:
            raise ValueError(f"it speaks version {envelope.version}, not {VERSION}")
        data = transit.collect(envelope.commit) if envelope.commit else envelope.data
        return msgspec.msgpack.decode(zlib.decompress(data), type=kind)
    except (ValueError, zlib.error) as error:
        cause = f"a message between supervisor and worker cannot be read: {error}."
        raise Unready(cause, "Install the same version of `loop` on both.") from error


def _spelt(value: object) -> object:
    """A file's name need not be UTF-8, and a message must be."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    return [_spelt(item) for item in value] if isinstance(value, list | tuple) else value
