"""Each page of the board in Firefox, as the system has it."""

from functools import partial

import pytest

from support.firefox import firefox_tab
from support.project import FIX, by_attempt, until

pytestmark = pytest.mark.slow


def test_each_page_loads_without_an_error(project, board, tmp_path):
    project.run(by_attempt("echo 1 > answer", FIX)).expect(0)
    project.loop("report", "--html", tmp_path / "report.html").expect(0)
    wiki = board.url.replace("/p/", "/wiki/").rpartition("/")[0]
    # Each address, and something that it shows only once all has loaded.
    pages = {
        board.persons_link(): "#take-ways",
        **{f"{board.url}?tab={tab}": f"#view-{tab}" for tab in ("timeline", "audit", "stats")},
        f"{board.url}?drawer=piece&piece=main": ".diff",
        f"{board.url}?drawer=editor": "#plan-shown",
        f"{board.url}/review": ".diff",
        f"{board.url}/review?piece=main&attempt=2&against=1&layout=split": ".split",
        f"{board.origin}/start": "#budget",
        board.origin: ".runs",
        f"{wiki}?note=fix-it": "main .prose",
        (tmp_path / "report.html").as_uri(): "#passed",
    }
    with firefox_tab(tmp_path / "profile") as tab:
        for address, last in pages.items():
            tab.go_to(address)
            until(partial(tab.shows, last), f"{last} at {address}")
            assert not tab.evaluate("document.querySelector('#trouble')?.textContent")
        tab.evaluate("console.error('an error is heard')")
        until(lambda: tab.shows("body") and tab.errors, "that error")
        assert tab.errors == ["an error is heard"]
