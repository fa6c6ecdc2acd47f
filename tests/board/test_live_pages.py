"""What an open page does as things change, and labels that must stay apart."""

import re

import pytest
from playwright.sync_api import expect

from loopwright.board.pages.stubs import stubs

from support.board import serious_violations
from support.project import CHECK, FIX, answering, held
from support.team import MAKE, plan, run_team, saved

slow = pytest.mark.slow
ENDS = ("login", "logout", "shipping-address")
LONG_IDS = [f"acceptance-criterion-of-the-checkout-{end}" for end in ENDS]


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (["tests", "types"], ["tests", "types"]),
        (["tests", "accessibility"], ["tests", "accessi…"]),
        (["acceptance-login", "acceptance-logout", "a11y"], ["…login", "…logout", "a11y"]),
        (["requirement1", "requirement2"], ["…ement1", "…ement2"]),
        (["checkout-total", "checkout-total-tax"], ["…total", "…total-…"]),
        (
            ["login-page-a", "login-page-b", "signup-page-a", "signup-page-b"],
            ["log…ge-a", "log…ge-b", "sig…ge-a", "sig…ge-b"],
        ),
        (
            [f"criterion-{x}-of-the-{y}" for x in "ab" for y in "12"],
            ["1 crite…", "2 crite…", "3 crite…", "4 crite…"],
        ),
    ],
)
def test_long_ids_are_cut_so_that_they_differ(ids, labels):
    assert list(stubs(ids, 8).values()) == labels


@slow
@pytest.mark.parametrize("more", [0, 4])
def test_long_criterion_ids_differ_and_fit_wherever_they_are_cut(project, board, page, more):
    ids = [*LONG_IDS, *(f"acceptance-criterion-{n}" for n in range(more))]
    data = plan("a", criteria=[{"id": one, "command": "true"} for one in ids])
    data["sections"]["pieces"]["items"][0]["criteria"] += ids
    project.loop("--plan", saved(project, data), "--agent-cmd", MAKE).expect(6)
    project.person("ratify").expect(0)
    page.goto(board.view_link)
    places = [(1280, "thead .cell"), (1280, "#criteria summary b"), (390, "#lane-a .narrow")]
    for width, selector in places:
        page.set_viewport_size({"width": width, "height": 800})
        labels = page.locator(selector)
        assert len(set(labels.all_inner_texts())) == len(ids) + 1
        assert labels.evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
        assert serious_violations(page) == []


@slow
def test_no_two_logs_share_a_title(project, board):
    project.commit({"loop.toml": 'setup = "echo ready"\nreuse = false'})
    run_team(project, plan("a", "b"), MAKE).expect(0)
    drawer = board.get("?drawer=run").text
    titles = re.findall(r'id="output-\d+">\s*<summary>(.*?)</summary>', drawer)
    assert "set-up in piece-a" in titles
    assert len(set(titles)) == len(titles)
    headings = re.findall(r"==> (.*) <==", project.loop("logs").out)
    assert "set-up (2)" in headings
    assert len(set(headings)) == len(headings)


@slow
def test_the_chosen_attempts_tab_is_in_view_on_a_phone(project, board, page):
    check = 'echo "$(cat answer)" | tr 0-9 a-j; false'
    project.run("echo $LOOP_ATTEMPT > answer", "--attempts", "6", check=check).expect(6)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(board.view_link + "&drawer=piece&piece=main")
    chosen = page.locator("#attempts [aria-current]")
    expect(chosen).to_have_text("Attempt 6")
    expect(chosen).to_be_in_viewport(ratio=0.95)
    page.locator("#attempts a").first.click()
    expect(chosen).to_have_text("Attempt 1")
    page.go_back()
    expect(chosen).to_have_text("Attempt 6")
    expect(chosen).to_be_in_viewport(ratio=0.95)


@slow
def test_a_check_that_fails_before_your_eyes_opens_once(project, board, page):
    check = f'test "$(cat answer)" = 1 && {{ {held("check")}; }}; {CHECK}'
    project.run("echo 1 > answer", "--detach", "--attempts", "1", check=check).expect(0)
    project.reach("check")
    page.goto(board.view_link + "&drawer=piece&piece=main")
    verdict = page.locator("details[id^=verdict-]")
    expect(verdict).not_to_have_attribute("open", "")
    project.release("check")
    expect(verdict).to_have_attribute("open", "")
    expect(verdict.locator(".log")).to_have_text("1")

    verdict.locator("summary").click()
    project.person("note", "Think again").expect(0)
    expect(page.locator("#run-notes")).to_contain_text("Think again")
    expect(verdict).not_to_have_attribute("open", "")


@slow
@pytest.mark.parametrize("fault", ["server", "network", "proxy"])
def test_not_answering_goes_once_the_server_answers(project, board, page, fault):
    project.run(answering(question="Which?")).expect(6)
    page.goto(board.persons_link())
    page.get_by_label("A note to the run").fill("Half a thought")
    if fault == "server":
        project.loop("board", "--stop").expect(0)
    elif fault == "network":  # the stream of news stays open
        page.route("**/p/**", lambda route: route.abort())
    else:
        page.route("**/p/**", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#run-notes .said").first).to_contain_text("not answering")
    expect(page.locator("#trouble")).to_contain_text("not answering")

    page.unroute("**/p/**")
    if fault == "server":
        project.loop("board").expect(0)
    expect(page.locator("body")).not_to_contain_text("not answering")
    expect(page.get_by_label("A note to the run")).to_have_value("Half a thought")


@slow
def test_the_page_of_a_deleted_run_says_so(project, board, page):
    project.run(FIX).expect(0)
    page.goto(board.view_link)
    project.loop("runs", "delete", "fix-it", "--abandon").expect(0)
    expect(page.locator("h1")).to_contain_text("There is no run named")
