"""Screenshots. A file is an image by its content, whatever its name says."""

import re
from pathlib import Path

from loopwright.errors import Refused, require
from loopwright.formats.text import one_line
from loopwright.store.home import make, write_whole

MAX_BYTES = 20 * 1000 * 1000
# No SVG: it can hold a script.
_OPENINGS = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}


def image_kind(data: bytes) -> str | None:
    return next((kind for kind, start in _OPENINGS.items() if re.match(start, data, re.S)), None)


def keep_image(source: Path, stem: Path) -> Path | None:
    """Copy it to `stem`, with the suffix of its kind. None if it is no image."""
    if not source.is_file():
        return None
    with source.open("rb") as file:
        if (kind := image_kind(file.read(12))) is None:
            return None
    require(source.stat().st_size <= MAX_BYTES, f"{source.name} is over the limit of 20 MB.")
    (copy := Path(f"{stem}.{kind}")).write_bytes(source.read_bytes())
    return copy


def read_image(source: Path) -> bytes:
    data = b""
    try:
        if source.is_file():  # never a pipe, which would wait for ever
            with source.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read {one_line(str(source), 200)}: {error.strerror}.") from error
    require(len(data) <= MAX_BYTES, f"{source} is over the limit of 20 MB.")
    require(bool(image_kind(data)), f"there is no PNG, JPEG, GIF or WebP image at {source}.")
    return data


def store_image(run_folder: Path, data: bytes) -> str:
    """Returns its name. It is named by its content, so a second copy costs nothing."""
    import hashlib

    require(bool(kind := image_kind(data)), "that is no PNG, JPEG, GIF or WebP image.")
    name = f"images/{hashlib.sha256(data).hexdigest()[:32]}.{kind}"
    write_whole(make(run_folder / "logs" / "images").parent / name, data, durable=True)
    return name


def is_stored(run_folder: Path, name: str) -> bool:
    ours = re.fullmatch(r"images/[0-9a-f]{32}\.[a-z]{3,4}", name)
    return bool(ours) and (run_folder / "logs" / name).is_file()
