"""A project's wiki: Markdown notes, which are the truth, and an index that follows them."""

import glob
import os
import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from loopwright.errors import Missing, Refused, Unready, require
from loopwright.formats import frontmatter
from loopwright.formats.text import (
    code,
    decode,
    escape_invalid_utf8,
    join_truncated,
    nearest,
    one_line,
)
from loopwright.store.home import make
from loopwright.store.locks import exclusive_lock
from loopwright.store.wiki_index import Card, Index, Indexed

MAX_NOTE_BYTES = 4 * 1024 * 1024
MAX_RELATED, MAX_LINES = 10, 5
NONE_RELATED_YET = "None when this note was written."
# A fenced block, to be passed over, or the lines that `loop` wrote under Related.
_RELATED = re.compile(
    r"(?m)^(?P<fence>`{3,})(?s:.*?)^(?P=fence)`*$"
    r"|^(?P<heading>#{2,4} Related\n\n)"
    rf"(?:None\.$\n?|{re.escape(NONE_RELATED_YET)}$\n?|(?:- \[\[.+\]\]: `.*`$\n?)+)"
)


class Note(NamedTuple):
    name: str
    text: str
    fields: dict[str, Any]
    body: str

    @property
    def title(self) -> str:
        heading = re.search(r"(?m)^# +(.+)", self.body)
        return one_line(heading[1] if heading else self.name, 200)

    @property
    def run_name(self) -> str:
        """The run that left it. A person's own note names none."""
        return str(self.fields.get("run") or "")

    def with_related(self, related: dict[str, str]) -> "Note":
        """Return the note with these under Related. Its file knows nothing of later notes."""
        lines = related_lines(related) or "None."

        def replacement(found: re.Match[str]) -> str:
            return f"{found['heading']}{lines}\n" if found["heading"] else found[0]

        text = _RELATED.sub(replacement, self.text)
        return self._replace(text=text, body=_RELATED.sub(replacement, self.body))

    @property
    def sections(self) -> dict[str, str]:
        """By heading. A `#` inside a fence is no heading."""
        found = dict[str, str]()
        heading = ""
        fence = ""
        for line in self.body.splitlines():
            if not fence and line.startswith("## "):
                heading = line[3:].strip().lower()
                continue
            ticks = re.match(r"`{3,}", line)
            fence = (
                (fence or ticks[0]) * (not fence or len(ticks[0]) < len(fence)) if ticks else fence
            )
            found[heading] = f"{found.get(heading, '')}{line}\n"
        return {heading: text.strip() for heading, text in found.items() if heading}

    @property
    def keys(self) -> set[str]:
        files = self.fields.get("files")
        links = (name.strip() for name in re.findall(r"\[\[([^\]|#\n]+)", self.body))
        pairs = ("link:" + "|".join(sorted([self.name, other])) for other in links)
        return {
            *keys_for(self.sections.get("goal", ""), files if isinstance(files, list) else []),
            *pairs,
        }


def related_lines(related: dict[str, str]) -> str:
    return "\n".join(f"- [[{name}]]: {code(why)}" for name, why in related.items())


def keys_for(goal: str, files: list[Any]) -> set[str]:
    words = " ".join(re.findall(r"\w+", _folded(goal)))
    goals = [f"goal:{zlib.crc32(words.encode())}"] if words else []
    return {*goals, *(f"file:{name}" for name in files[:200])}


