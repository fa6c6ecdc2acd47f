"""`loop.toml`, over `docs/agents`, over the user's own config file."""

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, cast

from msgspec import Struct

from loopwright.core.budget import Amounts
from loopwright.core.plan import Criterion
from loopwright.core.settings import AgentOption, Companion, Service
from loopwright.errors import Refused
from loopwright.formats.amounts import parse_count, parse_dollars, parse_seconds
from loopwright.formats.limits import load_toml
from loopwright.formats.text import nearest
from loopwright.project import docs_agents
from loopwright.project.files import ProjectFiles, find_file, inside_folder, inside_path, read_text

Reader = Callable[[Any, str], Any]


class Config(Struct, frozen=True):
    agent: str = ""
    agent_cmd: str = ""
    model: str = ""
    critic: str = ""
    # The user's own come first, and then the repository's.
    own_agent_options: tuple[AgentOption, ...] = ()
    repos_agent_options: tuple[AgentOption, ...] = ()
    setup: str = ""
    copy: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    known_failures: tuple[str, ...] = ()
    branch: str = "loop/<id>"
    on_exhausted: Literal["ask", "stop"] = "ask"
    on_stuck: Literal["ask", "fresh"] = "ask"
    reuse: bool = True
    timeout: float | None = None
    idle_timeout: float | None = None
    checks: tuple[Criterion, ...] = ()
    services: tuple[Service, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    budget: Amounts = Amounts()
    dev: str = ""
    qa: str = ""
    base_branch: str = ""
    forge: str = ""
    notify: Mapping[str, Any] = {}
    sandbox: Mapping[str, Any] = {}
    # Only `docs/agents` sets these. `fits` is the pattern of the project's own branches.
    fits: str = ""
    persona: str = ""
    checker: str = ""
    companion: Companion | None = None
    # Where each setting came from, and what was passed over.
    sources: Mapping[str, str] = {}
    remarks: tuple[str, ...] = ()

    def is_the_repos(self, key: str) -> bool:
        return self.sources.get(key, "").startswith(("loop.toml", docs_agents.FOLDER))


def load(root: Path, files: ProjectFiles | None = None, *, toml: bool = True) -> Config:
    files = files or ProjectFiles(root)
    remarks = list[str]()
    layers = list(docs_agents.layers(files, remarks))
    if path := find_file(user_folder(), "config.toml"):
        layers.insert(0, (str(path), _read(read_text(path, "the config"), path)))
    if toml:
        layers.append(("loop.toml", _read(files.text("loop.toml"), root / "loop.toml")))
    merged: dict[str, Any] = {}
    budget: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for source, layer in layers:
        if layer.keys() & {"agent", "agent_cmd"}:
            # A model belongs to the agent that it was named with.
            for key in ("agent", "agent_cmd", "model"):
                merged.pop(key, None)
                sources.pop(key, None)
        if not layer.get("checks"):  # an empty table hides no other file's checks
            layer.pop("checks", None)
        options = layer.pop("agents", ())
        if source == "loop.toml":
            options = _without_mcp(options, remarks)
        if options:
            layer["repos_agent_options" if source == "loop.toml" else "own_agent_options"] = options
        keys = [*layer, *(f"budget.{key}" for key in layer.get("budget", ()))]
        keys += [f"checks.{check.id}" for check in layer.get("checks", ())]
        keys += [f"agents.{option.agent}.{option.key}" for option in options]
        for table in ("notify", "sandbox", "services", "env"):
            keys += [f"{table}.{key}" for key in layer.get(table, ())]
            layer[table] = merged.get(table, {}) | layer.get(table, {})
        sources |= dict.fromkeys(keys, source)
        budget |= layer.pop("budget", {})
        merged |= layer
    merged["services"] = tuple(merged.get("services", {}).values())
    merged["env"] = tuple(merged.get("env", {}).items())
    return Config(**merged, budget=Amounts(**budget), sources=sources, remarks=tuple(remarks))


def _without_mcp(options: tuple[AgentOption, ...], remarks: list[str]) -> tuple[AgentOption, ...]:
    """MCP servers hold a person's logins, so no repository can grant them."""
    if any(option.key == "mcp" for option in options):
        remarks.append(f"`mcp` in loop.toml is ignored. Only {user_folder()}/config.toml sets it.")
    return tuple(option for option in options if option.key != "mcp")


def user_folder() -> Path:
    chosen = os.environ.get("XDG_CONFIG_HOME", "")
    return (Path(chosen) if os.path.isabs(chosen) else Path.home() / ".config") / "loopwright"


def _read(text: str, path: Path) -> dict[str, Any]:
    try:
        layer = _table(load_toml(text), "", _KEYS)
        if layer.get("agent") and layer.get("agent_cmd"):
            raise ValueError("`agent` and `agent_cmd` each name the builder, so keep one.")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}.", "Mend it and try again.") from error
    except ValueError as error:
        raise Refused(f"{path}: {error}", "Mend it and try again.") from error
    return layer


