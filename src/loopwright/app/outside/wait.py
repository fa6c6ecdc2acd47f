"""Events as `wait` gives them. An agent reads these, so nothing of a hidden check is in them."""

from typing import Any, Literal

import msgspec

from loopwright.app.outside.parse_push import PAYLOADS
from loopwright.core import events as e
from loopwright.core.outside.events import PieceExamined
from loopwright.errors import require
from loopwright.store.runs import RunLog
from loopwright.views.json import Json, plan_json, verdict_json

WakeOn = Literal["any", "user", "gate"]
_FIELDS = {
    **{kind: [name.rstrip("?") for name in fields] for kind, fields in PAYLOADS.items()},
    "gate.resolved": ["gateId", "action"],
    "run.created": ["name", "branch", "base"],
}
_ATTENTION = (e.GateRaised, e.PlanProposed, e.RunFinished, e.RunStopped, e.RunPaused)


class Watch:
    """Gathers every event after a cursor, and says when one of them is worth waking for."""

    def __init__(self, log: RunLog, since: int, wake_on: WakeOn) -> None:
        last = log.refresh().cursor
        require(
            since <= last, f"the run has only {last} events, so --since {since} is from another."
        )
        self._log = log
        self._wake_on = wake_on
        self._entries: list[e.Entry] = []
        self._cursor = since

    def woken(self) -> bool:
        fresh = self._log.entries(self._cursor)
        self._entries += fresh
        self._cursor += len(fresh)
        return any(map(self._wakes, fresh))

    def answer(self) -> Json:
        self._log.refresh()
        return {"cursor": self._cursor, "events": [self._shown(entry) for entry in self._entries]}

    def _wakes(self, entry: e.Entry) -> bool:
        if self._wake_on == "gate":
            won = isinstance(entry.event, e.PiecePassed) and self._log.refresh().passed
            return isinstance(entry.event, _ATTENTION) or (
                won and self._log.state.driver.reports_work
            )
        return self._wake_on == "any" or entry.origin == "user"

    def _shown(self, entry: e.Entry) -> Json:
        run = self._log.state
        event = entry.event
        fields: Json = msgspec.to_builtins(event)
        kind = fields.pop("type")
        match event:
            case e.PlanProposed():
                fields = {"revision": event.revision, **plan_json(event.plan)}
            case e.DraftRequested():
                fields = {"why": event.why}
            case e.RunPaused():
                fields = {"error": run.disclosed_error(event)}
            case e.CheckFinished() | e.VerdictGiven():
                fields["verdict"] = verdict_json(run, event.verdict)
            case PieceExamined() | e.PieceReturned():
                fields["verdicts"] = [verdict_json(run, verdict) for verdict in event.verdicts]
            case e.PieceAdded():
                fields = msgspec.to_builtins(event.spec)
        names = _FIELDS.get(kind) or [name for name in fields if name != "log"]
        payload = {name: fields[name] for name in names if _is_said(fields.get(name))}
        shown = {"seq": entry.seq, "type": kind, "origin": entry.origin, "payload": payload}
        return shown | ({"by": entry.by} if entry.by else {})


def _is_said(value: Any) -> bool:
    return value is not None and value is not False and value != ""