class Wiki:
    def __init__(self, project_folder: Path) -> None:
        self.folder = project_folder / "wiki"
        self._opened: Index | None = None

    def cards(self) -> list[Card]:
        """The newest first."""
        return self._index().cards()

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.md"

    def whereabouts(self, name: str) -> str | None:
        """Return a note's name, which changes if it is moved to another folder. None if gone."""
        stem = Path(name).name
        for place in (name, stem):
            if self.file(place).exists():
                return place
        moved = self.folder.glob(f"[!.]*/**/{glob.escape(stem)}.md")
        return next((str(file.relative_to(self.folder))[:-3] for file in moved), None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock on the notes, so that a run cannot write one that is being deleted."""
        with exclusive_lock(make(self.folder / ".index") / "writing.lock"):
            yield

    def find(self, name: str | None) -> Note:
        """Find a note by its name or a unique prefix; with neither, the latest."""
        names = [card.name for card in self.cards()]
        wanted = (name or "").removesuffix(".md")
        found = [n for n in names if n == wanted] or [
            n for n in names if n.lower().startswith(wanted.lower())
        ]
        if not found:
            cause = (
                f"there is no note {name!r}.{nearest(wanted, names)}"
                if name
                else "the wiki has no notes."
            )
            raise Missing(cause, "`loop wiki list` shows them.")
        require(
            name is None or len(found) == 1,
            f"{name!r} could be {join_truncated(found)}.",
            "Give more of it.",
        )
        return self._note(found[0])

    def search(self, query: str, most: int = 20) -> list[tuple[Card, list[tuple[int, str]]]]:
        """The notes that have all the words, the best first, each with its matching lines."""
        words = escape_invalid_utf8(query).replace("\0", " ").split()[:20]
        require(bool(words), "there is nothing to search for.", "Give a word or two.")
        parts = [part for word in words for part in re.findall(r"[^\W_]+", _folded(word)) or [word]]
        found = []
        for card in self._index().search(words, most):
            lines = enumerate(self._text(card.name).splitlines(), 1)
            hits = [
                (sum(p in low for p in parts), n, line)
                for n, line in lines
                if (low := _folded(line))
            ]
            best = sorted((hit for hit in hits if hit[0]), key=lambda hit: -hit[0])[:MAX_LINES]
            found.append((card, sorted((n, one_line(line, 300)) for _, n, line in best)))
        return found

    def related(self, keys: set[str], but: str) -> dict[str, str]:
        """Notes that share a key, the closest first, each with the reason."""
        found = self._index().sharing(sorted(keys), MAX_RELATED + 1)
        for pair in (key[5:].split("|") for key in keys if key.startswith("link:")):
            found |= {name: found.get(name, []) for name in pair if self._index().keys_of(name)}
        found.pop(but, None)
        closest = sorted(found, key=lambda name: -len(found[name]))[:MAX_RELATED]
        return {name: _reason(found[name]) for name in closest}

    def links_of(self, name: str) -> dict[str, str]:
        return self.related(self._index().keys_of(name), name)

    def delete(self, name: str) -> None:
        require(
            any(card.name == name for card in self.cards()),
            f"there is no note {name!r}.",
            "Give its whole name.",
        )
        with self.writing():
            self.file(name).unlink(missing_ok=True)
        self._opened = None

    def _index(self) -> Index:
        if self._opened is None:
            path = make(self.folder / ".index") / "index.db"
            try:
                self._opened = self._refreshed(Index(path))
            except Unready:
                for file in path.parent.glob("index.db*"):
                    file.unlink(missing_ok=True)
                self._opened = self._refreshed(Index(path))
        return self._opened

    def _refreshed(self, index: Index) -> Index:
        listing = _listing(self.folder)
        digest = zlib.crc32(
            array("q", listing.values()), zlib.crc32(os.fsencode("/".join(listing)))
        )
        if digest != index.digest:
            known = index.stamps()
            now = {
                name[:-3]: str(at)
                for name, at in listing.items()
                if escape_invalid_utf8(name) == name
            }
            stale = (self._indexed(name, at) for name, at in now.items() if known.get(name) != at)
            index.update(known.keys() - now.keys(), stale, digest)
        return index

    def _indexed(self, name: str, stamp: str) -> Indexed:
        note = self._note(name)
        status, date = (one_line(str(note.fields.get(key, ""))) for key in ("status", "date"))
        return Indexed(Card(name, note.title, status, date), stamp, note.text, note.keys)

    def _note(self, name: str) -> Note:
        """A note whose front matter was broken by hand is still a note."""
        text = self._text(name)
        with suppress(ValueError, Refused):
            return Note(name, text, *frontmatter.split(text))
        return Note(name, text, {}, text)

    def _text(self, name: str) -> str:
        data = b""
        if (path := self.file(name)).is_file() and not path.is_symlink():
            with suppress(OSError), path.open("rb") as file:
                data = file.read(MAX_NOTE_BYTES)
        with suppress(ValueError):
            return decode(data)
        return data.decode("cp1252", "replace").replace("\r\n", "\n").replace("\0", "")


def _listing(folder: Path, prefix: str = "") -> dict[str, int]:
    """Each `.md` file, and when it last changed. This is most of what a search costs."""
    place = os.open(folder, os.O_RDONLY)
    try:
        names = os.listdir(place)
        notes = [name for name in names if name[-3:] == ".md"]
        found = {prefix + name: os.lstat(name, dir_fd=place).st_ctime_ns for name in notes}
    except FileNotFoundError:  # one was deleted meanwhile
        return _listing(folder, prefix)
    finally:
        os.close(place)
    for name in (name for name in names if name[-3:] != ".md" and name[0] != "."):
        if (folder / name).is_dir() and not (folder / name).is_symlink():
            found |= _listing(folder / name, f"{prefix}{name}/")
    return found


def _reason(keys: list[str]) -> str:
    files = [key[5:] for key in keys if key.startswith("file:")]
    parts = ["the same goal"] if any(key.startswith("goal:") for key in keys) else []
    return (
        " and ".join([*parts, *([f"also changed {join_truncated(files, 3)}"] if files else [])])
        or "linked"
    )


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c)
    )
