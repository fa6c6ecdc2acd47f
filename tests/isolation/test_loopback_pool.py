"""A loopback is lent again only if the next check could not tell that from a new one."""

import socket

import pytest

from loopwright.process import loopback_pool
from loopwright.process.loopback_pool import borrowed

from support.programs import ambient


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    monkeypatch.setenv("PATH", str(ambient("bwrap").parent))
    monkeypatch.setattr(loopback_pool, "MAX_IDLE", 1000)
    monkeypatch.setattr(loopback_pool, "_idle", idle := {})
    yield
    for loopback, timer in idle.items():
        timer.cancel()
        loopback.close()


def test_one_that_is_in_use_is_not_lent():
    with borrowed(online=False) as first, borrowed(online=False) as second:
        assert second is not first


def test_one_that_comes_back_unused_is_lent_again_and_forwards_no_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with borrowed(online=False) as first:
            first.connect()
            first.forward(*address, both_families=False)
        with borrowed(online=False) as second, second.new_socket(socket.AF_INET) as client:
            assert second is first
            with pytest.raises(ConnectionRefusedError):
                client.connect(address)


def test_one_that_has_had_a_connection_is_not_lent_again():
    with borrowed(online=False) as first:
        first.connect()
        with first.new_socket(socket.AF_INET) as server, first.new_socket(socket.AF_INET) as client:
            server.bind(("127.0.0.1", 0))
            server.listen()
            client.connect(server.getsockname())
    with borrowed(online=False) as second:
        assert second is not first
