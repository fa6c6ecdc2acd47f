"""`loop lessons`."""

from pathlib import Path

import click
import msgspec

from loopwright.app.caller_identity import refuse_any_agent, require_a_person
from loopwright.app.project import Project
from loopwright.app.run_note import caught_up
from loopwright.cli import options, output
from loopwright.cli.commands.rails import announce_proposal, rails_at
from loopwright.errors import Refused, require
from loopwright.formats.masking import Masker
from loopwright.formats.text import one_line
from loopwright.memory.lessons import MAX_TEXT
from loopwright.store.lessons import EVERYWHERE, Lesson, Lessons

number_argument = click.argument("number", type=int, metavar="ID")


@click.group(invoke_without_command=True)
@options.common
def lessons(folder: Path, as_json: bool) -> None:
    """List, edit and promote what earlier runs learnt."""
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.forward(list_)


@lessons.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the project's lessons, and those for all projects."""
    found = _open(folder).listed()
    if as_json:
        return output.json(list(map(_json, found)))
    if not found:
        return output.say("There are no lessons yet. Each attempt leaves one.")
    rows = (
        (str(x.id), f"({'all projects' if x.project == EVERYWHERE else x.run}) {x.text}")
        for x in found
    )
    return output.rows(rows, len(str(found[-1].id)))


@lessons.command()
@number_argument
@click.argument("text", required=False)
@options.common
def edit(number: int, text: str | None, folder: Path, as_json: bool) -> None:
    """Reword one. With no TEXT, in $EDITOR."""
    (require_a_person if text is None else refuse_any_agent)("lessons edit")
    store, lesson = _find(folder, number)
    text = text if text is not None else click.edit(lesson.text) or lesson.text
    require(bool(text.strip()), "the lesson is empty.", f"To drop it: loop lessons delete {number}")
    require(len(text) <= MAX_TEXT, f"a lesson holds at most {MAX_TEXT} characters.", "Shorten it.")
    store.change(number, text=(text := one_line(Masker()(text), MAX_TEXT)))
    _done(f"Lesson {number} is reworded.", lesson._replace(text=text))


@lessons.command()
@number_argument
@options.common
def delete(number: int, folder: Path, as_json: bool) -> None:
    """Drop one for good."""
    refuse_any_agent("lessons delete")
    store, lesson = _find(folder, number)
    store.change(number, text="")
    _done(f"Deleted lesson {number}: {lesson.text}", lesson)


@lessons.command()
@number_argument
@click.option("--rail", metavar="ID", help="Propose it as a rail with this id instead.")
@options.common
def promote(number: int, rail: str | None, folder: Path, as_json: bool) -> None:
    """Let all your projects have it, or make a rail of it."""
    refuse_any_agent("lessons promote")
    store, lesson = _find(folder, number)
    if rail is not None:
        quoted = msgspec.json.encode(one_line(rail)).decode()
        text = f"---\nid: {quoted}\nkind: lesson\nmode: advise\n---\n"
        return announce_proposal(
            rails_at(folder).propose(f"{text}\n{lesson.text}\n", "project"), folder
        )
    store.change(number, project=EVERYWHERE)
    return _done(f"Lesson {number} is now for all projects.", lesson._replace(project=EVERYWHERE))


def _open(folder: Path) -> Lessons:
    caught_up(project_folder := Project.at(folder).folder)
    return Lessons(project_folder)


def _find(folder: Path, number: int) -> tuple[Lessons, Lesson]:
    store = _open(folder)
    for lesson in (lesson for lesson in store.listed() if lesson.id == number):
        return store, lesson
    raise Refused(f"this project has no lesson {number}.", "`loop lessons` lists them.")


def _done(text: str, lesson: Lesson) -> None:
    output.say(text)
    if output.Mode.json:
        output.json(_json(lesson))


def _json(lesson: Lesson) -> dict[str, object]:
    scope = "all" if lesson.project == EVERYWHERE else "project"
    return {
        "id": lesson.id,
        "run": lesson.run,
        "scope": scope,
        "text": lesson.text,
        "at": lesson.at,
    }
