"""A refused command writes nothing, and the terminal and the board refuse the same things."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.board.words import page_words

from support.commands import every_context
from support.project import CHECK, FIX, by_attempt, until
from support.team import plan, saved

pytestmark = pytest.mark.slow
AGENT = ("--agent-cmd", FIX)
DAILY = ("--schedule", "07:30", "--scheduler", "none")
# By command: calls that are refused late, after some of what they ask has been found in order.
REFUSALS = {
    "run": [("fix it", *AGENT, "--check", CHECK, "--name", "passed")],
    "resume": [
        ("passed", "--findings", "more", "--agent", "nosuch"),
        ("passed", "--findings", "more", "--workers", "127.0.0.1:1"),
        ("gated", "--sandbox", "off", "--agent", "nosuch"),
        ("gated", "--sandbox", "off", "--findings", "more"),
    ],
    "ratify": [
        ("proposed", "--drop", "a", "--plan", "nosuch.json"),
        ("proposed", "--drop", "a", "--known", "b"),
        ("passed",),
        ("gated", "--keep"),
    ],
    "decline": [("gated", "--why", "no")],
    "resolve": [
        ("g1", "adjust", "--attempts", "1", "--note", "a hint", "--run", "gated"),
        ("g1", "continue", "--attempts", "99", "--note", "a hint", "--run", "gated"),
    ],
    "note": [("hello", "--run", "gated", "--criterion", "nosuch")],
    "also": [(" ", "--run", "passed"), ("more", "--run", "proposed"), ("more", "--check", " ")],
    "takeover": [("--run", "proposed", "--piece", "a"), ("--run", "passed", "--piece", "nosuch")],
    "handback": [("--run", "gated"), ("--run", "passed")],
    "stop": [("nosuch",)],
    "recover": [("nosuch", "--apply")],
    "clean": [("passed",), ("gated",)],
    "runs delete": [("passed",)],
    "apply": [("gated",)],
    "merge": [("gated",), ("passed", "-m", " ")],
    "pr": [("passed",)],
    "preview": [("passed",)],
    "archive": [("nosuch",)],
    "init": [("--user",)],
    "piece add": [("more", "--dep", "nosuch", "--run", "gated")],
    "piece start": [("main", "--run", "gated")],
    "piece adopt": [("more", "side", "--run", "passed"), ("more", "side", "--run", "proposed")],
    "piece scope": [("main", "../out", "--run", "gated")],
    "piece cancel": [("main", "--run", "passed")],
    "piece skip": [("main", "--run", "passed")],
    "piece choose": [("main", "1", "--run", "passed")],
    "up": [("--loop", "Not A Name")],
    "plan": [("--loop", "gated")],
    "push": [("--loop", "gated")],
    "automation add": [("nightly", *DAILY, "--prompt", "look", "--agent", "nosuch")],
    "automation approve": [("nosuch",)],
    "automation run": [("nosuch",)],
    "automation remove": [("nosuch",)],
    "queue add": [
        ("more", *AGENT, "--check", CHECK, "--name", "passed"),
        ("more", *AGENT, "--check", CHECK, "--after", "nosuch"),
    ],
    "queue run": [("--pr",)],
    "queue remove": [("ticket", "nosuch")],
    "rails propose": [()],
    "rails ratify": [("nosuch",)],
    "rails retire": [("nosuch",)],
}


def everything(project):
    home = Path(project.env["LOOP_HOME"])
    [database] = home.glob("projects/*/events.db")
    with closing(sqlite3.connect(database)) as store:
        events = list(store.iterdump())
    kept = (path for path in home.rglob("*") if path.is_file() and ".own" not in str(path))
    # Locks and SQLite's own files come and go.
    files = {p: p.read_bytes() for p in kept if ".db" not in p.name and p.stat().st_size}
    checkout = (project.git("status", "--porcelain"), project.read(".git/config"))
    return events, files, project.git("for-each-ref"), checkout


def test_every_writing_command_is_refused_without_a_trace(project):
    project.git("switch", "-qc", "side")
    project.commit({"side": ""})
    project.git("switch", "-q", "trunk")
    project.run(FIX, "--name", "passed").expect(0)
    project.run("echo 1 > answer", "--name", "gated", "--attempts", "1").expect(6)
    project.loop("--plan", saved(project, plan("a", "b")), *AGENT, "--name", "proposed").expect(6)
    project.loop("queue", "add", "more", *AGENT, "--check", CHECK, "--name", "ticket").expect(0)
    before = everything(project)
    for command, calls in REFUSALS.items():
        for arguments in calls:
            words = (*command.split(), *arguments)
            reads_stdin = command in ("plan", "push", "rails propose")
            done = project.loop(*words, stdin=b"{}") if reads_stdin else project.person(*words)
            assert (words, done.code) == (words, 2), done.text
            assert "no such option" not in done.text.lower(), done.text
            assert everything(project) == before, words
    project.loop("merge", "passed").expect(0)


def test_no_command_is_missing_from_that():
    """A new command is refused above, or is named here as one that writes to no run."""
    others = """status runs logs diff report board fleet wait state protocol mcp config doctor demo
        check guard completion worker serve wiki lessons"""
    paths = {c.command_path.removeprefix("loop ") for c in every_context()} - {"loop"}
    groups = {"piece", "rails", "automation", "queue"}
    writing = {path for path in paths - groups if path.split()[0] not in others.split()}
    readers = {path for path in writing if path.split()[-1] in ("list", "show", "get", "for")}
    readers |= {"queue report", "queue stop"}
    assert writing - readers == REFUSALS.keys() - {"runs delete"}


# The words at a terminal, the same on the board, and whether it is accepted.
DECISIONS = [
    ("resolve g1 adjust --attempts 1", {"gate": "g1", "action": "adjust", "attempts": "1"}, False),
    ("resolve g1 adjust", {"gate": "g1", "action": "adjust"}, False),
    (
        "resolve g1 continue --max-tokens 5",
        {"gate": "g1", "action": "continue", "tokens": "5"},
        False,
    ),
    (
        "resolve g1 continue --attempts 11",
        {"gate": "g1", "action": "continue", "attempts": "11"},
        False,
    ),
    ("resolve g1 approve", {"gate": "g1", "action": "approve"}, False),
    ("resolve g7 stop", {"gate": "g7", "action": "stop"}, False),
    ("note hello --piece nosuch", {"text": "hello", "piece": "nosuch"}, False),
    ("note hello --criterion nosuch", {"text": "hello", "criterion": "nosuch"}, False),
    ("piece scope main", {"piece": "main", "owns": ""}, False),
    ("piece scope main /etc", {"piece": "main", "owns": "/etc"}, False),
    ("piece start main", {"piece": "main"}, False),
    ("piece cancel nosuch", {"piece": "nosuch"}, False),
    ("handback --piece main", {"piece": "main"}, False),
    ("takeover --piece nosuch", {"piece": "nosuch"}, False),
    ("note hello", {"text": "hello"}, True),
    ("piece scope main answer", {"piece": "main", "owns": "answer"}, True),
    ("resolve G1 adjust --attempts 3", {"gate": "G1", "action": "adjust", "attempts": "3"}, True),
    ("resolve g1 continue", {"gate": "g1", "action": "continue"}, False),
]


def test_the_terminal_and_the_board_answer_alike(project, board):
    for name in ("typed", "click"):
        project.run("echo 1 > answer", "--name", name, "--attempts", "1").expect(6)
    for line, form, is_accepted in DECISIONS:
        words = line.split()
        typed = project.person(*words, "--run", "typed", "--json")
        clicked = board.decide(words[1] if words[0] == "piece" else words[0], **form)
        assert (line, typed.code == 0, clicked.status == 200) == (line, is_accepted, is_accepted)
        if not is_accepted:
            said = page_words(typed.json["error"].replace("typed", "click"))
            assert said == clicked.json["error"]
        elif words[0] == "resolve":  # on the board, an answer goes on with the run
            project.loop("resume", "typed").expect(6)
            until(lambda: project.state("click")["status"] == "waiting")
    typed, clicked = (project.state(name) for name in ("typed", "click"))
    project.loop("stop", "click").expect(0)
    assert typed["limits"]["maxAttemptsPerPiece"] == 3
    for key in ("status", "limits", "notes"):
        assert typed[key] == clicked[key]
    assert typed["pieces"][0]["owns"] == clicked["pieces"][0]["owns"] == ["answer"]


def test_a_follow_up_after_apply_offers_apply_and_merge_again(project):
    project.run(f'{FIX}; touch "$LOOP_PIECE"').expect(0)
    assert "loop clean" in project.loop("apply").expect(0).out
    said = project.loop("resume", "--findings", "more").expect(0).out
    assert ("loop apply" in said, "loop merge" in said, "loop clean" in said) == (True, True, False)


def test_a_set_ups_error_is_not_taken_for_a_hidden_checks(project):
    project.commit({"loop.toml": 'setup = "sh setup.sh"', "setup.sh": "echo no registry; exit 1"})
    run = project.run(FIX, "--hidden-check", "sh secret.sh", "--yes").expect(7)
    assert "no registry" in run.json["error"]


def test_a_gate_that_nobody_answered_is_withdrawn(project):
    project.commit({"src/a": ""})
    assert project.run(FIX, "--owns", "src").expect(6).gate["kind"] == "scope"
    gate = project.person("piece", "scope", "main", ".", "--json").expect(0).gate
    assert (gate["status"], gate["action"], gate["resolvedBy"]) == ("resolved", "withdrawn", None)


def test_an_adoption_that_cannot_keep_its_commit_is_not_logged(project):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    project.git("switch", "-qc", "side")
    project.commit({"answer": "42\n"})
    project.git("switch", "-q", "trunk")
    project.write({".git/refs/loopwright/fix-it/pieces/piece-main.1.lock": ""})
    cursor = project.state()["cursor"]
    project.loop("piece", "adopt", "main", "side").expect(7)
    assert project.state()["cursor"] == cursor


def test_a_detached_run_that_yes_has_ratified_does_not_ask_for_that(project):
    wait = 'until test -e "$NOTES/go"; do sleep 0.02; done; touch a'
    flags = ("--plan", saved(project, plan("a")), "--agent-cmd", wait, "--yes", "--detach")
    said = project.loop("run", *flags).expect(0).text
    (project.notes / "go").touch()
    assert ("loop ratify" in said, "--follow" in said) == (False, True)
    until(lambda: project.state()["status"] == "passed")


def test_each_attempt_names_the_commit_that_it_began_from(project):
    run = project.run(by_attempt("echo 1 > answer", FIX)).expect(0)
    assert [a["from"] for a in run.attempts] == [run.json["base"], run.attempts[0]["commit"]]
