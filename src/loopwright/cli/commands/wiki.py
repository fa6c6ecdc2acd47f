"""`loop wiki`."""

from pathlib import Path
from urllib.parse import urlencode

import click

from loopwright.app.caller_identity import refuse_any_agent
from loopwright.app.note_owner import note_of
from loopwright.app.project import Project
from loopwright.app.run_note import caught_up
from loopwright.cli import options, output
from loopwright.memory.wiki import Wiki

no_open = click.option("--no-open", is_flag=True, help="Print the link, and open no browser.")
note_argument = click.argument("name", required=False, metavar="[NOTE]")


def _wiki(folder: Path) -> Wiki:
    return caught_up(Project.at(folder).folder)


def _point_to_namesake(found: Wiki, folder: Path, name: str) -> None:
    """Say so if a run has this note's name, and its own note is another."""
    store = Project.at(folder).store
    if name not in store.names():
        return
    theirs = note_of(found, store.open(name))
    if theirs and theirs != name:
        output.say(f"\nThis is not the note of the present run {name}: `loop wiki read {theirs}`.")


@click.group(invoke_without_command=True)
@no_open
@options.common
def wiki(no_open: bool, folder: Path, as_json: bool) -> None:
    """Read and search the notes that runs leave."""
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.forward(open_)


@wiki.command("open")
@note_argument
@no_open
@options.common
def open_(name: str | None, no_open: bool, folder: Path, as_json: bool) -> None:
    """Open the wiki, or one note, on the board."""
    from loopwright.cli.open_board import visit

    project = Project.at(folder)
    project.store.names()  # the board shows only projects that have a store
    query = f"?{urlencode({'note': _wiki(folder).find(name).name})}" if name else ""
    visit(f"/wiki/{project.folder.name}{query}", folder, None, no_open)


@wiki.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the notes, newest first."""
    found = _wiki(folder)
    cards = found.cards()
    if as_json:
        return output.json(
            [card._asdict() | {"path": str(found.file(card.name))} for card in cards]
        )
    rows = ((card.name, f"{card.status:<11} {card.date[:10]}  {card.title}") for card in cards)
    output.rows(rows, max((len(card.name) for card in cards), default=0))
    return output.say(
        f"The notes are in {found.folder}" if cards else "No run has left a note yet."
    )


@wiki.command()
@note_argument
@options.common
def read(name: str | None, folder: Path, as_json: bool) -> None:
    """Print a note: by default, the latest."""
    found = _wiki(folder)
    note = found.find(name)
    related = found.links_of(note.name)
    current = note.with_related(related)
    if not as_json:
        output.say(current.text.rstrip())
        return _point_to_namesake(found, folder, note.name)
    facts = {"name": note.name, "title": note.title, "path": str(found.file(note.name))}
    derived = {
        "fields": note.fields,
        "sections": current.sections,
        "related": related,
    }
    return output.json(facts | derived | {"text": note.text})


@wiki.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=options.COUNT, default="20", help="At most this many notes (20).")
@options.common
def search(words: tuple[str, ...], limit: int, folder: Path, as_json: bool) -> None:
    """Print the matching lines of the notes that have all these words, the best first."""
    found = _wiki(folder).search(" ".join(words), limit)
    if as_json:
        shown = ((card, [{"line": n, "text": text} for n, text in lines]) for card, lines in found)
        return output.json([card._asdict() | {"lines": lines} for card, lines in shown])
    lines = (
        f"{card.name}:{n}: {text}" for card, hits in found for n, text in hits or [(1, card.title)]
    )
    return output.say("\n".join(lines) or "No note has all those words.")


@wiki.command()
@click.argument("name", metavar="NOTE")
@options.common
def delete(name: str, folder: Path, as_json: bool) -> None:
    """Delete a note. Its run and its lessons stay."""
    refuse_any_agent("wiki delete")
    _wiki(folder).delete(name.removesuffix(".md"))
    output.say(f"Deleted the note {name}.")
    if as_json:
        output.json({"name": name, "deleted": True})
