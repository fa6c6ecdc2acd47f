"""`loop init`."""

import os
from pathlib import Path

import click

from loopwright.app import config as use_case
from loopwright.app import skills as skill_files
from loopwright.app.run.location import locate
from loopwright.cli import options, output
from loopwright.errors import require
from loopwright.git.repo import Repo


@click.command()
@click.option("--skills", is_flag=True, help="Install the skills for Claude Code and Codex.")
@click.option("--user", is_flag=True, help="Install them in your home, for every project.")
@click.option("--force", is_flag=True, help="Replace loop.toml, or skills that were edited.")
@options.common
def init(skills: bool, user: bool, force: bool, folder: Path, as_json: bool) -> None:
    """Write loop.toml from what is detected, or install the skills."""
    if not skills:
        require(not user, "--user is for the skills.", "Add --skills.")
        file, text = use_case.write_config(locate(folder), force=force)
        output.say(f"{text}\nWrote {file}")
        _offer_openspec(folder)
        if as_json:
            output.json({"path": str(file), "text": text})
        return
    root = Path.home() if user else repo.root if (repo := Repo.find(folder)) else folder
    done = skill_files.install(root, force=force)
    output.rows((fate.title(), path) for path, fate in done.items())
    if "kept" in done.values():
        output.say("What was kept is not as `loop` wrote it. --force replaces it.")
    output.say("In a new chat, type /loop in Claude Code, or $loop in Codex.")
    if as_json:
        output.json({"root": str(root), "files": done})


def _offer_openspec(folder: Path) -> None:
    from loopwright.app import trusted_commands
    from loopwright.app.deliver import archive
    from loopwright.app.project import Project
    from loopwright.cli.ask import can_ask, offer

    if (repo := Repo.find(folder)) is None or (repo.root / "openspec").exists():
        return
    answers = trusted_commands.answers_in(store := Project(repo).folder)
    if not answers.offered_openspec and os.isatty(2) and can_ask():
        if offer("Also set up OpenSpec, to plan changes as specs?"):
            archive.openspec(repo.root, "init", "--tools", "none")
        answers.offered_openspec = True
        trusted_commands.keep(store, answers)
