"""Every fact about a run. These are stored: never rename a tag, and give new fields defaults."""

from typing import Literal, TypeVar

from loopwright.core.findings import GuardReport, Opinion
from loopwright.core.mend import Mend
from loopwright.core.outside.events import OutsideEvent
from loopwright.core.plan import Budget, Criterion, PieceSpec, Plan, Record
from loopwright.core.settings import AgentOption, AgentSpec, Cast, Sandbox, Settings, Workers
from loopwright.core.verdict import DiffLine, Footing, Verdict, Work

Number = TypeVar("Number", int, float)
Origin = Literal["user", "loop", "agent"]
WorkGateKind = Literal["budget", "stuck", "question", "scope", "weakening", "review", "rail"]
GateKind = Literal[WorkGateKind, "push"]
Answer = Literal["continue", "adjust", "stop", "approve", "reject", "skip", "fresh"]
Resource = Literal["attempts", "tokens", "cost", "time"]
# Only "done" can lead to a pass, and only "interrupted" is free of charge.
Ending = Literal["done", "asked", "failed", "budget", "interrupted"]
# Why a builder could not work. None of these uses an attempt.
Hindrance = Literal["limit", "outage", "unready"]
# How the watching of a pull request ended. "open" leaves something that no builder should chase,
# and "failed" is a push that was rejected or a forge that stayed down.
WatchOutcome = Literal[
    "green", "merged", "closed", "gate", "budget", "rounds", "open", "no-ci", "failed", "stopped"
]


class RunCreated(Record, frozen=True, tag="run.created"):
    name: str
    checkout: str
    branch: str
    base: str
    settings: Settings = Settings()
    uncommitted: tuple[str, ...] = ()


class RunResumed(Record, frozen=True, tag="run.resumed"):
    """A supervisor took the run up, for the first time or again. The clock runs."""

    # Whether it records the end of each lead, critic and set-up. Earlier releases did not.
    is_timed: bool = False


class BuilderChosen(Record, frozen=True, tag="builder.chosen"):
    """From here on, this agent builds."""

    builder: AgentSpec


class RunResettled(Record, frozen=True, tag="run.resettled"):
    """From here on, the work is confined like this, and done there."""

    sandbox: Sandbox
    workers: Workers | None = None


class AgentOptionsChanged(Record, frozen=True, tag="agents.changed"):
    """The person has changed `[agents.NAME]` since, perhaps as an agent would not start."""

    options: tuple[AgentOption, ...]


class Confined(Record, frozen=True, tag="run.confined"):
    """Whether the sandbox holds the processes that follow. `fault` is why not."""

    fault: str = ""
    # Why checks share the machine's loopback: nothing if they do not, and None if unrecorded.
    shared_loopback: str | None = None


class ClockMoved(Record, frozen=True, tag="clock.moved"):
    """The wall clock was set, or the machine slept. That time is not the run's."""

    seconds: float


class ClockCaughtUp(Record, frozen=True, tag="clock.caught-up"):
    """A supervisor that died worked until then. That time is the run's, and none after it."""

    until: float


class RunPaused(Record, frozen=True, tag="run.paused"):
    """The supervisor put the run down. The clock stands."""

    error: str = ""
    # Agents are then not shown the error. None if that was not recorded.
    names_hidden_check: bool | None = None
    # The signal that ended it, such as SIGTERM. Ctrl-C is a person's own stop, and is not named.
    killed_by: str = ""


class RunStopped(Record, frozen=True, tag="run.stopped"):
    reason: str
    final: bool = False
    # An automation looked, and all was well.
    nothing_to_do: bool = False


NOTHING_TO_DO = RunStopped("It found nothing that needs a plan.", final=True, nothing_to_do=True)


class RunFinished(Record, frozen=True, tag="run.finished"):
    """Every piece has landed and the head meets the bar. From an outside lead, only "I am done"."""

    summary: str = ""


class RunApplied(Record, frozen=True, tag="run.applied"):
    commit: str


