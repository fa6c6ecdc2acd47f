"""Say what became of each of several runs that were to be merged."""

from collections.abc import Sequence

from loopwright.app.deliver.merge_several import Outcome
from loopwright.cli import output
from loopwright.errors import Exit

# The first that any run has decides.
_EXITS = {"interrupted": Exit.INTERRUPTED, "waiting": Exit.WAITING, "failed": Exit.FAILED}


def conclude_merges(outcomes: Sequence[Outcome], branch: str, flags: str, *, mend: bool) -> Exit:
    """`flags` are those that a repeat of the command needs, but for --mend."""
    merged = [outcome.run for outcome in outcomes if outcome.merged]
    rest = [outcome.run for outcome in outcomes if not outcome.merged]
    output.say(f"\n{len(merged)} of {len(outcomes)} runs are merged into {branch}.", bold=True)
    output.rows(((one.status.capitalize(), _summary(one)) for one in outcomes), width=11)
    steps = [
        (f"loop status {o.run}", "see what it asks") for o in outcomes if o.status == "waiting"
    ]
    again = f"loop merge {' '.join(rest)}{flags}"
    if rest and (mend or any(outcome.is_mendable for outcome in outcomes)):
        steps.append((f"{again} --mend", "merge the rest, with a builder to mend them"))
    elif rest:
        steps.append((again, "merge the rest"))
    steps += [(f"loop clean {name}", "remove its branch and snapshots") for name in merged]
    output.commands(steps)
    statuses = {outcome.status for outcome in outcomes}
    code = next((code for status, code in _EXITS.items() if status in statuses), Exit.DONE)
    if output.Mode.json:
        output.json({"branch": branch, "runs": list(map(_json, outcomes)), "exit": int(code)})
    return code


def _summary(outcome: Outcome) -> str:
    if outcome.merged is None:
        first_line = outcome.why.partition("\n")[0]
        return f"{outcome.run}: {first_line}"
    if outcome.merged.moved:
        return f"{outcome.run}, at {outcome.merged.commit[:10]}"
    return f"{outcome.run}, which was there already"


def _json(outcome: Outcome) -> dict[str, object]:
    merged = outcome.merged
    return {
        "run": outcome.run,
        "status": outcome.status,
        "merged": bool(merged and merged.moved),
        "commit": merged.commit if merged else None,
        "why": outcome.why or None,
    }
