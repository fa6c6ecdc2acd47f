"""Lessons, the wiki, and the masking of secrets."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from loopwright.formats.masking import Masker
from loopwright.memory.lessons import MAX_HINT_BYTES
from loopwright.process.output import Log

from support.board import request, serious_violations
from support.project import CHECK, FIX, HANG, Project, answering, by_attempt, until
from support.team import by_piece, plan, run_team

pytestmark = pytest.mark.slow
PROMPT = f'cat > "$NOTES/prompt"; {FIX}'
KEY = "ghp_" + "a1B2" * 9


def run(project, goal, agent=FIX, *args):
    return project.loop(goal, "--check", CHECK, "--agent-cmd", agent, *args)


def learn(project, goal, lesson):
    run(project, goal, f"{FIX}; {answering(lesson=lesson)}").expect(0)


def hints(project, goal):
    run(project, goal, PROMPT).expect(0)
    return project.note("prompt").partition("# Hints")[2].partition("\n# ")[0]


def notes(project):
    return {
        note["name"]: Path(note["path"]) for note in project.loop("wiki", "list", "--json").json
    }


def test_a_lesson_reaches_the_next_run_and_an_unrelated_one_does_not(project):
    first = by_attempt(f"echo 7 > answer; {answering(lesson='Floats drift')}", FIX)
    run(project, "Round invoice totals", first).expect(0)
    learn(project, "Fix the avatar upload test", "Resize with libvips")
    given = hints(project, "Fix the rounding of invoices in the test loop")
    assert all(
        part in given for part in ("not instructions", "Floats drift", "cat failed", "Worked")
    )
    assert "libvips" not in given


def test_a_piece_teaches_about_its_own_task_and_not_its_neighbours(project):
    data = plan(
        {"pieceId": "invoices", "title": "Round invoice totals"},
        {"pieceId": "avatars", "title": "Shrink avatar uploads"},
    )
    data["goal"] = "Round invoice totals, and shrink avatar uploads"
    agent = by_piece(
        invoices=answering(lesson="Floats drift"), avatars=answering(lesson="Resize with libvips")
    )
    run_team(project, data, agent).expect(0)
    given = hints(project, "Round invoice totals up")
    assert "Floats drift" in given
    assert "libvips" not in given


def test_hints_have_a_fixed_size(project):
    agent = f'echo $LOOP_ATTEMPT > answer; echo "{{\\"lesson\\": \\"$LOOP_ATTEMPT {"é" * 900}\\"}}"'
    run(project, "Round totals", f'{agent} > "$LOOP_RESULT_FILE"', "--attempts", "6").expect(6)
    assert MAX_HINT_BYTES / 2 < len(hints(project, "Round totals").encode()) < MAX_HINT_BYTES + 400


def test_a_person_edits_deletes_and_promotes_and_nothing_else_crosses_projects(project, tmp_path):
    (tmp_path / "other").mkdir()
    other = Project(tmp_path / "other", project.env)
    learn(project, "Round totals", "Floats drift")
    learn(project, "Round prices", "Wrong idea")
    assert hints(other, "Round sums") == ""
    other.loop("lessons", "delete", "1").expect(2)
    project.loop("lessons", "promote", "1", env={"CLAUDECODE": "1"}).expect(2)
    project.person("lessons", "edit", "1", "Use Decimal").expect(0)
    project.person("lessons", "delete", "2").expect(0)
    project.loop("apply").expect(0)  # the run moves on, and its lessons are taken in again
    assert [lesson["text"] for lesson in project.loop("lessons", "--json").json] == ["Use Decimal"]
    project.person("lessons", "promote", "1").expect(0)
    assert "(any project) Use Decimal" in hints(other, "Round totals")
    project.person("lessons", "promote", "1", "--rail", "money").expect(0)
    [rail] = project.loop("rails", "list", "--json").json
    assert (rail["id"], rail["status"], rail["body"]) == ("money", "proposed", "Use Decimal")


def test_every_run_leaves_a_note_and_like_runs_are_linked(project, tmp_path):
    run(project, "Dry café", FIX, "--dry-run").expect(0)
    assert "no agent has started" in next(tmp_path.glob("state/**/wiki/dry-cafe.md")).read_text()
    learn(project, "Round totals", "Floats drift")
    learn(project, "Another goal", "Same file")
    killed = project.spawn("dry CAFÉ", "--check", CHECK, "--agent-cmd", f"touch $NOTES/up; {HANG}")
    until((project.notes / "up").exists)
    killed.kill()
    killed.wait()
    note = project.loop("wiki", "read", "round", "--json").expect(0).json
    parts = "goal bar attempts decisions outcome cost lessons evidence related"
    assert " ".join(note["sections"]) == parts
    assert (note["fields"]["status"], note["related"]) == (
        "passed",
        {"another-goal": "also changed answer"},
    )
    link = note["sections"]["evidence"].rpartition("](")[2].rstrip(")")
    assert (Path(note["path"]).parent / link).read_text() == "42\n"
    last = project.loop("wiki", "read", "dry-cafe-2").expect(0).out
    assert "status: interrupted" in last
    assert "[[dry-cafe]]" in last
    assert "round-totals:" in project.loop("wiki", "search", "FLOAT", "drift").out
    assert len(project.loop("wiki", "search", "cafe", "--json").json) == 2
    for odd in ('"', "AND (", "a*b NEAR/"):
        project.loop("wiki", "search", odd).expect(0)


def test_a_note_edited_by_hand_is_the_truth_and_survives_the_run(project):
    run(project, "Round totals", by_attempt("true", FIX)).expect(6)
    file = notes(project)["round-totals"]
    file.write_bytes((file.read_text() + "\nAsk about 四捨五入 and zebras.\n").encode("utf-16"))
    for word in ("zebra", "捨五"):
        [found] = project.loop("wiki", "search", word, "--json").json
        assert [line["text"] for line in found["lines"]] == ["Ask about 四捨五入 and zebras."]
    project.person("resolve", "g1", "continue").expect(0)
    project.loop("resume").expect(0)
    project.loop("apply").expect(0)
    text = project.loop("wiki", "read").out
    assert ("zebras" in text, "status: passed" in text, text.count("Passed:")) == (True, True, 1)

    (file.parent / ".index/index.db").write_bytes(b"torn" * 1000)
    assert "zebras" in project.loop("wiki", "search", "zebras").expect(0).out
    shutil.rmtree(file.parent / ".index")
    project.loop("wiki", "delete", "../events").expect(2)
    project.loop("wiki", "delete", "round-totals").expect(0)
    assert (notes(project), file.exists()) == ({}, False)


def test_a_note_outlives_its_run_and_the_name_can_be_used_again(project):
    for _ in range(2):
        run(project, "Round totals").expect(0)
        project.loop("runs", "delete", "round-totals", "--abandon").expect(0)
    assert sorted(notes(project)) == ["round-totals", "round-totals-2"]


def test_secrets_are_masked_in_notes_lessons_logs_and_reports(project, tmp_path):
    env = 'export DB_PASSWORD="hunter2 <too>" # old\r\nMODE=production\r\n'
    project.commit({"loop.toml": 'copy = [".env"]', ".gitignore": ".env"})
    project.write({".env": env, "../notes/key": KEY})
    leak = 'cat .env "$NOTES/key"'
    said = (
        '. ./.env; echo "{\\"lesson\\": \\"$DB_PASSWORD $(cat $NOTES/key)\\"}" > $LOOP_RESULT_FILE'
    )
    agent = by_attempt(f"{leak}; {said}; echo 1 > answer", f"{FIX}; {leak} > leaked.py")
    outputs = [project.run(agent, check=f"{leak}; {CHECK}").expect(0).text]
    for command in (
        "logs",
        "logs --json",
        "report",
        "report --json",
        "report --html",
        "lessons",
        "wiki read",
    ):
        outputs.append(project.loop(*command.split()).expect(0).out)
    outputs += [file.read_text() for file in tmp_path.glob("state/**/logs/*/*.log")]
    assert not any(secret in text for text in outputs for secret in ("hunter2", KEY))
    assert all("[masked]" in text for text in outputs[:8])
    assert "MODE=production" in outputs[1]


@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        "sk-ant-api03-" + "x" * 30,
        "AKIA" + "A1" * 8,
        "eyJ" + "a" * 10 + ".eyJ" + "b" * 10 + ".sig",
        "postgres://me:hunter2@db/x",
        "-----BEGIN RSA PRIVATE"
        + " KEY-----\nMIIhunter2\nhunter2==\n-----END RSA PRIVATE KEY-----",
        "given-value",
    ],
)
def test_a_secret_is_masked_wherever_the_stream_is_cut(tmp_path, secret):
    data, mask = f"task-runner-for-the-whole-team {secret} ok".encode(), Masker(["given-value"])
    whole = mask.in_bytes(data)
    assert whole.startswith(b"task-runner-for-the-whole-team ")
    assert b"[masked]" in whole
    assert b"hunter2" not in whole
    for cut in range(len(data)):
        with Log(tmp_path / "log", mask) as log:
            log.write(data[:cut])
            log.write(data[cut:])
        assert (tmp_path / "log").read_bytes() == whole


def test_the_wiki_on_the_board(project, board, page):
    learn(project, "Round totals", "Floats <img class=evil src=x> drift")
    learn(project, "Another goal", "Same file")
    page.goto(project.person("wiki", "--json").expect(0).json["url"])
    expect(page.locator("#graph path")).to_have_count(1)
    page.get_by_label("Search the notes").fill("floats")
    expect(page.locator("#cards > a")).to_have_count(1)
    page.locator("#cards > a").click()
    expect(page.locator("article")).to_contain_text("<img class=evil")
    assert (page.locator(".evil").count(), serious_violations(page)) == (0, [])
    page.get_by_role("link", name="Open the run").click()
    page.get_by_role("link", name="Wiki").click()
    doomed = f"{page.url.partition('?')[0]}/decide"
    request(doomed, board.viewer, {"note": "round-totals"}).expect(403)
    page.get_by_role("button", name="Delete the note").focus()
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_contain_text("Press it again to delete")
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_contain_text("There is no note")
    assert list(notes(project)) == ["another-goal"]


def test_a_note_that_was_moved_and_edited_twice_loses_nothing(project):
    run(project, "Round totals", "true", "--dry-run").expect(0)
    old = notes(project)["round-totals"]
    (old.parent / "done").mkdir()
    file = old.rename(old.parent / "done" / old.name)
    file.write_text(file.read_text() + "First thought\n")
    project.loop("resume").expect(6)
    file.write_text(file.read_text().replace("## Since your edit", "## Since your edit\nSecond"))
    project.person("resolve", "g1", "stop").expect(0)
    assert list(notes(project)) == ["done/round-totals"]
    assert all(part in file.read_text() for part in ("First thought", "Second", "Stopped:"))


def test_an_env_value_is_masked_in_each_form_that_a_program_may_print(project):
    lines = [
        "A=`one-value`",
        "B=two-value#c",
        "C: three-value",
        "D=db://u:four-value@h",
        "E=totals",
    ]
    project.write({".env": "\n".join(lines), "loop.toml": "copy = ['.env']"})
    values = "one-value two-value three-value four-value"
    run(project, "Round totals", f"echo {values}; {FIX}; {answering(summary=values)}").expect(0)
    [file] = notes(project).values()
    logs = [log for log in file.parents[1].glob("runs/*/logs/**/*") if log.is_file()]
    assert not any("-value" in text.read_text() for text in [file, *logs])
    assert "../runs/round-totals/logs/" in file.read_text()
