"""Telling a gain from noise, on simulated readings."""

import random
from typing import NamedTuple

import pytest

from loopwright.core import noise
from loopwright.core.plan import Metric

FASTER = Metric("minimize")
TRIALS = 100


class Tally(NamedTuple):
    kept: int
    readings: float
    # By the rule "keep any better reading", which takes one.
    kept_naively: int


def simulate(seed, gain, metric=FASTER, drift=0.0, stalls=0.0):
    """Try a hundred changes, each on a base of its own that reads 100 with 5% of noise."""
    rng = random.Random(seed)
    taken = 0

    def gauge(true):
        def read():
            nonlocal taken
            taken += 1
            stall = 1.5 if rng.random() < stalls else 1
            return true * rng.gauss(1, 0.05) * stall * (1 - drift) ** (taken - began)

        return read

    kept = kept_naively = readings = 0
    changed = 100 * (1 - gain if metric.goal == "minimize" else 1 + gain)
    for _ in range(TRIALS):
        began = taken
        base = noise.learn(gauge(100))
        before = taken
        found = noise.compare(metric, gauge(changed), gauge(100), base, is_of_the_best=True)
        readings += taken - before
        kept += found.outcome == "gain"
        kept_naively += metric.gain(base.readings[0], gauge(changed)()) > 0
    return Tally(kept, readings / TRIALS, kept_naively)


@pytest.mark.parametrize("metric", [FASTER, Metric("maximize")])
@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_not_kept_and_a_real_gain_is(seed, metric):
    nothing = simulate(seed, 0, metric)
    assert nothing.kept <= 1 < 30 < nothing.kept_naively
    assert simulate(seed, 0.15, metric).kept >= 90


def test_a_machine_that_speeds_up_as_it_goes_is_no_gain():
    tally = simulate(0, 0, drift=0.01)
    assert tally.kept <= 1 < 70 < tally.kept_naively


def test_stalled_readings_make_no_gain_and_hide_few():
    assert simulate(0, 0, stalls=0.05).kept <= 1
    assert simulate(0, 0.3, stalls=0.05).kept >= 80


def test_a_number_that_only_seemed_steady_is_read_in_turns():
    base = noise.learn(lambda: 12)
    ours = iter([11, 12, *[11, 13, 12, 12] * 2])
    found = noise.compare(FASTER, ours.__next__, lambda: 12, base, is_of_the_best=True)
    assert found.outcome == "same"


if __name__ == "__main__":
    for gain in (0, 0.05, 0.15):
        tallies = [simulate(seed, gain) for seed in range(100)]
        means = (sum(column) / len(tallies) for column in zip(*tallies, strict=True))
        print(f"a gain of {gain:.0%}:", Tally(*(round(mean, 2) for mean in means)))
