"""Notify a person when a run comes to need them, and when it ends."""

import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopwright.app import trusted_commands
from loopwright.app.project import Project
from loopwright.connect.notify import Channels, send
from loopwright.core import events as e
from loopwright.core.state import Run
from loopwright.formats.text import one_line
from loopwright.project import config as configs
from loopwright.project.dotenv import masker_of
from loopwright.store.home import write_whole
from loopwright.store.runs import RunLog
from loopwright.views import metrics
from loopwright.views.model import RunView

FILE = "notify.json"


def url_label(url: str) -> str:
    """How a URL is put up for approval, without the secret in it."""
    return f"notifying by {url.partition(':')[0]} ({zlib.crc32(url.encode()):08x})"


def approved_channels(project: Project, config: configs.Config) -> Channels:
    """Return the config's channels, without those of the repository that nobody has approved."""
    approved = trusted_commands.answers_in(project.folder).commands
    channels = Channels(**config.notify)
    if config.is_the_repos("notify.command") and channels.command not in approved:
        channels = replace(channels, command="")
    if config.is_the_repos("notify.urls"):
        urls = tuple(url for url in channels.urls if url_label(url) in approved)
        channels = replace(channels, urls=urls)
    return channels


def keep_channels(log: RunLog, channels: Channels) -> None:
    """Apart from the log, which agents may read: a URL is a secret."""
    if channels != Channels():
        write_whole(log.folder / FILE, msgspec.json.encode(channels))


@contextmanager
def notifying(
    log: RunLog, ring: Callable[[], object], warn: Callable[[str], object], *, yes: bool
) -> Iterator[None]:
    channels = Channels()
    with suppress(OSError, msgspec.DecodeError):
        channels = msgspec.json.decode((log.folder / FILE).read_bytes(), type=Channels)

    def notify(run: Run, kind: str, text: str) -> None:
        if channels.bell:
            ring()
        # The repository's own command waits for its approval like any other.
        waiting = () if run.ratified else run.settings.unapproved
        ways = replace(
            channels,
            command="" if channels.command in waiting else channels.command,
            urls=tuple(url for url in channels.urls if url_label(url) not in waiting),
        )
        facts = {
            "LOOP_TITLE": f"loop: {run.name}",
            "LOOP_MESSAGE": one_line(masker_of(run)(text), 300),
            "LOOP_EVENT": kind,
            "LOOP_RUN": run.name,
            "LOOP_PROJECT": run.created.checkout,
        }
        checkout = Path(run.created.checkout)
        for fault in send(ways, checkout if checkout.is_dir() else log.folder, facts):
            warn(f"a notification failed: {fault}")

    def hear(run: Run, entry: e.Entry) -> None:
        if news := _news(run, entry, yes=yes):
            thread.submit(notify, run, *news)

    with ThreadPoolExecutor(1) as thread:
        if (run := log.state).drafts.pending and not yes:
            thread.submit(notify, run, "waiting", "The plan waits for you.")
        log.listeners.append(hear)
        try:
            yield
        finally:
            log.listeners.remove(hear)


def _news(run: Run, entry: e.Entry, *, yes: bool) -> tuple[str, str] | None:
    """The kind of notification that the event calls for, and its text."""
    match event := entry.event:
        case e.GateRaised():
            return "waiting", f"Gate {event.gate_id} ({event.kind}): {event.detail}"
        case e.PlanProposed() if entry.origin != "user" and (run.ratified or not yes):
            return "waiting", f"Revision {event.revision} of the plan waits for you."
        case e.RunStopped(nothing_to_do=True):
            return "stopped", f"Nothing to do. {run.survey_text}"
        case e.RunFinished() | e.RunStopped():
            view = RunView(run)
            figures = [f"{text}." for text in metrics.figures(run)]
            return view.status, " ".join([view.headline, *figures])
        case e.Watched() if run.passed:  # else its gate or its stop has been told
            return "passed" if event.is_done else "waiting", event.why
        case e.RunPaused() if event.error:
            return "interrupted", f"It cannot go on: {run.shown_error}"
    return None