class RunMerged(Record, frozen=True, tag="run.merged"):
    branch: str
    commit: str


class RunPublished(Record, frozen=True, tag="run.published"):
    url: str
    commit: str
    # The pull request's, or 0 if that was not recorded.
    number: int = 0


class WatchBegan(Record, frozen=True, tag="watch.began"):
    """`loop` follows the run's pull request, and may push to it."""

    # The branch for a new pull request to go into. With none, the project's default.
    target: str = ""


class Watched(Record, frozen=True, tag="watch.ended"):
    outcome: WatchOutcome
    # The run's head at the time.
    commit: str
    why: str = ""
    # What a person may want to see to, a line each. These quote the forge.
    left_open: tuple[str, ...] = ()

    @property
    def is_done(self) -> bool:
        return self.outcome in ("green", "merged")

    @property
    def is_closed(self) -> bool:
        """Whether the pull request is, with or without a merge."""
        return self.outcome in ("merged", "closed")

    @property
    def needs_a_person(self) -> bool:
        return self.outcome in ("gate", "budget", "open")


class Incoming(Record, frozen=True):
    """The tip of a remote branch that has moved: the run's own, or its pull request's base."""

    branch: str
    commit: str
    # If it is the base that has moved, the run's base until then.
    earlier_base: str = ""
    # For a base that changes files: what the guard needs to watch over the run's own tests.
    merge: Mend | None = None

    @property
    def is_base(self) -> bool:
        return bool(self.earlier_base)


class CommitsArrived(Record, frozen=True, tag="commits.arrived"):
    """A follow-up whose work is the head merged with others' commits. Conflicts are marked."""

    incoming: Incoming
    spec: PieceSpec
    work: Work
    conflicts: tuple[str, ...] = ()
    # The paths that they change and the piece does not own.
    allowed: tuple[str, ...] = ()


class HistoryJoined(Record, frozen=True, tag="history.joined"):
    """Others' commits change no file, so the head moves to one that has them and the same tree."""

    incoming: Incoming
    commit: str
    tree: str


class RunReopened(Record, frozen=True, tag="run.reopened"):
    """A follow-up: one more piece, for what a person asks or a review found."""

    spec: PieceSpec
    # The remarks on the pull request that it answers.
    answers: tuple[str, ...] = ()
    # They join the bar, in a revision that is ratified at once.
    criteria: tuple[Criterion, ...] = ()
    mend: Mend | None = None
    # Nobody typed it: it is one of the few that `pr --watch` may add.
    is_a_round: bool = False


class NotesFollowedUp(Record, frozen=True, tag="notes.followed-up"):
    """A follow-up for notes to the whole run that came too late for every piece."""

    spec: PieceSpec
    criteria: tuple[Criterion, ...]


class BaseMoved(Record, frozen=True, tag="base.moved"):
    """The work so far is merged, so the run goes on from this commit of the person's branch."""

    base: str
    tree: str
    branch: str


class Surveyed(Record, frozen=True, tag="run.surveyed"):
    findings: str


class RunCleaned(Record, frozen=True, tag="run.cleaned"):
    """The branch, the snapshots and the worktrees are gone. The record stays."""


class DraftRequested(Record, frozen=True, tag="draft.requested"):
    """A person wants the lead's next revision. The first request holds what they typed."""

    why: str
    seed: Plan | None = None
    # The fields of the seed's budget that they set, even if to the default.
    set_amounts: tuple[str, ...] = ()


class PlanProposed(Record, frozen=True, tag="plan.proposed"):
    revision: int
    plan: Plan
    # Who works once it is ratified, if that changes.
    cast: Cast | None = None
    # It also lifts a cost limit that was set at a gate, which no plan holds.
    lifts_cost_limit: bool = False


class PlanRatified(Record, frozen=True, tag="plan.ratified"):
    revision: int


class PlanDeclined(Record, frozen=True, tag="plan.declined"):
    revision: int
    why: str


