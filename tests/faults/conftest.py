from collections import Counter

import pytest


@pytest.fixture(autouse=True)
def tally(request, record_property):
    """Counts for the table at the end of `make faults`."""
    counts = Counter(mark.args[0] for mark in request.node.iter_markers("row"))
    yield counts
    record_property("tally", dict(counts))
