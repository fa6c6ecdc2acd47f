"""The board in Chromium, on real runs."""

import os
import re
import signal

import pytest
from playwright.sync_api import expect

from support.board import serious_violations
from support.project import FIX, HANG, PNG, answering, by_attempt, held, until
from support.shop import FILES, PYTEST, TESTS, edited, with_python_tools, writing
from support.team import MAKE, by_piece, pieces, plan, saved, team_args

pytestmark = pytest.mark.slow


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def lane(page, name, status):
    expect(page.locator(f"#lane-{name}")).to_have_attribute("data-status", status)


def test_a_person_sees_a_run_through(project, board, page):
    with_python_tools(project).commit(FILES)
    builder = by_piece(
        api=by_attempt("echo 'x = 1' > api.py; exit 0", 'cat > "$NOTES/prompt"'),
        cart=f"echo Reading the cart; {held('cart')}\n"
        + writing({"test_shop.py": edited(TESTS, "== 900", "== 990")}),
    )
    data = plan(
        "schema",
        {"pieceId": "api", "deps": ["schema"]},
        {"pieceId": "cart", "deps": ["schema"], "criteria": ["tests"]},
        criteria=[{"id": "vague", "label": "Nice"}],
    )
    data["sections"]["criteria"]["items"].append({"id": "tests", "command": PYTEST})
    project.loop("--plan", saved(project, data), "--agent-cmd", builder).expect(6)
    page.goto(board.persons_link())
    expect(page).to_have_url(board.url)
    expect(page).to_have_title(re.compile(r"^\(1\) team"))
    expect(page.locator("#needs")).to_contain_text("vague has no definition")

    # Edit the plan: remove, add, reword, reorder, and change the budget.
    follow(page, "Edit the plan")
    criteria = page.locator("[data-list=criteria] > li")
    press(criteria.nth(2), "Remove this criterion")
    criteria.nth(0).get_by_label("Id", exact=True).fill("tables")
    press(page, "Add a criterion")
    criteria.last.get_by_label("Id", exact=True).fill("answer")
    criteria.last.get_by_label("Command").fill("test -e answer")
    press(criteria.last, "Move this criterion up")
    page.get_by_label("Attempts a piece").fill("1")
    page.get_by_label("Tokens", exact=True).last.fill("2M")
    press(page, "Save as a revision")
    changes = page.locator("#revision-2 .changes")
    for text in ("Criterion vague removed", "Criterion answer added", "2,000,000"):
        expect(changes).to_contain_text(text)
    sections = project.state()["plan"]["sections"]
    assert [c["id"] for c in sections["criteria"]["items"]] == ["tables", "api", "answer", "tests"]
    assert sections["pieces"]["items"][0]["criteria"] == ["tables"]

    press(page, "Ratify")
    lane(page, "schema", "landed")
    expect(page.locator("#agents")).to_contain_text("Reading the cart")

    # The live log, and then a note on a line of the failed attempt's diff.
    page.locator("#lane-cart .named").click()
    expect(page.locator(".log")).to_contain_text("Reading the cart")
    page.keyboard.press("Escape")
    follow(page, "api, api: failed")
    expect(page.locator(".drawer details[data-chosen]")).to_contain_text("exited with")
    press(page, "Note on line 1")
    page.get_by_label("A note on this line").fill("Name it better")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".diff .remark")).to_contain_text("NoteName it better")
    page.keyboard.press("Escape")

    # The server goes, the run goes on, and the tab catches up.
    page.evaluate("window.same = true")
    os.kill(project.loop("board", "--json").json["pid"], signal.SIGKILL)
    expect(page.locator("#trouble")).to_contain_text("not answering")
    project.release("cart")
    project.loop("board").expect(0)
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    expect(page.locator("#trouble")).to_be_empty()

    weakening = page.locator("article", has_text="weakening")
    expect(weakening.locator("ins")).to_contain_text("== 990")
    press(weakening, "Approve")
    lane(page, "cart", "landed")
    budget = page.locator("article", has_text="budget of 1 attempt")
    budget.get_by_label("Attempts").fill("3")
    press(budget, "Set as the limits")
    expect(page.locator("#passed")).to_be_visible()
    assert page.evaluate("window.same")
    assert "On line 1 of api.py, `x = 1`: Name it better" in project.note("prompt")
    assert project.state()["verified"]
    follow(page, "See the plan")
    expect(page.locator(".drawer")).to_contain_text("read-only")


