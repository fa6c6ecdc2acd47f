import json

import pytest

from loopwright.formats.numbers import read_number, show_change, show_number

HYPERFINE = {"results": [{"command": "sleep 1", "mean": 1.25, "times": [1, 2], "exit_codes": [0]}]}
HYPERFINES_TEXT = """Benchmark 1: sleep 0.1
  Time (mean ± \N{GREEK SMALL LETTER SIGMA}):     101.5 ms ±   0.3 ms    [User: 1.0 ms]
  Range (min … max):   101.0 ms … 102.2 ms    28 runs
"""


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("42", 42),
        ("\ufeff42\r\n\r\n", 42),
        ("1 of 3\n2 of 3\nloss: -0.25.\n", -0.25),
        ("took 12ms", 12),
        ("\x1b[1;32m87.5%\x1b[0m", 87.5),
        ("1,234,567 bytes", 1234567),
        ("1,2,3", 3),
        ("lr=1e-3", 0.001),
        (".5", 0.5),
        ("17 errors in utf8 and sha256", 17),
        ("epoch-3", 3),
        ("7 info messages, banana", 7),
        (json.dumps(HYPERFINE, indent=2), 1.25),
        (HYPERFINES_TEXT + json.dumps(HYPERFINE), 1.25),
        (HYPERFINES_TEXT, 101.5),
        ('{"results": [1, 2]}', 2),
    ],
)
def test_the_last_number_is_read(output, value):
    assert read_number(output).value == value


@pytest.mark.parametrize(
    ("pattern", "value"),
    [(r"TOTAL.* (\d+)%", 75), (r"^TOTAL.*", 75), (r"(\d+) passed|(\d+) ok", 9), (r"in (\d)", 1)],
)
def test_a_pattern_picks_the_number(pattern, value):
    output = "a.py 10 5 50%\nTOTAL 20 5 75%\n9 passed in 1.25s\n"
    assert read_number(output, pattern).value == value


@pytest.mark.parametrize(
    ("output", "pattern", "why"),
    [
        ("", "", "no number"),
        ("step 3, loss NaN", "", "no finite number"),
        ("1 then -inf", "", "no finite number"),
        ("1e999", "", "no finite number"),
        (json.dumps(HYPERFINE)[:-2], "", "no mean can be read"),
        (json.dumps(HYPERFINE).replace("1.25", "null"), "", "no mean can be read"),
        (json.dumps(HYPERFINE).replace("1.25", "NaN"), "", "no mean can be read"),
        ("5", "TOTAL", "nothing that the pattern matches"),
        ("TOTAL 5", "TOTAL", "no number where the pattern matches"),
    ],
)
def test_what_is_no_number_says_why(output, pattern, why):
    with pytest.raises(ValueError, match=why):
        read_number(output, pattern)


@pytest.mark.parametrize(
    ("output", "unit", "value"),
    [("1.1 s", "ms", 1100), ("900 usec per loop", "msec", 0.9), ("2M", "K", 2048), ("3 s", "", 3)],
)
def test_a_reading_is_put_in_the_bases_unit(output, unit, value):
    assert read_number(output).in_unit(unit) == pytest.approx(value)


def test_numbers_are_shown_short():
    shown = [show_number(n) for n in (0, 100, 1234567, 0.123456, -2.5, 3e-9)]
    assert shown == ["0", "100", "1,234,567", "0.1235", "-2.5", "3e-09"]
    assert show_change(1000, 3) == "-99.7%"
    assert [show_change(*pair) for pair in [(80, 60), (-4, -3), (0, 2)]] == ["-25%", "+25%", "+2"]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [(40, 60, "+20 points"), (99.05, 98.68, "-0.37 points"), (0, 1, "+1 point")],
)
def test_a_percentage_changes_by_points(before, after, shown):
    assert show_change(before, after, "%") == shown
