"""Starting a run from the board, mostly over plain HTTP."""

import html
import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import clis
from support.board import request
from support.lead import Host
from support.project import CHECK, FIX, until

pytestmark = pytest.mark.slow


def configured(project, agent=FIX):
    text = f"agent_cmd = {json.dumps(agent)}\n[checks]\nanswer = {json.dumps(CHECK)}\n"
    project.commit({"loop.toml": text})


def brief_of(board, **fields):
    answer = board.start("brief", **fields).expect(200).json
    return html.unescape(answer["html"]), answer["digest"]


def offer_of(board):
    page = board.get("//start", board.person).expect(200).text
    source = re.search(r'data-src="([^"]+)"', page)[1]
    return html.unescape(board.get(f"/{source}", board.person).expect(200).text)


def passed(project):
    return until(lambda: (state := project.loop("status", "--json").json).get("verified") and state)


def test_the_brief_comes_first_and_the_run_is_what_it_said(project, board):
    configured(project)
    project.write({"draft": "mine"})
    assert CHECK in offer_of(board)
    form = {"goal": "Fix it", "attempts": "2", "cost": "$3", "race": "2"}
    brief, digest = brief_of(board, **form)
    for said in (CHECK, FIX, "2 attempts", "$3", "2 builders", "draft", "Ratify and start"):
        assert said in brief
    assert project.loop("runs", "--json").json == []
    assert project.git("branch", "--list", "loop/*") == ""

    answer = board.start("start", digest=digest, **form).expect(200).json
    assert answer["location"].endswith("/fix-it")
    assert passed(project)["plan"]["sections"]["budget"]["maxCostUsd"] == 3


def test_nothing_starts_that_the_brief_did_not_show(project, board):
    configured(project)
    _, digest = brief_of(board, goal="Fix it")
    board.start("start", goal="Fix it").expect(409)
    board.start("start", goal="Another goal", digest=digest).expect(409)
    configured(project, "touch elsewhere")
    refused = board.start("start", goal="Fix it", digest=digest).expect(409)
    assert "Show the brief again" in refused.text
    assert project.loop("runs", "--json").json == []


def test_no_command_is_taken_for_an_agent_and_a_refusal_names_no_flag(project, board):
    configured(project)
    board.start("brief", goal="x", agent_cmd="true").expect(400)
    for fields, said in (
        ({"agent": "acp:true"}, "no agent named"),
        ({"agent": "claude,acp:true"}, "no agent named"),
        ({"critic": "acp:true"}, "no agent named"),
        ({"goal": " "}, "the goal is empty"),
        ({"tokens": "lots"}, "Tokens: "),
        ({"split": True}, "splitting the work needs a lead"),
    ):
        error = board.start("brief", **{"goal": "x"} | fields).expect(409).json["error"]
        assert said in error
        assert "--" not in error
    board.start("brief", goal="x", project="../..").expect(404)


def test_a_run_gets_its_projects_programs_and_not_the_boards_secrets(project, board, tmp_path):
    project.loop("fleet", cwd=tmp_path, env={"OTHER_SECRET": "s3cr3t"}).expect(0)
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "fixer").write_text(f'#!/bin/sh\nenv > "$NOTES/env"; {FIX}')
    (tmp_path / "own" / "fixer").chmod(0o755)
    configured(project, "fixer")
    project.env["PATH"] += f":{tmp_path / 'own'}"
    _, digest = brief_of(board, goal="Fix it")
    board.start("start", goal="Fix it", digest=digest).expect(200)
    passed(project)
    assert "s3cr3t" not in project.note("env")


def test_an_agent_that_is_ready_is_offered_by_name_and_does_the_work(project, board):
    with clis.scripted(project, "claude", [clis.shell("claude", FIX), clis.DONE]):
        assert "<option>claude</option>" in offer_of(board)
        form = {"goal": "Fix it", "agent": "claude", "critic": "none", "checks": f"\r\n{CHECK}\r\n"}
        brief, digest = brief_of(board, **form)
        assert "Start the run" in brief
        board.start("start", digest=digest, **form).expect(200)
        passed(project)


