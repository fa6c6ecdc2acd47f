"""Print what waits for a person. `status` uses this, so it imports nothing of the engine."""

from loopwright.app.decide import plans
from loopwright.app.watch.terminal import gate_text
from loopwright.cli import output
from loopwright.core.state import Run


def show_decisions(run: Run) -> None:
    if not run.takes_decisions:
        return
    output.rows(plans.proposal(run))
    for gate in run.open_gates:
        output.say(f"\n{gate_text(gate)}")
