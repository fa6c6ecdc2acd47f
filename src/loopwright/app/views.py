"""A run as JSON. These shapes are public: add to them, and never change them."""

import time
from typing import Any

import msgspec

from loopwright.app.scrutiny import scrutiny_json
from loopwright.core.events import Verdict
from loopwright.core.state import Attempt, Gate, Piece, Run

Json = dict[str, Any]


def run_json(run: Run, supervised: bool) -> Json:
    plan = msgspec.to_builtins(run.plan)
    for item, criterion in zip(
        plan["sections"]["criteria"]["items"], run.plan.criteria, strict=True
    ):
        item["command"] = criterion.shown
    return {
        "run": run.name,
        "status": run.status(supervised),
        "verified": run.passed,
        "ready": run.ratified,
        "cursor": run.cursor,
        "branch": run.created.branch,
        "base": run.created.base,
        "head": run.head,
        "plan": {
            "status": "ratified" if run.ratified else "proposed",
            "revision": run.revision,
            **plan,
        },
        "pieces": [_piece(run, piece, supervised) for piece in run.pieces.values()],
        "gates": [_gate(gate) for gate in run.gates],
        "notes": [{"text": note.text, "pieceId": note.piece_id} for note in run.notes],
        "spent": {
            "tokens": run.spent.tokens,
            "costUsd": None if run.spent.cost_usd is None else round(run.spent.cost_usd, 8),
            "seconds": round(seconds(run, supervised), 3),
            "cacheReads": run.spent.cache_reads,
        },
        "limits": msgspec.to_builtins(run.limits),
        "agent": run.builder.name or None,
        "baseline": [_verdict(run, verdict) for verdict in run.baseline],
        "uncommitted": list(run.created.uncommitted),
        "checkout": run.created.checkout,
        "createdAt": run.created_at,
        "error": run.shown_error or None,
    }


def seconds(run: Run, supervised: bool) -> float:
    return run.elapsed(time.time()) if supervised else run.seconds


def piece_status(run: Run, piece: Piece, supervised: bool) -> str:
    if piece.landed or piece.passed:
        return "landed" if piece.landed else "passed"
    status = run.status(supervised)
    if status != "running":
        return "pending" if status == "proposed" else status
    if piece.building:
        return "building"
    return "checking" if piece.candidate and not piece.attempts[-1].scrutiny else "pending"


def _piece(run: Run, piece: Piece, supervised: bool) -> Json:
    return {
        **msgspec.to_builtins(piece.spec),
        "status": piece_status(run, piece, supervised),
        "attempts": [_attempt(run, piece, attempt) for attempt in piece.attempts],
    }


def _attempt(run: Run, piece: Piece, attempt: Attempt) -> Json:
    result, pause = attempt.result, attempt.pause
    last_word = result or pause
    return {
        "n": attempt.n,
        "agent": attempt.agent,
        "commit": last_word.work.commit if last_word else None,
        "verdicts": [_verdict(run, verdict) for verdict in attempt.verdicts],
        "guard": attempt.scrutiny and scrutiny_json(attempt.scrutiny, piece.allowed),
        "ending": result.ending if result else None,
        "detail": last_word.detail if last_word else "",
        "summary": result.summary if result else "",
        "lesson": result.lesson if result else "",
        "step": attempt.step,
        "pausedUntil": pause.until or None if pause else None,
    }


def _verdict(run: Run, verdict: Verdict) -> Json:
    shown = ("criterion", "result", "commit", "revision", "detail", "seconds", "excerpt", "reused")
    tests = {name: getattr(run.disclosed(verdict), name) for name in ("failed", "excused", "flaky")}
    return {field: getattr(verdict, field) for field in shown} | tests


def _gate(gate: Gate) -> Json:
    return {
        "gateId": gate.id,
        "kind": gate.raised.kind,
        "status": "open" if gate.answer is None else "resolved",
        "pieceId": gate.raised.piece_id,
        "detail": gate.raised.detail,
        "actions": list(gate.answers),
        "action": gate.answer,
    }
