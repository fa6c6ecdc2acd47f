"""Commands that only look. Scripts poll `status`, so what it does not need is imported late."""

import sys
import time
from pathlib import Path

import click

from loopwright.app.project import HOW_TO_START, Project
from loopwright.app.watch.model import RunView
from loopwright.app.watch.terminal import status_rows
from loopwright.app.watch.views import run_json
from loopwright.cli import options, output
from loopwright.cli.decisions import show_decisions
from loopwright.core.errors import Refused
from loopwright.core.state import piece_named
from loopwright.core.text import count, plain, title
from loopwright.git.repo import Repo

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.run_argument
@click.option(
    "--all", "everything", is_flag=True, help="What all the project's runs have left about."
)
@options.common
def status(name: str | None, everything: bool, folder: Path, as_json: bool) -> None:
    """Say where a run stands, and what to type next."""
    project = Project.at(folder)
    if everything:
        return _overview(project)
    log = project.run(name)
    run, supervised = log.glance()
    if as_json:
        return output.json(run_json(run, supervised))
    view = RunView(run, supervised)
    output.headline(view.headline)
    output.rows(status_rows(view))
    show_decisions(run)
    return output.commands(view.next_steps(options.elsewhere(project)))


def _overview(project: Project) -> None:
    from loopwright.app.watch.tidying import overview

    unmerged, unpushed, disk, to_check = overview(project)
    if output.Mode.json:
        branches = [
            {"run": run.name, "branch": run.created.branch, "passed": run.passed}
            for run in unmerged
        ]
        return output.json(
            {"unmerged": branches, "unpushed": unpushed, "diskBytes": disk, "toCheck": to_check}
        )
    largest = [
        f"{name} {disk[name] / 1e6:.1f} MB"
        for name in sorted(disk, key=disk.__getitem__, reverse=True)
    ]
    rows = {
        "Unmerged": [run.created.branch + " (not passed)" * (not run.passed) for run in unmerged],
        "Unpushed": [f"{branch}: {count(ahead, 'commit')}" for branch, ahead in unpushed.items()],
        "To check": to_check,
        "Disk": [f"{sum(disk.values()) / 1e6:.1f} MB in {count(len(disk), 'run')}", *largest[:5]],
    }
    output.rows((heading, "\n".join(lines) or "none") for heading, lines in rows.items())
    return output.commands(
        [(f"loop archive {name}", "once you have checked it") for name in to_check]
    )


@click.group(invoke_without_command=True)
@options.common
def runs(folder: Path, as_json: bool) -> None:
    """List the project's runs, newest first."""
    if click.get_current_context().invoked_subcommand:
        return
    project = Project(repo) if (repo := Repo.find(folder)) else None
    found = [project.store.open(name).glance() for name in project.names()] if project else []
    if as_json:
        output.json([run_json(run, supervised) for run, supervised in found])
    elif not found:
        output.say(f"No runs yet. {HOW_TO_START}")
    width = max((len(run.name) for run, _ in found), default=0)
    for run, supervised in [] if as_json else found:
        word = run.status(supervised)
        began = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created_at))
        cells = [run.name.ljust(width), output.styled(word.ljust(11), output.COLOURS.get(word))]
        output.write(sys.stdout, "  ".join([*cells, began, title(run.plan.goal, 50)]) + "\n")


@runs.command()
@click.argument("name", type=options.RunName(), metavar="RUN")
@click.option("--abandon", is_flag=True, help="Even if its work is neither applied nor merged.")
@options.common
def delete(name: str, abandon: bool, folder: Path, as_json: bool) -> None:
    """Delete a run: its branch, its logs and its record."""
    from loopwright.app.control.ending import delete_run
    from loopwright.app.decide.callers import refuse_own_agents

    project = Project.at(folder)
    refuse_own_agents(project, "runs delete")
    log = project.run(name)
    delete_run(project, log, abandon=abandon)
    output.say(f"Deleted run {log.state.name}.")
    if as_json:
        output.json({"run": log.state.name, "deleted": True})


@click.command()
@options.run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the run stops.")
@click.option("--piece", metavar="ID", help="Only this piece's.")
@options.common
def logs(name: str | None, follow: bool, piece: str | None, folder: Path, as_json: bool) -> None:
    """Print what the agents and the checks printed.

    The output of hidden checks needs a terminal. With --follow and --json, it prints one object a
    line.
    """
    from loopwright.app.watch.logs import read, sources
    from loopwright.process.output import LOG_TAIL, ends_of

    log = Project.at(folder).run(name)
    if piece is not None:
        piece_named(log.state, piece)
    if as_json and not follow:
        found = [
            {"source": heading, "path": str(path), "text": ends_of(path, LOG_TAIL)[0]}
            for heading, path in sources(log, 0, piece)
        ]
        return output.json({"run": log.state.name, "logs": found})
    current = None
    for source, text in read(log, follow=follow, piece_id=piece):
        if as_json:
            output.json({"source": source.title, "path": str(source.path), "text": text})
            continue
        if source != current:
            output.say(("\n" if current else "") + f"==> {source.title} <==", bold=True)
            current = source
        if not output.write(sys.stdout, plain(text)):
            break
    return None


@click.command()
@options.run_argument
@click.option("--stat", is_flag=True, help="Only list the files.")
@options.common
def diff(name: str | None, stat: bool, folder: Path, as_json: bool) -> None:
    """Show what a run changed. Piped, it is a patch for `git apply`.

    With one piece that includes unfinished work. With several, it is what has landed.
    """
    from loopwright.app.deliver.result import difference

    project = Project.at(folder)
    log = project.run(name)
    found = difference(project, log)
    if as_json:
        files = [change._asdict() for change in found.changes]
        patch = found.patch(binary=False).decode(errors="replace")
        ends = {"base": found.base, "head": found.head}
        output.json({"run": log.state.name, **ends, "files": files, "patch": patch})
    elif stat:
        for path, added, removed in found.changes:
            output.say(f"{'binary' if added is None else f'+{added} -{removed}':>12}  {path}")
    elif sys.stdout.isatty():
        for line in found.patch(binary=False).decode(errors="replace").splitlines():
            output.say(line, _DIFF_COLOURS.get(line[:1]), bold=line.startswith("diff "))
    else:
        output.raw(found.patch(binary=True))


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
    from loopwright.app.deliver.result import difference
    from loopwright.app.watch.report import report
    from loopwright.project.secrets import masker_of

    project = Project.at(folder)
    if name is None and html and any(run.startswith(html) for run in project.names()):
        name, html = html, ""  # as in `loop report --html RUN`
    log = project.run(name)
    if html is not None:
        return _write_page(project, log.state.name, html)
    run, supervised = log.glance()
    try:
        changes = difference(project, log).changes
    except Refused:
        changes = None
    text = report(RunView(run, supervised), changes)
    if as_json:
        files = None if changes is None else [change._asdict() for change in changes]
        whole = run_json(run, supervised) | {"files": files, "report": plain(text)}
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
