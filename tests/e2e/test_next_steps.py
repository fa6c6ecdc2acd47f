"""Each command that `loop` suggests must work, whatever state the run and the checkout are in."""

import re
import shlex
from pathlib import Path

import pytest

from loopwright.cli.suggestions import Typed, completed

from support import tickets
from support.forges import forge_for
from support.lead import Lead, created, judged, passed, started
from support.project import CHECK, FIX

ON_GITHUB = "https://github.com/acme/shop.git"


def steps_in(done):
    return re.findall(r"(?m)^  loop (.*?) +# ", done.text.partition("Next:")[2])


def verbs(project, *args):
    return [step.split()[0] for step in steps_in(project.loop("status", *args).expect(0))]


def follow(project, done, *wanted, cwd=None):
    """Type the suggestions that begin with these words, in this order."""
    steps = {step.split()[0]: step for step in steps_in(done)}
    for verb in wanted:
        done = project.person(*shlex.split(steps[verb]), cwd=cwd).expect(0)
    return done


def fix(project, *args, **options):
    return project.run(FIX, "--prove", "off", *args, **options).expect(0)


def test_only_what_git_allows_is_suggested(project):
    assert steps_in(fix(project))[2:] == ["apply fix-it", "merge fix-it"]
    project.git("remote", "add", "origin", project.root.with_name("elsewhere.git"))
    assert verbs(project) == ["diff", "also", "apply", "merge"]
    project.git("remote", "set-url", "origin", ON_GITHUB)
    assert verbs(project) == ["diff", "also", "apply", "merge", "pr"]

    project.git("checkout", "-q", "--detach")
    assert verbs(project) == ["diff", "also", "apply", "pr"]

    project.git("checkout", "-q", "loop/fix-it")
    assert verbs(project) == ["diff", "also", "pr"]
    project.commit({"unchecked": ""})
    project.git("checkout", "-q", "trunk")
    assert verbs(project) == ["diff", "also", "merge"]

    project.write({".git/MERGE_HEAD": project.git("rev-parse", "HEAD")})
    assert verbs(project) == ["diff", "also"]
    project.write({".git/MERGE_HEAD": None})

    project.git("branch", "-f", "loop/fix-it", project.commit({"rewritten": ""}))
    assert verbs(project) == ["diff", "also"]


@pytest.mark.slow
def test_steps_reach_an_earlier_run_from_another_folder(project):
    outside = project.root.parent
    done = fix(project, "--dir", project.root, cwd=outside)
    project.run(FIX, "--name", "later", "--dry-run").expect(0)

    refused = project.loop("resume", "fix-it", "--from-pr", "--dir", "shop", cwd=outside)
    assert "no remote" in refused.expect(2).err
    refused = project.person("handback", "--run", "fix-it", "--dir", "shop", cwd=outside)
    assert f"`loop takeover --run fix-it --dir {project.root}`" in refused.expect(2).err

    merged = follow(project, done, "diff", "merge", cwd=outside)
    assert verbs(project, "fix-it") == ["diff", "also", "clean"]
    follow(project, merged, "clean", cwd=outside)
    cleaned = project.loop("status", "fix-it", "--dir", "shop", cwd=outside)
    assert steps_in(cleaned) == [f"report fix-it --dir {project.root}"]
    follow(project, cleaned, "report", cwd=outside)


@pytest.mark.slow
def test_with_no_commit_there_is_no_pull_request_and_merge_asks(repo):
    repo.write({"answer": "0\n"})
    repo.git("remote", "add", "origin", ON_GITHUB)
    done = fix(repo)
    assert verbs(repo) == ["diff", "also", "apply", "merge"]
    assert "it asks about your uncommitted files" in done.text
    terminal = repo.terminal("merge", "fix-it")
    terminal.reply("Go on?", "y")
    assert terminal.end() == 0, terminal.screen


@pytest.mark.slow
def test_a_detached_checkout_applies_and_cleans(project):
    project.git("checkout", "-q", "--detach")
    follow(project, follow(project, fix(project), "apply"), "clean")


@pytest.mark.slow
def test_a_run_in_place_has_nothing_to_deliver(project):
    done = fix(project, "--in-place")
    assert verbs(project) == ["diff", "also", "clean"]
    assert "branch" not in done.text.partition("Next:")[2]
    follow(project, done, "diff", "clean")


@pytest.mark.slow
def test_a_run_with_an_outside_lead_has_nothing_to_deliver(project, board):
    lead = Lead(project)
    lead.up()
    lead.plan({"id": "answer", "command": CHECK}).expect(0)
    follow(project, project.loop("status"), "board")
    project.person("ratify").expect(0)
    project.write({"answer": "42\n"})
    lead.push(created(), started(), judged(answer="pass"), passed()).expect(0)
    assert verbs(project) == ["board", "diff", "clean"]
    follow(project, project.loop("status"), "diff", "clean")


@pytest.mark.slow
def test_a_ticket_is_merged_after_those_that_it_is_built_on(project):
    tickets.add(project, "one")
    tickets.add(project, "two", tickets.MAKE, "--after", "one")
    assert "merge one two" in steps_in(tickets.run(project, 0))
    project.git("checkout", "-q", "--detach")
    assert steps_in(project.loop("queue", "report")) == []
    project.git("checkout", "-q", "trunk")
    status = project.loop("status", "two")
    assert steps_in(status)[2:] == ["merge one two"]
    follow(project, follow(project, status, "merge"), "clean")


@pytest.mark.slow
def test_a_pull_request_that_is_open_is_not_opened_again(project):
    with forge_for(project, "github"):
        follow(project, follow(project, fix(project), "pr"), "resume")
        assert steps_in(project.loop("status"))[-1] == "pr fix-it --watch"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("See `loop status`.", "See `loop status old --dir '/a b'`."),
        ("See `loop status other`.", "See `loop status other --dir '/a b'`."),
        ("Edit it: loop ratify --edit", "Edit it: loop ratify old --edit --dir '/a b'"),
        ("`loop piece list` shows them.", "`loop piece list --run old --dir '/a b'` shows them."),
        ("`loop takeover --run x` waits.", "`loop takeover --run x --dir '/a b'` waits."),
        ('Start one: loop "GOAL"', "Start one: loop \"GOAL\" --dir '/a b'"),
        (
            "In turn: loop apply x && loop apply y",
            "In turn: loop apply x --dir '/a b' && loop apply y --dir '/a b'",
        ),
        ("By hand: loop diff x | git apply", None),
        ("`loop --help` lists them, and `loop` runs `loop serve`.", None),
        ("error: loop variable is unused", None),
    ],
)
def test_advice_names_the_run_and_the_folder_that_were_typed(monkeypatch, written, shown):
    assert completed(written) == written
    monkeypatch.setattr(Typed, "runs", {"old"})
    monkeypatch.setattr(Typed, "folder", Path("/a b"))
    assert completed(written) == (shown or written)
