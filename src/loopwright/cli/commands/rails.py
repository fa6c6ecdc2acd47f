"""`loop rails`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.formats.text import one_line
from loopwright.git.repo import Repo
from loopwright.memory.rails import MAX_BYTES, ROLES, Rail, Rails
from loopwright.project.files import STDIN, inside_path, read_text
from loopwright.store.home import home

rail_argument = click.argument("name", metavar="ID")


def rails_at(folder: Path) -> Rails:
    repo = Repo.find(folder)
    return Rails(home(), Project(repo).folder if repo else None)


@click.group()
def rails() -> None:
    """Standing rules for every run."""


@rails.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the rails, and those that are proposed."""
    found = rails_at(folder).listed()
    if as_json:
        return output.json(list(map(_json, found)))
    if not found:
        return output.say("There are no rails. `loop rails propose` reads one on stdin.")
    rows = ((r.id, f"{_status(r)}, {r.scope}, {r.mode}: {one_line(r.body, 60)}") for r in found)
    return output.rows(rows, max(len(rail.id) for rail in found))


@rails.command("for")
@click.argument("paths", nargs=-1)
@click.option("--path", "more", multiple=True, metavar="PATH", help="A path, as an option.")
@click.option(
    "--role", type=click.Choice(ROLES, case_sensitive=False), help="Only those for this role."
)
@click.option("--surface", default="", metavar="LABEL", help="Only those for this surface.")
@options.common
def for_(
    paths: tuple[str, ...],
    more: tuple[str, ...],
    role: str | None,
    surface: str,
    folder: Path,
    as_json: bool,
) -> None:
    """Print the rails that bind work on these paths, given from the repository's root."""
    named = [inside_path(path, "the path") for path in paths + more]
    found = [
        rail for rail in rails_at(folder).binding() if rail.applies(named, role or "", surface)
    ]
    return _print(found, list(map(_json, found)))


@rails.command()
@rail_argument
@click.option("--proposed", is_flag=True, help="The proposal, where one of that id binds already.")
@options.common
def get(name: str, proposed: bool, folder: Path, as_json: bool) -> None:
    """Print one."""
    rail = rails_at(folder).named(name, ratified=False if proposed else None)
    if not rail.ratified:
        output.write(sys.stderr, "This rail is only proposed.\n")
    _print([rail], _json(rail))


@rails.command()
@click.option("--user", is_flag=True, help="For all your projects.")
@options.common
def propose(user: bool, folder: Path, as_json: bool) -> None:
    """Propose the rail on stdin. It binds nothing until a person ratifies it."""
    rail = rails_at(folder).propose(
        read_text(STDIN, "the rail", MAX_BYTES), "user" if user else "project"
    )
    announce_proposal(rail, folder)


def announce_proposal(rail: Rail, folder: Path) -> None:
    output.say(f"Proposed the rail {rail.id}.")
    _warn(rail, folder)
    output.commands([(f"loop rails ratify {rail.id}", "make it binding")])
    if output.Mode.json:
        output.json(_json(rail))


@rails.command()
@rail_argument
@options.common
def ratify(name: str, folder: Path, as_json: bool) -> None:
    """Make a proposed rail binding."""
    require_a_person("rails ratify")
    store = rails_at(folder)
    rail = store.ratify(store.named(name, ratified=False))
    output.say(f"{rail.text}\nRatified the rail {rail.id}, for the {rail.scope}.")
    _warn(rail, folder)
    if as_json:
        output.json(_json(rail))


@rails.command()
@rail_argument
@options.common
def retire(name: str, folder: Path, as_json: bool) -> None:
    """End a rail, or drop a proposal. Its text is printed."""
    require_a_person("rails retire")
    store = rails_at(folder)
    store.retire(rail := store.named(name))
    output.say(f"{rail.text}\nRetired the rail {rail.id}.")
    if as_json:
        output.json(_json(rail) | {"status": "retired"})


def _warn(rail: Rail, folder: Path) -> None:
    if rail.mode != "advise" and not rail.paths:
        output.rows([("Warning", "it names no paths, so it is in prompts and stops no change.")])
    if repo := Repo.find(folder):
        files = repo.git.fields("ls-files")
        idle = (
            p for p in rail.paths if p[0] != "!" and not rail._replace(paths=(p,)).covering(files)
        )
        output.rows(
            ("Warning", f"`{pattern}` matches no file of this project yet.") for pattern in idle
        )


def _print(found: Sequence[Rail], as_json: object) -> None:
    if output.Mode.json:
        return output.json(as_json)
    return output.say("\n".join(rail.text for rail in found).rstrip() or "No rail applies.")


def _status(rail: Rail) -> str:
    return "ratified" if rail.ratified else "proposed"


def _json(rail: Rail) -> dict[str, object]:
    applies = {"paths": rail.paths, "roles": rail.roles, "surfaces": rail.surfaces}
    facts = {"id": rail.id, "kind": rail.kind, "mode": rail.mode, "applies": applies}
    return facts | {"scope": rail.scope, "status": _status(rail), "body": rail.body}
