"""Pass what arrives at an address of a private loopback on to that address of the machine."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

CHUNK = 1 << 16
REPLY_PATIENCE = 10


class Relay:
    def __init__(self) -> None:
        # Each with the thread that serves it, and then closes it.
        self._open: dict[socket.socket, threading.Thread] = {}
        self._closed = False
        # The ports to which a connection was passed on.
        self.used_ports: set[int] = set()

    def connections(self, listener: socket.socket) -> None:
        self._serve(self._accept, listener)

    def datagrams(self, receiver: socket.socket) -> None:
        """Pass datagrams on to the machine's loopback.

        Each gets at most one reply, as a question to a name server does.
        """
        self._serve(self._receive, receiver)

    def close(self) -> None:
        self._closed = True
        for end in list(self._open):
            with suppress(OSError):  # this wakes the thread that waits on it
                end.shutdown(socket.SHUT_RDWR)

    def wait(self) -> None:
        """Return once `close` has freed every port."""
        for thread in list(self._open.values()):
            thread.join()

    def _serve(self, work: Callable[[socket.socket], None], end: socket.socket) -> None:
        def run() -> None:
            with end, suppress(OSError):
                work(end)
            del self._open[end]

        self._open[end] = thread = threading.Thread(target=run, daemon=True)
        thread.start()

    def _accept(self, listener: socket.socket) -> None:
        while not self._closed:
            connection = listener.accept()[0]
            self.used_ports.add(listener.getsockname()[1])
            self._serve(_connect, connection)

    def _receive(self, receiver: socket.socket) -> None:
        while not self._closed:
            question, asker = receiver.recvfrom(CHUNK)
            if asker:
                threading.Thread(target=_ask, args=(receiver, question, asker), daemon=True).start()


def _connect(inner: socket.socket) -> None:
    with socket.create_connection(inner.getsockname()[:2]) as outer:
        replies = threading.Thread(target=_copy, args=(outer, inner), daemon=True)
        replies.start()
        _copy(inner, outer)
        replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    ending = socket.SHUT_RDWR
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(CHUNK):
            target.sendall(chunk)
        ending = socket.SHUT_WR  # a client may close its half, and still wait for the reply
    with suppress(OSError):
        target.shutdown(ending)


def _ask(receiver: socket.socket, question: bytes, asker: tuple[str, int]) -> None:
    with suppress(OSError), socket.socket(receiver.family, socket.SOCK_DGRAM) as outer:
        outer.settimeout(REPLY_PATIENCE)
        outer.connect(receiver.getsockname())
        outer.send(question)
        receiver.sendto(outer.recv(CHUNK), asker)
