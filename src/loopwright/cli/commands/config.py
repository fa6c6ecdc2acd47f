"""`loop config`."""

from pathlib import Path

import click

from loopwright.app import config as use_case
from loopwright.app.run.location import locate
from loopwright.cli import options, output


@click.command()
@options.common
def config(folder: Path, as_json: bool) -> None:
    """Show each setting, and where it came from."""
    effective = use_case.effective(locate(folder))
    found = list(use_case.listed(effective))
    if as_json:
        shown = {one.key: {"value": one.value, "source": one.source} for one in found}
        return output.json({"settings": shown, "remarks": effective.remarks})
    rows = ((one.key, f"{one.shown or '(none)'}  # {one.source}") for one in found)
    output.rows(rows, max(len(one.key) for one in found))
    return output.rows(("Note", remark) for remark in effective.remarks)
