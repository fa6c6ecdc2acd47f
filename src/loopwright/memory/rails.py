"""Rails: standing rules, for a project or for the user. One binds once a person ratifies it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from loopwright.core.findings import Finding
from loopwright.core.plan import overlaps
from loopwright.errors import Refused, Unready, require
from loopwright.formats import frontmatter
from loopwright.formats.text import decode, nearest, one_line
from loopwright.store.home import make, write_whole

Scope = Literal["project", "user"]
MODES, ROLES = ("advise", "ask", "refuse"), ("lead", "builder", "critic")
MAX_BYTES, MAX_IN_PROMPT, MAX_PATTERNS = 64 * 1024, 32_000, 1000
_EXAMPLE = "Begin it like this:\n---\nid: schema\nmode: ask\napplies: {paths: [db]}\n---"


class Rail(NamedTuple):
    id: str
    kind: str
    mode: str
    paths: tuple[str, ...]
    roles: tuple[str, ...]
    surfaces: tuple[str, ...]
    body: str
    text: str
    scope: Scope = "project"
    ratified: bool = False

    def covering(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that this rail covers. Its own are patterns, as in .gitignore."""
        from pathspec import GitIgnoreSpec

        return list(filter(GitIgnoreSpec.from_lines(self.paths).match_file, paths))

    def applies(self, paths: Sequence[str] = (), role: str = "", surface: str = "") -> bool:
        """Return whether it applies to work on these paths. What is not given excludes nothing."""
        if (role and role not in (self.roles or ROLES)) or (
            surface and self.surfaces and surface.lower() not in self.surfaces
        ):
            return False
        if not paths or not self.paths or self.covering([*paths, *(f"{p}/" for p in paths)]):
            return True
        # A folder may come to hold a file that a pattern matches.
        folders = [path for path in paths if path == "." or "." not in path.rpartition("/")[2]]
        stems = (
            re.split(r"/?[^/]*[*?\[]", p.strip("/"))[0] if "/" in p[:-1] else "" for p in self.paths
        )
        return overlaps(folders, (stem or "." for stem in stems))


def parse(text: str) -> Rail:
    """Raises ValueError. A key that is misspelt would leave a rail that binds nothing."""
    fields, body = frontmatter.split(text)
    applies = fields.get("applies") or {}
    if not isinstance(applies, dict):
        raise ValueError("`applies` must hold `paths`, `roles` or `surfaces`")
    for given, known in (
        (fields, ("id", "kind", "mode", "applies")),
        (applies, ("paths", "roles", "surfaces")),
    ):
        for key in given.keys() - {*known, "title", "description", "tags"}:
            raise ValueError(
                f"unknown key `{key}`.{nearest(key, known) or ' Use ' + ', '.join(known)}".rstrip(
                    "?"
                )
            )
    name, kind, mode = (str(fields.get(key, "")) for key in ("id", "kind", "mode"))
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("it needs an `id` of up to 64 letters, digits and dashes")
    if (mode := mode.lower() or "advise") not in MODES:
        raise ValueError(f"`mode` must be advise, ask or refuse, not {mode!r}")
    roles, surfaces = (
        tuple(map(str.lower, _listed(applies, key))) for key in ("roles", "surfaces")
    )
    for role in set(roles) - set(ROLES):
        raise ValueError(f"{role!r} is no role. Use lead, builder or critic")
    paths = tuple(
        re.sub(r"^\./(?=.)", "/", path.replace("\\", "/"))
        for path in _unbraced(_listed(applies, "paths"))
    )
    if any(".." in path.split("/") for path in paths):
        raise ValueError("`paths` must lie inside the repository")
    if not body.strip():
        raise ValueError("it has no text under its front matter")
    paths = tuple("**" if path in (".", "./", "/") else path for path in paths)
    rail = Rail(name.lower(), kind, mode, paths, roles, surfaces, body.strip(), text.strip() + "\n")
    rail.covering([])  # raises on a pattern that is not one
    return rail


def _unbraced(patterns: list[str]) -> list[str]:
    """`*.{sql,py}` is two patterns, though .gitignore would take it for one file's name."""
    done: list[str] = []
    while patterns and len(done) + len(patterns) < MAX_PATTERNS:
        pattern, *patterns = patterns
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
            before = pattern[: braces.start()]
            after = pattern[braces.end() :]
            patterns = [before + part.strip() + after for part in braces[1].split(",")] + patterns
        else:
            done.append(pattern)
    if patterns:
        raise ValueError(f"`paths` comes to over {MAX_PATTERNS:,} patterns")
    return done


