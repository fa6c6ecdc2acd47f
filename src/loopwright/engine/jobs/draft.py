"""Have the lead draft the plan's next revision."""

from pathlib import Path

from msgspec.structs import astuple, replace

from loopwright.agents.base import Json
from loopwright.agents.prompts.lead import lead_prompt
from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core.plan import Budget, Criteria, Plan
from loopwright.core.state import WHOLE, Run
from loopwright.engine.ask_agent import NoAnswer, Question, consult
from loopwright.engine.context import Context
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8, indent, one_line
from loopwright.project.plans import completed, plan_from, with_budget
from loopwright.workspace.config import CancelToken, Halted

TRIES = 3
MAX_FINDINGS = 50_000
MAX_QUESTIONS = 5


def draft(context: Context, halt: CancelToken) -> None:
    run = context.run
    if run.settings.lead is None:
        raise Halted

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
        return _acceptable(run, plan_from(answer, _allowed(run)))

    question = Question("lead", run.settings.lead, WHOLE, run.head, lead_prompt(run), {}, TRIES)
    try:
        outcome: Plan | str | NoAnswer = consult(context, question, read, halt)
    except NoAnswer as error:
        outcome = error

    def events(now: Run) -> list[e.Event]:
        if now.drafts.requests != run.drafts.requests:  # the person has said more, so draft again
            return []
        if isinstance(outcome, Plan):
            return [*found, e.PlanProposed(len(now.drafts.proposals) + 1, outcome)]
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


def _allowed(run: Run) -> Budget:
    """What the person last set or ratified."""
    return (
        run.plan if run.ratified or not run.drafts.seed.goal else run.drafts.seed
    ).sections.budget


def _acceptable(run: Run, plan: Plan) -> Plan:
    """A lead may ask for less than the person allowed, and never for more."""
    require(not any(c.hidden for c in plan.criteria), "only a person can add a hidden check.")
    pairs = zip(astuple(plan.sections.budget), astuple(_allowed(run)), strict=True)
    least = [min((amount for amount in pair if amount is not None), default=None) for pair in pairs]
    plan = with_budget(plan, Budget(*least))  # type: ignore[arg-type]
    # It cannot see the hidden checks, so it cannot have meant to drop them.
    latest = run.drafts.proposals[-1].plan.criteria if run.drafts.proposals else ()
    hidden = tuple(criterion for criterion in (*run.plan.criteria, *latest) if criterion.hidden)
    typed = replace(
        run.drafts.seed.sections, criteria=Criteria((*run.drafts.seed.criteria, *hidden))
    )
    settings = replace(run.settings, builder=run.builder)
    return completed(plan, Plan(run.drafts.seed.goal or run.plan.goal, typed), settings)
