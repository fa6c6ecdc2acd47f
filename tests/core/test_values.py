import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopwright.core.fingerprint import fingerprint
from loopwright.core.plan import covers
from loopwright.formats.amounts import parse_count, parse_dollars, parse_seconds, show_seconds
from loopwright.formats.text import slug, strip_controls


@pytest.mark.parametrize(
    ("parse", "text", "amount"),
    [
        (parse_count, "500k", 500_000),
        (parse_count, "1.5M", 1_500_000),
        (parse_count, "1,000,000", 1_000_000),
        (parse_dollars, "$5", 5),
        (parse_dollars, "0.50 USD", 0.5),
        (parse_seconds, "90", 90),
        (parse_seconds, "1h30m", 5400),
        (parse_seconds, "2 Hours", 7200),
    ],
)
def test_amounts_read_as_people_type_them(parse, text, amount):
    assert parse(text) == amount


@pytest.mark.parametrize("parse", [parse_count, parse_dollars, parse_seconds])
@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "inf", "1e400", "1,5", "5x", "9" * 400])
def test_other_amounts_are_refused(parse, text):
    with pytest.raises(ValueError, match="above zero"):
        parse(text)


def test_times_are_shown_in_two_units_at_most():
    assert list(map(show_seconds, [0.04, 59.99, 90, 28800])) == ["0s", "1m", "1m30s", "8h"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("=== 1 failed in 0.03s ===", "== 1 failed in 10.31s =="),
        ("<Shop at 0x7f3a2c1b90d0>", "<Shop at 0x7f99aa0011f0>"),
        ("/tmp/pytest-of-u/pytest-3/t0/a", "/tmp/pytest-of-u/pytest-4/t0/a"),
        ("<Mock id='140679815223312'>", "<Mock id='139900000000016'>"),
        ("# duration_ms 51.203", "# duration_ms 7.9"),
        ("ECONNREFUSED 127.0.0.1:40213", "ECONNREFUSED 127.0.0.1:38001"),
        ("2026-01-02T03:04:05Z boom", "2026-01-02T03:04:59Z boom"),
        ("FAIL a\nFAIL b (12 ms)", "FAIL b\nFAIL a"),
    ],
)
def test_failures_that_differ_only_in_noise_are_the_same(one, other):
    assert fingerprint(one) == fingerprint(other)


@pytest.mark.parametrize(
    ("one", "other"), [("3 != 4", "3 != 5"), ("FAIL a", "FAIL b"), ("2 failed", "1 failed")]
)
def test_progress_is_not_noise(one, other):
    assert fingerprint(one) != fingerprint(other)


def test_a_path_covers_what_is_under_it_and_not_its_namesakes():
    assert [covers("src/api", p) for p in ("src/api", "src/api/x", "src/apix")] == [
        True,
        True,
        False,
    ]
    assert covers(".", "anything")


@given(st.text(st.sampled_from("\x1b[]0;m\x07\x9b\x9d\\\r\n\u202eé") | st.characters()))
def test_plain_text_holds_no_control_but_tab_and_newline(text):
    assert not [
        c for c in strip_controls(text) if (c < " " or "\x7f" <= c <= "\x9f") and c not in "\t\n"
    ]


@given(st.text())
def test_a_name_is_stable_and_never_empty(text):
    name = slug(text, "run")
    assert name == slug(name, "")
    assert 0 < len(name) <= 40
