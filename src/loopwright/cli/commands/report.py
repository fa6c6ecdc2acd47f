"""`loop report`."""

import sys
from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.errors import Refused
from loopwright.formats.text import strip_controls
from loopwright.views.json import run_json
from loopwright.views.model import RunView


@click.command()
@options.run_argument
@click.option(
    "--html",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="As one page that can be sent on. Piped, with no FILE, it goes to stdout.",
)
@options.common
def report(name: str | None, html: str | None, folder: Path, as_json: bool) -> None:
    """Tell a run's whole story, in Markdown or HTML."""
    from loopwright.app.deliver.diff import whole_difference
    from loopwright.project.dotenv import masker_of
    from loopwright.views.report import report

    project = Project.at(folder)
    if name is None and html and any(run.startswith(html) for run in project.names()):
        name, html = html, ""  # as in `loop report --html RUN`
    log = project.run(name)
    if html is not None:
        return _write_page(project, log.state.name, html)
    run, supervised = log.snapshot()
    try:
        found = whole_difference(project, log)
    except Refused:
        found = None
    changes = found.files if found else None
    text = report(RunView(run, supervised), changes, found.remarks if found else [])
    if as_json:
        files = [change._asdict() for change in found.changes] if found else None
        whole = run_json(run, supervised) | {"files": files, "report": strip_controls(text)}
        return output.json(whole, masker_of(run))
    return output.say(text)


def _write_page(project: Project, name: str, file: str) -> None:
    from loopwright.board.export import html_report

    page = html_report(project, name).encode()
    if not output.Mode.json and (file == "-" or not (file or sys.stdout.isatty())):
        output.raw(page)
        return
    # Not in the checkout unless asked, where the next run would take it for uncommitted work.
    path = Path(file) if file not in ("", "-") else project.store.run_folder(name)
    path = path / f"{name}.html" if path.is_dir() else path
    path.write_bytes(page)
    output.say(f"Wrote {path.resolve()}")
    if output.Mode.json:
        output.json({"run": name, "path": str(path.resolve())})
