"""Every store that a release wrote still opens, and says all that it said then."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.store.runs import DATABASE, Store
from loopwright.views.json import run_json

from support import homes
from support.project import FIX


def narrowed(now, then):
    """`now`, without the keys that were added since."""
    if isinstance(then, dict):
        return {key: narrowed(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def each(pattern):
    found = sorted(Path(__file__).with_name("stored").glob(pattern))
    assert found
    return [pytest.param(file, id=file.name) for file in found]


@pytest.mark.parametrize("dump", each("*.sql"))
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


@pytest.mark.parametrize("archive", each("home-*.tar.gz"))
def test_a_stored_home_opens_and_its_run_goes_on_from_its_gate(folder, archive):
    project, then = folder, homes.unpack(archive, folder.root.parent)
    assert [run["status"] for run in then] == ["waiting", "passed"]
    assert narrowed(project.loop("runs", "--json").expect(0).json, then) == then
    assert "attempt 1" in project.loop("logs").expect(0).out
    assert "+42" in project.loop("diff", "fix-it").expect(0).out
    assert "Write both files" in project.loop("report").expect(0).out
    assert "Count the lines." in project.loop("lessons").expect(0).out
    assert "gated" in project.loop("wiki", "search", "both", "files").expect(0).out
    rails = list(project.root.parent.glob("state/projects/*/rails/*.md"))
    assert len(project.loop("rails", "list", "--json").expect(0).json) == len(rails)

    project.loop("resume").expect(6)
    project.person("resolve", "g1", "continue").expect(0)
    run = project.loop("resume", "--json").expect(0).json
    assert (run["verified"], run["spent"]["tokens"]) == (True, 3000)
    assert project.git("show", "loop/gated:two").splitlines() == ["attempt 1", "attempt 2"]
    assert project.files("loop/gated") == ["answer", "by-hand", "one", "two"]
    [prompt] = project.root.parent.glob("state/*/*/runs/gated/logs/two-2/prompt.md")
    assert "Keep the first line." in prompt.read_text()
    project.loop("apply", "fix-it").expect(0)
    assert project.read("answer") == "42\n"


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("archive", each("killed-*.tar.gz"))
def test_a_run_that_a_release_left_interrupted_goes_on_in_its_worktree(folder, archive):
    project, [then] = folder, homes.unpack(archive, folder.root.parent)
    assert (then["status"], len(project.worktrees())) == ("interrupted", 2)
    project.write({"diary": "private"})
    project.git("stash", "-u")
    sandbox = ("--sandbox", project.env["LOOP_SANDBOX"])
    run = project.loop("resume", "--json", *sandbox).expect(0)
    assert [attempt["ending"] for attempt in run.attempts] == ["done", "interrupted", "done"]
    assert project.files(run.json["head"]) == ["answer", "partial"]
    assert (project.worktrees(), len(project.git("stash", "list").splitlines())) == ([], 1)


@pytest.mark.parametrize("newer", ["schema", "event"])
def test_a_store_from_a_newer_version_is_refused_unharmed(folder, newer):
    project, top = folder, folder.root.parent
    homes.unpack(each("home-*.tar.gz")[-1].values[0], top)
    [file] = top.glob(f"state/projects/*/{DATABASE}")
    with closing(sqlite3.connect(file)) as store, store:
        if newer == "schema":
            store.execute("PRAGMA user_version = 1000")
        else:
            entry = b'{"seq": 1000, "at": 0, "origin": "loop", "event": {"type": "not.invented"}}'
            store.execute("INSERT INTO events SELECT max(id), 1000, ? FROM runs", [entry])

    def everything():
        kept = (f for f in file.parent.rglob("*") if f.is_file() and f.suffix != ".lock")
        sqlites = (".db-wal", ".db-shm")
        return {f: f.read_bytes() for f in kept if f.suffix not in sqlites}, project.git("show-ref")

    before = everything()
    commands = ["status", "resume", "recover --apply", "clean --abandon", "runs delete gated"]
    for command in commands:
        assert "newer Loopwright" in project.loop(*command.split()).expect(7).err
    assert "newer Loopwright" in project.person("resolve", "g1", "stop").expect(7).err
    if newer == "schema":
        assert "newer Loopwright" in project.run(FIX).expect(7).err
    assert everything() == before


@pytest.mark.parametrize("archive", each("backlog-*.tar.gz"))
def test_a_stored_queue_opens_and_goes_on_with_its_race_for_a_number(folder, archive):
    project, then = folder, homes.unpack(archive, folder.root.parent)
    assert narrowed(project.loop("runs", "--json").expect(0).json, then) == then
    project.person("resolve", "g1", "continue", "--run", "raise-it").expect(0)
    project.loop("queue", "run").expect(0)
    assert project.git("show", "loop/sign-it:answer") == "22"
    assert "signed" in project.files("loop/sign-it")
