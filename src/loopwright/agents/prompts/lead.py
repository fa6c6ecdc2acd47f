"""What a lead is told."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict, fields

from loopwright.agents.prompts.sections import document, note_line
from loopwright.core.persons_edits import Settled, allowed_budget, settled
from loopwright.core.plan import Budget, Plan, concealed
from loopwright.core.state import Run
from loopwright.formats.text import code, fenced

_PLAN = """\
Read the project in this folder, and change nothing. Then answer with one JSON object:

{"reason": "why this draft", "sections": {
  "criteria": {"items": [
    {"id": "tests", "label": "Tests pass", "command": "a shell command, run at the root"},
    {"id": "errors", "label": "...", "detail": "what it means", "checks": ["points to test"],
     "evidence": "what would show it", "concern": "ux"}]},
  "setup": {"command": "installs the dependencies in a new checkout"},
  "budget": {"maxAttemptsPerPiece": 5},
  "pieces": {"items": [
    {"pieceId": "api", "title": "...", "brief": "...", "deps": [], "owns": ["src/api"],
     "criteria": ["tests"]}]}}}

- A criterion with a command is a check. Prefer those. Without one, a critic judges it.
- A check may have a "dir" to run in, and "exclusive": true if it cannot run beside another.
- Give each piece only criteria that it can meet alone, once its deps have landed. Every criterion
  is judged again on the whole at the end.
- `owns` holds literal paths, and has a price. Pieces that own the same path take turns. A change
  outside a piece's paths costs it an attempt, and then stops for the person, so include its tests,
  docs and changelog. With no `owns` a piece may change anything, and mends any conflict later.
- A piece lands as one commit, and its title can be that commit's subject in the project's history.
- Only if the goal is too vague to judge whether it was met, answer {"questions": ["..."]}
  instead, with at most five. Never ask about a clear goal, or what the project's files can tell."""


_SURVEY = """
- This is a scheduled look, and nobody can answer a question. Add "findings": what you found, in
  Markdown. Give a plan only if there is work worth doing; otherwise answer {"findings": "..."}."""


def lead_prompt(run: Run, raisable: list[str]) -> str:
    """`raisable` are the fields of the budget that it may ask more of."""
    word = settled(run)
    landed = [piece.id for piece in run.pieces.values() if piece.landed]
    last = run.drafts.proposals[-1] if run.drafts.proposals else None
    is_declined = last is not None and last.revision != run.revision and not run.drafts.pending
    sections = {
        "Goal": word.goal,
        "What the person has set": "\n".join(_settled(run, word)),
        "The budget": "\n".join(_budget(run, word, raisable)),
        "The plan as it stands": _shown(run.latest_plan) if last else "",
        "The revision that they declined": _shown(last.plan) if last and is_declined else "",
        "Pieces that have landed": ", ".join(landed),
        "What to answer now": "\n".join(f"- {why}" for why in run.drafts.requests),
        "Notes from the person": "\n".join(map(note_line, run.notes)),
        "Your answer": f"{_PLAN}\n- {_size(run)}" + (_SURVEY if run.settings.surveys else ""),
    }
    return document("You are the lead. Draft the plan that a person will ratify.", sections)


def _size(run: Run) -> str:
    if run.settings.tests_first:
        return (
            "The person wants tests first. Before each piece that changes behaviour, put one with "
            '"red": true, whose builder writes only failing tests, and name it in that piece\'s '
            "deps. Give both the check that runs those tests."
        )
    if run.settings.split and not run.settings.in_place:
        return "Split the work into pieces that can be built side by side."
    return "Use one piece, unless the work is too large for one builder."


def _settled(run: Run, word: Settled) -> Iterator[str]:
    for criterion in word.criteria.values():
        if not criterion.hidden:
            yield f"- The criterion {criterion.id} stays on the bar: {code(criterion.shown, 2000)}"
    for criterion in word.removed.values():
        if not criterion.hidden:
            yield f"- They took {criterion.id} off the bar, and it stays off."
    setup = run.drafts.seed.sections.setup.command if word.setup is None else word.setup
    if setup:
        yield f"- The set-up is {code(setup, 2000)}"
    if run.settings.owns:
        yield f"- The work may change only what is under: {', '.join(run.settings.owns)}"


def _budget(run: Run, word: Settled, raisable: list[str]) -> Iterator[str]:
    amounts = asdict(allowed_budget(run)) | word.amounts
    for field in fields(Budget):
        amount = amounts[field.name]
        whose = "the most that you may ask for"
        if field.name in word.amounts:
            whose = "set by the person"
        elif field.name in raisable:
            whose = "only a default"
        shown = "no limit" if amount is None else f"{amount:.12g}"
        yield f"- {field.encode_name}: {shown} ({whose})"
    if "max_tokens" in raisable:
        yield (
            "The tokens are for all pieces and all agents together, and 500,000 is four to eight "
            "small attempts. If the work needs more than a default, propose it and say why in "
            "`reason`. The person will decide."
        )


def _shown(plan: Plan) -> str:
    """Return the plan in the form of an answer, without what is empty, hidden or told above."""
    sections = msgspec.to_builtins(concealed(plan).sections)
    hidden = {criterion.id for criterion in plan.criteria if criterion.hidden}
    criteria = [item for item in sections["criteria"]["items"] if item["id"] not in hidden]
    shown = {
        "criteria": {"items": [{k: v for k, v in item.items() if v} for item in criteria]},
        "setup": sections["setup"],
        "budget": sections["budget"],
        "pieces": {
            "items": [
                {k: v for k, v in item.items() if v or (k == "criteria" and v is not None)}
                for item in sections["pieces"]["items"]
            ]
        },
    }
    return fenced(msgspec.json.encode(shown).decode())
