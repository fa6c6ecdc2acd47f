"""Decisions and pages, over plain HTTP."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import tickets
from support.board import request
from support.project import FIX, HANG, Project, answering, by_attempt, held, until
from support.team import MAKE, critic, lead, pieces, plan, run_team, saved

pytestmark = pytest.mark.slow


def resumed(project, board, status):
    board.decide("resume").expect(200)
    return until(lambda: (state := project.state())["status"] == status and state)


def passes_by_itself(project):
    return until(lambda: (state := project.state())["status"] == "passed" and state)


def proposed(project, data, *args):
    return project.loop("--plan", saved(project, data), "--agent-cmd", MAKE, *args).expect(6)


def test_a_decision_on_what_has_changed_is_refused_with_the_reason(project, board):
    proposed(project, plan("a"))
    board.decide("propose", base=1, plan=plan("a", "b")).expect(200)
    assert "overtaken by 2" in board.decide("ratify", revision=1).expect(409).text
    assert "overtaken by 2" in board.decide("decline", revision=1, why="no").expect(409).text
    assert "while you edited" in board.decide("propose", base=1, plan=plan("c")).expect(409).text
    board.decide("decline", revision=2, why="too much").expect(200)
    assert "was declined" in board.decide("ratify", revision=2).expect(409).text
    assert not project.state()["ready"]


@pytest.mark.parametrize(
    ("kind", "first", "options", "answer"),
    [
        ("question", answering(question="Which?"), [], {"action": "continue", "note": "42"}),
        ("stuck", "true", [], {"action": "continue"}),
        ("budget", "echo 1 > answer", ["--attempts", "1"], {"action": "adjust", "attempts": "2"}),
        (
            "scope",
            f"{FIX}; touch x",
            ["--owns", "answer", "--attempts", "1"],
            {"action": "approve"},
        ),
    ],
)
def test_a_gate_is_resolved_and_the_run_resumed(project, board, kind, first, options, answer):
    assert project.run(by_attempt(first, FIX), *options).expect(6).gate["kind"] == kind
    assert "<title>(1) fix-it" in board.get().text
    assert f'value="{answer["action"]}"' in board.get("", board.person).text
    board.decide("resolve", gate="g1", **answer).expect(200)
    assert "already resolved" in board.decide("resolve", gate="g1", **answer).expect(409).text
    resumed(project, board, "passed")  # a script may still press it
    board.decide("resume").expect(409)
    assert "read-only" in board.decide("propose", base=1, plan=plan("a")).expect(409).text


def test_a_person_judges_a_review(project, board):
    data = plan(
        {"pieceId": "a", "criteria": ["look"]}, criteria=[{"id": "look", "judge": "person"}]
    )
    run_team(project, data).expect(6)
    board.decide("resolve", gate="g1", action="approve").expect(200)
    passes_by_itself(project)


def test_a_resumed_run_finds_its_own_programs_and_not_the_boards_secrets(project, board, tmp_path):
    project.loop("fleet", env={"OTHER_SECRET": "s3cr3t"}).expect(0)
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "fixer").write_text(f'#!/bin/sh\nenv > "$NOTES/env"; {FIX}')
    (tmp_path / "own" / "fixer").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'own'}:{project.env['PATH']}", "OWN_SECRET": "hunter2"}
    project.run("fixer", "--dry-run", env=env).expect(0)
    resumed(project, board, "passed")
    assert "s3cr3t" not in project.note("env")
    [kept] = Path(project.env["LOOP_HOME"]).glob("projects/*/runs/*/environment.json")
    assert "hunter2" not in kept.read_text()


def test_pieces_are_started_scoped_and_cancelled_and_the_run_is_stopped(project, board):
    project.run(HANG, "--detach").expect(0)
    for name in ("x", "y"):
        project.loop("piece", "add", name).expect(0)
    assert "<title>(2)" in board.get().text
    assert "another `loop`" in board.decide("resume").expect(409).text
    board.decide("scope", piece="x", owns="src\n\ndocs/").expect(200)
    board.decide("start", piece="x").expect(200)
    board.decide("cancel", piece="y").expect(200)
    board.decide("stop").expect(200)
    state = project.state()
    assert (state["status"], pieces(state)["y"]["status"]) == ("stopped", "cancelled")
    assert pieces(state)["x"]["owns"] == ["src", "docs"]


def test_a_revision_changes_the_model_once_it_is_ratified(project, board):
    builder = f'echo "$LOOP_MODEL" > "$NOTES/model"; {MAKE}'
    args = ["--plan", saved(project, plan("a")), "--agent-cmd", builder, "--critic-cmd", critic()]
    project.loop(*args).expect(6)
    wrong = plan("a", models={"roles": {"builder": "clod"}})
    assert "no agent named" in board.decide("propose", base=1, plan=wrong).expect(409).text
    roles = {"builder": "command:large", "critic": "none"}
    board.decide("propose", base=1, plan=plan("a", models={"roles": roles})).expect(200)
    assert "<ins>command:large</ins>" in board.get().text
    board.decide("ratify", revision=2).expect(200)
    state = passes_by_itself(project)
    assert project.note("model") == "large"
    assert state["plan"]["sections"]["models"]["roles"]["critic"] == ""


def test_notes_say_what_they_are_about(project, board):
    project.run(f'cat > "$NOTES/prompt"; {FIX}', "--dry-run").expect(0)
    place = {"commit": "c", "path": "answer", "line": 1, "text": "41", "removed": True}
    for fields in ({}, {"piece": "main"}, {"criterion": "cat"}, {"bar": True}, {"place": place}):
        board.decide("note", text=f"about {list(fields)}", **fields).expect(200)
    resumed(project, board, "passed")
    prompt = project.note("prompt")
    assert prompt.count("about [") == 5
    assert "On cat: about" in prompt
    assert "On removed line 1 of answer, `41`: about" in prompt


def test_fleet_has_every_project_with_those_that_need_a_person_first(project, board, tmp_path):
    project.run("true", "--name", "asks", "--model", "small").expect(6)
    project.run(FIX, "--name", "same").expect(0)
    (tmp_path / "other").mkdir()
    other = Project(tmp_path / "other", project.env)
    other.run(FIX, "--name", "same").expect(0)

    def listed(query=""):
        return re.findall(r'<a id="run/p/(\w+)-\w+/([\w-]+)"', board.get(f"//{query}").text)

    assert listed() == [("shop", "asks"), ("other", "same"), ("shop", "same")]
    assert listed("?status=passed") == listed("?q=SAM") == listed()[1:]
    assert listed("?model=small&agent=command") == [("shop", "asks")]
    [folder] = Path(project.env["LOOP_HOME"]).glob("projects/other-*")
    assert listed(f"?project={folder.name}") == [("other", "same")]
    assert "project=" in board.get("//api/state?loop=same").expect(409).text
    state = board.get(f"//api/state?loop=same&project={folder.name}").expect(200).json
    assert state["checkout"] == str(other.root)

    shutil.rmtree(other.root)
    gone = f"//p/{folder.name}/same"
    board.get(gone).expect(200)
    assert "no longer at" in board.get(f"{gone}/diff").expect(404).text
    project.loop("board", "--stop").expect(0)
    with closing(sqlite3.connect(folder / "events.db")) as newer:
        newer.execute("PRAGMA user_version = 99")
    fleet = request(project.loop("fleet", "--json").json["url"]).expect(200).text
    assert "newer Loopwright" in fleet
    assert "asks" in fleet


def test_fleet_has_the_queue_with_what_waits_its_proof_and_its_conflicts(project, board):
    for name in ("a", "b"):
        tickets.add(project, name, f"{tickets.MAKE}; echo {name} > answer")
    tickets.add(project, "asks", answering(question="<b>Which?</b>"))
    tickets.add(project, "later", tickets.MAKE, "--after", "asks")
    assert "Queue: 4 queued." in board.get("//").text
    tickets.run(project, 6)
    page = board.get("//").text
    assert "2 passed, 1 waiting for you, 1 queued" in page
    assert page.index("&lt;b&gt;Which?") < page.index("red to green") < page.index("comes after")
    assert "a and b conflict in answer" in page
    assert "cost unknown" in page


def test_a_name_that_is_used_again_shows_the_new_run(project, board):
    project.run(FIX).expect(0)
    assert "Passed at" in board.get().text
    project.loop("runs", "delete", "fix-it", "--abandon").expect(0)
    board.get().expect(404)
    project.run("true").expect(6)
    assert "changed nothing" in board.get().expect(200).text


def test_the_editor_and_the_diff_start_from_what_a_person_has_granted(project, board):
    spend = answering(usage={"tokens": 12_000})
    project.run(f"echo 1 > answer; {spend}", "--max-tokens", "5k", "--owns", "answer").expect(6)
    too_few = board.decide("resolve", gate="g1", action="adjust", tokens="6k").expect(409)
    assert "tokens would still be used up" in too_few.text
    board.decide("stop").expect(200)  # so that the answer does not set it going
    board.decide("resolve", gate="g1", action="adjust", tokens="900k").expect(200)
    board.decide("scope", piece="main", owns="answer\nmore").expect(200)
    editor = board.get("?drawer=editor", board.person).text
    assert 'value="900k"' in editor
    assert "answer\nmore</textarea>" in editor
    data = {key: project.state()["plan"][key] for key in ("goal", "sections")}
    data["sections"]["budget"]["maxTokens"] = 900_000
    data["sections"]["pieces"]["items"][0]["owns"] = ["answer", "more"]
    assert "nothing has changed" in board.decide("propose", base=1, plan=data).expect(409).text
    data["sections"]["budget"]["maxTokens"] = 100_000
    board.decide("propose", base=1, plan=data).expect(200)
    assert re.findall("<del>(.*?)</del>", board.get().text, re.DOTALL) == ["900,000"]


def test_a_declined_plan_with_no_lead_asks_for_the_next_revision(project, board):
    proposed(project, plan("a"))
    board.decide("decline", revision=1, why="too timid").expect(200)
    page = board.get("", board.person).text
    assert ("too timid" in page, "<title>(1)" in page, "Resume" in page) == (True, True, False)


def test_a_stuck_piece_is_skipped_at_its_gate_and_another_in_its_drawer(project, board):
    project.commit({"tasks.md": "- [ ] One\n- [ ] Two\n- [ ] Three\n"})
    agent = 'test "$LOOP_PIECE" = one || touch done'
    project.run(agent, "--plan", "tasks.md", "--yes", check="true").expect(6)
    assert "Skip this piece" in board.get(token=board.person).text
    board.decide("skip", piece="two").expect(200)
    board.decide("resolve", gate="g1", action="skip").expect(200)
    passes_by_itself(project)
    assert "two was skipped by a person" in board.get().text


def test_an_answer_does_not_start_a_run_that_its_person_stopped(project, board):
    project.run(by_attempt(answering(question="Which?"), FIX)).expect(6)
    board.decide("stop").expect(200)
    board.decide("resolve", gate="g1", action="continue", note="That").expect(200)
    assert "Resume the run" in board.get("", board.person).text
    assert len(project.state()["pieces"][0]["attempts"]) == 1


def test_a_declined_plan_is_drafted_again_and_the_page_says_so(project, board):
    drafts = lead(plan("a"), plan("b"))
    again = f'if grep -q "Do b" "$LOOP_PROMPT_FILE"; then {held("draft")}; fi; {drafts}'
    project.run(MAKE, "--lead-cmd", again, check="").expect(6)
    board.decide("decline", revision=1, why="Do b").expect(200)
    project.reach("draft")
    assert "The lead is drafting revision 2." in board.get().text
    project.release("draft")
    until(lambda: "Ratify revision 2" in board.get().text)


def test_a_refusal_names_the_pages_fields_and_no_flag(project, board):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)

    def refusal(do, **fields):
        return board.decide(do, **fields).expect(409).json["error"]

    assert "Fill in one of the amounts" in refusal("resolve", gate="g1", action="adjust")
    assert refusal("resolve", gate="g1", action="adjust", cost="lots").startswith("Cost: ")
    lots = plan("main", budget={"maxTokens": "lots"})
    assert "valid: “Tokens”: " in refusal("propose", base=1, plan=lots)
    soon = plan("main", criteria=[{"id": "slow", "command": "true", "timeout": "soon"}])
    assert "valid: “Time limit” of criterion 2: " in refusal("propose", base=1, plan=soon)
