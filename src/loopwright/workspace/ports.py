"""Watch the machine's listeners while a tree's checks run, and tell whose each one is."""

import os
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

from loopwright.core.verdict import Server
from loopwright.formats.text import one_line
from loopwright.process.listeners import Listener, listeners
from loopwright.process.loopback import Loopback
from loopwright.store.home import home

# On a shared loopback a test's server may be up only for a moment.
POLL_SHARED = 0.04
POLL_PRIVATE = 0.2
DNS_PORT = 53
# A look takes longer on a busy machine, and on macOS.
MAX_CPU_SHARE = 0.1
# These serve data and none of the project's code, wherever they were started.
_DATA_SERVERS = re.compile(
    r"postgres|postmaster|pgbouncer|mysqld|mariadbd|mongo[ds]|(redis|valkey|keydb)-server|dragonfly"
    r"|memcached|etcd|cockroach|clickhouse.*|influxd|minio|meilisearch|qdrant|surreal|sqld|temporal"
    r"|nats-server|mosquitto|mailpit|mailhog|ollama|ssh|kubectl|cloud.sql.proxy|docker-proxy"
    r"|com\.docker\..*|rootlessport|rootlesskit|gvproxy|pasta.*|slirp4netns|adb|sccache"
)
_JAVA_DATA_SERVERS = re.compile(r"elasticsearch|opensearch|kafka|cassandra|neo4j|DynamoDBLocal")

Owner = Literal["this tree", "another tree", "the checkout", "unrelated"]


class Sighting(NamedTuple):
    port: int
    program: str
    owner: Owner
    # `loop` chose the port for it, so no check can be looking for that one.
    is_assigned: bool

    @property
    def server(self) -> Server:
        return Server(self.port, one_line(self.program), self.owner == "the checkout")


class PortWatch:
    """With a private loopback, it forwards the listeners that are not the project's."""

    def __init__(
        self,
        tree: Path,
        checkouts: Sequence[Path],
        loopback: Loopback | None,
        allowed: Sequence[int],
        *,
        online: bool,
    ) -> None:
        self._tree = tree
        self._checkouts = checkouts
        self._loopback = loopback
        self._allowed = allowed
        self._online = online
        self._forwarded: set[tuple[str, int]] = set()
        self._seen: set[Sighting] = set()
        self._looking = threading.Lock()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)

    def __enter__(self) -> Self:
        self.look()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def take_sightings(self) -> list[Sighting]:
        """Return the project's listeners that were up at some time since the last call."""
        with self._looking:
            seen = self._seen
            self._seen = set()
        return sorted(seen)

    def take_used_ports(self) -> set[int]:
        """Return the machine's servers that were used since the last call, but for proxies."""
        used = self._loopback.take_used_ports() if self._loopback else set()
        proxies = " ".join(value for name, value in os.environ.items() if "proxy" in name.lower())
        return {port for port in used if port != DNS_PORT and f":{port}" not in proxies}

    def look(self) -> set[Sighting]:
        """Return the project's listeners that are up now."""
        with self._looking:
            now = listeners()
            found = set()
            for listener in now:
                owner = self._owner(listener)
                if listener.port in self._allowed or (owner == "unrelated" and self._online):
                    self._forward(listener, now)
                elif owner != "unrelated":
                    found.add(Sighting(listener.port, listener.program, owner, _assigned(listener)))
            self._seen |= found
            return found

    def _keep_looking(self) -> None:
        usual = pause = POLL_PRIVATE if self._loopback else POLL_SHARED
        while not self._over.wait(pause):
            began = time.thread_time()
            self.look()
            pause = max(usual, (time.thread_time() - began) / MAX_CPU_SHARE)

    def _forward(self, listener: Listener, others: list[Listener]) -> None:
        place = (listener.address, listener.port)
        if self._loopback and place not in self._forwarded:
            self._forwarded.add(place)
            has_ipv4 = any(one.port == listener.port and ":" not in one.address for one in others)
            self._loopback.forward(*place, both_families=not has_ipv4)

    def _owner(self, listener: Listener) -> Owner:
        # A server may have changed its folder since it was started.
        names = [listener.cwd, *(listener.env.get(name, "") for name in ("LOOP_TREE", "PWD"))]
        places = [Path(name) for name in names if name]
        is_ours = "LOOP_MARK" in listener.env or self._tree not in self._checkouts
        if is_ours and any(place.is_relative_to(self._tree) for place in places):
            return "this tree"
        mark = Path(listener.env.get("LOOP_MARK", ""))
        if any(place.is_relative_to(home() / "projects") for place in (*places, mark)):
            return "another tree"
        if _serves_data(listener) or "loopwright.board.server" in listener.argv:
            return "unrelated"
        places += [Path(word.rpartition("=")[2]) for word in listener.argv]
        if any(place.is_relative_to(root) for place in places for root in self._checkouts):
            return "the checkout"
        return "unrelated"


def _serves_data(listener: Listener) -> bool:
    if listener.program == "java":
        return bool(_JAVA_DATA_SERVERS.search(" ".join(listener.argv)))
    return bool(_DATA_SERVERS.fullmatch(listener.program))


def _assigned(listener: Listener) -> bool:
    given = (value for name, value in listener.env.items() if name.startswith("LOOP_PORT"))
    return str(listener.port) in given
