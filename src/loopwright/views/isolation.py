"""What kept other trees from answering for a run's commit, and where that was weaker."""

from collections.abc import Iterator

from loopwright.core.events import CheckIsolated, Confined
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict, hidden_ports_advice
from loopwright.formats.text import count, join_truncated
from loopwright.views import attempts

NO_SANDBOX = (
    "With no sandbox, your checkout's code could answer for the commit through an absolute path "
    "in a script, a config file or an ignored file, as could a build cache outside the tree that "
    "`loop` does not know. Such paths in commands, variables, tracked links and Python imports "
    "are redirected."
)
# A folder of these names is rarely anything but the output of a build.
_BUILD_FOLDERS = {"build", "dist", "out", "target", "lib", "bin", "gen", "generated", ".next"}


def shared_loopback(why: str) -> str:
    return (
        f"Checks share the machine's loopback ({why}), so a server of your checkout or of another "
        "worktree could answer in place of the commit's own, on a fixed port."
    )


def learnt(event: CheckIsolated) -> str:
    why = "came out otherwise beside another check"
    if event.port:
        why = f"listens on the fixed port {event.port}"
    return f"{event.criterion} {why}, so it now runs alone, as `exclusive = true` would have it"


def rows(run: Run) -> Iterator[tuple[str, str]]:
    """Rows of a heading and its text, for the ending, the report and the board."""
    latest = _latest_verdicts(run)
    for event in run.conditions.isolated.values():
        yield "Learnt", learnt(event)
    for verdict in (run.disclosed(verdict) for verdict in latest if verdict.skip_count):
        names = (
            join_truncated(verdict.skipped, total=verdict.skip_count)
            if verdict.skipped
            else "hidden"
        )
        how_many = count(verdict.skip_count, "test")
        yield "Skipped", f"the check {verdict.criterion} skipped {how_many}: {names}"
    if hidden := list(dict.fromkeys(server for verdict in latest for server in verdict.hidden)):
        yield "Ports", hidden_ports_advice(hidden)
    if latest:
        yield from (("Isolation", text) for text in _weaknesses(run, latest))


def _weaknesses(run: Run, latest: list[Verdict]) -> Iterator[str]:
    confinements = run.conditions.confinements
    if not run.driver.has_supervisor:
        confinements = (Confined("a lead in a chat drives it", "there is no sandbox"),)
    if any(confined.fault for confined in confinements):
        yield NO_SANDBOX
    for why in dict.fromkeys(one.shared_loopback for one in confinements if one.shared_loopback):
        yield shared_loopback(why)
    passes = (verdict for verdict in latest if verdict.passed)
    if exposed := list(dict.fromkeys(str(one) for verdict in passes for one in verdict.exposed)):
        yield f"In reach of a check that passed: {join_truncated(exposed, 20)}."
    copied = [path for path in run.settings.copy if _BUILD_FOLDERS.intersection(path.split("/"))]
    if copied and not run.plan.sections.setup.command:
        yield (
            f"`copy` brought {join_truncated(copied)} as your checkout has it. If that is "
            "built from the source, have `setup` build it."
        )


def _latest_verdicts(run: Run) -> list[Verdict]:
    lasts = filter(None, map(attempts.latest, run.pieces.values()))
    given = [*(verdict for last in lasts for verdict in last.verdicts), *run.on_head]
    return list({v.criterion: v for v in given if v.judge == "check"}.values())
