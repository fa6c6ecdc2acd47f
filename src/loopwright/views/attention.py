"""Why a run that nothing drives wants a person, though it asks no question."""

from loopwright.core.shift import has_work_to_take
from loopwright.core.state import Run
from loopwright.project.dotenv import masker_of


def why_halted(run: Run, supervised: bool) -> str:
    """Return what halted a run that would have gone on. A person's own stop is no such thing."""
    if supervised or run.ended or not run.resumable or not run.driver.has_supervisor:
        return ""
    if run.error:
        cause = masker_of(run)(run.shown_error).partition("\n")[0]
        return f"halted by an error: {cause}"
    if run.paused and run.paused.killed_by:
        return f"its supervisor was ended by {run.paused.killed_by}"
    if run.clock.running_since is not None:  # nothing put the run down
        return "its supervisor was killed, or the machine went down"
    return ""


def waits_to_be_taken(run: Run) -> bool:
    """Return whether it has passed, and its work is neither merged, applied nor thrown away."""
    watched = run.delivery.watched
    if watched and watched.is_closed:
        return False
    return has_work_to_take(run)
