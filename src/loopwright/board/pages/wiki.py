"""The wiki: its notes, a search of them, and a graph of how they are linked."""

import math
import re
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from loopwright.app.note_owner import note_of, run_of
from loopwright.board.links import path_of
from loopwright.board.pages.address import Number, Paged, link
from loopwright.board.run_cache import RunCache
from loopwright.memory.wiki import Wiki

NODES, WIDTH, HEIGHT = 18, 760, 400


class Asked(msgspec.Struct, frozen=True, omit_defaults=True):
    note: str = ""
    # In place of `note`: the note of this run, whatever its name.
    run: str = ""
    q: str = ""
    page: Number = 1


class Node(NamedTuple):
    name: str
    x: int
    y: int


class WikiPage:
    size = WIDTH, HEIGHT

    def __init__(
        self, wiki: Wiki, project: str, machine: RunCache, asked: Asked, person: bool
    ) -> None:
        self.project = project
        self.asked = asked
        self.person = person
        self.path = f"/wiki/{project}"
        cards = wiki.cards()
        self.total = len(cards)
        found = wiki.search(asked.q, 100) if asked.q.strip() else [(card, []) for card in cards]
        self.paged = Paged(found, asked.page, 100)
        self._names = {card.name for card in cards}
        store = machine.store(project)
        name = asked.note
        if not name and asked.run in store.names():
            name = note_of(wiki, store.open(asked.run)) or ""
        self.note = note = wiki.find(name) if name in self._names else None
        self.related = wiki.links_of(note.name) if note else {}
        log = run_of(wiki, store, note) if note else None
        self.run_path = path_of(project, log.state.name) if log else ""
        # Each log's path, and the number of the event that began it.
        self._logs: dict[str, int] = {}
        if log:
            with machine.with_history(project, log.state.name) as (_, history):
                self._logs = {span.source.log: span.seq for span in history.spans if span.source}
        ring = list(self.related) if note else [card.name for card, _ in self.paged.items[:NODES]]
        self.nodes = {name: _on_the_ring(name, n / len(ring)) for n, name in enumerate(ring)}
        if note:
            self.nodes[note.name] = Node(note.name, WIDTH // 2, HEIGHT // 2)
        pairs = ((a, b) for a in self.nodes for b in wiki.links_of(a) if b in self.nodes)
        self.edges = [
            (self.nodes[a], self.nodes[b]) for a, b in sorted({(min(p), max(p)) for p in pairs})
        ]

    @property
    def body(self) -> str:
        """The note below its title, with the notes that are related to it now."""
        assert self.note
        return re.sub(r"\A\s*# .*", "", self.note.with_related(self.related).body)

    def link(self, **changes: object) -> str:
        if "note" in changes:
            changes["run"] = ""
        return link(self.path, self.asked, **changes)

    def address_of(self, target: str) -> str | None:
        """Return where the board shows what the note links to. See `linked_markdown`."""
        assert self.note
        path = unquote(target)
        if found := re.fullmatch(r"(?:\.\./)+runs/([^/]+)/logs/(.*)", path):
            return self._log_address(found[2]) if found[1] == self.note.run_name else ""
        name = path.removesuffix(".md")
        if name in self._names:
            return self.link(note=name)
        moved = sorted(other for other in self._names if other.endswith(f"/{name}"))
        return self.link(note=moved[0]) if moved else None

    def _log_address(self, path: str) -> str:
        if not path:
            return f"{self.run_path}?drawer=run" if self.run_path else ""
        if path in self._logs:
            return f"{self.run_path}/log/{self._logs[path]}?whole=1"
        return ""


def _on_the_ring(name: str, share: float) -> Node:
    angle = 2 * math.pi * share + 0.2
    return Node(
        name, round(WIDTH / 2 + 190 * math.cos(angle)), round(HEIGHT / 2 + 175 * math.sin(angle))
    )
