import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.fold import fold
from loopwright.core.outside.events import PieceExamined, VerdictAdded
from loopwright.core.settings import Settings
from loopwright.core.verdict import Verdict, Work
from loopwright.errors import Refused, Unready
from loopwright.store import checkpoint, database, runs
from loopwright.store.runs import DATABASE, Store

PLAN = p.Plan("goal", p.Sections(p.Criteria((p.Criterion("tests", "true"),))))


@pytest.fixture
def log(tmp_path):
    events = [e.RunCreated("run", "/checkout", "loop/run", "base"), e.PlanProposed(1, PLAN)]
    return Store(tmp_path).create("run", [("user", event) for event in events])


def test_a_batch_with_one_refused_event_writes_nothing(log, tmp_path):
    with pytest.raises(Refused, match="not ratified"):
        log.append(e.NoteAdded("fine"), e.AttemptStarted("main", 1, "agent"), origin="user")
    assert log.state == Store(tmp_path).open("run").state
    assert log.state.notes == ()


def test_writers_on_their_own_connections_lose_nothing(log, tmp_path):
    def write(_):
        ours = Store(tmp_path).open("run")
        for _ in range(25):
            ours.append(e.BudgetSpent(1))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(8)))
    assert log.refresh().spent.tokens == 200
    assert [entry.seq for entry in log.entries()] == list(range(1, 203))


def test_an_agents_steps_wait_for_the_next_write_and_keep_their_order(log, monkeypatch):
    monkeypatch.setattr(runs, "STEPS_EVERY", 1000)
    log.append(e.PlanRatified(1), origin="user")
    begun = log.append(e.AttemptStarted("main", 1, "agent")).cursor
    heard = []
    log.listeners.append(lambda run, entry: heard.append((run.cursor, entry)))
    steps = [e.AgentStatus("agent", text, "main") for text in ("first", "second", "third")]
    for step in steps:
        log.add_step(step)
    assert [entry.event for entry in log.entries(begun)] == steps[:1]

    log.append(e.BudgetSpent(1))
    assert [entry.event for entry in log.entries(begun)] == [*steps, e.BudgetSpent(1)]
    assert heard == [(entry.seq, entry) for entry in log.entries(begun)]


def test_a_step_that_comes_too_late_is_dropped_and_holds_up_nothing(log):
    before = log.state.cursor
    log.add_step(e.AgentStatus("agent", "of no attempt", "main"))
    assert log.append(e.BudgetSpent(1)).cursor == before + 1


def test_a_migration_runs_once_and_keeps_the_runs(log, tmp_path, monkeypatch):
    later = [*database.MIGRATIONS, ("ALTER TABLE runs ADD COLUMN extra TEXT",)]
    monkeypatch.setattr(database, "MIGRATIONS", later)
    Store(tmp_path)
    assert Store(tmp_path).open("run").state == log.state


def test_a_migration_that_fails_changes_nothing(log, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, ("DELETE FROM runs", "oops")])
        with pytest.raises(Unready):
            Store(tmp_path)
    assert Store(tmp_path).open("run").state == log.state


def test_a_store_from_a_later_release_is_refused(log, tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(Unready, match="newer Loopwright"):
        Store(tmp_path)


def test_a_damaged_store_is_explained(tmp_path):
    (tmp_path / DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(Unready, match="cannot use the store"):
        Store(tmp_path)


def test_the_time_after_a_kill_is_not_charged(log, monkeypatch):
    log.append(e.PlanRatified(1), origin="user")
    work = Work("commit", "tree", "base")
    for now, event in [
        (100, e.RunResumed()),
        (110, e.AttemptStarted("main", 1, "agent")),
        (9000, e.AttemptFinished("main", 1, work, "interrupted")),
        (9001, e.RunResumed()),
        (9006, e.RunPaused()),
    ]:
        monkeypatch.setattr("time.time", lambda now=now: float(now))
        log.append(event)
    assert log.state.elapsed(99999) == 15


@pytest.mark.parametrize("harm", ["none", "torn", "of another log", "by other code"])
def test_a_checkpoint_changes_nothing_but_how_much_is_read(log, tmp_path, monkeypatch, harm):
    log.append(*[e.BudgetSpent(1)] * checkpoint.EVERY)
    log.append(e.BudgetSpent(1))
    saved, file = checkpoint.load(log.folder), log.folder / checkpoint.FILE
    assert saved.spent.tokens == checkpoint.EVERY
    if harm == "torn":
        file.write_bytes(file.read_bytes().replace(b"goal", b"foal"))
    elif harm == "of another log":
        checkpoint.save(log.folder, replace(saved, updated_at=1, passed=True))
    elif harm == "by other code":
        monkeypatch.setattr(checkpoint, "_core", lambda: 1)
    folded = []
    monkeypatch.setattr(runs, "fold", lambda run, entry: folded.append(entry) or fold(run, entry))
    assert Store(tmp_path).open("run").state == log.state
    assert len(folded) == (1 if harm == "none" else log.state.cursor)


@pytest.mark.parametrize("outside", [False, True])
def test_no_agent_writes_what_only_a_person_or_loop_may(tmp_path, outside):
    created = e.RunCreated("run", "/checkout", "b", "base", Settings(outside=outside))
    log = Store(tmp_path).create("run", [("loop", created), ("loop", e.PlanProposed(1, PLAN))])
    with pytest.raises(Refused, match="only a person"):
        log.append(e.PlanRatified(1), origin="agent")
    log.append(e.PlanRatified(1), origin="user")
    verdict = Verdict("tests", "pass", "c", "t", 1)
    for event in (
        e.NoteAdded("x"),
        e.VerdictGiven("", verdict),
        PieceExamined("main", 1, Work("c", "t", "base"), (verdict,)),
        e.GateRaised("g", "weakening", "", "", ("a-finding",)),
        e.RunResumed(),
    ):
        with pytest.raises(Refused):
            log.append(event, origin="agent")
    claim = (e.AttemptStarted("main", 1, "x"), VerdictAdded("main", 1, "x", {"tests": "pass"}))
    with pytest.raises(Refused):
        log.append(*claim, e.PiecePassed("main"), origin="agent")
