"""When two failures count as the same."""

import pytest

from loopwright.core.fingerprint import failed_alike, fingerprint, timings
from loopwright.core.piece import Attempt
from loopwright.core.verdict import Verdict


def failing(output):
    said = {"fingerprint": fingerprint(output), "timings": timings(output)}
    return Attempt(1, "agent", verdicts=(Verdict("c", "fail", "", "", 1, **said),))


@pytest.mark.parametrize(
    "line",
    [
        "{}ms, want under 12.0ms",
        "FAIL: took {} s, and the limit is 12 s",
        "E   AssertionError: parse took {}ms",
        "p95 latency {}ms",
        "too slow ({}ms)",
        "{}µs > 12µs",
    ],
)
def test_a_measured_time_that_changes_is_progress_and_its_noise_is_not(line):
    first, better, noisy = (failing(line.format(n)) for n in (29.1, 18.6, 29.4))
    assert (failed_alike(first, better), failed_alike(first, noisy)) == (False, True)


@pytest.mark.parametrize(
    "line",
    [
        "===== 1 failed, 3 passed in {}s =====",
        "Ran 4 tests in {}s",
        "--- FAIL: TestStaysUnder/the limit ({}s)",
        "FAIL\texample.com/budget\t{}s",
        "  ✖ must stay under the limit ({}ms)",
        "  ✕ expects a value ({} ms)",
        "not ok 1 - needs a name # time={}ms",
        "{}s call     tests/limits.py::test_budget",
        "test result: FAILED. 0 passed; 1 failed; finished in {}s",
        "    Finished `test` profile [unoptimized + debuginfo] target(s) in {}s",
        "Time:        {} s",
        "Tests run: 1, Failures: 1, Time elapsed: {} s <<< FAILURE!",
    ],
)
def test_a_runners_own_timing_is_no_progress(line):
    assert failed_alike(failing(line.format(29.1)), failing(line.format(18.6)))