class BarKept(Record, frozen=True, tag="bar.kept"):
    """The ratified plan stays. Any proposed revision is dropped, and the lead drafts no other."""


class AgentStarted(Record, frozen=True, tag="agent.started"):
    """A lead or a critic. A builder's start is its attempt's."""

    role: Literal["lead", "critic"]
    agent: str
    piece_id: str
    log: str


class AgentFinished(Record, frozen=True, tag="agent.finished"):
    """The lead or the critic with that log has ended. The rest of its panel may go on."""

    role: Literal["lead", "critic"]
    piece_id: str
    log: str
    # Whether it said what it had spent.
    told_tokens: bool = False
    told_cost: bool = False


class Denial(Record, frozen=True):
    """A tool that an agent's CLI would not let it use, and the command or path that it gave."""

    tool: str
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.tool} {self.subject}".strip()


class AgentDenied(Record, frozen=True, tag="agent.denied"):
    role: str
    piece_id: str
    denials: tuple[Denial, ...]


class AgentLimited(Record, frozen=True, tag="agent.limited"):
    agent: str
    until: float
    detail: str
    streak: int = 1


class SetupStarted(Record, frozen=True, tag="setup.started"):
    command: str
    log: str
    # Whether a `SetupFinished` is to follow. Earlier releases wrote none.
    is_timed: bool = False
    # The name of the tree that it is for.
    tree: str = ""


class ServiceStarted(Record, frozen=True, tag="service.started"):
    name: str
    log: str
    # The name of the tree that it is for.
    tree: str = ""
    # As for `SetupStarted`.
    is_timed: bool = False


class SetupFinished(Record, frozen=True, tag="setup.finished"):
    """The set-up with that log has ended, or the wait for the service with that log has."""

    log: str


class SetupCopied(Record, frozen=True, tag="setup.copied"):
    """A set-up's result has just been copied, from the tree of that name or to it."""

    tree: str
    seconds: float


class CheckIsolated(Record, frozen=True, tag="check.isolated"):
    """The check runs alone from here on, and its passes beside another no longer count."""

    criterion: str
    # The fixed port that it listens on. With none, it came out otherwise beside another check.
    port: int | None = None


class PiecePrepared(Record, frozen=True, tag="piece.prepared"):
    piece_id: str
    for_a_person: bool = False


class AttemptStarted(Record, frozen=True, tag="attempt.started"):
    piece_id: str
    n: int
    agent: str
    log: str = ""
    # The commit that it begins from. With none, it goes on from the piece's work so far.
    parent: str = ""
    # How many notes the run had when the prompt was written. None is all so far.
    notes_seen: int | None = None
    # A note, a new task or a conflict bought it, so it is not charged to the piece's attempts.
    is_free: bool = False
    # The plan's revision when the prompt was written. None is the latest.
    revision: int | None = None
    model: str = ""


class AgentStatus(Record, frozen=True, tag="agent.status"):
    agent: str
    text: str
    piece_id: str


class BudgetSpent(Record, frozen=True, tag="budget.spent"):
    """What was spent since the last such event. None is unknown, which is not zero."""

    tokens: int | None = None
    cost_usd: float | None = None
    cache_reads: int | None = None
    # Who spent it, and on what, where that is known.
    agent: str = ""
    role: str = ""
    piece_id: str | None = None

    def __add__(self, more: "BudgetSpent") -> "BudgetSpent":
        return BudgetSpent(
            _sum(self.tokens, more.tokens),
            _sum(self.cost_usd, more.cost_usd),
            _sum(self.cache_reads, more.cache_reads),
        )

    def __sub__(self, earlier: "BudgetSpent") -> "BudgetSpent":
        """What a total has gained. Its first report counts even if it is zero."""
        return BudgetSpent(
            _gain(earlier.tokens, self.tokens),
            _gain(earlier.cost_usd, self.cost_usd),
            _gain(earlier.cache_reads, self.cache_reads),
        )


def _gain(before: Number | None, now: Number | None) -> Number | None:
    if now is None or (before is not None and now <= before + 1e-9):
        return None
    return now - (before or 0)


