"""A whole `LOOP_HOME` and its project, kept as one release left them.

To keep another: PYTHONPATH=tests .venv/bin/python -m support.homes OUT.tar.gz [LOOP]
With "killed" in its name, it holds a run that was killed; with "backlog", a queue; with
"features", a run for each of `FEATURES`; with "spared", runs that left out work.
"""

import json
import os
import shutil
import sqlite3
import sys
import tarfile
import zlib
from contextlib import closing
from pathlib import Path

from support.forges import Job, Said, forge_for
from support.merging import with_an_identity
from support.programs import ROOT
from support.project import CHECK, FIX, HANG, LOOP, Project, answering, by_attempt, until
from support.slow_suite import after_the_bases_tests
from support.team import plan

# The archives name this folder, and `unpack` moves them out of it.
TOP = Path("/tmp/loopwright-kept")
KEPT = ("shop", "state", "runs.json")
PLAN = {
    "goal": "Write both files",
    "sections": {
        "criteria": [
            {"id": "one", "command": "test -s one"},
            {"id": "two", "command": "wc -l < two; test $(wc -l < two) -eq 2"},
            {"id": "unseen", "command": "test ! -e forbidden", "hidden": True},
        ],
        "budget": {"maxAttemptsPerPiece": 1},
        "pieces": [
            {"pieceId": "one", "criteria": ["one"]},
            {"pieceId": "two", "deps": ["one"]},
        ],
    },
}
BUILDER = 'echo "attempt $LOOP_ATTEMPT" | tee -a $LOOP_PIECE; ' + answering(
    lesson="Count the lines.", usage={"tokens": 1000, "costUsd": 0.25}
)

QUIET_UNITTEST = "python3 -B -m unittest > /dev/null 2>&1"
SLOW_UNITTESTS = {
    "test_answer.py": """import pathlib, time, unittest

class Tests(unittest.TestCase):
    def test_answer(self):
        self.assertEqual(pathlib.Path("answer").read_text(), "42\\n")

    def test_slow(self):
        time.sleep(3.1)
"""
}


def at_a_gate(project, ours):
    """A run that passed, and one at a gate with a piece landed and a person's edit unsaved."""
    project.run("echo 42 > answer", **ours).expect(0)
    (TOP / "plan.json").write_text(json.dumps(PLAN))
    flags = ("--plan", "../plan.json", "--name", "gated", "--agent-cmd", BUILDER, "--yes")
    project.loop(*flags, **ours).expect(6)
    project.person("note", "Keep the first line.", **ours).expect(0)
    project.loop("rails", "propose", stdin=b"---\nid: short\n---\nWrite little.\n", **ours)
    project.person("rails", "ratify", "short", **ours)
    (project.worktree() / "by-hand").write_text("a person's edit\n")


def killed(project, ours):
    """A run killed in its second attempt, with work in its worktree that no snapshot holds."""
    stash = "git -c user.name=Tester -c user.email=tester@example.com stash"
    agent = by_attempt(
        "echo 1 > answer",
        "echo unsaved > partial; sleep 1000",
        f"{stash}; {stash} pop; echo 42 > answer",
    )
    running = project.spawn(*project.run_args(agent), **ours)
    until(lambda: list(TOP.glob("state/**/piece-main/partial")))
    running.kill()
    until(lambda: not project.strays())


def backlog(project, ours):
    """A ticket whose racers have left a number short of its target, and one that comes after it."""
    agent = "echo $((LOOP_ATTEMPT * 10 + LOOP_CANDIDATE)) > answer"
    number = ("--maximize", "cat answer", "--target", "20", "--race", "2", "--attempts", "1")
    first = ("Raise it", "--agent-cmd", agent, "--check", "true", *number)
    second = ("Sign it", "--agent-cmd", "touch signed", "--check", "test -e signed")
    project.loop("queue", "add", *first, **ours).expect(0)
    project.loop("queue", "add", *second, "--after", "raise-it", **ours).expect(0)
    project.loop("queue", "run", **ours).expect(6)


def watched(project, ours):
    """A pull request that took in a commit from the base, and went green after one round."""
    project.run(f"{FIX}; echo $LOOP_PIECE >> log", "--name", "watched", **ours).expect(0)
    with forge_for(project, "github") as forge:
        forge.ci = lambda commit: [Job("unit", "", "passed")]
        forge.comments.append(Said("Rename it."))
        project.loop("pr", "watched", **ours).expect(0)
        project.commit({"theirs": "1\n"})
        project.git("push", "-q", "origin", "trunk")
        project.loop("pr", "watched", "--watch", **ours).expect(0)
    project.git("remote", "remove", "origin")


def followed_up(project, ours):
    """A run that was merged, and then given one more change."""
    adding = "echo 1 > $LOOP_PIECE.txt"
    project.run(adding, "--name", "merged", check="test -e main.txt", **ours).expect(0)
    project.loop("merge", "merged", **ours).expect(0)
    project.person("also", "More", "--check", "test -e also-2.txt", **ours).expect(0)


def stacked(project, ours):
    """A change to a test that waits for approval, with a piece built on it."""
    test = "def test_tea():\n    assert price() == {}\n"
    project.commit({"test_tea.py": test.format(1)})
    change = f"printf '{test.format(2)}' > test_tea.py; {answering(testChanges='It is 2 now.')}"
    data = plan("under", {"pieceId": "over", "deps": ["under"]})
    (TOP / "plan.json").write_text(json.dumps(data))
    agent = f"touch $LOOP_PIECE; if test $LOOP_PIECE = under; then {change}; fi"
    flags = ("--plan", "../plan.json", "--name", "stacked", "--agent-cmd", agent, "--yes")
    project.loop(*flags, **ours).expect(6)


