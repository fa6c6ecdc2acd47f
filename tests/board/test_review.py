"""The full page of a change, in a browser, on real runs."""

import re

import pytest
from playwright.sync_api import expect

from support.board import serious_violations
from support.merging import builder
from support.project import CHECK, FIX, PNG, by_attempt, held, until
from support.shop import FILES, FIXED, PYTEST, TESTS, edited, with_python_tools, writing
from support.team import MAKE, by_piece, pieces, plan, run_team, team_args

pytestmark = pytest.mark.slow
LONG = "".join(f"value_{n} = {n}\n" for n in range(1, 301))
RIGHT_EDGES = "all => all.map(one => Math.round(one.getBoundingClientRect().right))"


def review(board, page, query=""):
    page.goto(board.persons_link())
    page.goto(f"{board.url}/review{query}")


def file_named(page, path):
    return page.get_by_role("group", name=path, exact=True)


def test_a_change_is_read_file_by_file(project, board, page):
    project.commit({"old/values.py": LONG, "logo.png": PNG})
    (project.notes / "logo.png").write_bytes(PNG + b"more")
    files = {f"src/part_{n:02}.py": LONG[:1500] for n in range(30)}
    moved = {"old/values.py": None, "new/values.py": edited(LONG, "_150 = 150", "_150 = -1")}
    project.run(f'{FIX}; cp "$NOTES/logo.png" .\n{writing(files | moved)}').expect(0)
    review(board, page)
    expect(page.locator("#tree > summary")).to_contain_text("33 files")

    values = file_named(page, "new/values.py")
    expect(values).to_contain_text("old/values.py → new/values.py")
    expect(values.locator("[data-kind=add] mark")).to_have_text("-1")
    values.get_by_label("Show 20 more lines above line 147").click()
    values.get_by_text("Show 126 lines").click()
    expect(values.locator("[data-kind=same]")).to_have_count(152)
    values.get_by_label("Note on line 70", exact=True).click()
    page.keyboard.type("In a gap")
    page.keyboard.press("Escape")

    for key in "jjv":
        page.keyboard.press(key)
    expect(file_named(page, "src/part_02.py")).to_be_focused()
    page.mouse.wheel(0, 900)
    expect(file_named(page, "src/part_02.py").locator(".file-top")).to_be_in_viewport()
    scrolled = page.evaluate("scrollY")
    for control in ("#sending > summary", "#file-filter"):
        page.locator(control).focus()
    assert page.evaluate("scrollY") == scrolled

    far = file_named(page, "src/part_20.py").locator(".file-top")
    page.locator("#tree").get_by_title("src/part_20.py").click()
    page.get_by_role("link", name="Side by side").click()
    expect(values.locator(".split tr:has([data-kind=add])")).to_contain_text("value_150 = 150")
    expect(far).to_be_in_viewport()
    page.wait_for_function("() => history.state?.path === 'src/part_20.py'")
    page.reload()
    expect(far).to_be_in_viewport()
    for column in ("ins", "del"):
        edges = page.locator(f"#tree {column}").evaluate_all(RIGHT_EDGES)
        assert len(set(edges)) == 1
    expect(file_named(page, "src/part_01.py").get_by_label("Seen")).to_be_checked()
    expect(page.locator("#seen")).to_have_text("1 of 33 seen")
    expect(values.locator("textarea")).to_have_value("In a gap")

    page.keyboard.press("/")
    page.keyboard.type("LOGO")
    expect(page.locator(".file:visible")).to_have_count(1)
    for side in ("before", "after"):
        image = page.get_by_alt_text(f"logo.png, {side} the change")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 1
    page.keyboard.type("S")
    expect(page.get_by_text("No file matches.")).to_be_visible()


