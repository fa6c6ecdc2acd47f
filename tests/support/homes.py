"""A whole `LOOP_HOME` and its project, kept as one release left them.

To keep another: PYTHONPATH=tests .venv/bin/python -m support.homes OUT.tar.gz [LOOP]
With "killed" in its name, it holds a run that was killed; with "backlog", a queue.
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

from support.project import LOOP, Project, answering, by_attempt, until

# The archives name this folder, and `unpack` moves them out of it.
TOP = Path("/tmp/loopwright-kept")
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


def keep(archive, loop):
    TOP.mkdir()
    try:
        (TOP / "shop").mkdir()
        env = {"HOME": str(TOP), "LOOP_HOME": f"{TOP}/state", "NOTES": "", "PATH": os.defpath}
        project, ours = Project(TOP / "shop", env), {"program": [loop]}
        project.git("init", "-q", "--template=", "--initial-branch=trunk")
        project.commit({"answer": "0\n"})
        kinds = {"killed": killed, "backlog": backlog, "home": at_a_gate}
        kinds[Path(archive).name.partition("-")[0]](project, ours)
        (TOP / "runs.json").write_text(project.loop("runs", "--json", **ours).expect(0).out)
        with tarfile.open(archive, "w:gz") as tar:
            for name in ("shop", "state", "runs.json"):
                tar.add(TOP / name, name)
    finally:
        shutil.rmtree(TOP)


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