def _table(value: Any, where: str, readers: Mapping[str, Reader]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"`{where}` must be a table, such as [{where}].")
    found: dict[str, Any] = {}
    for written, item in value.items():
        key = written.strip().lower().replace("-", "_")
        place = f"{where}.{written}".lstrip(".")
        if key not in readers:
            hint = nearest(key, readers) or f" The keys here are: {', '.join(readers)}."
            if where and key in _KEYS:
                hint = " It belongs above the first [table]."
            raise ValueError(f"unknown key `{place}`.{hint}")
        if key in found:
            raise ValueError(f"`{place}` is given twice.")
        found[key] = readers[key](item, place)
    return found


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f"`{where}` must be text in quotes.")
    return value.strip()


def _texts(value: Any, where: str) -> tuple[str, ...]:
    return tuple(_text(item, where) for item in (value if isinstance(value, list) else [value]))


def _paths(value: Any, where: str) -> tuple[str, ...]:
    paths = tuple(inside_path(path, f"`{where}` in the config") for path in _texts(value, where))
    if "." in paths:
        raise ValueError(f"`{where}` must name files or folders, not the whole repository.")
    return paths


def _amount(parse: Callable[[str], float]) -> Reader:
    def read(value: Any, where: str) -> float:
        try:
            return parse(f"{value:f}" if isinstance(value, float) else str(value))
        except ValueError as error:
            raise ValueError(f"`{where}`: {error}.") from error

    return read


def _choice(value: Any, where: str, *choices: str) -> str:
    if (choice := _text(value, where).lower()) not in choices:
        listed = " or ".join(f'"{one}"' for one in choices)
        raise ValueError(f"`{where}` must be {listed}, not {value!r}.")
    return choice


def _flag(value: Any, where: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"`{where}` must be true or false, without quotes.")
    return value


def _checks(value: Any, where: str) -> tuple[Criterion, ...]:
    if not isinstance(value, dict):
        raise ValueError(f'`{where}` must be a table: [checks], then tests = "pytest -q".')
    return tuple(_check(name, item, f"{where}.{name}") for name, item in value.items())


def _check(name: str, value: Any, where: str) -> Criterion:
    readers = {
        "command": _text,
        "report": lambda value, where: _paths(_text(value, where), where)[0],
        "timeout": _amount(parse_seconds),
        "dir": _folder,
        "exclusive": _flag,
    }
    fields = _table(value if isinstance(value, dict) else {"command": value}, where, readers)
    if not fields.get("command") or not name.strip() or "\0" in name:
        raise ValueError(f"`{where}` needs a name and a command.")
    return Criterion(name.strip(), **fields)


def _folder(value: Any, where: str) -> str:
    return inside_folder(_text(value, where), f"`{where}` in the config")