def test_an_update_keeps_the_scroll_the_drawer_and_what_is_being_typed(project, board, page):
    data = plan(*(f"p{n}" for n in range(40)))
    builder = f"{held('go')}; test $LOOP_PIECE = p0 || {HANG}; {MAKE}"
    project.loop(*team_args(project, data, builder, "--detach", "--jobs", "2")).expect(0)
    page.goto(board.persons_link())
    lane(page, "p1", "building")
    page.get_by_label("A note to the run").fill("for all")
    page.locator("#lane-p30 .named").click()
    note = page.get_by_label("A note for its next attempt")
    note.press_sequentially("half a thought")
    note.press("ArrowLeft")
    scroll, address = page.evaluate("scrollY"), page.url
    assert scroll > 300

    project.release("go")
    lane(page, "p0", "landed")
    page.keyboard.type("!")
    expect(note).to_have_value("half a though!t")
    assert (page.evaluate("scrollY"), page.url) == (scroll, address)
    page.locator("[data-close]").click()
    expect(page.locator("#lane-p30 .named")).to_be_focused()
    page.go_back()
    expect(note).to_have_value("half a though!t")
    expect(page.get_by_label("A note to the run")).to_have_value("for all")


def test_an_answer_to_a_gate_that_was_resolved_elsewhere_is_refused_and_kept(project, board, page):
    project.run(answering(question="Which?")).expect(6)
    page.goto(board.persons_link())
    page.get_by_label("A note with your answer").fill("The long way")
    project.person("resolve", "g1", "continue").expect(0)
    expect(page.locator("#gate-g1")).to_contain_text("Your text is kept")
    press(page, "Answer")
    expect(page.locator("#gate-g1")).to_contain_text("already resolved")
    expect(page.get_by_label("A note with your answer")).to_have_value("The long way")
    press(page, "Discard it")
    expect(page.locator("#gate-g1")).to_have_count(0)


def test_an_edit_that_was_overtaken_is_refused_and_kept(project, board, page):
    odd = {"id": "odd", "command": "true\r\n\t# \x1b[0m \u202e", "label": "two\nlines"}
    data = plan("a", criteria=[odd], budget={"maxTokens": 123_456, "maxCostUsd": 3})
    project.loop("--plan", saved(project, data), "--agent-cmd", MAKE).expect(6)
    before = project.state()["plan"]["sections"]
    page.goto(board.persons_link() + "&drawer=editor")
    page.locator("#editor").get_by_label("Cost").fill("")
    board.decide("propose", base=1, plan=plan("b")).expect(200)
    expect(page.locator("#revision-2")).to_be_attached()
    press(page, "Save as a revision")
    expect(page.locator("#editor")).to_contain_text("while you edited")
    press(page, "Save over revision 2")
    expect(page.locator("#revision-3")).to_be_visible()
    before["budget"]["maxCostUsd"] = None
    assert project.state()["plan"]["sections"] == before


def test_many_tabs_stay_live_and_a_killed_supervisor_shows(project, board, page):
    supervisor = project.spawn(*project.run_args(f'echo Thinking; touch "$NOTES/up"; {HANG}'))
    until((project.notes / "up").exists)
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto(board.view_link)
    tabs[-1].goto(board.origin)
    tabs.pop(0).close()
    supervisor.kill()
    for tab in tabs:
        expect(tab.locator(".pill")).to_have_text("Interrupted")
    tabs[-1].get_by_label("Search runs").fill("nothing like it")
    expect(tabs[-1].locator("main")).to_contain_text("No run matches")
    assert "q=nothing" in tabs[-1].url


def test_stopping_for_good_takes_two_presses_and_works_by_keyboard(project, board, page):
    project.run("true").expect(6)
    page.goto(board.persons_link())
    page.get_by_label("A note with your answer").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#gate-g1")).to_contain_text("Press it again")
    assert project.state()["status"] == "waiting"
    page.keyboard.press("Enter")
    expect(page.locator("#ended")).to_be_visible()


