"""Leave a run's note in the wiki, and take in its lessons."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from loopwright.app.note_owner import date_of, last_noted, note_of, unused_name
from loopwright.core.outcome import outcome
from loopwright.core.spending import spent_by
from loopwright.core.state import Run
from loopwright.errors import LoopError
from loopwright.formats.masking import Masker
from loopwright.formats.text import code, decode, escape_invalid_utf8, fenced, title
from loopwright.git.repo import Repo
from loopwright.memory.lessons import taught_by
from loopwright.memory.wiki import NONE_RELATED_YET, Wiki, keys_for, related_lines
from loopwright.project.dotenv import masker_of
from loopwright.store.home import write_whole
from loopwright.store.lessons import Lessons, Noted
from loopwright.store.runs import DATABASE, RunLog, Store
from loopwright.views import metrics
from loopwright.views.attempts import fate_text, number_of
from loopwright.views.model import RunView
from loopwright.views.races import race_views

MAX_GOAL, MAX_FILES, MAX_ROWS = 8000, 200, 300


def remember(log: RunLog, repo: Repo | None = None) -> None:
    """Write the run's note. Errors are dropped, as the wiki catches up when it is next read."""
    with suppress(LoopError, OSError):
        _remember(log, repo)


def caught_up(project_folder: Path) -> Wiki:
    """Return the project's wiki, after writing each run's note that is missing or outdated."""
    if (project_folder / DATABASE).exists():
        store = Store(project_folder)
        noted = Lessons(project_folder).noted()
        for key, name, cursor in store.cursors():
            if key not in noted or noted[key].cursor != cursor:
                remember(store.open(name))
    return Wiki(project_folder)


def unlink_logs(log: RunLog) -> None:
    """Take out of a run's note the links to its logs, whose paths a later run may use."""
    wiki = Wiki(log.folder.parents[1])
    with suppress(LoopError, OSError), wiki.writing():
        if name := note_of(wiki, log):
            run = re.escape(log.state.name)
            target = rf"\((?:\.\./)+runs/{run}/logs/[^\s)]*\)"
            commands = rf"`loop report {run}`, `loop diff {run}`, and \[all logs\]{target}"
            text = _decoded(wiki.file(name).read_bytes())
            text = re.sub(commands, "The run was deleted, and its logs with it.", text)
            text = re.sub(rf"\[([^\]\n]*)\]{target}", r"\1", text)
            write_whole(wiki.file(name), text.encode())


def _remember(log: RunLog, repo: Repo | None) -> None:
    folder = log.folder.parents[1]
    wiki = Wiki(folder)
    lessons = Lessons(folder)
    with wiki.writing():
        run, supervised = log.snapshot()
        last = last_noted(lessons.noted(), log)
        mask = masker_of(run)
        files = _files(run, repo)
        taught = taught_by(run, files, mask)
        name = note_of(wiki, log) if last else unused_name(wiki, run)
        if name is None:  # a person deleted the note, and it stays deleted
            assert last
            lessons.record(run.name, log.key, taught, last._replace(cursor=run.cursor))
            return
        others = any(file.stem != name for file in wiki.folder.glob("*.md"))
        related = wiki.related(keys_for(mask(_goal(run)), [*files]), name) if others else {}
        fields = _front_matter(run, supervised, [*map(mask, files)])
        body = _body(run, supervised, [text for text, _ in taught.values()], mask)
        body += _links(run, name, related)
        data = (fields + body).encode()
        # A digest of 0 marks a note that a person has edited.
        digest = zlib.crc32(data) or 1
        file = wiki.file(name)
        if last and zlib.crc32(old := file.read_bytes()) != last.digest:
            data = _beside(old, run.status(supervised), body)
            digest = 0
        write_whole(file, data)
        lessons.record(run.name, log.key, taught, Noted(run.cursor, name, digest, run.created_at))


def _decoded(data: bytes) -> str:
    """Return a note's text, in whatever encoding a person's editor saved it."""
    try:
        return decode(data)
    except ValueError:
        return data.decode("cp1252", "replace")


def _beside(edited: bytes, status: str, body: str) -> bytes:
    """Return a note that a person edited, with the run's new body added below their text."""
    text = re.sub(r"(?m)^status: \w+$", f"status: {status}", _decoded(edited), count=1)
    news = "## Since your edit\n\n" + re.sub(r"(?m)^(##?) ", r"\1## ", body)
    sealed = f"<!-- loop {zlib.crc32(news.encode())} -->\n{news}<!-- /loop -->"
    # Earlier news is replaced, unless that was edited too.
    for old in re.finditer(r"(?s)<!-- loop (\d+) -->\n(.*?)<!-- /loop -->", text):
        if old[1] == str(zlib.crc32(old[2].encode())):
            return text.replace(old[0], sealed).encode()
    return f"{text.rstrip()}\n\n{sealed}\n".encode()


