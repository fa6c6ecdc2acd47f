"""Print what waits for a person. `status` uses this, so it imports nothing of the engine."""

from loopwright.cli import output, suggestions
from loopwright.core.state import Run
from loopwright.views.revisions import proposal
from loopwright.views.terminal import gate_text


def show_decisions(run: Run) -> None:
    if not run.takes_decisions:
        return
    output.rows(proposal(run))
    for gate in run.open_gates:
        # The advice is the last line. The evidence above it must be shown as it is.
        evidence, _, advice = gate_text(gate).rpartition("\n")
        output.say(f"\n{evidence}\n{suggestions.completed(advice)}")
