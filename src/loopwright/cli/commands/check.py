"""`loop check`."""

from pathlib import Path

import click

from loopwright.app.check import check as run_checks
from loopwright.app.check import skipped
from loopwright.cli import options, output
from loopwright.errors import Exit
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import count, indent, join_truncated, strip_controls


@click.command()
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Instead of loop.toml's.")
@options.check_dir
@click.option("--timeout", type=options.TIME, help="For one check (30m).")
@options.common
def check(
    checks: tuple[str, ...], check_dir: str, timeout: float | None, folder: Path, as_json: bool
) -> Exit:
    """Run the project's checks on the checkout."""
    results = []
    output.rows(("Note", remark) for remark in skipped(folder) if not checks)
    for result in run_checks(folder, checks, timeout, check_dir):
        results.append(result)
        took = show_seconds(result.seconds)
        if result.result == "pass":
            output.say(f"check {result.criterion} passed ({took})", "green")
        else:
            output.say(f"check {result.criterion} failed ({took}): it {result.detail}", "red")
            output.say(indent(strip_controls(result.output)))
        if result.excused:
            output.rows([("Known", f"still failing: {join_truncated(result.excused, 20)}")])
        if result.skipped:
            output.rows(
                [
                    (
                        "Skipped",
                        f"{count(len(result.skipped), 'test')}: {join_truncated(result.skipped)}",
                    )
                ]
            )
    passed = all(result.result == "pass" for result in results)
    if as_json:
        output.json({"passed": passed, "checks": [result._asdict() for result in results]})
    return Exit.DONE if passed else Exit.FAILED
