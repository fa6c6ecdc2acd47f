"""The parts of a run's state."""

from collections.abc import Mapping

from loopwright.core import events as e
from loopwright.core.plan import Plan, Record
from loopwright.core.verdict import Verdict


class Edit(Record, frozen=True):
    """A revision that a person made of an earlier one."""

    revision: int
    based_on: int
    # How many notes the run had by then.
    notes_before: int


class Drafts(Record, frozen=True):
    """The plans that were proposed, and what the lead is asked to draft next."""

    proposals: tuple[e.PlanProposed, ...] = ()
    # The last of them, while it waits for a person.
    pending: e.PlanProposed | None = None
    # What the person typed, which a lead's draft must keep.
    seed: Plan = Plan()
    set_amounts: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    # Why the lead should draft, oldest first. Empty when it need not.
    requests: tuple[str, ...] = ()
    # How many notes the run had when its plan was last settled.
    settled_notes: int = 0
    # The places of the notes whose revision was given up.
    dropped_notes: tuple[int, ...] = ()


class Baseline(Record, frozen=True):
    """How the checks came out on the base commit."""

    verdicts: tuple[Verdict, ...] = ()
    started_at: float | None = None


class Numbers(Record, frozen=True):
    """What is known of the run's metrics, by the criterion's id."""

    # The reading before any work. It stays when the base moves on to hold the gains.
    first: Mapping[str, Verdict] = {}
    # The targets that a person has waived, to take the best so far.
    waived: Mapping[str, float | None] = {}


class Integration(Record, frozen=True):
    """What is known of the run's head, where the pieces land."""

    tree: str = ""
    landing: e.LandingStarted | None = None
    # Verdicts on the head, and on the merges that were tried since it last moved.
    verdicts: tuple[Verdict, ...] = ()
    # The criteria that landed pieces answer to, and those of them to judge again on the head.
    landed_criteria: frozenset[str] = frozenset()
    recheck: tuple[str, ...] = ()


class Reports(Record, frozen=True):
    """How fully the agents have told one amount: their tokens, or their cost."""

    told_by: frozenset[str] = frozenset()
    # The pieces whose present attempt has not told it yet.
    awaited: frozenset[str] = frozenset()
    # Some agent has ended without telling it.
    has_missed_one: bool = False


class Period(Record, frozen=True):
    """A quarter of an hour in which agents worked, and what they spent in it."""

    start: float
    spent: e.BudgetSpent = e.BudgetSpent()
    metrics_tokens: int | None = None


class Conditions(Record, frozen=True):
    """What the run has learnt of the machine and the agents that it works with."""

    companion: e.CompanionGiven | None = None
    confinements: tuple[e.Confined, ...] = ()
    # By the criterion's id, the checks that were found to need to run alone.
    isolated: Mapping[str, e.CheckIsolated] = {}
    # By the agent's name: a limit holds for every piece and role.
    limited: Mapping[str, e.AgentLimited] = {}
    # The names of the agents that have worked.
    worked: frozenset[str] = frozenset()
    token_reports: Reports = Reports()
    cost_reports: Reports = Reports()
    denied: tuple[e.AgentDenied, ...] = ()


class Clock(Record, frozen=True):
    """The time that counts against the budget."""

    seconds: float = 0
    # When `seconds` was last brought up to date; None while the clock stands.
    running_since: float | None = None
    # Its supervisor is known to have died, so what recovery writes does not move it.
    is_abandoned: bool = False

    def elapsed(self, now: float) -> float:
        if self.running_since is None:
            return self.seconds
        return self.seconds + max(0, now - self.running_since)

    def at(self, now: float) -> "Clock":
        """Return the clock, brought up to that time if it runs."""
        if self.running_since is None or self.is_abandoned:
            return self
        return Clock(self.elapsed(now), running_since=now)


class OutsideLead(Record, frozen=True):
    """What only a run with an outside lead has."""

    # It has said that it is done, and has begun nothing since.
    finished: e.RunFinished | None = None
    # Pieces that failed their checks before any push that created them was written.
    forfeits: tuple[str, ...] = ()


class Round(Record, frozen=True):
    """A follow-up that `pr --watch` added, for these remarks on that commit."""

    piece_id: str
    commit: str
    answers: tuple[str, ...]


class Delivery(Record, frozen=True):
    """What has become of the work."""

    # The commit that was applied to the checkout.
    applied: str = ""
    merged: e.RunMerged | None = None
    # The pieces that have landed since the last merge, in order.
    unmerged: tuple[str, ...] = ()
    published: e.RunPublished | None = None
    # The failed jobs and the comments of its pull request that a piece was given.
    handled_pr_remarks: tuple[str, ...] = ()
    # The last tip of the run's remote branch that was pushed or taken in.
    remote_head: str = ""
    rounds: tuple[Round, ...] = ()
    # What has been taken in since a watch last ended.
    arrivals: tuple[e.Incoming, ...] = ()
    last_watch: e.WatchBegan | None = None
    # It has not ended. Its process may have been killed.
    is_watching: bool = False
    # How the last watch ended, until the run moves on.
    watched: e.Watched | None = None
    cleaned: bool = False
