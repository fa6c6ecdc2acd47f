"""The last shift of a project's queue, and the lease of the one under way."""

from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.core.shift import Shift
from loopwright.store.home import write_whole
from loopwright.store.lease import Lease


class Shifts:
    def __init__(self, project_folder: Path) -> None:
        self.folder = project_folder / "queue"
        self.lease = Lease(self.folder / "lease")
        self.log = self.folder / "queue.log"
        # While it exists, the shift under way is asked to stop.
        self.stop_sign = self.folder / "stop"
        self._file = self.folder / "shift.json"

    def last(self) -> Shift | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._file.read_bytes(), type=Shift)
        return None

    def keep(self, shift: Shift) -> None:
        write_whole(self._file, msgspec.json.encode(shift), durable=True)
