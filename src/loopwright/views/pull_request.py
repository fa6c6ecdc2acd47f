"""A run as the body of a pull request.

What agents or strangers wrote is in code spans, where it can mention and close nothing.
"""

import re

from loopwright.core.findings import Mutants
from loopwright.formats.text import code, fenced, indent, title
from loopwright.views import metrics
from loopwright.views.model import RunView
from loopwright.views.proof import MUTANT_HEADINGS, mutants_headline

MAX_BODY = 60_000
MAX_TESTS = 100
MAX_SURVIVORS = 12
# These have sections of their own, or are about the person's machine and no reviewer's concern.
_NOT_ALSO = ("Approved", "Proof", "Guard", "Isolation", "Ports", "Learnt", *MUTANT_HEADINGS)


def pull_request_body(view: RunView) -> str:
    run = view.run
    remarks = view.remarks_on("Pieces", "Guard", "Critic", "Isolation")
    approved = [code(text, 400) for heading, text in remarks if heading == "Approved"]
    sections = {
        "Criteria and verdicts": [
            f"{code(one.criterion.shown)}: {code(one.text, 400)}" for one in view.criteria
        ],
        "From red to green": [code(test) for test in view.red_to_green[:MAX_TESTS]] or ["Nothing."],
        "How much the tests notice": _mutants(view.mutants),
        "Weakenings that a person approved": approved or ["None."],
        "Cost": [view.spending],
        "Also": [f"{name}: {code(text, 400)}" for name, text in remarks if name not in _NOT_ALSO],
    }
    parts = [code(title(run.plan.goal, 300), 300)]
    if issue := re.match(r"Issue \d+:.*\n\nResolve (\S+)\n", run.plan.goal):
        parts.append(f"Closes {issue[1]}")
    if run.settings.after:
        branches = ", ".join(code(f"loop/{name}") for name in run.settings.after)
        parts.append(f"It is built on {branches}, and holds that work too. Merge that first.")
    who = "`loop` itself saw" if run.verified else "Not verified: an outside lead says that it saw"
    parts.append(f"{who} {run.head[:10]} meet the bar.")
    parts += [f"Measured: {code(text, 400)}" for text in metrics.figures(run)]
    for heading, found in sections.items():
        if found:
            parts.append(f"### {heading}\n\n" + "\n".join(f"- {row}" for row in found))
    body = "\n\n".join(parts)
    # Between lines, as a span that is cut open is text no more.
    return body if len(body) <= MAX_BODY else body[:MAX_BODY].rpartition("\n")[0]


def _mutants(mutants: Mutants | None) -> list[str]:
    if mutants is None:
        return []
    shown = (indent(fenced(str(one)), "  ") for one in mutants.survived[:MAX_SURVIVORS])
    return [mutants_headline(mutants), *(f"Not noticed:\n{diff}" for diff in shown)]
