"""Record `loop demo` at a terminal, as the animated docs/demo.svg.

Only paths are changed, to those of an ordinary installation.
"""

import html
import os
import pty
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pyte

TARGET = Path(__file__).parents[1] / "docs/demo.svg"
COLUMNS = 110
ROWS = 22
CELL_WIDTH = 8.4
CELL_HEIGHT = 18
MARGIN = 12
# In seconds.
SHORTEST_FRAME = 0.15
LAST_FRAME = 8
COLOURS = {"red": "#ff7b72", "green": "#56d364", "brown": "#e3b341", "cyan": "#79c0ff"}


def record(home):
    """Return what the demo printed, in chunks, each with its time."""
    ours, theirs = pty.openpty()
    # Wider than the picture, so that nothing wraps at a place where the real path is longer.
    env = os.environ | {"LOOP_HOME": home, "TERM": "xterm-256color", "COLUMNS": "200"}
    env.pop("NO_COLOR", None)
    command = [sys.executable, "-m", "loopwright", "demo"]
    demo = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=theirs)
    os.close(theirs)
    began = time.monotonic()
    chunks = [(0.0, b"$ loop demo\r\n")]
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 65536):
            chunks.append((time.monotonic() - began, chunk))
    if demo.wait():
        sys.exit("The demo failed.")
    return chunks


def screens(chunks, home):
    """Play the chunks on a terminal. Yield each screen's time, and its lines as SVG."""
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    next_times = [moment for moment, _ in chunks[1:]] + [float("inf")]
    pending = b""
    shown_at = -SHORTEST_FRAME
    for (moment, chunk), next_time in zip(chunks, next_times, strict=True):
        pending += chunk
        is_mid_update = next_time - moment < 0.02
        if is_mid_update or next_time - shown_at < 2 * SHORTEST_FRAME:
            continue
        pending = pending.replace(home.encode(), b"~/.local/state/loopwright")
        pending = pending.replace(sys.executable.encode(), b"python3")
        stream.feed(pending.replace(b"\x1b[2m", b"\x1b[3m"))  # pyte has italics, and no dim
        pending = b""
        shown_at = moment
        yield moment, [line_as_svg(screen.buffer[row]) for row in range(ROWS)]


def line_as_svg(line):
    def style(column):
        cell = line[column]
        colour = COLOURS.get(cell.fg, "#8b949e" if cell.italics else "#e6edf3")
        weight = ' font-weight="bold"' if cell.bold else ""
        return f'fill="{colour}"{weight}'

    parts = []
    for attributes, group in groupby(range(COLUMNS), style):
        columns = list(group)
        text = "".join(line[column].data for column in columns).rstrip()
        if text:
            x = columns[0] * CELL_WIDTH
            parts.append(f'<text x="{x:.1f}" {attributes}>{html.escape(text)}</text>')
    return "".join(parts)


def animation(frames):
    """The frames stand one under another, and the picture jumps from each to the next."""
    width = COLUMNS * CELL_WIDTH + 2 * MARGIN
    height = ROWS * CELL_HEIGHT + 2 * MARGIN
    seconds = frames[-1][0] + LAST_FRAME
    ids = {}
    uses = []
    jumps = []
    for n, (moment, lines) in enumerate(frames):
        jumps.append(f"{moment / seconds:.2%}{{transform:translateY({-n * height}px)}}")
        for row, line in enumerate(lines, 1):
            if line:
                y = n * height + row * CELL_HEIGHT + MARGIN - 4
                uses.append(f'<use href="#l{ids.setdefault(line, len(ids))}" y="{y}"/>')
    definitions = "\n".join(f'<g id="l{n}">{line}</g>' for line, n in ids.items())
    end = -(len(frames) - 1) * height
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" \
viewBox="0 0 {width:.0f} {height}" xml:space="preserve">
<style>
text{{font:14px Menlo,"DejaVu Sans Mono",Consolas,monospace;white-space:pre}}
text[font-weight]{{font-weight:bold}}
#film{{transform:translateY({end}px);animation:play {seconds:.1f}s step-end infinite}}
@keyframes play{{{"".join(jumps)}}}
@media (prefers-reduced-motion){{#film{{animation:none}}}}
</style>
<defs>{definitions}</defs>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g transform="translate({MARGIN})"><g id="film">{"".join(uses)}</g></g>
</svg>
"""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = os.path.realpath(folder)
        TARGET.write_text(animation(list(screens(record(home), home))), encoding="utf-8")
