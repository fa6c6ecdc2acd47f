"""`loop piece`."""

import shlex
from pathlib import Path
from typing import Any

import click

from loopwright.app.caller_identity import refuse_own_agents, require_a_person
from loopwright.app.decide import piece as use_case
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.foreground import acknowledge
from loopwright.cli.supervise import go_on
from loopwright.core.state import piece_named
from loopwright.errors import Exit
from loopwright.formats.text import join_truncated, slug
from loopwright.store.runs import RunLog
from loopwright.views.activity import activity
from loopwright.views.json import piece_json, run_json
from loopwright.views.terminal import attempt_rows

piece_argument = click.argument("piece_id", metavar="PIECE")


def described(function: options.F) -> options.F:
    return options.together(
        click.option("--title", default="", metavar="TEXT", help="What it is called."),
        click.option("--brief", default="", metavar="TEXT", help="What its builder is to do."),
        click.option(
            "--dep",
            "--deps",
            "deps",
            multiple=True,
            metavar="PIECE",
            help="Lands first. Repeatable.",
        ),
        click.option("--owns", multiple=True, metavar="PATH", help="What may change. Repeatable."),
        click.option(
            "--criterion",
            "--criteria",
            "criteria",
            multiple=True,
            metavar="ID",
            help="If not all. Repeatable.",
        ),
    )(function)


@click.group()
def piece() -> None:
    """Add, inspect and steer the pieces of a run.

    `start`, `adopt` and `choose` supervise the run if nothing else does.
    """


@piece.command("list")
@options.run_option
@options.common
def list_(name: str | None, folder: Path, as_json: bool) -> None:
    """List the pieces, each with what it is doing or why it waits."""
    run, supervised = Project.at(folder).run(name).snapshot()
    if as_json:
        return output.json(run_json(run, supervised)["pieces"])
    width = max(map(len, run.pieces), default=0)
    return output.rows(((p.id, activity(run, p)) for p in run.pieces.values()), width)


@piece.command()
@piece_argument
@options.run_option
@options.common
def show(piece_id: str, name: str | None, folder: Path, as_json: bool) -> None:
    """Show a piece, its worktree, and how to take over its conversation."""
    project = Project.at(folder)
    log = project.run(name)
    run, supervised = log.snapshot()
    found = piece_named(run, piece_id)
    tree = use_case.worktree(project, log, piece_id)
    reopen = use_case.reopening_command(found) or None
    reopen = f"cd {shlex.quote(tree)} && {reopen}" if tree and reopen else reopen
    if as_json:
        return output.json(
            piece_json(run, found, supervised) | {"worktree": tree, "reopen": reopen}
        )
    output.say(f"{found.id}: {activity(run, found)}", bold=True)
    rows = [
        ("Title", found.spec.title),
        ("Brief", found.spec.brief),
        ("After", join_truncated(found.spec.deps)),
        ("Owns", join_truncated(found.spec.owns, 20)),
    ]
    rows += [("Bar", join_truncated([criterion.id for criterion in run.bar_of(found)], 20))]
    rows += attempt_rows(run, found, supervised)
    racers_trees = [
        f"candidate {racer.racer}: {path}"
        for racer in found.racers
        if (path := use_case.worktree(project, log, racer.key))
    ]
    trees = tree or "\n".join(racers_trees) or "none at present"
    rows += [("Worktree", trees), ("Reopen", reopen or "")]
    return output.rows(row for row in rows if row[1])


@piece.command()
@piece_argument
@described
@options.run_option
@options.common
def add(piece_id: str, name: str | None, folder: Path, as_json: bool, **spec: Any) -> None:
    """Record a piece without starting it.

    The run waits until it is started or cancelled.
    """
    project, log = _open(folder, name, "add")
    use_case.add(log, use_case.spec_of(piece_id, **spec))
    acknowledge(project, log, f"Added piece {piece_id}.")


