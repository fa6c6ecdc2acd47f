"""Install the plugin's skills and subagents as plain files, for those who do not use the plugin."""

import re
import zlib
from pathlib import Path
from typing import Literal

PLUGIN = Path(__file__).parents[1] / "plugin"
# Where Claude Code and Codex each look.
PLACES = {"skills": (".claude/skills", ".agents/skills"), "agents": (".claude/agents",)}
Fate = Literal["written", "current", "kept"]


def install(root: Path, *, force: bool) -> dict[str, Fate]:
    done = {}
    for kind, places in PLACES.items():
        for source in sorted((PLUGIN / kind).rglob("*.md")):
            for place in places:
                path = Path(place, source.relative_to(PLUGIN / kind))
                done[str(path)] = _write(root / path, _sealed(source.read_bytes()), force)
    return done


def _write(target: Path, data: bytes, force: bool) -> Fate:
    """An earlier version's file is replaced. One that a person edited or wrote is not."""
    if target.exists():
        old = target.read_bytes().replace(b"\r\n", b"\n")
        if old == data:
            return "current"
        if old != _sealed(re.sub(rb"\n<!-- loopwright \w+ -->\n\Z", b"", old)) and not force:
            return "kept"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(data)
    return "written"


def _sealed(data: bytes) -> bytes:
    return data + b"\n<!-- loopwright %08x -->\n" % zlib.crc32(data)
