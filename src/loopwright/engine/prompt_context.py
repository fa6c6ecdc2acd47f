"""What an agent is told beyond its run: rails, earlier lessons, and the project's other half."""

import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.agents.prompts.earlier_work import discarded_diff
from loopwright.agents.prompts.sections import services_of
from loopwright.core.events import CompanionGiven
from loopwright.core.piece import Piece
from loopwright.core.settings import Companion
from loopwright.engine.context import Context
from loopwright.errors import LoopError, Unready
from loopwright.formats.text import fenced, one_line
from loopwright.git.call import Git
from loopwright.git.disk import delete
from loopwright.git.repo import Repo
from loopwright.memory import lessons, rails

# What a brief says when it needs the other half.
_SHARED = r"companion|other half|contract|endpoint|payload|openapi|graphql|dto|feature flag|auth"
_NEEDS = {
    "frontend": rf"{_SHARED}|apis?\b|back-?end|server|request|response|schema|fetch|log ?in",
    "backend": rf"{_SHARED}|ui\b|front-?end|client|screen|page\b|forms?\b|browser|response|web app",
}
_copying = threading.Lock()


class Briefing(NamedTuple):
    sections: dict[str, str]
    # Folders outside the tree that the agent must be let into.
    folders: tuple[Path, ...]


def briefing(context: Context, role: str, piece: Piece) -> Briefing:
    run = context.run
    brief = f"{piece.spec.title} {piece.spec.brief} {run.plan.goal}"
    sections = {"Rails": rails.for_prompt(context.rails.binding(), role, piece.spec.owns)}
    if role == "builder":
        sections["How this project's builder works"] = run.settings.persona
        sections["Commit messages"] = context.commit_style
        if context.repo.is_sparse and not run.settings.workers:
            sections["A sparse checkout"] = (
                "This folder has only part of the project, and the checks get all of it. "
                "`git sparse-checkout add FOLDER` brings more."
            )
        with suppress(LoopError):  # hints are never worth a run
            # A piece's task is its own text, if it has any, and not the whole run's goal.
            task = f"{piece.spec.title} {piece.spec.brief}".strip() or run.plan.goal
            found = lessons.relevant(
                context.project_folder, " ".join([task, *piece.spec.owns]), context.log.key
            )
            sections["Hints"] = lessons.for_prompt(found)
        sections["The discarded work"] = _discarded_work(context, piece)
    if role == "critic":
        sections["Services"] = services_of(run)
    if role == "critic" and run.settings.dev:
        running = f" The landed work is served at {url}" if (url := context.log.preview) else ""
        how = f"Serve it from this folder, with PORT=$LOOP_PORT:\n{fenced(run.settings.dev)}"
        sections["Trying the work"] = f"{how}\n{running}".strip()
    other = run.settings.companion
    said = " ".join([brief, *(note.text for note in run.notes)])
    needed = (
        other and (other.path or other.url) and re.search(rf"\b({_NEEDS[other.role]})", said, re.I)
    )
    if not (other and needed and (copy := _companion(context, other))):
        return Briefing(sections, ())
    sections["The other half"] = (
        f"This project's {'API' if other.role == 'frontend' else 'user interface'} is another "
        f"repository. A read-only copy is in {copy}\nRead there what the work needs."
    )
    return Briefing(sections, (copy,))


def _discarded_work(context: Context, piece: Piece) -> str:
    """Offer it to the next attempt, unless it was refused, or was measured and is no gain."""
    last = next((attempt for attempt in reversed(piece.attempts) if attempt.counts), None)
    if last is None or last.fate != "discarded" or last.result is None:
        return ""
    found = last.measurement
    if piece.objections(last) or (found and found.outcome != "gain"):
        return ""
    work = last.result.work
    patch = context.repo.patch(work.onto, work.commit).decode(errors="replace")
    return discarded_diff(last, context.mask(patch)) if patch else ""


def _companion(context: Context, other: Companion) -> Path | None:
    """A copy, so that nothing an agent does can reach the real one."""
    copy = context.folder / "companion"
    with _copying:
        if not copy.is_dir():
            part = copy.with_suffix(".part")
            delete(part)
            try:
                given = CompanionGiven(_fetch(context.repo, other, part))
                for file in part.rglob("*"):
                    if file.is_file() and not file.is_symlink():
                        file.chmod(0o444)
                part.rename(copy)
            except (LoopError, OSError) as error:
                given = CompanionGiven("", context.mask(one_line(str(error), 300)))
            if given != context.run.conditions.companion:
                context.log.append(given)
    return copy if copy.is_dir() else None


def _fetch(repo: Repo, other: Companion, target: Path) -> str:
    """A relative path is from the main checkout, whichever worktree the run began in."""
    homes = (repo.root, repo.common_dir.parent)
    places = (
        home / Path(other.path.replace("\\", "/")).expanduser() for home in homes if other.path
    )
    if (source := next((place.resolve() for place in places if place.is_dir()), None)) is None:
        if not other.url:
            raise Unready(f"there is no folder {other.path}, and no `url` is set.")
        Git(repo.root)("clone", "--quiet", "--depth=1", "--", other.url, str(target))
        delete(target / ".git")
        return re.sub(r"//[^/@]*@", "//", other.url)
    if Path.home().is_relative_to(source) or source.name.startswith("."):
        raise Unready(f"{other.path} is no project's folder.")
    unwanted = shutil.ignore_patterns(".*", "node_modules", "venv", "target", "__pycache__")
    theirs = Repo.find(source)
    if theirs is None or not theirs.tracks(source):
        shutil.copytree(
            source, target, symlinks=False, ignore=unwanted, ignore_dangling_symlinks=True
        )
        return other.path
    target.mkdir()
    for name in Git(source).fields("ls-files", "--cached", "--others", "--exclude-standard"):
        file = source / name
        if file.is_file() and not file.is_symlink() and not file.name.startswith(".env"):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)
    return other.path