def measured(project, ours):
    """A number that gained, lost, and ended with its best."""
    agent = "echo $((40 - LOOP_ATTEMPT * 10)) > answer"
    flags = ("--name", "measured", "--maximize", "cat answer", "--attempts", "2")
    project.run(agent, *flags, check="true", **ours).expect(0)


def taken_over(project, ours):
    """A run with a service, which a person has handed back once and holds again, with edits."""
    service = f'{{ command = "echo 1 > up; exec {HANG}", ready = "test -e up" }}'
    project.commit({"loop.toml": f"[services]\ndb = {service}\n"})
    flags = ("--name", "held", "--attempts", "1", "--yes")
    project.run("echo 1 > answer", *flags, check=f"test -e up && {CHECK}", **ours).expect(6)
    for answer in ("41", "42"):
        tree = project.person("takeover", "--json", **ours).expect(0).json["worktree"]
        Path(tree, "answer").write_text(f"{answer}\n")
        if answer != "42":
            terminal = project.terminal("handback", **ours)
            terminal.reply("or later?", "later")
            assert terminal.end() == 6


FEATURES = (watched, followed_up, stacked, measured, taken_over)


def features(project, ours):
    (TOP / "bin").mkdir()
    project.env["PATH"] = f"{TOP}/bin:{os.defpath}"
    with_an_identity(project)
    for feature in FEATURES:
        feature(project, ours)


def spared(project, ours):
    """A run with a kept pass for its baseline, and one at a gate after a part of a slow check."""
    project.commit({"loop.toml": 'setup = "echo 1 > built"\n', ".gitignore": "built\n"})
    for name in ("first", "second"):
        project.run(FIX, "--name", name, "--yes", check="test -s answer", **ours).expect(0)
    project.commit(SLOW_UNITTESTS)
    # Its output is left out, as a traceback would name this machine's folders.
    flags = ("--name", "slow", "--attempts", "3")
    agent = after_the_bases_tests(by_attempt("echo 1 > answer", "echo 1 > more", FIX))
    project.run(agent, *flags, check=QUIET_UNITTEST, **ours).expect(6)


def keep(archive, loop):
    TOP.mkdir()
    try:
        (TOP / "shop").mkdir()
        env = {"HOME": str(TOP), "LOOP_HOME": f"{TOP}/state", "NOTES": "", "PATH": os.defpath}
        project, ours = Project(TOP / "shop", env), {"program": [loop]}
        project.git("init", "-q", "--template=", "--initial-branch=trunk")
        project.commit({"answer": "0\n"})
        kinds = {"killed": killed, "backlog": backlog, "home": at_a_gate, "features": features}
        kinds["spared"] = spared
        kinds[Path(archive).name.partition("-")[0]](project, ours)
        (TOP / "runs.json").write_text(project.loop("runs", "--json", **ours).expect(0).out)
        _refuse_paths(ROOT, sys.prefix, Path(loop).parent, Path.home())
        with tarfile.open(archive, "w:gz") as tar:
            for name in KEPT:
                tar.add(TOP / name, name)
    finally:
        shutil.rmtree(TOP)


def _refuse_paths(*folders):
    """No folder of the machine that makes an archive may be named in it."""
    for file in (file for file in TOP.rglob("*") if file.relative_to(TOP).parts[0] in KEPT):
        if file.is_symlink() or file.is_file():
            data = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
            assert not any(os.fsencode(f"{folder}/") in data for folder in folders), file


def unpack(archive, top):
    """Returns what `loop runs --json` printed then."""
    with tarfile.open(archive) as tar:
        tar.extractall(top, filter="tar")
    old, new = _key(TOP), _key(top)
    (top / "state/projects" / old).rename(top / "state/projects" / new)

    def moved(data):
        if isinstance(data, bytes):
            return moved(data.decode("latin-1")).encode("latin-1")
        is_text = isinstance(data, str)
        return data.replace(str(TOP), str(top)).replace(old, new) if is_text else data

    for file in [file for file in top.rglob("*") if file.is_file() and not file.is_symlink()]:
        if file.suffix == ".db":
            _rewrite(file, moved)
        elif file.exists() and b"\0" not in (data := file.read_bytes()) and moved(data) != data:
            file.write_bytes(moved(data))
    return json.loads((top / "runs.json").read_text())


def _rewrite(file, moved):
    columns = {"events": ["entry"], "lessons": ["project", "origin"], "noted": ["project"]}
    columns["tickets"] = ["recipe"]
    with closing(sqlite3.connect(file)) as store, store:
        store.create_function("moved", 1, moved)
        for (table,) in store.execute("SELECT name FROM sqlite_master").fetchall():
            for column in columns.get(table, ()):
                store.execute(f"UPDATE {table} SET {column} = moved({column})")


def _key(top):
    """Spelt out again, since a release that named this folder otherwise would lose every run."""
    path = os.fsencode(top / "shop/.git")
    return f"shop-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"


if __name__ == "__main__":
    keep(sys.argv[1], [*sys.argv, LOOP][2])
