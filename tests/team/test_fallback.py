"""A list of agents. Scripts replay the recordings in the CLIs' place."""

import time

import pytest

from support.programs import ROOT
from support.project import CHECK, FIX

STREAMS = ROOT / "tests/agents/streams"
LOGGED_IN = 'case "$1" in auth | login | sandbox | --version) exit 0;; esac'
RESETS = int(time.time()) + 30 * 24 * 3600
LIMITED = f"""sed 's/"resetsAt": *[0-9]*/"resetsAt":{RESETS}/' {STREAMS}/claude-usage-limit.jsonl"""


def run(project, claude, codex, *args):
    scripts = {"claude": claude, "codex": f"{codex}; cat {STREAMS}/codex-edit.jsonl"}
    for name, script in scripts.items():
        project.offer(name, f'{LOGGED_IN}; echo {name} >> "$NOTES/calls"; {script}')
    listed = ("--agent", "claude:opus, codex", "--critic", "none")
    return project.loop("fix it", "--check", CHECK, "--json", *listed, *args)


def test_a_usage_limit_moves_on_at_once_and_keeps_the_work_and_the_attempt(project):
    done = run(project, f"echo half > begun; {LIMITED}", f"test -e begun && {FIX}").expect(0)
    assert [attempt["agent"] for attempt in done.attempts] == ["codex"]
    assert project.note("calls").split() == ["claude", "codex"]


@pytest.mark.parametrize(("work", "tries"), [("true", 1), ("echo 1 > answer", 2)])
def test_a_builder_that_is_stuck_hands_over_before_a_person_is_asked(project, work, tries):
    done = run(project, f"{work}; cat {STREAMS}/claude-edit.jsonl", FIX).expect(0)
    assert [attempt["agent"] for attempt in done.attempts] == ["claude"] * tries + ["codex"]
    assert (done.json["gates"], "codex takes over" in done.err) == ([], True)


def test_when_the_last_is_stuck_too_a_person_is_asked_and_the_list_survives_a_resume(project):
    done = run(project, f"cat {STREAMS}/claude-edit.jsonl", f'test -e "$NOTES/go" && {FIX}')
    assert done.expect(6).gate["kind"] == "stuck"
    (project.notes / "go").touch()
    project.person("resolve", "g1", "continue").expect(0)
    assert "; then Codex" in project.loop("resume").expect(0).text
    assert project.note("calls").split() == ["claude", "codex", "codex"]


def test_every_agent_of_the_list_must_be_known_and_installed(project):
    project.offer("claude", "exit 1")
    assert "codx" in project.loop("x y", "--check", CHECK, "--agent", "claude,codx").expect(2).err
    assert "Codex" in project.loop("x y", "--check", CHECK, "--agent", "claude,codex").expect(7).err
