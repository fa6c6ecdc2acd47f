"""`loop doctor`."""

from pathlib import Path

import click

from loopwright.app.doctor import examine
from loopwright.cli import options, output
from loopwright.errors import Exit


@click.command()
@options.common
def doctor(folder: Path, as_json: bool) -> Exit:
    """Look for what would stop a run.

    It looks at git, the config, the budget and the disk, and starts each agent in the sandbox
    without calling a model. A problem is exit 7.
    """
    findings = list(examine(folder))
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        output.json({"ok": healthy, "findings": [finding._asdict() for finding in findings]})
    else:
        output.rows((f.status, f"{f.subject}: {f.detail}") for f in findings)
    return Exit.DONE if healthy else Exit.UNREADY
