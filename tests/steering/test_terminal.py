"""A question at the terminal holds up nothing else."""

import signal

import psutil
import pytest

from support.project import CHECK, FIX, answering, by_attempt, held, until
from support.team import MAKE, by_piece, lead, pieces, plan, saved

pytestmark = pytest.mark.slow
ASK_ONCE = by_attempt(answering(question="Shall I?"), ":")


def status_of(project, name):
    return pieces(project.state())[name]["status"]


def at_a_terminal(project, data, agent, *args):
    return project.terminal("--plan", saved(project, data), "--agent-cmd", agent, "--yes", *args)


def answer(terminal):
    terminal.reply("or later?", "continue")
    terminal.reply("Your answer", "Yes")


def test_other_pieces_land_while_a_question_is_open(project):
    terminal = at_a_terminal(project, plan("a", "b"), by_piece(a=ASK_ONCE, b=held("b")))
    terminal.wait_for("Gate g")
    project.release("b")
    until(lambda: status_of(project, "b") == "landed")
    answer(terminal)
    assert terminal.end() == 0
    assert "b | landed" in terminal.screen


def test_an_answered_piece_does_not_wait_for_the_next_question(project):
    terminal = at_a_terminal(project, plan("a", "b"), by_piece(a=ASK_ONCE, b=ASK_ONCE))
    terminal.wait_for("Gate g")
    until(lambda: len(project.state()["gates"]) == 2)
    answer(terminal)
    until(lambda: "landed" in (status_of(project, "a"), status_of(project, "b")))
    answer(terminal)
    assert terminal.end() == 0


def test_the_lead_drafts_while_a_question_is_open(project):
    drafts = ("--lead-cmd", lead(plan("a"), plan("a", "b")))
    terminal = project.terminal("fix it", "--agent-cmd", f"{ASK_ONCE}; {MAKE}", *drafts, "--yes")
    terminal.wait_for("Gate g")
    project.person("note", "Add b", "--bar").expect(0)
    until(lambda: project.state()["proposed"])
    answer(terminal)
    terminal.reply("keep or later?", "keep")
    assert terminal.end() == 0


def test_a_question_that_was_put_off_is_asked_again_when_all_waits(project):
    terminal = at_a_terminal(project, plan("a", "b"), by_piece(a=ASK_ONCE, b=held("b")))
    terminal.reply("or later?", "later")
    terminal.wait_for("waits for you at gate g1")
    project.release("b")
    terminal.reply("or later?", "continue")
    terminal.reply("Your answer", "  ")
    terminal.wait_for("the answer is blank")
    terminal.reply("or later?", "later")
    assert terminal.end() == 6


def test_ctrl_z_gives_the_cursor_back_and_says_that_agents_go_on(project):
    terminal = project.terminal("fix it", "--check", CHECK, "--agent-cmd", f"{held('a')}; {FIX}")
    project.reach("a")
    terminal.process.send_signal(signal.SIGTSTP)
    terminal.wait_for("\x1b[?25h\r\nSuspended. Agents and checks that are running go on")
    until(lambda: psutil.Process(terminal.process.pid).status() == psutil.STATUS_STOPPED)
    assert "\x1b[?25l" not in terminal.screen.rpartition("Suspended")[2]
    project.person("note", "The store is not held").expect(0)
    project.release("a")
    terminal.process.send_signal(signal.SIGCONT)
    assert terminal.end() == 0


def test_an_answer_can_be_typed_at_once_also_after_ctrl_z(project):
    terminal = at_a_terminal(project, plan("a"), by_piece(a=ASK_ONCE))
    terminal.reply("or later?", "")
    terminal.wait_for("adjust: set new limits")
    terminal.wait_for("or later?")
    terminal.process.send_signal(signal.SIGTSTP)
    until(lambda: psutil.Process(terminal.process.pid).status() == psutil.STATUS_STOPPED)
    terminal.wait_for("Suspended")
    terminal.process.send_signal(signal.SIGCONT)
    terminal.reply("or later?", "Use the Blue one")
    assert terminal.end() == 0
    assert [note["text"] for note in project.state()["notes"]] == ["Use the Blue one"]
