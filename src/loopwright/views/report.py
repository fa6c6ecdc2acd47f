"""The whole story of a run, as Markdown."""

from collections.abc import Iterator, Sequence

from loopwright.core.findings import opinion_text
from loopwright.core.outcome import outcome, title_of, value_text
from loopwright.core.state import Run
from loopwright.formats.numbers import show_change
from loopwright.formats.text import code, fenced, indent, last_lines, one_line
from loopwright.git.changes import FileChange
from loopwright.project.dotenv import masker_of
from loopwright.views import attempts, metrics, races, summary
from loopwright.views.findings import fate_of
from loopwright.views.model import RunView

MAX_GOAL = 4000


def report(view: RunView, changes: Sequence[FileChange] | None, caveats: Sequence[str] = ()) -> str:
    """Return a run's story as Markdown. `changes` is None when git no longer has the commits."""
    run = view.run
    goal = run.plan.goal[:MAX_GOAL] + ("…" if len(run.plan.goal) > MAX_GOAL else "")

    def remarks(topic: str) -> list[str]:
        return [_remark(heading, text) for heading, text in view.remarks_on(topic)]

    sections = {
        "Goal": [fenced(goal)],
        "Checks": [f"- {code(one.criterion.shown)}: {one.text}" for one in view.criteria],
        "Readings": [line for trend in view.trends for line in _readings(run, trend)],
        "Allowed in advance": [
            f"- Changed expected values under {code(path)}"
            for path in run.settings.allow_test_changes
        ],
        "Guard": remarks("Guard"),
        "Pieces with no work": [
            f"- {heading}: {code(text, 500)}" for heading, text in view.remarks_on("Pieces")
        ],
        "The critic": [f"- {code(text, 2100)}" for _, text in view.remarks_on("Critic")],
        "Companion": [code(text, 500) for _, text in view.remarks_on("Companion")],
        "Sandbox": [f"- {summary.confinement(run, c.fault)}" for c in run.conditions.confinements],
        "Isolation": remarks("Isolation"),
        "Warnings": [f"- {code(text, 2000)}" for _, text in view.remarks_on("Warnings")],
        "Changes": list(_changes(run, changes, caveats)),
        "Races": list(_races(run, view.supervised)),
        "Attempts": list(_attempts(run)),
        "Gates": [
            f"{gate.id} ({gate.raised.kind}): {gate.answer or 'open'}\n{fenced(gate.raised.detail)}"
            for gate in run.gates
        ],
        "Notes": [f"- {code(note.text, 2000)}: {fate}" for note, fate in view.notes],
        "Spent": [view.spending],
        "Time": [view.time_text] if view.time_text else [],
    }
    parts = (
        f"## {heading}\n\n" + "\n".join(lines).rstrip()
        for heading, lines in sections.items()
        if lines
    )
    return masker_of(run)("\n\n".join([f"# {run.name}", view.headline, *parts]))


def _remark(heading: str, text: str) -> str:
    if heading == "Survived":
        return f"- {heading}:\n{indent(fenced(text), '  ')}"
    return f"- {heading}: {code(text, 2000)}"


def _changes(
    run: Run, changes: Sequence[FileChange] | None, caveats: Sequence[str]
) -> Iterator[str]:
    base = f"From {run.created.base[:10]}"
    if run.created.uncommitted:
        base += ", which holds work that was uncommitted,"
    yield " ".join([f"{base} to {run.result[:10]}.", *caveats]) + "\n"
    if not changes:
        yield "Git no longer has these commits." if changes is None else "Nothing changed."
    for change in changes or ():
        yield f"- {code(change.name)} ({change.size})"


def _readings(run: Run, trend: metrics.Trend) -> Iterator[str]:
    if trend.base is None:
        return
    aim = metrics.aim_text(trend.metric)
    yield f"{code(trend.criterion.id)}: {aim}. Read from the line {code(trend.source, 200)}.\n"
    yield "| Attempt | Reading | Change on the best before it | Result |"
    yield "|---|---|---|---|"
    yield f"| The base | {value_text(trend.base)} | | |"
    for point in trend.points:
        whose = f"{point.piece.id}: " if len(run.pieces) > 1 else ""
        reading = change = ""
        if found := point.measurement:
            reading = value_text(found)
            if found.against is not None:
                change = show_change(found.against, found.value, found.unit)
        name = whose + attempts.number_of(point.attempt)
        yield f"| {name} | {reading} | {change} | {point.result} |"
    yield ""


def _races(run: Run, supervised: bool) -> Iterator[str]:
    for piece in run.pieces.values():
        whose = f"{piece.id}: " if len(run.pieces) > 1 else ""
        for view in races.race_views(run, piece, supervised):
            yield f"### {whose}The race of attempt {view.n}\n"
            yield from (f"- {code(one.line, 500)}" for one in view.candidates)
            if said := view.race.critics_view:
                yield f"\nThe critic's comparison:\n{fenced(said)}"
            yield ""


def _attempts(run: Run) -> Iterator[str]:
    for piece in run.pieces.values():
        for attempt in piece.record:
            whose = f"{piece.id}: " if len(run.pieces) > 1 else ""
            yield f"### {whose}{title_of(attempt)} ({attempts.agent_of(attempt)})\n"
            yield f"{code(outcome(piece, attempt) + attempts.fate_text(attempt), 500)}\n"
            if attempt.result and (said := attempt.result.summary):
                yield f"The builder's account:\n{fenced(last_lines(said))}\n"
            if attempt.result and (lesson := attempt.result.lesson):
                yield f"Its lesson:\n{fenced(one_line(lesson, 1000))}\n"
            if attempt.result and (reason := attempt.result.test_changes):
                yield f"Why it changed tests:\n{fenced(reason)}\n"
            for opinion in attempt.opinions:
                yield f"{opinion_text(opinion).capitalize()}:\n{fenced(opinion.said)}\n"
            for finding in attempt.scrutiny.findings if attempt.scrutiny else ():
                fate = fate_of(piece, attempt, finding)
                yield f"A finding of the guard, {fate}:\n{fenced(str(finding))}\n"
            for verdict in attempt.superseded:
                yield (
                    f"Overtaken: {code(verdict.criterion)} got {verdict.result} under revision "
                    f"{verdict.revision}.\n"
                )
            yield from (
                f"Screenshot: {code(name)}\n"
                for name in dict.fromkeys(n for v in attempt.verdicts for n in v.attachments)
            )
            for verdict in (one for one in attempt.failures if not one.measurement):
                yield f"{code(verdict.criterion)} {verdict.detail}:\n{fenced(verdict.excerpt)}\n"
