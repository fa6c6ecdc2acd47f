import re

from loopwright import __version__
from loopwright.cli.menu import COMMANDS

from support.project import CHECK, FIX, HANG, LOOP, by_attempt

NASTY = r"printf '\033]0;title\007\033[2J\033[31mred[bold]\302\233\n'"
COLOUR = re.compile(r"\x1b\[(\d+;)*(3|9)\d(;\d+)*m")


def test_the_live_view_shows_the_attempt_the_step_the_checks_and_the_spend(project):
    agent = by_attempt("echo 1 > answer", f"echo Reading the tests; {HANG}")
    terminal = project.terminal("fix it", "--check", CHECK, "--agent-cmd", agent)
    for text in ("attempt 2 of 5: Reading the tests", "· cat", "of 8h"):
        terminal.wait_for(text)
    terminal.process.terminate()
    assert terminal.end() == 130
    assert COLOUR.search(terminal.screen)
    assert terminal.screen.rindex("\x1b[?25h") > terminal.screen.rindex("\x1b[?25l")


def test_no_color(project):
    args = ["fix it", "--check", CHECK, "--agent-cmd", FIX]
    terminal = project.terminal(*args, env={"NO_COLOR": "1"})
    assert terminal.end() == 0
    assert not COLOUR.search(terminal.screen)


def test_an_agents_escape_codes_reach_no_output(project):
    agent = f'{NASTY}; {NASTY} > answer; touch "$({NASTY})"'
    outputs = [project.loop("fix it", "--check", CHECK, "--agent-cmd", agent).expect(6).text]
    for command in ("status", "logs", "report", "diff --stat", "status --json"):
        outputs.append(project.loop(*command.split()).expect(0).text)
    for text in outputs:
        assert "red" in text
        assert not re.search("[\x1b\x07\x9b]", text)
    terminal = project.terminal("diff")
    assert terminal.end() == 0
    assert not re.search(r"\x1b\]|\x1b\[2J", terminal.screen)


def test_the_ending_says_what_changed_ran_and_cost_and_what_comes_next(project):
    ending = project.loop("fix it", "--check", CHECK, "--agent-cmd", FIX).out.partition("Passed")[2]
    for part in (
        "1 file (+1 -1): answer",
        "failed on the base",
        "cost unknown",
        "loop apply fix-it",
    ):
        assert part in ending


def test_help_and_version(folder):
    assert folder.loop("--version").expect(0).out == f"loop {__version__}\n"
    assert "resume" in folder.loop("--help").expect(0).out
    assert "--max-tokens" in folder.loop("help", "run").expect(0).out


def test_loop_alone_shows_five_commands_and_help_shows_all(folder):
    alone = folder.loop().expect(0).out
    assert re.findall(r"(?m)^  loop (\S+)", alone) == ['"GOAL"', "status", "board", "diff", "apply"]
    assert "loop --help" in alone
    listed = re.findall(r"(?m)^  (\w+)  ", folder.loop("--help").expect(0).out)
    assert listed == COMMANDS


def test_bash_completes_commands_and_run_names(project):
    project.run("true", "--dry-run").expect(0)
    script = project.loop("completion", "bash").expect(0).out
    (project.notes / "script").write_text(
        f"{script}\nCOMP_WORDS=(loop $1 $2); COMP_CWORD=$#; _loop_completion {LOOP}\n"
        'echo "${COMPREPLY[@]}"'
    )
    assert project.sh('bash "$NOTES/script" st').out.split() == ["status", "stop", "state"]
    assert project.sh('bash "$NOTES/script" status f').out.split() == ["fix-it"]
