"""Notifications and automations."""

import json
import plistlib
import signal
from pathlib import Path

import pytest

from loopwright.connect.notify import Channels, send
from loopwright.connect.schedulers import schedule_of
from loopwright.errors import Refused

from support.project import CHECK, FIX, HANG, answering, by_attempt
from support.standin import stand_in
from support.team import meet

pytestmark = pytest.mark.slow

CRONTAB = """\
if [ "$1" != -l ]; then cat > "$NOTES/crontab"
elif [ -e "$NOTES/crontab" ]; then cat "$NOTES/crontab"
else echo no crontab for you >&2; exit 1; fi"""


def notify(project, settings):
    project.write({"../home/.config/loopwright/config.toml": f"[notify]\n{settings}\n"})


def test_a_gate_and_an_ending_are_told_to_the_command_and_the_desktop(project):
    notify(project, """command = 'echo "$LOOP_EVENT $LOOP_RUN" >> "$NOTES/told"'""")
    project.offer("notify-send", 'echo "$@" >> "$NOTES/desktop"')
    project.env["DISPLAY"] = ":99"
    project.run(by_attempt(answering(question="<b>$(id)?"), FIX)).expect(6)
    project.person("resolve", "g1", "continue", "--note", "No").expect(0)
    project.loop("resume").expect(0)
    assert project.note("told").splitlines() == ["waiting fix-it", "passed fix-it"]
    assert "&lt;b>$(id)?" in project.note("desktop")


def test_the_bell_rings_at_a_terminal(project):
    terminal = project.terminal("fix it", "--agent-cmd", FIX, "--check", CHECK)
    assert (terminal.end(), "\a" in terminal.screen) == (0, True)


def test_a_notification_that_fails_does_not_harm_the_run(project):
    notify(project, "command = 'echo no route >&2; exit 9'")
    assert "no route" in project.run(FIX).expect(0).err


def test_a_repositorys_own_hook_waits_for_approval(project):
    project.commit({"loop.toml": """[notify]\ncommand = 'touch "$NOTES/ran"'"""})
    project.run(FIX).expect(6)
    assert not (project.notes / "ran").exists()


def test_an_apprise_url_is_told_and_stays_secret(project):
    heard = []
    with stand_in(lambda _, body: heard.append(json.loads(body)) or (200, {}, b"")) as url:
        notify(project, f"urls = ['{url.replace('http', 'json')}/s3cret']")
        done = project.run(FIX).expect(0)
    assert [message["title"] for message in heard] == ["loop: fix-it"]
    assert "s3cret" not in done.text + project.loop("config").expect(0).text


def test_a_service_that_takes_html_gets_the_message_as_text(project):
    heard = []
    facts = {"LOOP_TITLE": "loop", "LOOP_MESSAGE": "Vec<T>&<b>"}
    with stand_in(lambda _, body: heard.append(json.loads(body)) or (200, {}, b"")) as url:
        channels = Channels(desktop=False, urls=(f"{url.replace('http', 'json')}?format=html",))
        assert list(send(channels, project.root, facts)) == []
    assert [message["message"] for message in heard] == ["Vec&lt;T&gt;&amp;&lt;b&gt;"]


def add(project, *args, scheduler="none"):
    when = ("--schedule", "07:30", "--scheduler", scheduler)
    return project.loop("automation", "add", "nightly", *when, *args).expect(0)


def test_cron_gets_one_line_that_works_with_no_environment(project):
    project.offer("crontab", CRONTAB)
    project.write({"../notes/crontab": "0 0 * * * theirs\n"})
    for check in ("true", f"echo spoilt > other; {CHECK}"):
        add(project, "--check", check, scheduler="cron")
    theirs, ours = project.note("crontab").splitlines()
    assert (theirs, ours[:11]) == ("0 0 * * * theirs", "30 7 * * * ")
    project.sh(f'cd /; env -i HOME="$HOME" {ours[11:]}').expect(6)
    assert (project.state()["status"], project.git("status", "--porcelain")) == ("proposed", "")
    assert "exited with code 1" in project.loop("wiki", "read").expect(0).out
    project.loop("resume", "--yes", "--agent-cmd", FIX).expect(0)
    project.loop("automation", "remove", "nightly").expect(0)
    assert project.note("crontab") == theirs
    assert project.loop("automation", "list", "--json").json == []