@piece.command()
@piece_argument
@options.run_option
@options.common
def start(piece_id: str, name: str | None, folder: Path, as_json: bool) -> Exit:
    """Let an added piece be built."""
    project, log = _open(folder, name, "start")
    use_case.start(log, piece_id)
    return go_on(project, log, f"Started piece {piece_id}.")


@piece.command()
@click.argument("words", nargs=-1, metavar="[PIECE] BRANCH")
@click.option("--branch", metavar="BRANCH", help="The branch, as an option.")
@described
@options.run_option
@options.common
def adopt(
    words: tuple[str, ...],
    branch: str | None,
    name: str | None,
    folder: Path,
    as_json: bool,
    **spec: Any,
) -> Exit:
    """Take an existing branch through checks, guard, critics and landing."""
    given = [*words, *filter(None, [branch])]
    if len(given) not in (1, 2):
        raise click.UsageError("name the branch, and before it the piece if you wish.")
    piece_id = given[0] if len(given) == 2 else slug(given[0], "adopted")
    project, log = _open(folder, name, "adopt")
    use_case.adopt(project, log, use_case.spec_of(piece_id, **spec), given[-1])
    return go_on(project, log, f"Adopted {given[-1]} as piece {piece_id}.")


@piece.command()
@piece_argument
@click.argument("paths", nargs=-1)
@click.option("--owns", multiple=True, metavar="PATH", help="A path, as an option. Repeatable.")
@options.run_option
@options.common
def scope(
    piece_id: str,
    paths: tuple[str, ...],
    owns: tuple[str, ...],
    name: str | None,
    folder: Path,
    as_json: bool,
) -> None:
    """Set the paths that a piece owns."""
    require_a_person("piece scope")
    project, log = _open(folder, name, "scope")
    use_case.scope(log, piece_id, paths + owns)
    acknowledge(project, log, f"Piece {piece_id} now owns {join_truncated(paths + owns)}.")


@piece.command()
@piece_argument
@options.run_option
@options.common
def cancel(piece_id: str, name: str | None, folder: Path, as_json: bool) -> None:
    """End a piece. The whole must still meet the bar."""
    require_a_person("piece cancel")
    project, log = _open(folder, name, "cancel")
    use_case.cancel(log, piece_id)
    acknowledge(project, log, f"Cancelled piece {piece_id}.{_still_to_meet(log, piece_id)}")


@piece.command()
@piece_argument
@options.run_option
@options.common
def skip(piece_id: str, name: str | None, folder: Path, as_json: bool) -> None:
    """End a piece, and let those after it go on. The whole must still pass every check."""
    require_a_person("piece skip")
    project, log = _open(folder, name, "skip")
    use_case.skip(log, piece_id)
    acknowledge(project, log, f"Skipped piece {piece_id}.{_still_to_meet(log, piece_id)}")


@piece.command()
@piece_argument
@click.argument("candidate", type=click.IntRange(1))
@options.run_option
@options.common
def choose(piece_id: str, candidate: int, name: str | None, folder: Path, as_json: bool) -> Exit:
    """Take another candidate of a race in place of the winner. It is judged afresh."""
    from loopwright.app.decide.choose import choose

    require_a_person("piece choose")
    project, log = _open(folder, name, "choose")
    choose(project, log, piece_id, candidate)
    return go_on(project, log, f"Chose candidate {candidate} of piece {piece_id}.")


def _still_to_meet(log: RunLog, piece_id: str) -> str:
    if all(one.cancelled for one in log.state.pieces.values()):
        return " No piece is left, so the run cannot pass unless you add one."
    if not (left := use_case.orphaned(log.state, piece_id)):
        return ""
    return (
        f" The whole must still meet {join_truncated(left)}."
        f" Drop that with `loop ratify --edit`, or {log.state.driver.last_resort} will take it on."
    )


def _open(folder: Path, name: str | None, verb: str) -> tuple[Project, RunLog]:
    project = Project.at(folder)
    refuse_own_agents(project, f"piece {verb}")
    return project, project.run(name)
