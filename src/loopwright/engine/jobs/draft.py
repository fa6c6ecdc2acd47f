"""Have the lead draft the plan's next revision."""

from pathlib import Path

from msgspec.structs import asdict, replace

from loopwright.agents.base import Json
from loopwright.agents.prompts.lead import lead_prompt
from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core.persons_edits import allowed_budget, settled
from loopwright.core.plan import Budget, Criteria, Plan, Sections, Setup
from loopwright.core.plan_validation import check_judges
from loopwright.core.red_pieces import with_tests_first
from loopwright.core.state import WHOLE, Run
from loopwright.engine.ask_agent import NoAnswer, Question, consult
from loopwright.engine.context import Context
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8, indent, one_line
from loopwright.project.plans import completed, plan_from, with_budget, without_criteria
from loopwright.workspace.config import CancelToken, Halted

TRIES = 3
MAX_FINDINGS = 50_000
MAX_QUESTIONS = 5


def draft(context: Context, halt: CancelToken) -> None:
    run = context.run
    if run.settings.lead is None:
        raise Halted

    raisable = context.raisable_amounts
    found: list[e.Event] = []

    def read(answer: Json, *_: Path) -> Plan | str:
        if run.settings.surveys:
            found[:] = [e.Surveyed(context.mask(str(answer.pop("findings", "")))[:MAX_FINDINGS])]
            if not answer:
                return ""
        if questions := answer.get("questions"):
            return escape_invalid_utf8(
                "\n".join(one_line(str(q), 1000) for q in _listed(questions)[:MAX_QUESTIONS])
            )
        return _acceptable(run, plan_from(answer, allowed_budget(run)), raisable)

    question = Question(
        "lead", run.settings.lead, WHOLE, run.head, lead_prompt(run, raisable), {}, TRIES
    )
    try:
        outcome: Plan | str | NoAnswer = consult(context, question, read, halt)
    except NoAnswer as error:
        outcome = error

    def events(now: Run) -> list[e.Event]:
        if now.drafts != run.drafts:  # the person has said more, so draft again if need be
            return []
        if isinstance(outcome, Plan):
            revision = len(now.drafts.proposals) + 1
            return [*found, e.PlanProposed(revision, outcome, settled(run).cast)]
        if found and outcome == "":
            return [*found, e.NOTHING_TO_DO]
        whole = now.piece(WHOLE)
        if isinstance(outcome, str):
            why = f"The lead asks:\n{indent(outcome)}"
            gate = gates.raised(now, whole, "question", why, "answer in a note.")
            return [replace(gate, questions=tuple(filter(None, outcome.splitlines())))]
        return [gates.raised(now, whole, "stuck", f"The lead {outcome}.", "give a hint in a note.")]

    context.log.decide(events)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _acceptable(run: Run, plan: Plan, raisable: list[str]) -> Plan:
    """Return the lead's plan, with all that the person has settled."""
    require(not any(c.hidden for c in plan.criteria), "only a person can add a hidden check.")
    word = settled(run)
    gone = {c.command_from_root for c in word.removed.values() if c.command}
    removed = [c.id for c in plan.criteria if c.id in word.removed or c.command_from_root in gone]
    budget = _within_limits(run, plan.sections.budget, raisable)
    plan = with_budget(without_criteria(plan, removed), budget)
    setup = run.drafts.seed.sections.setup
    if word.setup is not None:
        setup = Setup(word.setup)
        plan = replace(plan, sections=replace(plan.sections, setup=setup))
    # It cannot see the hidden checks, so it cannot have meant to drop them.
    known = (*run.plan.criteria, *run.latest_plan.criteria)
    hidden = {c.id: c for c in known if (c.hidden or c.holdout) and c.id not in word.removed}
    unknown = [c.id for c in plan.criteria if c.holdout and c.id not in hidden]
    require(not unknown, "only a person can add a holdout.")
    kept = Criteria(tuple((hidden | word.criteria).values()))
    settings = replace(run.settings, **asdict(word.cast or run.cast))
    plan = completed(plan, Plan(word.goal, Sections(kept, setup=setup)), settings)
    check_judges(plan, run.plan)
    if run.settings.tests_first:
        return with_tests_first(plan, but=run.pieces.keys() if run.ratified else ())
    return plan


def _within_limits(run: Run, asked: Budget, raisable: list[str]) -> Budget:
    """A lead may ask for less than the person allowed, and for more only than a default."""
    amounts = asdict(asked)
    for field, most in asdict(allowed_budget(run)).items():
        if field not in raisable and most is not None:
            amounts[field] = min(amounts[field] or most, most)
    return replace(asked, **amounts | settled(run).amounts)
