"""What a lead is told."""

import msgspec

from loopwright.agents.prompts.sections import document, note_line
from loopwright.core.plan import Plan
from loopwright.core.state import Run
from loopwright.formats.text import fenced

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
- `owns` holds literal paths. Pieces that own the same paths take turns.
- Only if the goal is too vague to judge whether it was met, answer {"questions": ["..."]}
  instead, with at most five. Never ask about a clear goal, or what the project's files can tell."""


_SURVEY = """
- This is a scheduled look, and nobody can answer a question. Add "findings": what you found, in
  Markdown. Give a plan only if there is work worth doing; otherwise answer {"findings": "..."}."""


def lead_prompt(run: Run) -> str:
    several = run.settings.split and not run.settings.in_place
    size = (
        "Split the work into pieces that can be built side by side."
        if several
        else "Use one piece, unless the work is too large for one builder."
    )
    landed = [piece.id for piece in run.pieces.values() if piece.landed]
    sections = {
        "Goal": run.drafts.seed.goal or run.plan.goal,
        "What the person has set": _shown(run.drafts.seed) if run.drafts.seed.goal else "",
        "The last revision": _shown(run.drafts.proposals[-1].plan) if run.drafts.proposals else "",
        "Pieces that have landed": ", ".join(landed),
        "What to answer now": "\n".join(f"- {why}" for why in run.drafts.requests),
        "Notes from the person": "\n".join(map(note_line, run.notes)),
        "Your answer": f"{_PLAN}\n- {size}" + _SURVEY * run.settings.surveys,
    }
    return document("You are the lead. Draft the plan that a person will ratify.", sections)


def _shown(plan: Plan) -> str:
    sections = msgspec.to_builtins(plan.sections)
    items = sections["criteria"]["items"]
    sections["criteria"]["items"] = [
        {k: v for k, v in c.items() if v} for c in items if not c["hidden"]
    ]
    return fenced(msgspec.json.encode(sections).decode())
