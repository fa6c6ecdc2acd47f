"""Who drives a run: `loop`'s engine, or a lead outside it, such as an agent in a chat."""

from loopwright.core.plan import Record


class Driver(Record, frozen=True):
    """The ways in which the two kinds of run differ. Ask it the one that matters."""

    # A process of ours holds the lease, starts the agents, keeps the clock and must be recovered.
    has_supervisor: bool
    # Attempts, verdicts and passes are a lead's word, in events of its own. So it is not verified.
    reports_work: bool
    # Passed pieces are merged onto the run's branch. Else they all work in the checkout.
    lands_work: bool
    # The pieces are in the plan. Else the lead adds them as it goes, even after a pass.
    plans_pieces: bool
    # A lead names its own gates, and may well count g1, g2.
    gate_prefix: str
    # Words for a person.
    last_resort: str
    done_word: str
    builder_title: str


ENGINE = Driver(
    has_supervisor=True,
    reports_work=False,
    lands_work=True,
    plans_pieces=True,
    gate_prefix="g",
    last_resort="a repair piece",
    done_word="landed",
    builder_title="Builder",
)
OUTSIDE_LEAD = Driver(
    has_supervisor=False,
    reports_work=True,
    lands_work=False,
    plans_pieces=False,
    gate_prefix="loop-",
    last_resort="its lead's last piece",
    done_word="passed",
    builder_title="Led by",
)
