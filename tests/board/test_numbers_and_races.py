"""A number and a race, on the board and at the terminal."""

import pytest
from playwright.sync_api import expect

from support.board import serious_violations
from support.project import FIX, by_attempt, held, until

pytestmark = pytest.mark.slow


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def test_a_point_opens_its_diff_and_a_person_moves_the_target(project, board, page, tmp_path):
    project.commit({"size": "100\n"})
    agent = by_attempt("echo 80 > size", "echo 95 > size")
    number = ["--minimize", "cat size", "--target", 50, "--holdout", "cat size # unseen"]
    project.run(agent, *number, "--attempts", 2, check=None).expect(6)
    assert "-80\n+95" in project.loop("diff", "--attempt", 2).expect(0).out

    page.goto(board.persons_link())
    expect(page.get_by_role("button", name="Take the best so far")).to_be_visible()
    assert serious_violations(page) == []
    page.get_by_label("A note to the run").fill("half a thought")
    page.get_by_role("link", name="Attempt 2 reads 95").click()
    expect(page.locator("#diff [data-kind=add]")).to_contain_text("95")
    expect(page.get_by_label("A note to the run")).to_have_value("half a thought")
    page.keyboard.press("Escape")
    page.get_by_label("A note to the run").fill("")

    page.get_by_role("link", name="Propose a change").click()
    page.get_by_label("Target, to minimize").fill("80")
    press(page, "Save as a revision")
    expect(page.locator("#revision-2 .changes dl")).to_have_text("target5080")
    [criterion] = project.state()["proposed"]["sections"]["criteria"]["items"]
    assert (criterion["metric"]["target"], criterion["metric"]["holdout"]) == (80, "(hidden)")

    report = tmp_path / "report.html"
    project.loop("report", "--html", report).expect(0)
    assert "unseen" not in report.read_text()
    page.goto(report.as_uri())
    page.get_by_role("link", name="Attempt 2 reads 95").click()
    expect(page.locator(":target [data-kind=add]", has_text="95")).to_be_visible()


def test_a_person_reads_each_candidate_and_chooses_another(project, board, page):
    agent = f'echo "I am $LOOP_CANDIDATE" | tee who; {FIX}; {held("$LOOP_CANDIDATE")}'
    running = project.spawn(*project.run_args(agent, "--race", 2, "--critic-cmd", "true"))
    project.reach("1")
    project.reach("2")
    assert "+I am 2" in project.loop("diff", "--attempt", 1, "--candidate", 2).expect(0).out
    assert "--candidate" in project.loop("diff", "--attempt", 1).expect(2).err
    whole = project.loop("diff").expect(0)
    assert "+I am 1" in whole.out
    assert "only candidate 1.\nSee another with --candidate K." in whole.err
    assert project.loop("diff", "--piece", "main", "--json").json["candidates"] == {"main": 1}
    assert "The race for main is open." in board.get("/review/files").expect(200).text
    logs = project.loop("logs", "--candidate", 2).expect(0).out
    assert ("I am 1" in logs, "I am 2" in logs) == (False, True)
    project.release("1")
    project.release("2")
    run = project.finish(running).expect(0)
    other = 3 - run.json["pieces"][0]["races"][0]["winner"]
    assert f"loop piece choose main {other}" in run.err

    page.goto(board.persons_link())
    page.get_by_role("link", name=f"Candidate {other}").click()
    expect(page.locator("#diff")).to_contain_text(f"I am {other}")
    button = page.locator(".drawer .race button")
    button.click()
    expect(page.locator(".drawer .race")).to_contain_text("Press it again")
    button.click()
    expect(page.locator(".drawer .race")).to_contain_text("was chosen by a person")
    until(lambda: project.state()["status"] == "passed", "the second pass")
    assert project.git("show", f"{run.json['branch']}:who") == f"I am {other}"
