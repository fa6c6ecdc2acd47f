"""The plain exclusive lock."""

import fcntl

import pytest

from loopwright.store.locks import exclusive_lock


def test_the_lock_excludes_an_older_loop_that_calls_flock_itself(tmp_path):
    path = tmp_path / "naming.lock"
    with path.open("ab") as older:
        with exclusive_lock(path), pytest.raises(BlockingIOError):
            fcntl.flock(older, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(older, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert path.exists()