def test_the_layout_that_was_last_chosen_holds_where_it_fits(project, board, page):
    project.run(FIX).expect(0)
    review(board, page)
    for layout, width, is_split in [
        ("Side by side", 1280, True),
        ("Side by side", 390, False),
        ("Unified", 1280, False),
    ]:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.get_by_role("link", name=layout).click()
        expect(page.get_by_role("link", name=layout)).to_have_attribute("aria-current", "page")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"{board.url}/review")
        expect(file_named(page, "answer")).to_contain_text("42")
        expect(page.locator(".split")).to_have_count(int(is_split))


def test_a_finding_and_a_survivor_stand_at_their_lines(project, board, page):
    with_python_tools(project).commit(FILES)
    untested = f"{FIXED}\n\ndef is_free(price):\n    return price == 0\n"
    files = {"shop.py": untested, "test_shop.py": edited(TESTS, ", ([1, 2], 3)]", "]")}
    project.run(writing(files), check=PYTEST).expect(6)
    review(board, page)
    below = "tr:has-text('{}') + tr.remark"
    expect(page.locator(below.format("def test_sums"))).to_contain_text("The guard:")
    board.decide("resolve", gate="g1", action="approve").expect(200)
    expect(page.locator(".pill")).to_have_text("Passed")
    page.get_by_role("button", name="Show the newer change").click()
    expect(page.locator(below.format("price == 0")).first).to_contain_text(
        "own tests did not notice"
    )
    expect(page.locator(".annotation", has_text="price == 0")).to_have_count(1)
    expect(file_named(page, "shop.py").locator(".file-top .tag")).to_contain_text("surviving mut")


def test_an_attempt_is_compared_with_the_one_before(project, board, page):
    project.run(by_attempt("echo 1 > answer; echo kept > other", FIX)).expect(0)
    review(board, page)
    page.get_by_text("All of the work").first.click()
    page.get_by_role("link", name="Attempt 2").click()
    expect(page.locator(".file")).to_have_count(2)
    page.get_by_role("link", name="Since attempt 1").click()
    expect(page.locator(".file")).to_have_count(1)
    expect(page.locator("[data-kind=del] .text")).to_have_text("1")


def test_comments_outlast_a_reload_and_a_newer_change_and_reach_the_piece(project, board, page):
    third = 'cat > "$NOTES/prompt"; ' + FIX
    agent = by_attempt("echo 1 > answer", f"{held('second')}; echo 2 > answer", third)
    project.run(agent, "--detach", "--attempts", "2").expect(0)
    project.reach("second")
    review(board, page)
    page.get_by_label("Note on removed line 1").click()
    page.keyboard.type("Zero was <b>wrong</b>")
    page.get_by_label("Note on line 1").click()
    page.keyboard.type("So is one")
    page.reload()
    expect(page.get_by_label("A comment on this line").last).to_have_value("So is one")

    project.release("second")
    expect(page.locator(".pill")).to_have_text("Waiting")
    expect(page.locator("[data-kind=add] .text")).to_have_text("1")
    page.get_by_role("button", name="Show the newer change").click()
    expect(page.locator("[data-kind=add] .text")).to_have_text("2")
    page.locator("#sending > summary").click()
    expect(page.locator("#comment-list p")).to_have_text(["Zero was <b>wrong</b>", "So is one"])
    page.get_by_label("A comment on the whole change").fill("Nearly there.")
    page.get_by_role("button", name="Send the comments").click()
    page.get_by_role("button", name="Grant more").click()
    expect(page.locator("#passed")).to_be_visible()
    prompt = project.note("prompt")
    assert "On line 1 of answer, `1`: So is one" in prompt
    assert "- Address the review of answer (new)\n\n  Nearly there.\n\n  - On" in prompt
    assert len(project.state()["pieces"]) == 1


