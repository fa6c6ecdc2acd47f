"""A run as JSON. These shapes are public: add to them, and never change them."""

from typing import Any

import msgspec

from loopwright.core import stacks
from loopwright.core.events import Confined
from loopwright.core.notes import readers
from loopwright.core.outcome import setback
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Plan, concealed
from loopwright.core.spending import charged_to, metrics_tokens
from loopwright.core.state import Gate, Run
from loopwright.core.verdict import Verdict
from loopwright.views.activity import activity
from loopwright.views.attempts import is_own
from loopwright.views.findings import scrutiny_json
from loopwright.views.metrics import metrics_json
from loopwright.views.model import RunView
from loopwright.views.races import races_json
from loopwright.views.summary import time_spent
from loopwright.views.watch import pull_request_json, watched_json

Json = dict[str, Any]


def run_json(run: Run, supervised: bool) -> Json:
    view = RunView(run, supervised)
    charged = charged_to(run)
    plan = plan_json(run.plan)
    pending = run.drafts.pending and {
        "revision": run.drafts.pending.revision,
        **plan_json(run.drafts.pending.plan),
    }
    return {
        "run": run.name,
        "status": view.status,
        "verified": run.verified,
        "unjudged": run.unjudged_names,
        "skipped": [piece.id for piece in run.skipped],
        "ready": run.ratified,
        "cursor": run.cursor,
        "branch": run.created.branch,
        "base": run.created.base,
        "head": run.head,
        "plan": {
            "status": _plans_status(run),
            "revision": run.revision,
            "ratifiedBy": run.ratified_by or None,
            **plan,
        },
        "pieces": [piece_json(run, piece, supervised) for piece in run.pieces.values()],
        "gates": [_gate(gate) for gate in run.gates],
        "notes": [_note(run, index) for index in range(len(run.notes))],
        "spent": {
            "tokens": run.spent.tokens,
            "costUsd": None if run.spent.cost_usd is None else round(run.spent.cost_usd, 8),
            "seconds": round(view.seconds, 3),
            "time": time_spent(run),
            "cacheReads": run.spent.cache_reads,
            "costIsPartial": charged.is_cost_partial,
            "tokensArePartial": charged.are_tokens_partial,
            "metricsTokens": metrics_tokens(run),
        },
        "proposed": pending,
        "headVerdicts": [verdict_json(run, verdict) for verdict in run.on_head],
        "metrics": metrics_json(run),
        "race": run.settings.race,
        "limits": msgspec.to_builtins(run.limits),
        "agent": run.builder.name or None,
        "baseline": [verdict_json(run, verdict) for verdict in run.baseline.verdicts],
        "uncommitted": list(run.created.uncommitted),
        "pullRequest": pull_request_json(run),
        "watched": watched_json(run),
        "checkout": run.created.checkout,
        "createdAt": run.created_at,
        "outside": run.settings.outside,
        "prove": run.settings.prove,
        "allowTestChanges": list(run.settings.allow_test_changes),
        "sandbox": [_confinement(confined) for confined in run.conditions.confinements],
        "exclusive": [
            {"criterion": one.criterion, "port": one.port}
            for one in run.conditions.isolated.values()
        ],
        "isolation": [one.text for one in view.remarks if one.heading == "Isolation"],
        "denials": [
            {"role": event.role, "pieceId": event.piece_id or None, **msgspec.to_builtins(denial)}
            for event in run.conditions.denied
            for denial in event.denials
        ],
        "remarks": [remark._asdict() for remark in view.remarks],
        "error": run.shown_error or None,
    }


def _plans_status(run: Run) -> str:
    if run.ratified:
        return "ratified"
    return "declined" if run.drafts.proposals and not run.drafts.pending else "proposed"


def _confinement(confined: Confined) -> Json:
    why = confined.shared_loopback
    return {
        "applied": not confined.fault,
        "why": confined.fault or None,
        "ownLoopback": why == "",
        "whyShared": why or None,
    }


def plan_json(plan: Plan) -> Json:
    shown: Json = msgspec.to_builtins(concealed(plan))
    for item in shown["sections"]["criteria"]["items"]:
        if not item["command"]:
            del item["command"]
    return shown


