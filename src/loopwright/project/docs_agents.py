"""`docs/agents/`: the settings that TomWebwalker/skills keeps in the front matter of four files."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loopwright.core.plan import Criterion
from loopwright.core.settings import Companion
from loopwright.errors import Refused
from loopwright.formats import frontmatter
from loopwright.formats.amounts import parse_count
from loopwright.formats.text import nearest
from loopwright.project.files import ProjectFiles

FOLDER = "docs/agents"
Layer = dict[str, Any]
_ADAPTERS = ("claude", "codex")
_READ = (
    *("base_branch", "branch_pattern", "commands", "qa_mode", "fix_agent", "gates", "max_cycles"),
    *("on_exhausted", "builder_agent", "checker_agent", "role", "companion", "path"),
)
MAX_PERSONA = 16_000


def layers(files: ProjectFiles, remarks: list[str]) -> Iterator[tuple[str, Layer]]:
    """Yield each file's settings, under the names that `loop.toml` has for them."""
    if not files.has(FOLDER):
        return
    found: dict[str, Layer] = {}
    try:
        for name in ("vcs", "stack", "quality-gates", "topology"):
            found[name] = frontmatter.split(files.text(source := f"{FOLDER}/{name}.md"))[0]
            remarks += (f"{source}: {doubt}" for doubt in _misspelt(found[name]))
        readers: dict[str, Callable[[dict[str, Layer], ProjectFiles, list[str]], Layer]] = {
            "vcs": _vcs,
            "stack": _stack,
            "quality-gates": _gates,
            "topology": _topology,
        }
        for name, read in readers.items():
            source = f"{FOLDER}/{name}.md"
            layer = read(found, files, remarks)
            yield source, {key: value for key, value in layer.items() if value}
    except ValueError as error:
        raise Refused(f"{source}: {error}.", "Mend it and try again.") from error


def _misspelt(fields: Layer) -> Iterator[str]:
    """These files hold much that is for other tools, so only a near miss is worth a word."""
    for key, value in fields.items():
        if key not in _READ and (hint := nearest(key, _READ, 0.85)):
            yield f"`{key}` is ignored.{hint}"
        if key in ("loop", "companion") and isinstance(value, dict):
            yield from _misspelt(value)


def _vcs(found: dict[str, Layer], *_: object) -> Layer:
    pattern = _text(found["vcs"], "branch_pattern")
    # We have only a run's name to fill in.
    branch = re.sub(r"(?<=<id>)[-_]?<[\w-]+>", "", pattern)
    if "<id>" not in branch:
        branch = re.sub(r"<[\w-]+>(?!.*<)|$", "<id>", branch, count=1)
    branch = re.sub(r"<(?!id>)[\w-]+>", "feat", branch) if pattern else ""
    return {"base_branch": _text(found["vcs"], "base_branch"), "branch": branch, "fits": pattern}


def _stack(found: dict[str, Layer], files: ProjectFiles, remarks: list[str]) -> Layer:
    commands = _table(found["stack"], "commands")
    usual = [name for name in ("test", "lint", "typecheck") if _text(commands, name)]
    gated = found["quality-gates"].get("gates")
    return {
        "setup": _text(commands, "install"),
        "dev": _text(commands, "dev"),
        "qa": _text(found["stack"], "qa_mode").lower(),
        "checks": () if gated else tuple(Criterion(name, commands[name]) for name in usual),
        **_builder(_text(found["stack"], "fix_agent"), files, remarks),
    }