def test_work_that_has_not_landed_is_in_the_review_the_report_and_the_terminal(project, board):
    data = plan("a", "b", budget={"maxAttemptsPerPiece": 1})
    run_team(project, data, by_piece(a="echo half > one; exit", b="echo done > two; exit")).expect(
        6
    )
    assert "2 files (+2 -0): one, two" in project.loop("resume").expect(6).text
    files = board.get("/review/files").expect(200).text
    report = project.loop("report", "--html").expect(0).out
    for shown in (files, report):
        assert "has not landed, of a, b" in shown
        assert "Nothing changed" not in shown
    assert ">half<" in report
    assert "+half" in project.loop("diff").expect(0).out
    assert "half" not in project.loop("diff", "--landed").expect(0).out
    for address in ("/review?piece=c", "/review?piece=a&attempt=2", "/diff?file=2"):
        board.get(address).expect(404)
    assert "moved on" in board.get("/diff?file=0&v=earlier").expect(409).text
    assert "no comment" in board.decide("review", text=" ").expect(409).text


def test_a_piece_at_work_does_not_undo_in_the_diff_what_landed_since_it_began(project):
    agent = by_piece(
        a=f"echo half > a; {held('a')}", b='until test -e "$NOTES/at-a"; do sleep 0.02; done'
    )
    running = project.spawn(*team_args(project, plan("a", "b"), agent))
    project.reach("a")
    until(lambda: pieces(project.state())["b"]["status"] == "landed")
    assert project.loop("diff", "--stat").expect(0).out.split()[2::3] == ["a", "b"]
    assert project.loop("diff", "--piece", "a", "--stat").expect(0).out.split() == ["+1", "-0", "a"]
    project.release("a")
    project.finish(running).expect(0)


def test_the_terminal_shows_a_rename_and_what_an_attempt_changed(project):
    project.commit({"old.py": LONG})
    moved = "mv old.py new.py; echo 'more = 1' >> new.py"
    run = project.loop("fix it", "--agent-cmd", by_attempt(moved, FIX), "--check", CHECK)
    assert "2 files (+2 -1): answer, old.py => new.py" in run.expect(0).out
    assert re.findall(r"(\d) files? changed", run.text) == ["1", "2"]
    report = project.loop("report", "--json").json
    assert "`old.py => new.py` (+1 -0)" in report["report"]
    assert [file["path"] for file in report["files"]] == ["answer", "new.py", "old.py"]
    patch = project.loop("diff").expect(0).out
    assert ("rename to new.py" in patch, "value_150" in patch) == (True, False)
    [rename] = project.loop("diff", "--json").json["renames"]
    assert rename == {"from": "old.py", "to": "new.py", "added": 1, "removed": 0}
    since = project.loop("diff", "--attempt", "2", "--against", "1").expect(0).out
    assert ("+42" in since, "new.py" in since) == (True, False)


def test_the_new_pages_have_no_serious_violation_and_do_not_overflow(project, board, page):
    project.commit({"loop.toml": 'agent_cmd = "true"\n[checks]\nt = "true"\n', "values.py": LONG})
    files = {"values.py": edited(LONG, "= 150", "= 'one'  # " + "w" * 300), "d/" * 40 + "x": "y"}
    project.run(builder(f"{FIX}\n{writing(files)}", MAKE)).expect(0)
    page.goto(board.persons_link())

    def comment():
        page.get_by_label("Note on line 150").click()
        page.keyboard.type("Why?")
        page.locator("#sending > summary").click()

    def brief():
        page.get_by_label("Goal").fill("Do it")
        page.get_by_role("button", name="Show the brief").click()
        expect(page.locator("#brief-title")).to_be_visible()
        page.get_by_label("Goal").evaluate("field => field.value = ''")

    views = {
        board.url: page.get_by_text("Squash, with a message").click,
        f"{board.url}/review": comment,
        f"{board.url}/review?layout=split": page.locator(".split").first.wait_for,
        f"{board.origin}/start": brief,
    }
    for scheme, width in (("light", 1280), ("dark", 1280), ("light", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        for address, use in views.items():
            page.goto(address)
            use()
            assert serious_violations(page) == [], (scheme, width, address)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, address
