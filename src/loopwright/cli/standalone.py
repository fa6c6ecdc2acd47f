"""Commands that need no run."""

import os
from pathlib import Path

import click

from loopwright.app.standalone.check import check as run_checks
from loopwright.app.standalone.check import skipped
from loopwright.app.standalone.doctor import examine
from loopwright.cli import options, output
from loopwright.core.amounts import show_seconds
from loopwright.core.errors import Exit, Refused
from loopwright.core.text import count, indent, plain, some

SHELLS = ("bash", "zsh", "fish")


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
            output.say(indent(plain(result.output)))
        if result.excused:
            output.rows([("Known", f"still failing: {some(result.excused, 20)}")])
        if result.skipped:
            output.rows(
                [("Skipped", f"{count(len(result.skipped), 'test')}: {some(result.skipped)}")]
            )
    passed = all(result.result == "pass" for result in results)
    if as_json:
        output.json({"passed": passed, "checks": [result._asdict() for result in results]})
    return Exit.DONE if passed else Exit.FAILED


@click.command()
@options.common
def doctor(folder: Path, as_json: bool) -> Exit:
    """Look for what would stop a run.

    It looks at git, the store, the sandbox, the config and the agents. A problem is exit 7.
    """
    findings = list(examine(folder))
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        output.json({"ok": healthy, "findings": [finding._asdict() for finding in findings]})
    else:
        output.rows((f.status, f"{f.subject}: {f.detail}") for f in findings)
    return Exit.DONE if healthy else Exit.UNREADY


@click.command()
@click.argument("shell", type=click.Choice(SHELLS, case_sensitive=False), required=False)
def completion(shell: str | None) -> None:
    """Print the script for shell completion.

    For example, add this to ~/.bashrc: eval "$(loop completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell or os.path.basename(os.environ.get("SHELL", "")))
    if completer is None:
        raise Refused("cannot tell which shell you use.", f"Name one of: {', '.join(SHELLS)}.")
    root = click.get_current_context().find_root().command
    output.raw(completer(root, {}, "loop", "_LOOP_COMPLETE").source().encode())