def test_a_ticket_is_queued_and_the_queue_is_run(project, board):
    configured(project)
    form = {"goal": "Fix it", "queue": True}
    _, digest = brief_of(board, **form)
    board.start("start", digest=digest, **form).expect(200)
    assert [one["status"] for one in project.loop("queue", "list", "--json").json] == ["queued"]
    assert "in all, on top of each run's own" in offer_of(board)
    board.start("run-queue").expect(200)
    passed(project)
    board.start("stop-queue").expect(200)


def test_the_queues_card_shows_a_new_ticket_and_fleet_leads_to_it(project, board, page):
    configured(project)
    page.goto(board.persons_link())
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("Queue it").check()
    page.get_by_label("Goal").fill("Fix it")
    page.get_by_role("button", name="Show the brief").click()
    page.get_by_role("button", name="Ratify and queue").click()
    expect(page.locator("#queue li")).to_have_text("Fix it")

    page.get_by_role("link", name="Fleet").click()
    page.get_by_role("link", name="Run or stop the queue").click()
    expect(page.get_by_role("button", name="Run the queue")).to_be_in_viewport()


@contextmanager
def before_the_answer(page, button):
    """Press the button, and let its request reach the board only when the block ends."""
    waiting = []
    page.route("**/start", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/start"):
        page.get_by_role("button", name=button).click()
    yield
    [route] = waiting
    route.continue_()
    expect(page.locator("#start")).not_to_have_attribute("aria-busy", "true")


def test_typing_before_an_answer_comes_drops_its_brief_and_is_not_lost(project, board, page):
    configured(project)
    page.goto(board.persons_link())
    page.get_by_role("link", name="Start a run").click()
    goal = page.get_by_label("Goal")
    page.get_by_label("Queue it").check()
    goal.fill("Fix that")
    with before_the_answer(page, "Show the brief"):
        goal.fill("Fix it")
    expect(page.locator("#brief")).to_be_empty()

    page.get_by_role("button", name="Show the brief").click()
    with before_the_answer(page, "Ratify and queue"):
        goal.fill("The next one")
    expect(page.locator("#queue li")).to_have_text("Fix it")
    expect(goal).to_have_value("The next one")


NEW_ACTIONS = {
    "/start": {"do": "brief", "project": "shop", "goal": "x"},
    "RUN/take": {"do": "clean", "abandon": True},
    "RUN/decide": {"do": "review", "text": "Change it"},
}


def test_a_viewer_a_cookie_and_another_site_can_neither_start_nor_take_nor_review(project, board):
    project.run(FIX).expect(0)
    before = project.state()
    cookie = request(board.persons_link()).headers["Set-Cookie"].partition(";")[0]
    for address, body in NEW_ACTIONS.items():
        url = address.replace("RUN", board.url) if "RUN" in address else board.origin + address
        request(url, None, body).expect(401)
        request(url, board.viewer, body).expect(403)
        request(url, None, body, {"Cookie": cookie}).expect(403)
        request(url, board.person, body, {"Origin": "http://127.0.0.1:1"}).expect(403)
    for address in ("//start", "//start/offer", "/take"):
        board.get(address).expect(403)
    for address in ("//", "", "/review"):
        assert not re.search("/start|/take|data-decide", board.get(address).expect(200).text)
    assert project.state() == before
    assert not list(Path(project.env["LOOP_HOME"]).glob("projects/*/runs/*/take.*"))


def test_a_hosted_board_neither_starts_nor_takes_nor_reviews(project):
    host = Host(project)
    lead = host.lead().ratified()
    person = lead.person()
    for url in (f"{host.url}/start", f"{lead.url}/take"):
        body = NEW_ACTIONS["/start" if url.endswith("start") else "RUN/take"]
        assert "a hosted board" in request(url, person, body).expect(403).text
        request(url, person).expect(403)
    assert "a hosted board" in lead.decide("review", 404, text="Change it").text
    assert "a hosted board" in request(f"{lead.url}/review", person).expect(404).text
    assert not re.search("/start|/take|/review", request(host.url, person).text + lead.page().text)
