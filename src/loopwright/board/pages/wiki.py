"""The wiki: its notes, a search of them, and a graph of how they are linked."""

import math
from typing import NamedTuple

import msgspec

from loopwright.board.links import path_of
from loopwright.board.pages.address import Number, Paged, link
from loopwright.memory.wiki import Wiki

NODES, WIDTH, HEIGHT = 18, 760, 400


class Asked(msgspec.Struct, frozen=True, omit_defaults=True):
    note: str = ""
    q: str = ""
    page: Number = 1


class Node(NamedTuple):
    name: str
    x: int
    y: int


class WikiPage:
    size = WIDTH, HEIGHT

    def __init__(
        self, wiki: Wiki, project: str, runs: list[str], asked: Asked, person: bool
    ) -> None:
        self.project = project
        self.asked = asked
        self.person = person
        self.path = f"/wiki/{project}"
        cards = wiki.cards()
        self.total = len(cards)
        found = wiki.search(asked.q, 100) if asked.q.strip() else [(card, []) for card in cards]
        self.paged = Paged(found, asked.page, 100)
        exists = any(card.name == asked.note for card in cards)
        self.note = note = wiki.find(asked.note) if exists else None
        run = str(note.fields.get("run")) if note else ""
        self.run_path = path_of(project, run) if run in runs else ""
        self.related = wiki.links_of(note.name) if note else {}
        ring = list(self.related) if note else [card.name for card, _ in self.paged.items[:NODES]]
        self.nodes = {name: _on_the_ring(name, n / len(ring)) for n, name in enumerate(ring)}
        if note:
            self.nodes[note.name] = Node(note.name, WIDTH // 2, HEIGHT // 2)
        pairs = ((a, b) for a in self.nodes for b in wiki.links_of(a) if b in self.nodes)
        self.edges = [
            (self.nodes[a], self.nodes[b]) for a, b in sorted({(min(p), max(p)) for p in pairs})
        ]

    def link(self, **changes: object) -> str:
        return link(self.path, self.asked, **changes)


def _on_the_ring(name: str, share: float) -> Node:
    angle = 2 * math.pi * share + 0.2
    return Node(
        name, round(WIDTH / 2 + 190 * math.cos(angle)), round(HEIGHT / 2 + 175 * math.sin(angle))
    )