def _sum(total: Number | None, more: Number | None) -> Number | None:
    return total if more is None else (total or 0) + more


class AttemptPaused(Record, frozen=True, tag="attempt.paused"):
    """The attempt will start again under the same number, not before `until`."""

    piece_id: str
    n: int
    work: Work
    hindrance: Hindrance
    detail: str = ""
    until: float = 0
    streak: int = 1


class AttemptFinished(Record, frozen=True, tag="attempt.finished"):
    piece_id: str
    n: int
    work: Work
    ending: Ending
    detail: str = ""
    summary: str = ""
    lesson: str = ""
    denials: tuple[str, ...] = ()
    # With no sandbox, what changed meanwhile in the project's refs, config and hooks.
    side_effects: tuple[str, ...] = ()
    # Why the builder holds that the critic was wrong.
    dispute: str = ""
    # The command that reopens its conversation.
    reopen: str = ""
    # What the sandbox would not let it write.
    refused: str = ""
    agent: str = ""
    # With no sandbox, the files of the checkout that were written meanwhile.
    checkout_writes: tuple[str, ...] = ()
    # How a service failed while it worked.
    service_fault: str = ""
    commit_message: str = ""
    # Else `summary` is only the last that the builder printed.
    wrote_summary: bool = False
    # Why its result file could not be read.
    result_fault: str = ""
    # Why the builder holds that the goal needs existing tests changed.
    test_changes: str = ""
    # Why the builder holds that the piece needs no change.
    unchanged: str = ""
    # Else an interrupted attempt may have been closed by recovery, long after it died.
    was_seen_to_end: bool = False


class CheckStarted(Record, frozen=True, tag="check.started"):
    """With no piece, the check runs on the base."""

    piece_id: str | None
    n: int
    criterion: str
    log: str = ""
    # It runs only the tests that failed before.
    is_partial: bool = False
    # Where it runs them on the commit of their failure, to see that they fail alike when alone.
    earlier_commit: str = ""


class ChecksWidened(Record, frozen=True, tag="check.widened"):
    """A person is about to be asked, so the checks that ran in part are to run whole."""

    piece_id: str
    n: int


class CheckFinished(Record, frozen=True, tag="check.finished"):
    piece_id: str | None
    n: int
    verdict: Verdict


class TrialStarted(Record, frozen=True, tag="trial.started"):
    """A check runs on the head, or on a merge of these pieces with it."""

    pieces: tuple[str, ...]
    criterion: str
    log: str


class VerdictGiven(Record, frozen=True, tag="verdict.given"):
    """A critic's, on a piece; or with no piece, anyone's on the head or on a merge."""

    piece_id: str
    verdict: Verdict


class PieceAdded(Record, frozen=True, tag="piece.added"):
    spec: PieceSpec
    held: bool = False
    repairs: tuple[Verdict, ...] = ()


class PieceHandedOver(Record, frozen=True, tag="piece.handed-over"):
    """Its builder was stuck, so it goes to the one at that place in the run's list."""

    piece_id: str
    turn: int
    agent: str
    why: str


class PieceReleased(Record, frozen=True, tag="piece.released"):
    piece_id: str


class PieceScoped(Record, frozen=True, tag="piece.scoped"):
    piece_id: str
    owns: tuple[str, ...]


class PieceCancelled(Record, frozen=True, tag="piece.cancelled"):
    piece_id: str
    # The pieces that come after it go on without it.
    skipped: bool = False


class PieceAdopted(Record, frozen=True, tag="piece.adopted"):
    """Existing work counts as the piece's next attempt."""

    piece_id: str
    source: str
    work: Work


class PieceReturned(Record, frozen=True, tag="piece.returned"):
    """A piece that had passed goes on from the head, with `work` if it has any left to land.

    `conflict` and `clash` (it fails with the landed work) go back to the builder, as does a landed
    piece that fails a `revision`. A `stale` one is only judged again. For a `note`, or a changed
    goal or brief, it goes back to the builder as it is.
    """

    piece_id: str
    reason: Literal["conflict", "clash", "stale", "revision", "note"]
    work: Work | None
    verdicts: tuple[Verdict, ...] = ()
    paths: tuple[str, ...] = ()