def _gates(found: dict[str, Layer], files: ProjectFiles, remarks: list[str]) -> Layer:
    loop = _table(found["quality-gates"], "loop")
    checks = dict[str, Criterion]()
    gates = found["quality-gates"].get("gates") or []
    if not isinstance(gates, list) or not all(isinstance(gate, dict) for gate in gates if gate):
        raise ValueError("`gates` must be a list of { name, cmd }")
    for n, gate in enumerate(filter(None, gates), 1):
        if "cmd" not in gate:
            raise ValueError(f"gate {n} has no `cmd`. Give it '' to skip it")
        name = _text(gate, "name").replace(",", " ") or f"gate-{n}"
        command, why = _resolved(_text(gate, "cmd"), found)
        if command:
            name = f"{name}-{n}" if name in checks else name
            checks[name] = Criterion(name, command)
        else:
            remarks.append(f"The gate `{name}` of {FOLDER} is skipped: {why}")
    if _text(_table(found["quality-gates"], "app_verify"), "enabled").lower() in ("true", "yes"):
        remarks.append(f"`app_verify` of {FOLDER} is not run. Add a check or a criterion for it.")
    ending = {"": "", "ask": "ask", "stop": "stop", "stop-and-report": "stop"}
    if (exhausted := _text(loop, "on_exhausted").lower()) not in ending:
        raise ValueError(f"`loop.on_exhausted` must be stop-and-report or ask, not {exhausted!r}")
    try:
        cycles = _text(loop, "max_cycles") and parse_count(loop["max_cycles"])
    except ValueError as error:
        raise ValueError(f"`loop.max_cycles`: {error}") from error
    checker = _text(loop, "checker_agent")
    fixer = _text(found["stack"], "fix_agent")
    return {
        "checks": tuple(checks.values()),
        "budget": cycles and {"attempts": cycles},
        "on_exhausted": ending[exhausted],
        "checker": checker,
        "critic": checker.lower() * (checker.lower() in _ADAPTERS),
        **_builder(_text(loop, "builder_agent"), files, remarks, overruled=bool(fixer)),
    }


def _resolved(command: str, found: dict[str, Layer]) -> tuple[str, str]:
    """The command with its references filled in, or nothing and the reason."""
    commands = _table(found["stack"], "commands")
    duplication = _table(found["quality-gates"], "dup_check")
    if re.fullmatch(r"(see )?dup_check\.cmd", command, re.IGNORECASE):
        on = _text(duplication, "enabled").lower() not in ("false", "no", "off")
        return _text(duplication, "cmd") * on, "dup_check is off, or has no cmd."
    reference = re.compile(r"\bstack(?:\.|\.md#)commands\.([\w:-]+)", re.IGNORECASE)
    named = {
        name: _text(commands, name.lower().replace("-", "_")) for name in reference.findall(command)
    }
    for name in (name for name, text in named.items() if not text):
        hint = "" if name in commands else nearest(name, commands)
        return "", f"stack.commands.{name} is empty or missing.{hint}"
    command = reference.sub(lambda match: named[match[1]], command)
    if re.fullmatch(r"stack\.[\w.]+", command):
        raise ValueError(f"`{command}` names nothing. Write stack.commands.NAME")
    if re.fullmatch(r"gofmt( -s)? -l [\w./ -]+", command):  # it exits 0 whatever it finds
        command = f'found=$({command}) && echo "$found" && test -z "$found"'
    return command, "its command is empty."


def _topology(found: dict[str, Layer], *_: object) -> Layer:
    role = _text(found["topology"], "role").lower()
    other = _table(found["topology"], "companion")
    if role not in ("frontend", "backend"):
        if other.get("path") and (hint := nearest(role, ("frontend", "backend"), 0.8)):
            raise ValueError(f"{role!r} is no `role`.{hint.rstrip('?')}")
        return {}
    return {"companion": Companion(role, _text(other, "path"), _text(other, "url"))}


def _builder(
    name: str, files: ProjectFiles, remarks: list[str], *, overruled: bool = False
) -> Layer:
    """These name subagents of Claude Code. Any builder can be given a subagent's instructions."""
    if name.lower() in _ADAPTERS:
        return {"agent": name.lower()}
    if overruled or not re.fullmatch(r"[\w.:-]+", name):
        return {}
    path = f".claude/agents/{name}.md"
    text = files.hint(path) or ProjectFiles(Path.home()).hint(path)
    body = re.sub(r"(?s)\A\s*---.*?\n---", "", text).strip()[:MAX_PERSONA]
    if not body and name != "builder":
        remarks.append(f"{FOLDER} names the agent `{name}`, and there is no {path}.")
        body = f"If you have a subagent named {name}, give it the work that it knows best."
    return {"persona": f"{name}: {body}" if body else ""}


def _table(fields: Layer, key: str) -> Layer:
    if not isinstance(value := fields.get(key) or {}, dict):
        raise ValueError(f"`{key}` must be a mapping of names to values")
    return value


def _text(fields: Layer, key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise ValueError(f"`{key}` must be text. Put it in quotes")
    return value
