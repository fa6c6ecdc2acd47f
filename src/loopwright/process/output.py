"""Hold a process's output in bounded memory and bounded disk."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import Self

from loopwright.formats.masking import Masker

MAX_LOG = 100 * 1000 * 1000
LOG_TAIL = 1000 * 1000
MAX_LINE = 4 * 1024 * 1024


class Log:
    """A file that keeps the start and the end of what is written, once that passes `limit`."""

    def __init__(
        self, path: Path, mask: Masker | None = None, limit: int = MAX_LOG, tail: int = LOG_TAIL
    ) -> None:
        self._mask = mask or Masker()
        self._held = b""
        self._file = path.open("wb")
        self._room = limit - tail
        self._keep = tail - 100  # room for the line that marks the gap
        self._tail = bytearray()
        self._dropped = 0

    def write(self, chunk: bytes) -> None:
        """A secret never reaches the disk, even if it comes in two chunks."""
        if self._room:
            data = self._held + chunk
            cut = self._mask.settled(data)
            chunk = self._mask.in_bytes(data[:cut])
            self._held = data[cut:]
        elif self._held:
            chunk = self._held + chunk
            self._held = b""
        self._put(chunk)

    def _put(self, chunk: bytes) -> None:
        if self._room:
            head = chunk[: self._room]
            chunk = chunk[self._room :]
            self._room -= len(head)
            self._file.write(head)
            self._file.flush()
        self._tail += chunk
        if (extra := len(self._tail) - self._keep) > 0:
            self._dropped += extra
            del self._tail[:extra]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._put(self._mask.in_bytes(self._held))
            if self._dropped:
                self._file.write(_gap(self._dropped).encode())
            self._file.write(self._mask.in_bytes(bytes(self._tail)))


class Lines:
    """Split chunks into lines. A line longer than `limit` is cut short, and reading goes on."""

    def __init__(self, sink: Callable[[bytes], object], limit: int = MAX_LINE) -> None:
        self._sink = sink
        self._limit = limit
        self._pending = bytearray()

    def write(self, chunk: bytes) -> None:
        *whole, rest = chunk.split(b"\n")
        for part in whole:
            self._add(part)
            self.flush()
        self._add(rest)

    def flush(self) -> None:
        if self._pending:
            line = bytes(self._pending)
            self._pending = bytearray()
            self._sink(line)

    def _add(self, part: bytes) -> None:
        self._pending += part[: self._limit - len(self._pending)]


def ends_of(path: Path, limit: int) -> tuple[str, bool]:
    """A file's text and True; or past `limit` bytes, its start and end and False."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            if size <= limit:
                return file.read(limit).decode(errors="replace"), True
            # Cut between characters: hold back a partial one at the start, skip one at the end.
            start = codecs.getincrementaldecoder("utf-8")("replace").decode(file.read(limit // 2))
            file.seek(size - limit // 2)
            end = file.read(limit // 2).lstrip(bytes(range(0x80, 0xC0))).decode(errors="replace")
    except FileNotFoundError:
        return "", True
    return start + _gap(size - limit) + end, False


def _gap(size: int) -> str:
    return f"\n[... {size:,} bytes left out ...]\n"


def add_remark(log: Path, text: str) -> None:
    """Add a word of our own to a process's log, where the builder and the person will read it."""
    with log.open("a", encoding="utf-8", errors="replace") as file:
        file.write(f"\nloop: {text}\n")
