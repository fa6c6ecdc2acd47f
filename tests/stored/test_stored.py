"""Every store that a release wrote still opens, and says all that it said then."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.app.views import run_json
from loopwright.store.runs import DATABASE, Store


def narrowed(now, then):
    """`now`, without the keys that were added since."""
    if isinstance(then, dict):
        return {key: narrowed(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("*.sql")), ids=lambda p: p.stem)
def test_a_stored_run_reads_as_it_did(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.executescript(dump.read_text())
    store = Store(tmp_path)
    now = json.loads(
        json.dumps([run_json(store.open(name).state, False) for name in store.names()])
    )
    then = json.loads(dump.with_suffix(".json").read_text())
    assert then
    assert narrowed(now, then) == then