def piece_status(run: Run, piece: Piece, supervised: bool) -> str:
    if piece.cancelled:
        return "skipped" if piece.skipped else "cancelled"
    if piece.landed or piece.passed:
        return "landed" if piece.landed else "passed"
    if piece.is_taken_over and run.resumable:
        return "waiting"
    status = "waiting" if piece.id in run.gated and not run.ended else run.status(supervised)
    if not (piece.attempts or piece.race) and piece.id not in run.gated and len(run.pieces) > 1:
        return "pending"
    if not run.driver.has_supervisor and piece.id not in run.gated and not run.ended:
        status = "running"  # its lead may work on while a gate is open
    if status != "running":
        return "pending" if status == "proposed" else status
    if piece.building:
        return "building"
    judged = piece.last and (piece.candidate or piece.last.reported) and not piece.last.failures
    return "checking" if judged else "pending"


def piece_json(run: Run, piece: Piece, supervised: bool) -> Json:
    is_stacked = bool(piece.footing and piece.footing.works and piece.footing.commit)
    return {
        **msgspec.to_builtins(piece.spec),
        "status": piece_status(run, piece, supervised),
        "activity": activity(run, piece),
        "followUp": piece.is_follow_up,
        "takenOver": piece.is_taken_over,
        "stackedOn": [lower.id for lower in stacks.under(run, piece)] if is_stacked else [],
        "attempts": [_attempt(run, piece, attempt) for attempt in piece.record],
        "races": races_json(run, piece, supervised),
    }


def _attempt(run: Run, piece: Piece, attempt: Attempt) -> Json:
    result = attempt.result
    pause = attempt.pause
    last_word = result or pause
    return {
        "n": attempt.n,
        "agent": attempt.agent,
        "model": attempt.model or None,
        "from": attempt.parent or None,
        "candidate": attempt.racer or None,
        "fate": attempt.fate or None,
        "chosen": attempt.chosen is not None,
        "commit": last_word.work.commit or None if last_word else None,
        "verdicts": [
            verdict_json(run, verdict) for verdict in (*_overtaken(attempt), *attempt.verdicts)
        ],
        "returned": attempt.returned and setback(attempt.returned),
        "guard": attempt.scrutiny and scrutiny_json(attempt.scrutiny, piece.let_through(attempt)),
        "testChanges": result.test_changes or None if result else None,
        "unchanged": attempt.why_unchanged or None,
        "opinions": msgspec.to_builtins(attempt.opinions),
        "ending": result.ending if result else None,
        "detail": last_word.detail if last_word else "",
        "summary": result.summary if result else "",
        "lesson": result.lesson if result else "",
        "step": attempt.step,
        "charged": attempt.is_charged and is_own(piece, attempt),
        "checkoutWrites": list(result.checkout_writes) if result else [],
        "leftOut": list(result.work.left_out) if result else [],
        "pausedUntil": pause.until or None if pause else None,
    }


def _overtaken(attempt: Attempt) -> list[Verdict]:
    """A part of a check says nothing once the whole has run."""
    return [verdict for verdict in attempt.superseded if not verdict.is_partial]


def verdict_json(run: Run, verdict: Verdict) -> Json:
    shown = (
        "criterion",
        "result",
        "commit",
        "revision",
        "detail",
        "seconds",
        "excerpt",
        "reused",
        "judge",
        "attachments",
        "notes",
    )
    lists = ("failed", "excused", "flaky", "skipped")
    tests = {name: getattr(run.disclosed(verdict), name) for name in lists}
    beside = {
        "skipCount": verdict.skip_count,
        "partial": verdict.is_partial,
        "reusedFrom": verdict.reused_from or None,
        "hiddenPorts": [server.port for server in verdict.hidden],
        "exposedPorts": [server.port for server in verdict.exposed],
    }
    whose = {"reported": verdict.judge == "reported", "agent": verdict.agent or None}
    return {field: getattr(verdict, field) for field in shown} | tests | whose | beside


def _gate(gate: Gate) -> Json:
    return {
        "gateId": gate.id,
        "kind": gate.raised.kind,
        "status": "open" if gate.answer is None else "resolved",
        "pieceId": gate.raised.piece_id or None,
        "detail": gate.raised.detail,
        "buildersReason": gate.raised.builders_reason or None,
        "criticsView": gate.raised.critics_view or None,
        "actions": list(gate.answers),
        "action": gate.answer,
        "resolvedBy": gate.by or None,
    }


def _note(run: Run, index: int) -> Json:
    note = run.notes[index]
    read_by = dict.fromkeys((piece.id, attempt.n) for piece, attempt in readers(run, index))
    return {
        "text": note.text,
        "pieceId": note.piece_id,
        "critId": note.crit_id,
        "bar": note.bar,
        "place": msgspec.to_builtins(note.place),
        "now": note.now,
        "readBy": [{"pieceId": piece_id, "n": n} for piece_id, n in read_by],
    }
