"""`loop guard`."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.guard import guard as run_guard
from loopwright.cli import options, output
from loopwright.errors import Exit
from loopwright.formats.text import count
from loopwright.views import findings


@click.command()
@click.option("--base", required=True, metavar="REV", help="What the change started from.")
@click.option("--head", metavar="REV", help="The change, if not the checkout as it is.")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Also run this. Repeatable.")
@options.check_dir
@click.option(
    "--prove",
    type=click.Choice(["off", "report"]),
    default="off",
    help="Break the changed source in small ways, and report what its tests miss.",
)
@click.option("--sarif", is_flag=True, help="Print SARIF alone on stdout.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif"]),
    help="The same as those flags.",
)
@options.common
def guard(
    base: str,
    head: str | None,
    checks: tuple[str, ...],
    check_dir: str,
    prove: str,
    sarif: bool,
    form: str | None,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Say whether a change weakens a test or a check.

    A finding is exit 1.
    """
    form = form or ("sarif" if sarif else "json" if as_json else "text")
    output.Mode.json = form != "text"
    tell = partial(output.say, colour="dim")
    old, new, found = run_guard(folder, base, head, checks, check_dir, tell, prove=prove != "off")
    if form == "sarif":
        output.json(findings.sarif(found))
    elif form == "json":
        ends = {"base": old, "head": new, "weakened": bool(found.findings)}
        output.json(ends | findings.scrutiny_json(found))
    else:
        for finding in found.findings:
            output.say(f"{finding}\n")
        if found.findings:
            output.say(
                f"{count(len(found.findings), 'change')} for a person to look at.", "red", bold=True
            )
        else:
            output.say("The guard found nothing weakened.", "green", bold=True)
        output.rows(findings.remarks(found))
        if not checks:
            output.rows(
                [("Unseen", "No test was run. Add --check CMD to run the base's tests too.")]
            )
    return Exit.FAILED if found.findings else Exit.DONE