def _listed(fields: dict[str, Any], key: str) -> list[str]:
    value = fields.get(key) or []
    items = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"`{key}` must be a list of texts")
    return [item.strip() for item in items if item.strip()]


class Rails:
    """They are kept in the store, where no change to the repository can reach them."""

    def __init__(self, home: Path, project_folder: Path | None) -> None:
        self._folders: dict[Scope, Path] = {"user": home / "rails"}
        if project_folder:
            self._folders["project"] = project_folder / "rails"

    def listed(self) -> list[Rail]:
        return [*self.binding(), *self._read(ratified=False)]

    def binding(self) -> list[Rail]:
        return self._read(ratified=True)

    def named(self, name: str, *, ratified: bool | None = None) -> Rail:
        """The project's before the user's, and what binds before a proposal."""
        rails = [rail for rail in self.listed() if ratified in (None, rail.ratified)]
        found = [rail for rail in rails if rail.id == name.strip().lower()]
        what = "proposed rail" if ratified is False else "rail"
        hint = nearest(name, (rail.id for rail in rails))
        require(bool(found), f"there is no {what} {name!r}.{hint}", "`loop rails list` shows them.")
        return max(found, key=lambda rail: (rail.ratified, rail.scope == "project"))

    def propose(self, text: str, scope: Scope) -> Rail:
        """Store a rail as a proposal.

        It does not replace a ratified one of that id until it is ratified itself.
        """
        require(scope in self._folders, "this folder is in no project.", "Use --dir, or --user.")
        try:
            rail = parse(text)._replace(scope=scope)
        except ValueError as error:
            raise Refused(f"the rail is not valid: {error}.", _EXAMPLE) from error
        make(self._file(rail).parent)
        write_whole(self._file(rail), rail.text.encode(), durable=True)
        return rail

    def ratify(self, rail: Rail) -> Rail:
        """Exactly the text that was read, whatever has been proposed since."""
        bound = rail._replace(ratified=True)
        write_whole(self._file(bound), rail.text.encode(), durable=True)
        self.retire(rail)
        return bound

    def retire(self, rail: Rail) -> None:
        self._file(rail).unlink(missing_ok=True)

    def _file(self, rail: Rail) -> Path:
        return self._folders[rail.scope] / ("" if rail.ratified else "proposed") / f"{rail.id}.md"

    def _read(self, *, ratified: bool) -> list[Rail]:
        rails = []
        for scope, folder in self._folders.items():
            for file in sorted((folder if ratified else folder / "proposed").glob("*.md")):
                try:
                    rail = parse(decode(file.read_bytes()))
                except ValueError as error:
                    raise Unready(f"the rail {file} is not valid: {error}.", "Mend it.") from error
                rails.append(rail._replace(id=file.stem, scope=scope, ratified=ratified))
        return rails


def for_prompt(rails: Iterable[Rail], role: str, owns: Sequence[str]) -> str:
    effect = {"ask": "A change there waits for a person.", "refuse": "Change nothing there."}
    parts = []
    room = MAX_IN_PROMPT
    for rail in sorted(
        (r for r in rails if r.applies(owns, role)), key=lambda r: r.mode == "advise"
    ):
        where = f"For {', '.join(rail.paths)}. {effect.get(rail.mode, '')}\n" if rail.paths else ""
        if rail.surfaces:
            where += f"Concerns: {', '.join(rail.surfaces)}.\n"
        body = rail.body if len(rail.body) <= room else f"Read it with `loop rails get {rail.id}`."
        room -= len(body)
        parts.append(f"## Rail {rail.id} ({rail.mode})\n\n{where}{body}")
    return "\n\n".join(parts)


def crossings(rails: Iterable[Rail], changed: dict[str, str]) -> list[Finding]:
    """Return a finding for each rail that these changes cross.

    `changed` has each path's new content id, so that an approval covers exactly that.
    """
    return [
        Finding(
            f"rail-{rail.mode}",
            path,
            1,
            rail.id,
            f"It is under the rail `{rail.id}` ({rail.mode}): {one_line(rail.body, 300)}",
            content=changed[path],
        )
        for rail in rails
        if rail.mode != "advise" and rail.applies(role="builder")
        for path in rail.covering(changed)
    ]
