"""What `schedule` can ask for. A `piece_id` may be a racer's key."""

from loopwright.core import events as e
from loopwright.core.plan import Record
from loopwright.core.state import WHOLE


class Draft(Record, frozen=True):
    piece_id: str = WHOLE


class Prepare(Record, frozen=True):
    piece_id: str


class Build(Record, frozen=True):
    """Make an attempt, or start the race that stands for one."""

    piece_id: str


class Judge(Record, frozen=True):
    """Run the checks on a piece's candidate, on the head (WHOLE) or on the base (None)."""

    piece_id: str | None


class Guard(Record, frozen=True):
    piece_id: str


class Measure(Record, frozen=True):
    """Read a number on a piece's candidate, on the head (WHOLE) or on the base (None)."""

    piece_id: str | None


class Critique(Record, frozen=True):
    piece_id: str


class Compare(Record, frozen=True):
    """Have a critic put in order these racers, all of which have passed."""

    piece_id: str
    racers: tuple[int, ...]


class Decide(Record, frozen=True):
    """End what is still under way in a race, and give the piece this racer's work."""

    piece_id: str
    winner: int


class Discard(Record, frozen=True):
    piece_id: str
    is_fresh_start: bool = False


class Land(Record, frozen=True):
    piece_id: str = WHOLE


class Restack(Record, frozen=True):
    """Bring a parked piece up to date, so that an approval is all that it needs to land."""

    piece_id: str


class StopBuilder(Record, frozen=True):
    """End the piece's builder: the budget has run out, or a person has stepped in."""

    piece_id: str
    over_budget: bool = True


class Append(Record, frozen=True):
    """A conclusion that follows from the state alone."""

    event: e.Event


Spending = Draft | Prepare | Build | Critique | Compare
Job = Spending | Judge | Guard | Measure | Decide | Discard | Land | Restack
Action = Job | StopBuilder | Append