def test_a_long_path_fits_cron_and_a_line_with_the_whole_command_is_still_ours(project):
    project.offer("crontab", CRONTAB)
    project.offer("needed", "true")
    project.env["PATH"] += ":/100%/it's here" * 200
    add(project, "--check", "needed", scheduler="cron")
    [line] = project.note("crontab").splitlines()
    command = line.removeprefix("30 7 * * * ")
    assert len(command.encode()) <= 997  # the most that Debian's cron takes
    project.sh(f'cd /; /usr/bin/env -i HOME="$HOME" {command}').expect(0)
    label = line.rpartition(" # ")[2]
    earlier = f"30 7 * * * /usr/bin/env PATH=/bin python -m loopwright >> log 2>&1 # {label}\n"
    project.write({"../notes/crontab": earlier})
    add(project, "--check", "needed", scheduler="cron")
    assert project.note("crontab").splitlines() == [line]
    project.write({"../notes/crontab": earlier})
    project.loop("automation", "remove", "nightly").expect(0)
    assert (project.notes / "crontab").read_text() == ""
    assert list(Path(project.env["LOOP_HOME"]).rglob("nightly.sh")) == []


def test_systemd_and_launchd_get_their_files(project):
    for program in ("systemctl", "launchctl"):
        project.offer(program, f'echo "$@" >> "$NOTES/{program}"')
    home = project.root.parent / "home"
    add(project, "--check", "true", scheduler="systemd")
    assert "OnCalendar=*-*-* 7:30:00" in next(home.rglob("*.timer")).read_text()
    assert "enable --now" in project.note("systemctl")
    add(project, "--check", "true", scheduler="launchd")
    agent = plistlib.loads(next(home.rglob("*.plist")).read_bytes())
    assert agent["StartCalendarInterval"] == [{"Minute": 30, "Hour": 7}]
    assert list(home.rglob("*.timer")) == []


@pytest.mark.parametrize(
    "text",
    ["25:00", "often", "* * * *", "*/0 * * * *", "5/9 * * * *", "0 0 * * soon", "0 0 * * *\nrm x"],
)
def test_a_bad_schedule_is_refused(text):
    with pytest.raises(Refused):
        schedule_of(text)


def test_a_prompt_only_looks_and_leaves_a_note(project):
    add(
        project,
        "--prompt",
        "Find dead code",
        "--agent-cmd",
        f"{FIX}; {answering(findings='All is used')}",
    )
    project.loop("automation", "run", "nightly").expect(0)
    assert "All is used" in project.loop("wiki", "read").expect(0).out
    assert (project.read("answer"), project.git("branch")) == ("0\n", "* trunk")
    plan = {"goal": "Mend it", "sections": {"criteria": {"items": [{"id": "a", "command": CHECK}]}}}
    add(project, "--prompt", "Find bugs", "--agent-cmd", answering(findings="One", **plan))
    state = project.loop("automation", "run", "nightly", "--json").expect(6).json
    assert (state["status"], state["head"]) == ("proposed", state["base"])


def test_writing_needs_an_approval_that_lapses(project):
    definition = ("--write", "--prompt", "Fix the answer", "--agent-cmd", FIX, "--check", CHECK)
    add(project, *definition)
    project.loop("automation", "run", "nightly").expect(6)
    project.loop("automation", "approve", "nightly").expect(2)
    project.person("automation", "approve", "nightly").expect(0)
    project.loop("automation", "run", "nightly").expect(0)
    assert project.read("answer") == "0\n"
    add(project, *definition, "--attempts", "9")
    assert "approve" in project.loop("automation", "run", "nightly").expect(6).err


def test_runs_of_one_automation_never_overlap(project):
    add(project, "--check", f'echo 1 > "$NOTES/up"; {meet("first", "go")}')
    first = project.spawn("automation", "run", "nightly")
    project.note("up")
    assert "running already" in project.loop("automation", "run", "nightly").expect(2).err
    (project.notes / "go").touch()
    project.finish(first).expect(0)


