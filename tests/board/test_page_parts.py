"""The parts of the board that need no server."""

import html
import re
from pathlib import Path

import pytest

from loopwright.board.pages import dependency_graph
from loopwright.board.pages.files import WINDOW, more_of
from loopwright.board.pages.stats import Stats
from loopwright.board.pages.timeline import Timeline
from loopwright.board.render import markdown
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.fold import fold
from loopwright.core.state import Run
from loopwright.core.verdict import Work
from loopwright.views.history import History

from support.project import FIX

WORK = Work("c", "t", "base", 1)


def text_of(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup)).strip()


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        "![x](http://127.0.0.1/pixel) [a](javascript:1) <http://127.0.0.1>",
        "pkg/__init__.py and C:\\_dir\\* &amp;",
    ],
)
def test_markdown_leaves_these_as_they_are(source):
    assert re.findall("<[^>]+>", markdown(source)) == ["<p>", "</p>"]
    assert text_of(markdown(source)) == source


def test_markdown_has_no_attributes():
    shown = markdown('# h\n\n|a|\n|:-:|\n|b|\n\n```" onload=x\ncode\n```\n- **b**')
    assert {"<table>", "<pre>", "<strong>"} <= set(tags := re.findall("<[^>]+>", shown))
    assert not any(" " in tag for tag in tags)


def test_the_rail_reads_downwards_and_stays_narrow():
    rows = dependency_graph.layout(
        (("ui", ("api", "db")), ("api", ("db",)), ("db", ()), ("docs", ()))
    ).rows
    assert [row.piece_id for row in rows] == ["db", "api", "ui", "docs"]
    assert [row.lines.count("Q") for row in rows] == [0, 1, 2, 0]
    wide = (*((f"p{n}", ()) for n in range(100)), ("all", tuple(f"p{n}" for n in range(100))))
    assert dependency_graph.layout(wide).width <= dependency_graph.STEP * (
        dependency_graph.MAX_TRACKS + 1
    )


def test_a_log_is_read_in_whole_characters_and_within_a_window(tmp_path):
    (file := tmp_path / "log").write_bytes("\x1b[31mé€".encode()[:-1])
    first = more_of(file, 0)
    file.write_bytes("\x1b[31mé€".encode())
    assert (first["text"], more_of(file, first["offset"])["text"]) == ("é", "€")
    file.write_bytes(b"x" * (WINDOW + 5))
    assert more_of(file, 0)["skipped"] == 5


def replayed(*timed):
    specs = (p.PieceSpec("a"), p.PieceSpec("b"), p.PieceSpec("c", deps=("a", "b")))
    plan = p.Plan("g", p.Sections(p.Criteria((p.Criterion("t", "true"),)), pieces=p.Pieces(specs)))
    opening = (e.RunCreated("r", "", "", "base"), e.PlanProposed(1, plan), e.PlanRatified(1))
    run, history = Run(), History()
    for seq, (at, event) in enumerate([*((0, event) for event in opening), *timed], 1):
        origin = "user" if isinstance(event, e.GateResolved | e.PieceCancelled) else "loop"
        run = fold(run, entry := e.Entry(seq, at, origin, event))
        history.add(entry)
    history.settle(run)
    return run, history


def built(name, start, end):
    return (start, e.AttemptStarted(name, 1, "x")), (end, e.AttemptFinished(name, 1, WORK, "done"))


def test_the_timeline_has_the_critical_path_and_a_night_at_a_gate_does_not_fill_it():
    (a_began, a_ended), (b_began, b_ended) = built("a", 0, 10), built("b", 0, 30)
    gate = (30, e.GateRaised("g1", "stuck", "b", "")), (30_030, e.GateResolved("g1", "continue"))
    run, history = replayed(a_began, b_began, a_ended, b_ended, *gate, *built("c", 30_030, 30_050))
    line = Timeline(run, history, 99_999, False)
    assert (line.critical, line.working, line.waiting) == (["b", "c"], 50, 30_000)
    assert [round(bar.width) for row in line.rows for bar in row.bars] == [17, 50, 17, 33]


def test_time_ends_with_a_dead_supervisor_or_a_withdrawn_gate_and_spending_finds_its_piece():
    run, history = replayed(
        (0, e.AttemptStarted("a", 1, "x")),
        (5, e.BudgetSpent(100)),  # as an earlier release wrote it
        (5, e.GateRaised("g1", "stuck", "c", "")),
        (8, e.BudgetSpent(7, agent="y", role="critic", piece_id="b")),
        (50, e.PieceCancelled("c")),
        (90, e.PieceCancelled("b")),
    )
    stats = Stats(run, history, 1000, False)
    assert {name: t.spent.tokens for name, t in stats.pieces if name} == {
        "a": 100,
        "b": 7,
        "c": None,
    }
    assert (dict(stats.agents)["x", "builder"].seconds["builder"], stats.waiting) == (8, 45)


def test_at_a_terminal_the_report_is_a_file_outside_the_checkout(project):
    project.run(FIX).expect(0)
    project.loop("clean", "--abandon").expect(0)
    project.git("prune")
    terminal = project.terminal("report", "--html")
    assert terminal.end() == 0
    assert "no longer has" in Path(terminal.screen.split()[-1]).read_text()
    assert project.git("status", "--porcelain") == ""
    project.loop("report", "--html", "no/such/folder.html").expect(7)
