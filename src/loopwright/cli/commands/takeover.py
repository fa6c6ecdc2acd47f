"""`loop takeover`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.piece import reopening_command
from loopwright.app.decide.takeover import open_shell, take_over
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.foreground import acknowledge
from loopwright.cli.suggestions import completed
from loopwright.cli.supervise import go_on
from loopwright.errors import Exit


@click.command()
@options.run_option
@click.option("--piece", "piece_id", metavar="ID", help="The piece, if it could be several.")
@options.common
def takeover(name: str | None, piece_id: str | None, folder: Path, as_json: bool) -> Exit:
    """Stop a piece's agent, and open a shell in its worktree.

    It works at a gate, during an attempt and after a pass. Other pieces go on. The piece stays
    yours until `loop handback`. With --json it opens no shell, and prints the worktree's path.
    """
    require_a_person("takeover")
    project = Project.at(folder)
    log = project.run(name)
    piece, worktree = take_over(project, log, piece_id)
    if as_json:
        output.json({"worktree": str(worktree)})
        return Exit.DONE
    output.say(f"Piece {piece.id} of run {log.state.name} is yours.", bold=True)
    handback = completed("`loop handback`")
    rows = [
        ("Worktree", str(worktree)),
        ("Reopen", reopening_command(piece)),
        ("Then", f"leave your edits in the files, type {handback}, and leave this shell"),
    ]
    output.rows(row for row in rows if row[1])
    open_shell(project, log, piece.id, lambda fault: output.rows([("Warning", fault)]))
    run = log.refresh()
    if run.pieces[piece.id].is_taken_over or not run.resumable:
        acknowledge(project, log, f"You have left the worktree of {piece.id}.")
        return Exit.DONE
    return go_on(project, log, f"You have left the worktree of {piece.id}.")
