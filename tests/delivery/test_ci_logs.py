"""What a builder is shown of a job's log."""

import pytest

from loopwright.app.run.follow_up import MAX_REMARK
from loopwright.connect.forge.ci_log import excerpt

SET_UP = [f"installing package {n}" for n in range(200)]
NOISE = [f"removing thing {n}" for n in range(200)]
FAILURE = ["    assert total == 42", "\x1b[31mFAILED\x1b[0m test_total"]
PLAIN_FAILURE = "    assert total == 42\nFAILED test_total"
EXIT = "##[error]Process completed with exit code 1."
VERDICT = "\x1b[31;1mERROR: Job failed: exit code 1"


def actions(*lines):
    return "\ufeff" + "".join(f"2026-03-01T10:00:00.1234567Z {line}\r\n" for line in lines)


def runner(*lines, stamp=""):
    return "".join(f"{stamp}{line}\n" for line in lines)


@pytest.mark.parametrize(
    "after",
    [
        ["Post job cleanup.", *NOISE],
        ["##[group]Run actions/upload-artifact", *NOISE],
        ["Post job cleanup.", *NOISE, "##[error]The cache could not be saved."],
    ],
)
def test_a_log_of_actions_ends_at_its_last_error(after):
    shown = excerpt(actions("##[error]An early one", *SET_UP, *FAILURE, EXIT, *after))
    assert shown.endswith(f"installing package 199\n{PLAIN_FAILURE}\n{EXIT}")
    assert "early" not in shown


def test_an_error_in_the_clean_up_is_shown_if_it_is_the_only_one():
    log = actions(*SET_UP, "Post job cleanup.", "##[error]No room:", "  on /cache", *NOISE)
    assert excerpt(log).endswith("##[error]No room:\n  on /cache")


@pytest.mark.parametrize("stamp", ["", "2026-03-01T10:00:00.123456Z 01O "])
@pytest.mark.parametrize(
    "heading",
    [
        "Running after_script",
        "Uploading artifacts for failed job",
        "Cleaning up project directory and file based variables",
    ],
)
def test_a_log_of_gitlab_skips_the_clean_up_before_its_verdict(heading, stamp):
    folds = "section_end:17:step_script\r\x1b[0Ksection_start:17:next[collapsed=true]\r\x1b[0K"
    log = runner(*SET_UP, *FAILURE, f"{folds}\x1b[36;1m{heading}", *NOISE, VERDICT, stamp=stamp)
    assert excerpt(log).endswith(f"199\n{PLAIN_FAILURE}\nERROR: Job failed: exit code 1")


@pytest.mark.parametrize("log", [actions, runner])
@pytest.mark.parametrize("ending", [[EXIT], [VERDICT], []])
def test_a_long_report_after_the_failure_does_not_push_it_out(log, ending):
    coverage = [f"src/file_{n}.py  100%" for n in range(300)]
    shown = excerpt(log(*SET_UP, *FAILURE, *coverage, *ending))
    assert PLAIN_FAILURE in shown
    assert "[…]\nsrc/file_270.py" in shown


@pytest.mark.parametrize(
    ("log", "shown"),
    [
        ("", ""),
        ("10%\r50%\r100%\r\ndone", "100%\ndone"),
        ("\x1b]8;;https://example.test\x07link\x1b]8;;\x07\0", "link"),
        ("2026-03-01T10:00:00.123456Z 01O one\n2026-03-01T10:00:00.223456Z 01O+word", "oneword"),
        (
            actions("##[group]Run make", "##[endgroup]", "waiting", "Post job cleanup."),
            "Run make\nwaiting",
        ),
    ],
)
def test_only_the_text_is_kept(log, shown):
    assert excerpt(log) == shown


def test_long_lines_leave_room_for_the_error():
    shown = excerpt(actions(*["x" * 100_000] * 70, *FAILURE, "y" * 100_000, EXIT))
    assert PLAIN_FAILURE in shown
    assert len(shown) < MAX_REMARK