class PieceMoved(Record, frozen=True, tag="piece.moved"):
    """Before an attempt, the piece's work was merged with what has landed since."""

    piece_id: str
    before: Work
    work: Work
    conflicts: tuple[str, ...] = ()


class PieceTakenOver(Record, frozen=True, tag="piece.taken-over"):
    """A person works in the piece's worktree, and no agent does until they hand it back."""

    piece_id: str
    # For a piece that had landed: the head, with no change yet.
    work: Work | None = None


class PieceHandedBack(Record, frozen=True, tag="piece.handed-back"):
    """What the person left is the piece's next attempt."""

    piece_id: str
    work: Work
    commit_message: str = ""
    # The paths outside the piece's own that they changed themselves.
    allowed: tuple[str, ...] = ()


class GuardStarted(Record, frozen=True, tag="guard.started"):
    """The guard runs a check on a mix of the base and the candidate."""

    piece_id: str
    n: int
    criterion: str
    purpose: str
    log: str


class GuardFinished(Record, frozen=True, tag="guard.finished"):
    piece_id: str
    n: int
    commit: str
    scrutiny: GuardReport


class OpinionGiven(Record, frozen=True, tag="opinion.given"):
    piece_id: str
    commit: str
    opinion: Opinion


class RedTestsTrusted(Record, frozen=True, tag="red-tests.trusted"):
    """A person approves in advance the tests of each red piece, once they are shown red."""


class PieceStacked(Record, frozen=True, tag="piece.stacked"):
    """The piece's footing is worked out afresh. Its work moves there in a step of its own."""

    piece_id: str
    footing: Footing


class RaceStarted(Record, frozen=True, tag="race.started"):
    """Until it is decided, events name each racer by a key in place of the piece's id."""

    piece_id: str
    size: int
    # The piece's work so far, from which all of them begin.
    work: Work | None = None


class RacersCompared(Record, frozen=True, tag="race.compared"):
    """A critic's order of those that passed, the best first. With no answer, the first to pass."""

    piece_id: str
    ranking: tuple[int, ...]
    said: str = ""


class RaceDecided(Record, frozen=True, tag="race.decided"):
    """The attempts and the work of that racer become the piece's own, passed or not."""

    piece_id: str
    winner: int


class CandidateChosen(Record, frozen=True, tag="candidate.chosen"):
    """A person prefers another racer of the piece's last race. Its work is judged afresh."""

    piece_id: str
    racer: int
    work: Work
    # If the piece had landed: the head without that work, which the guard compares this with.
    undone: str = ""


class WorkDiscarded(Record, frozen=True, tag="work.discarded"):
    """The piece's next attempt starts clean from the head. The work stays on record."""

    piece_id: str
    # Else it was no gain.
    is_fresh_start: bool = False


class BestTaken(Record, frozen=True, tag="best.taken"):
    """A piece that improves a number ends with the gains that it has landed."""

    piece_id: str


class PiecePassed(Record, frozen=True, tag="piece.passed"):
    piece_id: str


class LandingStarted(Record, frozen=True, tag="landing.started"):
    """The intent to move the run's branch, recorded before it moves."""

    piece_id: str
    commit: str
    tree: str
    parent: str
    others: tuple[str, ...] = ()

    @property
    def batch(self) -> tuple[str, ...]:
        return (self.piece_id, *self.others)


class PieceLanded(Record, frozen=True, tag="piece.landed"):
    piece_id: str
    commit: str
    # A gain has landed, and the piece stays open to look for more.
    goes_on: bool = False


