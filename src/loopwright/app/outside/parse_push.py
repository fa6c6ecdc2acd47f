"""Read a push. A fault names the event's index, from 0, and its field."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from loopwright.core import events as e
from loopwright.core.outside.fold import UNSEEN
from loopwright.core.plan import MAX_GOAL_BYTES, Budget, Record
from loopwright.errors import LoopError, Refused, require
from loopwright.formats.limits import TOO_DEEP, check_size
from loopwright.formats.text import nearest, one_line

MAX_BYTES, MAX_EVENTS = 16 * 1024 * 1024, 10_000
PERSONS = ("plan.ratified", "plan.declined", "plan.proposed", "gate.resolved", "note.added")
_NO_OBJECT = "it is not an object with a `type` and a `payload`."

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Nth = Annotated[int, Meta(ge=1, lt=10**9)]
Count = Annotated[int, Meta(ge=0, lt=10**12)]
Amount = Annotated[float, Meta(ge=0, lt=1e12)]

# Each type's fields. One whose name ends in `?` may be left out. Unknown ones are ignored.
PAYLOADS: dict[str, dict[str, Any]] = {
    "loop.init": {"name": str, "budget?": dict},
    "agent.status": {"agent": Name, "text": str, "pieceId?": Name},
    "metrics": {
        **dict.fromkeys(("agent?", "pieceId?", "model?"), Name),
        "tokens?": Count,
        "toolCalls?": Count,
        "durationS?": Amount,
    },
    "budget.spent": {"tokens": Count, "costUsd?": Amount},
    "piece.created": {"pieceId": Name, "title": str, "deps?": list[Name]},
    "attempt.started": {"pieceId": Name, "n": Nth, "agent": Name},
    "attempt.finished": {"pieceId": Name, "n": Nth, "agent": Name, "summary?": str},
    "verdict.added": {
        "pieceId": Name,
        "n": Nth,
        "agent": Name,
        "notes?": str,
        "criteria": Annotated[dict[str, Literal["pass", "fail"]], Meta(min_length=1)],
    },
    "piece.passed": {"pieceId": Name},
    "gate.raised": {"gateId": Name, "kind": e.WorkGateKind, "detail": str, "pieceId?": Name},
    "run.finished": {"summary?": str},
    "audit": {
        "agent": Name,
        "pieceId?": Name,
        "kind": Literal["text", "code", "screenshot"],
        **dict.fromkeys(("text?", "code?", "language?", "path?", "label?", "image?"), str),
    },
}
_EVENTS: dict[str, Any] = {kind.__struct_config__.tag: kind for kind in e.Event.__args__}
# What the stored event has, and a lead does not say.
_IMPLIED: dict[str, dict[str, Any]] = {
    "agent.status": {"pieceId": ""},
    "gate.raised": {"pieceId": ""},
    "attempt.finished": {"work": UNSEEN, "ending": "done"},
}


class Pushed(Record, frozen=True):
    type: str
    payload: dict[str, Any]


def read_push(data: bytes | str) -> list[Pushed]:
    try:
        whole = msgspec.json.decode(data, type=msgspec.Raw)
        many = bytes(whole).lstrip().startswith(b"[")
        items = _items(whole) if many else [whole]
    except (ValueError, RecursionError) as error:
        advice = 'Send one {"type", "payload"}, or an array of them.'
        raise Refused(f"the push is not JSON: {_fault(error)}.", advice) from error
    found = []
    for index, item in enumerate(items):
        with blaming(index):
            found.append(_read(item))
    return found


def events_of(batch: list[Pushed]) -> list[e.Event]:
    found = []
    for index, (kind, payload) in enumerate(map(msgspec.structs.astuple, batch)):
        with blaming(index):
            if kind == "loop.init" and "budget" in payload:
                from loopwright.project.plans import plan_from

                plan = plan_from({"budget": payload["budget"]}, Budget())
                payload = payload | {"budget": plan.sections.budget}
            found.append(msgspec.convert(_IMPLIED.get(kind, {}) | payload, _EVENTS[kind]))
    return found


@contextmanager
def blaming(index: int, field: str = "") -> Iterator[None]:
    try:
        yield
    except LoopError as error:
        error.args = (f"event at index {index}: {f'`{field}`: ' * bool(field)}{error}",)
        raise


def _items(array: msgspec.Raw) -> list[msgspec.Raw]:
    """Counted first, as 16 MB can hold millions, and a list of them would take 400 MB."""
    seen = itertools.count()

    class Counted(msgspec.Struct):
        def __post_init__(self) -> None:
            require(
                next(seen) < MAX_EVENTS, f"a push holds at most {MAX_EVENTS:,} events.", "Split it."
            )

    try:
        msgspec.json.decode(array, type=list[Counted])
    except msgspec.ValidationError as error:
        with blaming(next(seen)):
            raise Refused(_NO_OBJECT) from error
    return msgspec.json.decode(array, type=list[msgspec.Raw])


def _read(item: msgspec.Raw) -> Pushed:
    require(
        len(item) <= MAX_GOAL_BYTES, "it is over the limit of 2 MB for one event.", "Shorten it."
    )
    try:
        event = msgspec.json.decode(item)
    except (ValueError, RecursionError) as error:
        raise Refused(f"it is not JSON: {_fault(error)}.") from error
    require(isinstance(event, dict), _NO_OBJECT)
    check_size(event, "it")
    kind = event.get("type")
    payload = event.get("payload")
    require(kind not in PERSONS, f"`type`: {kind} is a person's event, and cannot be pushed.")
    require(event.get("origin", "agent") == "agent", "`origin`: a pushed event is an agent's.")
    if not isinstance(kind, str) or kind not in PAYLOADS:
        cause = f"`type`: a lead cannot push {one_line(repr(kind))}.{nearest(str(kind), PAYLOADS)}"
        raise Refused(cause, f"The types are: {', '.join(PAYLOADS)}.")
    require(isinstance(payload, dict | None), "`payload`: it is not an object.")
    fields = _fields(kind, payload or {})
    if kind == "audit":
        needed = {"screenshot": "path"}.get(fields["kind"], fields["kind"])
        require(needed in fields, f"`{needed}`: an audit of {fields['kind']} needs it.")
        require("\0" not in fields.get("path", ""), "`path`: it holds a NUL.")
    return Pushed(kind, fields)


def _fields(kind: str, payload: dict[str, Any]) -> dict[str, Any]:
    fields = {}
    for marked, shape in PAYLOADS[kind].items():
        name = marked.rstrip("?")
        if payload.get(name) in (None, "") and name != marked:
            continue
        require(name in payload, f"`{name}`: {kind} needs it.")
        try:
            fields[name] = msgspec.convert(payload[name], shape)
        except msgspec.ValidationError as error:
            choices = re.findall(r"Literal\[(.*?)\]", str(shape))
            advice = f"Use one of: {choices[0]}." if choices else ""
            raise Refused(f"`{name}` of {kind}: {one_line(str(error), 200)}.", advice) from error
    return fields


def _fault(error: Exception) -> str:
    too_deep = isinstance(error, RecursionError)
    return f"it {TOO_DEEP}" if too_deep else one_line(str(error), 200)
