"""Tell a gain from noise, in as few readings as that takes."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, median, stdev

from loopwright.core.plan import Metric
from loopwright.core.verdict import Measurement, Outcome

Read = Callable[[], float]

BASE_READINGS = 6
PAIRS = 4
# A change that is no better after so many pairs is not worth the rest.
FEWEST_PAIRS = 2
# By how many standard errors two means must differ: in each run, and over both.
CLEAR, CONFIRMED = 1.75, 3.75
# How many readings' worth of trust the noise known from before gets.
KNOWN_WEIGHT = BASE_READINGS - 1


def learn(read: Read) -> Measurement:
    """Measure the base. If two readings agree the number is steady, and has no noise."""
    readings = [read(), read()]
    if readings[0] == readings[1]:
        return Measurement(readings[0], 0, tuple(readings))
    readings += [read() for _ in range(BASE_READINGS - 2)]
    # The first may have filled a cache, which says nothing of the noise.
    noise = stdev(readings[1:])
    return Measurement(median(readings), noise, tuple(readings))


def compare(
    metric: Metric, read: Read, read_best: Read, known: Measurement, *, is_of_the_best: bool
) -> Measurement:
    """Measure a candidate against the best so far.

    `known` is the latest measurement that was kept, which may be of other files than the best's.
    """
    if not known.noise:
        best = known.value if is_of_the_best else read_best()
        if steady := _compare_steady(metric, read, best):
            return steady
    first = _in_turns(metric, read, read_best, known.noise)
    if first.outcome != "gain":
        return first
    second = _in_turns(metric, read, read_best, known.noise)
    ours = first.readings + second.readings
    theirs = first.readings_against + second.readings_against
    in_all = _outcome(metric, ours, theirs, _pooled_noise(known.noise, ours, theirs), CONFIRMED)
    outcome: Outcome = "gain" if second.outcome == in_all == "gain" else "unconfirmed"
    return Measurement(median(ours), stdev(ours), ours, outcome, median(theirs), theirs)


def _compare_steady(metric: Metric, read: Read, best: float) -> Measurement | None:
    """Return None if the number turns out not to be steady after all."""
    value = read()
    gain = metric.gain(best, value)
    if gain <= 0:
        return Measurement(value, 0, (value,), "loss" if gain else "same", best)
    if read() != value:
        return None
    return Measurement(value, 0, (value, value), "gain", best)


def _in_turns(metric: Metric, read: Read, read_best: Read, known_noise: float) -> Measurement:
    """Take turns at going first, so that a machine that warms up or slows down favours neither."""
    ours: list[float] = []
    theirs: list[float] = []
    for pair in range(1, PAIRS + 1):
        if pair % 2:
            theirs.append(read_best())
            ours.append(read())
        else:
            ours.append(read())
            theirs.append(read_best())
        if pair >= FEWEST_PAIRS and metric.gain(fmean(theirs), fmean(ours)) <= 0:
            break
    noise = _pooled_noise(known_noise, ours, theirs)
    outcome = _outcome(metric, ours, theirs, noise, CLEAR)
    return Measurement(median(ours), noise, tuple(ours), outcome, median(theirs), tuple(theirs))


def _outcome(
    metric: Metric, ours: Sequence[float], theirs: Sequence[float], noise: float, errors: float
) -> Outcome:
    gain = metric.gain(fmean(theirs), fmean(ours))
    error = noise * math.sqrt(2 / len(ours))
    # One stalled reading swells the noise, and must not hide a gain that every reading shows.
    is_always_better = all(metric.gain(other, one) > 0 for one in ours for other in theirs)
    if gain > errors * error or is_always_better:
        return "gain"
    return "loss" if gain < -errors * error else "same"


def _pooled_noise(known: float, *samples: Sequence[float]) -> float:
    weight = KNOWN_WEIGHT if known else 0
    squares = weight * known**2
    for sample in samples:
        squares += (len(sample) - 1) * stdev(sample) ** 2
        weight += len(sample) - 1
    return math.sqrt(squares / weight)
