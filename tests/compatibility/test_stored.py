"""Every store that a release wrote still opens, and says all that it said then."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.store import database, lessons
from loopwright.store.runs import DATABASE, Store
from loopwright.views.json import run_json

from support import homes
from support.forges import Job, Said, forge_for
from support.programs import base_python
from support.project import FIX
from support.slow_suite import partial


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
    slow = {"home-2-release.tar.gz": [pytest.mark.slow]}
    return [pytest.param(file, id=file.name, marks=slow.get(file.name, ())) for file in found]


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


def goes_on_with_its_pull_request(project):
    with forge_for(project, "github") as forge:
        forge.pulls.append({"head": "loop/watched"})
        forge.git("update-ref", "refs/heads/trunk", project.state("watched")["base"])
        forge.ci = lambda commit: [Job("unit", "", "passed")]
        forge.comments += [Said("Rename it."), Said("Sort it.")]
        run = project.loop("pr", "watched", "--watch", "--json").expect(0).json
        assert (len(forge.pulls), forge.head("loop/watched")) == (1, run["head"])
    assert (run["watched"]["outcome"], run["watched"]["rounds"]) == ("green", 2)
    brief = run["pieces"][-1]["brief"]
    assert ("Sort it." in brief, "Rename it." in brief) == (True, False)


def merges_its_follow_up(project):
    project.loop("merge", "merged").expect(0)
    assert project.read("also-2.txt") == "1\n"


def lands_its_stack_once_approved(project):
    assert "over" not in project.files(project.loop("resume", "stacked", "--json").json["head"])
    project.person("resolve", "g1", "approve", "--run", "stacked").expect(0)
    run = project.loop("resume", "stacked", "--json").expect(0).json
    assert {"under", "over"} <= set(project.files(run["head"]))
    assert [len(piece["attempts"]) for piece in run["pieces"]] == [1, 1]


def applies_its_best_number(project):
    project.loop("apply", "measured").expect(0)
    assert project.read("answer") == "30\n"


def takes_the_persons_edits_back(project):
    run = project.person("handback", "--run", "held", "--json").expect(0).json
    assert project.git("diff", "--name-only", run["base"], run["head"]) == "answer"
    assert (project.show(run, "answer"), project.strays()) == ("42", [])


@pytest.mark.slow
@pytest.mark.parametrize("archive", each("features-*.tar.gz"))
def test_a_stored_home_with_a_run_of_each_feature_opens_and_each_goes_on(folder, archive):
    project, then = folder, homes.unpack(archive, folder.root.parent)
    assert narrowed(project.loop("runs", "--json").expect(0).json, then) == then
    takes_the_persons_edits_back(project)
    lands_its_stack_once_approved(project)
    merges_its_follow_up(project)
    applies_its_best_number(project)
    goes_on_with_its_pull_request(project)


@pytest.mark.slow
@pytest.mark.parametrize("archive", each("spared-*.tar.gz"))
def test_a_stored_home_with_partial_and_kept_verdicts_opens_and_goes_on(folder, archive):
    project, then = folder, homes.unpack(archive, folder.root.parent)
    project.offer("python3", base_python())
    assert narrowed(project.loop("runs", "--json").expect(0).json, then) == then
    assert project.state("second")["baseline"][0]["reusedFrom"] == "first"
    project.person("resolve", "g1", "continue").expect(0)
    assert partial(project.loop("resume", "--json").expect(0)) == [True, False, False]


def test_the_stored_homes_have_every_schema_and_each_features_events(tmp_path):
    schemas, events = set(), set()
    for archive in each("*.tar.gz"):
        with tarfile.open(archive.values[0]) as tar:
            stores = [member for member in tar if ".db" in member.name]
            tar.extractall(top := tmp_path / archive.id, stores, filter="tar")
        for file in top.rglob("*.db"):
            with closing(sqlite3.connect(file)) as store:
                schemas.add((file.name, *store.execute("PRAGMA user_version").fetchone()))
                if file.name == DATABASE:
                    rows = store.execute("SELECT entry FROM events")
                    events |= {json.loads(entry)["event"]["type"] for (entry,) in rows}
    for name, module in ((DATABASE, database), (lessons.Lessons.FILE, lessons)):
        assert {(name, n) for n, _ in enumerate(module.MIGRATIONS, 1)} <= schemas
    assert events >= {
        *("race.decided", "work.discarded", "best.taken", "piece.stacked", "service.started"),
        *("piece.taken-over", "piece.handed-back", "base.moved", "run.reopened", "run.merged"),
        *("run.published", "commits.arrived", "watch.ended", "check.widened", "setup.copied"),
    }
