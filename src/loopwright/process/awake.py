"""Keep the machine from sleeping, where the system offers that."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# Each holds for as long as its command runs. That one ends when our pipe closes, after a kill too.
_INHIBITORS = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=loop", "--why=A queue is running", "cat"),
)


@contextmanager
def kept_awake() -> Iterator[None]:
    argv = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    if argv is None:
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as inhibitor:
        try:
            yield
        finally:
            inhibitor.terminate()