class GateRaised(Record, frozen=True, tag="gate.raised"):
    gate_id: str
    kind: GateKind
    piece_id: str
    detail: str
    # What `approve` would let through: paths, or the ids of findings, tests or criteria.
    paths: tuple[str, ...] = ()
    # It is about the tokens, cost or time of the whole run.
    shared: bool = False
    # What a review is about.
    commit: str = ""
    tree: str = ""
    # What `continue` grants, where the log does not show that it ran out.
    short_of: tuple[Resource, ...] = ()
    # The parts of `detail`: the reason, the attempts so far, and what to try.
    why: str = ""
    evidence: str = ""
    advice: str = ""
    # What the lead asks about the goal.
    questions: tuple[str, ...] = ()
    # Why the builder changed the tests, and what the critic makes of the change.
    builders_reason: str = ""
    critics_view: str = ""
    # Only this approval is missing, so the pieces after it go on from its work.
    lets_others_go_on: bool = False
    # The run has other pieces, so it can go on without this one.
    can_skip: bool = False
    can_start_fresh: bool = False
    # `approve` ends the piece with its best number so far, short of the target.
    offers_the_best: bool = False

    @property
    def headline(self) -> str:
        return self.why.partition("\n")[0]


class GateResolved(Record, frozen=True, tag="gate.resolved"):
    """Carries the resulting limits, so that a later policy cannot change what was granted."""

    gate_id: str
    action: Answer
    limits: Budget | None = None


class NoteAdded(Record, frozen=True, tag="note.added"):
    text: str
    piece_id: str | None = None
    crit_id: str | None = None
    bar: bool = False
    place: DiffLine | None = None
    # It ends the attempts under way.
    now: bool = False
    # The lead answers it, so it binds no builder. None if that was not recorded.
    to_lead: bool | None = None


class FailuresExcused(Record, frozen=True, tag="failures.excused"):
    """These tests fail on the base, and a person lets them go on failing."""

    tests: tuple[str, ...]


class CompanionGiven(Record, frozen=True, tag="companion.given"):
    """A brief needed the other half: where it came from, or why it could not be had."""

    source: str
    fault: str = ""


Event = (
    RunCreated
    | RunResumed
    | BuilderChosen
    | RunResettled
    | AgentOptionsChanged
    | Confined
    | ClockMoved
    | ClockCaughtUp
    | RunPaused
    | RunStopped
    | RunFinished
    | RunApplied
    | RunMerged
    | RunPublished
    | WatchBegan
    | Watched
    | CommitsArrived
    | HistoryJoined
    | RunReopened
    | NotesFollowedUp
    | BaseMoved
    | Surveyed
    | RunCleaned
    | DraftRequested
    | PlanProposed
    | PlanDeclined
    | BarKept
    | AgentStarted
    | AgentFinished
    | AgentLimited
    | AgentDenied
    | TrialStarted
    | VerdictGiven
    | PieceAdded
    | PieceHandedOver
    | PieceReleased
    | PieceScoped
    | PieceCancelled
    | PieceAdopted
    | PieceReturned
    | PieceMoved
    | PieceTakenOver
    | PieceHandedBack
    | PlanRatified
    | SetupStarted
    | ServiceStarted
    | SetupFinished
    | SetupCopied
    | CheckIsolated
    | PiecePrepared
    | AttemptStarted
    | AgentStatus
    | BudgetSpent
    | AttemptPaused
    | AttemptFinished
    | CheckStarted
    | ChecksWidened
    | CheckFinished
    | GuardStarted
    | GuardFinished
    | OpinionGiven
    | RedTestsTrusted
    | PieceStacked
    | RaceStarted
    | RacersCompared
    | RaceDecided
    | CandidateChosen
    | WorkDiscarded
    | BestTaken
    | PiecePassed
    | LandingStarted
    | PieceLanded
    | GateRaised
    | GateResolved
    | NoteAdded
    | FailuresExcused
    | CompanionGiven
    | OutsideEvent
)


class Entry(Record, frozen=True):
    """An event at its place in a run's log."""

    seq: int
    at: float
    origin: Origin
    event: Event
    # The name on the credential with which a person decided.
    by: str = ""
