"""A page shows before its scripts have arrived, and a person may be quicker than they are."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from support.project import FIX, answering, by_attempt

pytestmark = pytest.mark.slow


@contextmanager
def before_the_scripts(page, url):
    """Open the page, and let its modules arrive only when the block ends."""
    waiting = []
    page.route("**/static/keys.js", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/static/keys.js"):
        page.goto(url, wait_until="commit")
    page.wait_for_function("() => document.readyState === 'interactive'")
    yield
    [route] = waiting
    route.continue_()


def test_a_press_waits_for_the_scripts(project, board, page):
    project.run(by_attempt("echo 1 > answer", FIX), "--attempts", "1").expect(6)
    with before_the_scripts(page, board.persons_link()):
        page.get_by_role("button", name="Grant more").click()
    expect(page.locator("#passed")).to_be_visible()


def test_enter_in_a_field_presses_no_button_and_loses_no_text(project, board, page):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    field = page.locator("#needs input:visible").first
    with before_the_scripts(page, board.persons_link()):
        field.fill("7")
        field.press("Enter")
    page.wait_for_load_state("load")
    expect(field).to_have_value("7")
    assert posts == []


def test_a_filter_applies_once_the_scripts_are_there(project, board, page):
    project.run(FIX).expect(0)
    page.goto(board.persons_link())
    with before_the_scripts(page, board.origin):
        page.get_by_role("searchbox").fill("no-such-run")
    page.wait_for_url("**no-such-run*")
    expect(page.get_by_role("link", name="fix-it")).to_have_count(0)


def test_leaving_the_first_page_at_once_does_not_lose_the_key(project, board, page):
    project.run(by_attempt("echo 1 > answer", FIX), "--attempts", "1").expect(6)
    with before_the_scripts(page, board.persons_link()):
        page.get_by_role("link", name="Fleet").click()
    page.wait_for_url(f"{board.origin}/")
    page.goto(board.url)
    page.get_by_role("button", name="Grant more").click()
    expect(page.locator("#passed")).to_be_visible()


def test_a_browser_that_runs_no_scripts_is_told_why_it_cannot_decide(project, board, chromium):
    project.run(answering(question="Which?")).expect(6)
    with chromium.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(board.persons_link())
        page.locator("#needs textarea").first.fill("This one")
        page.locator("#needs button.primary").click()
        expect(page.get_by_role("heading")).to_contain_text("scripts did not run")
    assert "needs a decision from you" in project.loop("status").text
