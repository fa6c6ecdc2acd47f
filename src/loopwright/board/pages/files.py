"""Logs and screenshots. A request gives a number, and the run's own record gives the file."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from starlette.exceptions import HTTPException

from loopwright.app.logs import Reader, Source, is_hidden
from loopwright.board.pages.run import RunPage
from loopwright.errors import Missing
from loopwright.formats.text import strip_controls
from loopwright.store.images import MAX_BYTES, image_kind

WINDOW = 128 * 1024


def log_file(page: RunPage, seq: int) -> Path:
    source = next((span.source for span in page.history.spans if span.seq == seq), None)
    if source is None or not source.log:
        raise Missing(f"event {seq} of run {page.run.name} has no log.")
    if is_hidden(source) and not page.person:
        raise HTTPException(403, "the output of a hidden check is for a person only.")
    return _inside(page, source.log)


def more_of(file: Path, offset: int | None) -> dict[str, object]:
    """The text after `offset`, or its end if there is too much. `skipped` counts the rest."""
    if not file.exists():
        return {"text": "", "offset": 0, "skipped": 0}
    with file.open("rb") as source:
        size = source.seek(0, 2)
        start = min(max(offset or 0, size - WINDOW), size)
        source.seek(start)
        data = source.read(WINDOW)
    # A character that is only half written waits for the next time.
    text, used = codecs.utf_8_decode(data, "replace", False)
    return {
        "text": strip_controls(text),
        "offset": start + used,
        "skipped": max(0, start - (offset or 0)),
    }


def whole_log(file: Path) -> Iterator[str]:
    return map(strip_controls, Reader(Source("", file)).more())


def image(page: RunPage, number: int) -> tuple[bytes, str]:
    for name in (name for name, n in page.history.images.items() if n == number):
        file = _inside(page, name)
        data = file.read_bytes() if file.exists() and file.stat().st_size <= MAX_BYTES else b""
        if kind := image_kind(data):
            return data, kind
    raise Missing(f"run {page.run.name} has no such screenshot.")


def _inside(page: RunPage, name: str) -> Path:
    """An agent can write beside its log, and may have left a link or a pipe in its place."""
    file = page.folder / "logs" / name
    odd = file.is_symlink() or (file.exists() and not file.is_file())
    if odd or not file.resolve().is_relative_to(page.folder.resolve()):
        raise Missing("that file is no longer the run's own.")
    return file
