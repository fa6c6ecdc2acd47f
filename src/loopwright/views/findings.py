"""What the guard found, in words, as JSON and as SARIF."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from loopwright import __version__
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.piece import Attempt, Piece
from loopwright.formats.text import join_truncated
from loopwright.views.proof import proof_rows

_PRIVATE = ("content", "isANewValue")
_FATES = {
    "person": "approved by a person",
    "option": "approved in advance, by --allow-test-changes",
    "critic": "a test that this run added, changed with the critic's consent",
    None: "not approved",
}


def remarks(found: GuardReport) -> Iterator[tuple[str, str]]:
    """Yield all that the guard said but its findings, as rows of a heading and a text."""
    if found.red and not found.red.fault:
        yield (
            "Red",
            f"written first, and failing without the work: {join_truncated(found.red.failing)}",
        )
    if found.proof:
        yield from proof_rows(found.proof)
    yield from (("Notice", str(notice)) for notice in found.notices[:20])
    if found.flaky:
        yield "Flaky", f"came out both ways on the same files: {join_truncated(found.flaky)}"
    yield from (("Unseen", spot) for spot in found.blind_spots)


def fate_of(piece: Piece, attempt: Attempt, finding: Finding) -> str:
    return _FATES[piece.let_through_by(attempt, finding)]


def scrutiny_json(
    found: GuardReport, approvers: Mapping[Finding, str] | None = None
) -> dict[str, Any]:
    """`approvers` says who let each finding through."""

    def shown(finding: Finding) -> dict[str, Any]:
        fields = {k: v for k, v in msgspec.to_builtins(finding).items() if k not in _PRIVATE}
        by = (approvers or {}).get(finding)
        return {"id": finding.id, **fields, "approved": by is not None, "approvedBy": by}

    return {
        "findings": [shown(finding) for finding in found.findings],
        "notices": [shown(notice) for notice in found.notices],
        "blindSpots": list(found.blind_spots),
        "flaky": list(found.flaky),
        "red": msgspec.to_builtins(found.red),
        "proof": msgspec.to_builtins(found.proof),
    }


def sarif(found: GuardReport) -> dict[str, Any]:
    def result(finding: Finding, level: str) -> dict[str, Any]:
        place = {
            "artifactLocation": {"uri": quote(finding.path or ".", errors="replace")},
            "region": {"startLine": max(1, finding.line)},
        }
        return {
            "ruleId": finding.rule,
            "level": level,
            "message": {"text": str(finding)},
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"loopwright/v1": finding.id},
        }

    rules = [{"id": rule} for rule in sorted({f.rule for f in (*found.findings, *found.notices)})]
    notes = [{"level": "warning", "message": {"text": spot}} for spot in found.blind_spots]
    run = {
        "tool": {"driver": {"name": "Loopwright", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [result(f, "error") for f in found.findings]
        + [result(n, "note") for n in found.notices],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