def test_a_schedule_may_name_days_and_months():
    assert schedule_of("0 9 * JAN,dec Mon-Fri") == "0 9 * 1,12 1-5"
    assert (schedule_of("0 9 * * sat-sun"), schedule_of("@monthly")) == ("0 9 * * 6-7", "0 3 1 * *")


def test_the_hook_runs_in_the_project(project):
    project.commit({"tell": 'echo "$LOOP_EVENT" > "$NOTES/told"'})
    notify(project, "command = 'sh tell'")
    assert "notification failed" not in project.run(FIX).expect(0).err
    assert project.note("told") == "passed"


def test_a_hook_that_hangs_is_given_up(project):
    notify(project, f"command = '{HANG}'")
    assert "no answer in 10s" in project.run(FIX).expect(0).err


def test_an_automation_tells_of_a_failure_and_of_findings_once(project):
    notify(project, """command = 'echo "$LOOP_EVENT $LOOP_MESSAGE" >> "$NOTES/told"'""")
    add(project, "--check", "true")
    assert "did not pass" not in project.loop("automation", "run", "nightly").expect(0).text
    assert project.loop("automation", "run", "nightly", "--json").expect(0).json["run"]
    add(project, "--check", "false")
    project.loop("automation", "run", "nightly").expect(6)
    add(project, "--prompt", "Look", "--agent-cmd", answering(findings="All is used"))
    project.loop("automation", "run", "nightly").expect(0)
    told = ["waiting The plan waits for you.", "stopped Nothing to do. All is used"]
    assert project.note("told").splitlines() == told


def test_an_automation_uses_the_repositorys_commands_once_they_are_approved(project):
    hook = """[notify]\ncommand = 'touch "$NOTES/ran"'"""
    project.commit({".gitignore": "built", "loop.toml": f"setup = 'touch built'\n{hook}"})
    add(project, "--check", "test -e built")
    assert "`setup` is left out" in project.loop("automation", "run", "nightly").expect(6).text
    assert not (project.notes / "ran").exists()
    project.run(FIX, "--yes").expect(0)
    project.loop("automation", "run", "nightly").expect(0)


def test_a_set_up_that_fails_is_a_finding(project):
    project.write({"../home/.config/loopwright/config.toml": "setup = 'echo offline; false'"})
    add(project, "--check", "true")
    assert "offline" in project.loop("automation", "run", "nightly").expect(6).text


def test_an_interrupted_turn_proposes_nothing(project):
    add(project, "--check", f'echo 1 > "$NOTES/up"; {HANG}')
    turn = project.spawn("automation", "run", "nightly")
    project.note("up")
    turn.send_signal(signal.SIGTERM)
    project.finish(turn).expect(130)
    assert (project.git("branch"), project.worktrees()) == ("* trunk", [])


def test_one_that_cannot_work_is_not_added(project):
    adding = ("automation", "add", "nightly", "--schedule", "daily", "--prompt", "Look")
    assert "no agent named" in project.loop(*adding, "--agent", "x", "--scheduler", "none").err
    project.offer("systemctl", "echo no bus >&2; exit 1")
    assert "no bus" in project.loop(*adding, "--scheduler", "systemd").expect(7).err
    assert list((project.root.parent / "home").rglob("*.timer")) == []
    assert project.loop("automation", "list", "--json").json == []


def test_a_damaged_one_can_be_taken_off_its_schedule(project):
    project.offer("crontab", CRONTAB)
    add(project, "--check", "true", scheduler="cron")
    next(Path(project.env["LOOP_HOME"]).rglob("nightly.json")).write_text("{")
    assert "automation remove nightly" in project.loop("automation", "list").expect(2).err
    project.loop("automation", "remove", "nightly").expect(0)
    assert (project.notes / "crontab").read_text() == ""


def test_turns_neither_pile_up_nor_become_the_latest_run(project):
    project.run(FIX).expect(0)
    add(project, "--check", "false")
    for _ in range(2):
        project.loop("automation", "run", "nightly").expect(6)
    assert project.git("branch").count("nightly") == 1
    assert project.state()["run"] == "fix-it"