def _services(value: Any, where: str) -> dict[str, Service]:
    if not isinstance(value, dict):
        raise ValueError(f'`{where}` must be a table: [services], then db = "scripts/db $PORT".')
    readers = {"command": _text, "ready": _text, "timeout": _amount(parse_seconds), "dir": _folder}
    found: dict[str, Service] = {}
    for name, item in value.items():
        place = f"{where}.{name}"
        fields = _table(item if isinstance(item, dict) else {"command": item}, place, readers)
        if not fields.get("command") or not re.fullmatch(r"[\w.-]{1,40}", name, re.ASCII):
            raise ValueError(f"`{place}` needs a command, and a name of letters, digits or dashes.")
        service = Service(name, **fields)
        if any(other.port_variable == service.port_variable for other in found.values()):
            raise ValueError(f"`{place}` and another would share {service.port_variable}.")
        found[name] = service
    return found


def _env(value: Any, where: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError(f'`{where}` must be a table: [env], then NAME = "value".')
    found = {}
    for name, item in value.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name.startswith("LOOP_"):
            raise ValueError(f"`{where}.{name}` cannot name a variable, or is one of `loop`'s own.")
        if isinstance(item, bool | int | float):
            item = str(item).lower()
        if not isinstance(item, str) or "\0" in item:
            raise ValueError(f"`{where}.{name}` must be text in quotes.")
        found[name] = item
    return found


def _agents(value: Any, where: str) -> tuple[AgentOption, ...]:
    if not isinstance(value, dict):
        raise ValueError(f'`{where}` must be a table: [agents.claude], then effort = "high".')
    readers: dict[str, Reader] = {
        "effort": lambda value, where: tuple(filter(None, [_text(value, where).lower()])),
        "args": _arguments,
        "mcp": _texts,
    }
    return tuple(
        AgentOption(name.strip().lower(), cast(Any, key), values)
        for name, table in value.items()
        for key, values in _table(table, f"{where}.{name}", readers).items()
    )


def _arguments(value: Any, where: str) -> tuple[str, ...]:
    if isinstance(value, list):
        return _texts(value, where)
    line = _text(value, where)
    try:
        return tuple(shlex.split(line))
    except ValueError as error:
        raise ValueError(f"`{where}` cannot be split into words: {error}.") from error


def _ports(value: Any, where: str) -> tuple[int, ...]:
    ports = [str(item).strip() for item in (value if isinstance(value, list) else [value])]
    if not all(re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536 for port in ports):
        raise ValueError(f"`{where}` must list ports from 1 to 65535, such as [5432].")
    return tuple(map(int, ports))


_NOTIFY: dict[str, Reader] = {"bell": _flag, "desktop": _flag, "command": _text, "urls": _texts}
_SANDBOX: dict[str, Reader] = {
    "mode": lambda value, where: _choice(value, where, "auto", "strict", "off"),
    "network": _flag,
    "ports": _ports,
    **dict.fromkeys(("write", "read", "hide"), _texts),
}
_BUDGET = {
    "attempts": _amount(parse_count),
    "tokens": _amount(parse_count),
    "cost": _amount(parse_dollars),
    "time": _amount(parse_seconds),
}
_KEYS: dict[str, Reader] = {
    "agent": _text,
    "agent_cmd": _text,
    "model": _text,
    "critic": _text,
    "agents": _agents,
    "setup": _text,
    "dev": _text,
    "qa": _text,
    "forge": lambda value, where: _choice(value, where, "github", "gitlab"),
    "notify": lambda value, where: _table(value, where, _NOTIFY),
    "sandbox": lambda value, where: _table(
        value if isinstance(value, dict) else {"mode": value}, where, _SANDBOX
    ),
    "base_branch": _text,
    "copy": _paths,
    "pass_env": _texts,
    "known_failures": lambda value, where: tuple(filter(None, _texts(value, where))),
    "branch": _text,
    "on_exhausted": lambda value, where: _choice(value, where, "ask", "stop"),
    "reuse": _flag,
    "on_stuck": lambda value, where: _choice(value, where, "ask", "fresh"),
    "timeout": _amount(parse_seconds),
    "idle_timeout": _amount(parse_seconds),
    "checks": _checks,
    "services": _services,
    "env": _env,
    "budget": lambda value, where: _table(value, where, _BUDGET),
}