def _files(run: Run, repo: Repo | None) -> list[str]:
    if run.result != run.created.base:
        with suppress(LoopError, OSError):
            if repo := repo or Repo.find(Path(run.created.checkout)):
                return [
                    escape_invalid_utf8(path)
                    for path in repo.changed(run.created.base, run.result)[:MAX_FILES]
                ]
    return []


def _goal(run: Run) -> str:
    return run.plan.goal[:MAX_GOAL]


def _front_matter(run: Run, supervised: bool, files: list[str]) -> str:
    """Return the note's YAML front matter. Values are written as JSON, which is valid YAML."""
    facts = {"run": run.name, "agent": str(run.builder), "base": run.created.base, "head": run.head}
    total = spent_by(run)
    spent = {
        "tokens": total.tokens,
        "cost": total.cost_usd,
        "tokens_are_partial": total.are_tokens_partial,
        "cost_is_partial": total.is_cost_partial,
        "files": files,
    }
    lines = [
        f"{key}: {msgspec.json.encode(value).decode()}" for key, value in (facts | spent).items()
    ]
    date = date_of(run)
    return "\n".join(
        ["---", f"status: {run.status(supervised)}", f"date: {date}", *lines, "---\n\n"]
    )


def _body(run: Run, supervised: bool, lessons: list[str], mask: Masker) -> str:
    view = RunView(run, supervised)
    figures = metrics.figures(run)
    races = list(_races(run, supervised))
    sections = {
        "Goal": fenced(_goal(run)),
        **({"Findings": fenced(run.survey_text)} if run.survey_text else {}),
        "Bar": _listed(
            f"{code(c.id)} ({c.judged_by}): {code(c.shown, 500)}" for c in run.plan.criteria
        ),
        "Attempts": _listed(_attempts(run)),
        **({"Races": _listed(races)} if races else {}),
        **({"Readings": _listed(code(text, 500) for text in figures)} if figures else {}),
        "Decisions": _listed(_decisions(run)),
        "Outcome": f"{view.headline}\n\n"
        + _listed((f"{heading}: {code(text, 500)}" for heading, text in view.remarks_on()), ""),
        "Cost": view.spending,
        "Lessons": _listed(code(text, 1000) for text in lessons),
    }
    heading = re.sub(r"[<>\[\]]", " ", title(mask(_goal(run)), 100)) or run.name
    return f"# {heading}\n" + _sections({name: mask(text) for name, text in sections.items()})


def _links(run: Run, note: str, related: dict[str, str]) -> str:
    """Return the note's last sections. They are not masked, as a name may hold a masked word."""
    evidence = _listed(_evidence(run, note))
    return _sections({"Evidence": evidence, "Related": related_lines(related) or NONE_RELATED_YET})


def _sections(sections: dict[str, str]) -> str:
    return "".join(f"\n## {heading}\n\n{text.strip()}\n" for heading, text in sections.items())


def _attempts(run: Run) -> Iterator[str]:
    for piece in run.pieces.values():
        for attempt in piece.record:
            text = outcome(piece, attempt) + fate_text(attempt)
            yield f"{code(piece.id)} {number_of(attempt)}: {code(text, 500)}"


def _races(run: Run, supervised: bool) -> Iterator[str]:
    """Yield the candidates that won, came nearest or were chosen."""
    for piece in run.pieces.values():
        for race in race_views(run, piece, supervised):
            for candidate in race.candidates:
                if candidate.honour:
                    yield f"{code(piece.id)} {race.n}: {code(candidate.line, 500)}"


def _decisions(run: Run) -> Iterator[str]:
    if run.ratified:
        yield f"Revision {run.revision} of the plan was ratified."
    for gate in run.gates:
        why = code(gate.raised.why, 400)
        yield f"Gate {code(gate.id)} ({gate.raised.kind}), {gate.answer or 'open'}: {why}"
    yield from (f"Note: {code(note.text, 1000)}" for note in run.notes)


def _evidence(run: Run, note: str) -> Iterator[str]:
    """Yield the lines that link to the run's logs."""
    # Agents' text is in code spans, so that a viewer loads no image that one of them names.
    to_the_project = "../" * len(Path(note).parts)
    folder = f"{to_the_project}runs/{run.name}/logs"
    yield f"`loop report {run.name}`, `loop diff {run.name}`, and [all logs]({folder}/)"
    for piece in run.pieces.values():
        for attempt in piece.record:
            logs = {"builder": attempt.log, **{v.criterion: v.log for v in attempt.verdicts}}
            links = [
                f"[{code(name)}]({folder}/{quote(path)})"
                for name, path in logs.items()
                if path and not path.startswith("..")
            ]
            if links:
                yield f"{code(piece.id)} {number_of(attempt)}: {', '.join(links)}"


def _listed(rows: Iterable[str], otherwise: str = "None.") -> str:
    return "\n".join(f"- {row}" for row in list(rows)[-MAX_ROWS:]) or otherwise