def test_no_view_has_a_serious_violation_or_overflows(project, board, page, tmp_path):
    page.goto(board.persons_link())
    assert serious_violations(page) == []
    (project.notes / "s.png").write_bytes(PNG)
    verdict = answering(criteria={"look": "pass"}, evidence={"look": "ok"}, screenshots=["s.png"])
    long = "A very long title, " * 20 + "w" * 300
    data = plan(
        {"pieceId": "a", "title": long, "criteria": ["look"]},
        {"pieceId": "b", "deps": ["a"], "brief": long},
        {"pieceId": "c" * 64, "deps": ["a"]},
        criteria=[{"id": "look", "label": long}],
        budget={"maxAttemptsPerPiece": 1},
    ) | {"goal": long}
    builder = by_piece(b="echo 'def f(): return \"x\"  # y' > b.py; exit", **{"c" * 64: HANG})
    critic = f'cp "$NOTES/s.png" .; {verdict}'
    project.loop(*team_args(project, data, builder, "--critic-cmd", critic, "--detach")).expect(0)
    page.locator(".runs > a").click()
    lane(page, "b", "needs you")
    assert pieces(project.state())["a"]["status"] == "landed"
    url = page.url
    page.get_by_role("link", name="Propose a change").click()
    page.get_by_label("Goal").fill("Shorter")
    press(page, "Save as a revision")
    expect(page.locator("#revision-2")).to_be_visible()
    project.loop("report", "--html", tmp_path / "report.html").expect(0)
    views = ["", "tab=timeline", "tab=audit", "tab=stats", "drawer=editor", "drawer=run"]
    views += ["drawer=piece&piece=a", "drawer=piece&piece=b"]
    others = [board.origin, (tmp_path / "report.html").as_uri()]
    for scheme, width in (("light", 1280), ("dark", 1280), ("light", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for address in [*(f"{url}?{view}" for view in views), *others]:
            page.goto(address)
            expect(page.get_by_text("Loading…")).to_have_count(0)
            assert serious_violations(page) == [], (scheme, width, address)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, address
    page.get_by_text("a attempt 1").click()
    assert page.locator("img").first.evaluate("image => image.decode().then(() => image.width)")


def test_the_report_needs_nothing_else(project, page, tmp_path):
    project.run(FIX).expect(0)
    (tmp_path / "sent.html").write_text(project.loop("report", "--html", "fix-it").expect(0).out)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "sent.html").as_uri())
    expect(page.locator("#passed")).to_be_visible()
    expect(page.locator("[data-kind=add]")).to_contain_text("42")
    assert asked == [page.url]
    assert page.locator("script, a, form").count() == 0
    assert page.evaluate("getComputedStyle(document.body).fontSize") == "13px"


def test_a_double_click_does_not_stop_a_run_and_the_keyboard_answers_a_gate(project, board, page):
    project.run(answering(question="Which?")).expect(6)
    page.goto(board.persons_link())
    page.get_by_role("button", name="Stop for good").dblclick()
    page.get_by_label("A note with your answer").fill("That one")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#needs")).to_be_focused()
    assert project.state()["gates"][0]["action"] == "continue"


def test_pieces_follow_two_criteria_that_swap_their_ids(project, board, page):
    project.loop("--plan", saved(project, plan("a", "b")), "--agent-cmd", MAKE).expect(6)
    page.goto(board.persons_link() + "&drawer=editor")
    ids = page.locator("[data-list=criteria] [data-field=id]")
    ids.first.fill("b")
    ids.last.fill("a")
    press(page, "Save as a revision")
    expect(page.locator("#revision-2")).to_be_visible()
    assert [piece["criteria"] for piece in project.state()["pieces"]] == [["b"], ["a"]]


def test_a_person_steps_in_from_the_board(project, board, page):
    agent = f"case $LOOP_PIECE in main) echo 1 > answer; {held('never')};; *) touch more;; esac"
    project.run(agent, "--detach").expect(0)
    project.reach("never")
    page.goto(board.persons_link())
    page.get_by_label("A note to the run").fill("Write bonjour")
    for _ in range(2):
        press(page.locator("#run-notes"), "Interrupt with it")
    expect(page.locator("#run-notes")).to_contain_text("read by attempt 2")

    page.locator("#lane-main .named").click()
    for _ in range(2):
        press(page, "Take it over")
    expect(page.locator("#toast")).to_contain_text("is yours")
    page.keyboard.press("Escape")
    lane(page, "main", "needs you")
    assert serious_violations(page) == []
    (project.worktree() / "answer").write_text("42\n")
    page.get_by_label("The message of its commit").fill("Answer it")
    press(page, "Hand it back")
    lane(page, "main", "landed")

    page.locator("#passed").get_by_label("One more change").fill("Add more")
    assert serious_violations(page) == []
    press(page, "Add the follow-up")
    lane(page, "also-2", "landed")
    expect(page.locator("#passed")).to_contain_text("also-2 is unjudged")
    assert project.git("log", "-2", "--format=%s", "loop/fix-it") == "Add more\nAnswer it"


def test_the_board_offers_to_keep_the_bar(project, board, page):
    project.loop(*team_args(project, plan("a"), answering(question="Shall I?"))).expect(6)
    board.decide("propose", base=1, plan=plan("a", "b")).expect(200)
    page.goto(board.persons_link())
    press(page, "Keep the bar as it is")
    expect(page.locator("#revision-2")).to_have_count(0)
    assert (project.state()["proposed"], list(pieces(project.state()))) == (None, ["a"])
