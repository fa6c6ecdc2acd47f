"""What the board last did to take a run's work: its progress, and how it ended."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from loopwright.store import change_signal
from loopwright.store.home import write_whole
from loopwright.store.lease import Lease

Way = Literal["merge", "squash", "apply", "pr", "clean"]
# What a person may say to a refusal, to be let through. Each is a field of the form.
Consent = Literal["", "mend", "include", "abandon", "unverified"]
CUT_OFF = "It was cut off before it ended. Try it again."


class TakeForm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    do: Way | Literal["cancel"]
    # What the page showed: the run's result, and the checkout's branch.
    head: str = ""
    branch: str = ""
    # A squash's.
    message: str | None = None
    mend: bool = False
    include: bool = False
    abandon: bool = False
    unverified: bool = False


class Progress(msgspec.Struct):
    form: TakeForm
    steps: list[str] = []
    outcome: Literal["running", "done", "refused"] = "running"
    text: str = ""
    needs: Consent = ""
    # The run's result when it ended.
    head: str = ""


class TakeRecord:
    """It is written by the process that holds its lease."""

    def __init__(self, run_folder: Path) -> None:
        self.lease = Lease(run_folder / "take.lease")
        self.stop_sign = run_folder / "take.stop"
        self.log = run_folder / "take.log"
        self._file = run_folder / "take.json"

    def write(self, progress: Progress) -> None:
        write_whole(self._file, msgspec.json.encode(progress))
        change_signal.ring(self._file.parent)

    def read(self) -> Progress | None:
        is_held = self.lease.held  # first, as the outcome is written before it is let go
        with suppress(OSError, msgspec.DecodeError):
            progress = msgspec.json.decode(self._file.read_bytes(), type=Progress)
            if progress.outcome == "running" and not is_held:
                return Progress(
                    progress.form, progress.steps, "refused", CUT_OFF, head=progress.form.head
                )
            return progress
        return None

    @property
    def stamp(self) -> str:
        """A word that changes whenever the record does."""
        with suppress(OSError):
            return f"{self._file.stat().st_mtime_ns}-{self.lease.held}"
        return ""
