"""What has become of a run's pull request."""

from collections.abc import Iterator
from typing import Any

from loopwright.core.events import WatchOutcome
from loopwright.core.state import Run
from loopwright.formats.text import one_line

HEADLINES: dict[WatchOutcome, str] = {
    "green": "Green",
    "merged": "Merged",
    "closed": "Closed",
    "gate": "At a gate",
    "budget": "Out of budget",
    "rounds": "Out of rounds",
    "open": "Not green",
    "no-ci": "No CI",
    "failed": "Failed",
    "stopped": "Stopped",
}


def watch_rows(run: Run) -> Iterator[tuple[str, str]]:
    if published := run.delivery.published:
        yield "Review", f"{one_line(published.url, 300)}, at {published.commit[:10]}"
    if watched := run.delivery.watched:
        yield "Watched", f"{HEADLINES[watched.outcome]}. {watched.why}"
        yield from (("Open", line) for line in watched.left_open)


def watch_steps(run: Run, supervised: bool) -> Iterator[tuple[str, str]]:
    watched = run.delivery.watched
    if watched and run.passed and watched.outcome in ("rounds", "budget"):
        yield f"resume {run.name} --from-pr", "answer what is left"
    if watched and (watched.is_done or watched.outcome in ("closed", "no-ci")):
        return
    if run.delivery.last_watch and not supervised and (run.passed or run.resumable):
        yield f"pr {run.name} --watch", "go on following its pull request"


def pull_request_json(run: Run) -> dict[str, Any] | None:
    if (published := run.delivery.published) is None:
        return None
    return {
        "url": published.url,
        "number": published.number or None,
        "commit": published.commit,
    }


def watched_json(run: Run) -> dict[str, Any] | None:
    if (watched := run.delivery.watched) is None:
        return None
    return {
        "outcome": watched.outcome,
        "commit": watched.commit,
        "why": watched.why,
        "open": list(watched.left_open),
        "rounds": len(run.delivery.rounds),
    }
