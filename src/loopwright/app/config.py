"""Show a project's settings with their sources, and write its first `loop.toml`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from loopwright.app import trusted_commands
from loopwright.app.caller_identity import why_not_a_person
from loopwright.app.project import Project
from loopwright.app.run.branch import fit
from loopwright.app.run.location import Place
from loopwright.app.run.sandbox_and_workers import sandbox_for
from loopwright.core.plan import Budget, Criterion
from loopwright.core.settings import Settings
from loopwright.errors import require
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import one_line
from loopwright.project.config import Config, load
from loopwright.project.detect.fill_config import with_detected
from loopwright.project.files import ProjectFiles, find_file
from loopwright.project.settings import settings_from

_PLAIN = (
    *("agent", "agent_cmd", "model", "critic", "setup", "dev", "qa", "copy", "pass_env"),
    *("known_failures", "base_branch", "branch", "on_exhausted", "on_stuck", "checker", "forge"),
)


class Setting(NamedTuple):
    key: str
    value: object
    shown: str
    source: str


def effective(place: Place) -> Config:
    config, files, _ = fit(place, "", in_place=False)
    return with_detected(config, files, place.subfolder, to_run=False)


def listed(config: Config) -> Iterator[Setting]:
    def setting(key: str, value: object, shown: str = "") -> Setting:
        text = ", ".join(value) if isinstance(value, tuple) else str(value or "")
        return Setting(key, value, shown or text, config.sources.get(key, "default"))

    yield from (
        setting(f"checks.{check.id}", check.command, _shown(check)) for check in config.checks
    )
    for service in config.services:
        yield setting(f"services.{service.name}", msgspec.to_builtins(service), service.command)
    yield from (setting(f"env.{name}", value) for name, value in config.env)
    yield from (setting(key, getattr(config, key)) for key in _PLAIN)
    yield setting("reuse", config.reuse, str(config.reuse).lower())
    options = settings_from(config).agent_options
    for key, values in {f"agents.{one.agent}.{one.key}": one.values for one in options}.items():
        yield setting(key, values, shlex.join(values))
    yield setting("persona", config.persona.partition(": ")[0])
    other = config.companion
    where = other and f"the other half of a {other.role}: {other.path or other.url or 'not set'}"
    yield setting("companion", msgspec.to_builtins(other), where or "")
    sandbox = sandbox_for("", config)
    yield setting("sandbox.network", sandbox.network, "on" if sandbox.network else "off")
    for key in ("mode", "write", "read", "hide"):
        yield setting(f"sandbox.{key}", getattr(sandbox, key))
    yield setting("sandbox.ports", list(sandbox.ports), ", ".join(map(str, sandbox.ports)))
    for key, value in config.notify.items():  # a URL is a secret
        yield setting(
            f"notify.{key}",
            f"{len(value)} set" if key == "urls" else value,
            str(value) * isinstance(value, bool),
        )
    budget = config.budget.over(Budget())
    usual = Settings()
    yield setting("budget.attempts", budget.max_attempts_per_piece)
    yield setting("budget.tokens", budget.max_tokens, show_tokens(budget.max_tokens))
    yield setting("budget.cost", (cost := budget.max_cost_usd), show_dollars(cost) if cost else "")
    yield setting("budget.time", budget.max_seconds, show_seconds(budget.max_seconds))
    for key in ("timeout", "idle_timeout"):
        seconds = getattr(config, key) or getattr(usual, key)
        yield setting(key, seconds, show_seconds(seconds))


def _shown(check: Criterion) -> str:
    return f"{check.command_from_root}  (exclusive)" if check.exclusive else check.command_from_root


def write_config(place: Place, *, force: bool) -> tuple[Path, str]:
    """Write a first `loop.toml`, and return its path and its text.

    It holds only what was detected, so that it hides no other file's settings.
    """
    existing = find_file(place.root, "loop.toml")
    require(
        force or not existing,
        f"{existing} exists already.",
        "`loop config` shows it. --force replaces it.",
    )
    config = with_detected(
        load(place.root, toml=False), ProjectFiles(place.root), place.subfolder, to_run=False
    )

    def line(key: str, name: str, value: str, example: str, folder: str = "") -> str:
        source = config.sources.get(key, "")
        if source.startswith("detected"):
            written = msgspec.json.encode(value).decode()
            if folder:
                written = f"{{ command = {written}, dir = {msgspec.json.encode(folder).decode()} }}"
            return f"{name} = {written}  # {one_line(source)}"
        return f"# {name} = {example}" + (f"  # {source} sets this" if source else "")

    checks = [
        line(f"checks.{c.id}", c.id, c.command, '"..."', c.dir) for c in config.checks if c.source
    ]
    text = "\n".join(
        [
            "# Loopwright's settings for this project. `loop config` shows them all.",
            '# agent = "claude"',
            "\n# Once in each new worktree. Without it, a worktree gets your own packages.",
            line("setup", "setup", config.setup, '"npm ci"'),
            line("dev", "dev", config.dev, '"npm run dev"'),
            '# copy = [".env.local"]  # ignored files that a worktree needs',
            "\n# All must pass. A pass is as good as these are.",
            "[checks]",
            *(
                checks
                or ["# docs/agents sets these." if config.checks else '# tests = "make test"']
            ),
            '\n[budget]\n# attempts = 5\n# tokens = "500k"\n# cost = "$5"\n',
        ]
    )
    file = existing or place.root / "loop.toml"
    file.write_text(text, encoding="utf-8")
    if place.repo and why_not_a_person() is None:  # they are about to read it
        answers = trusted_commands.answers_in(folder := Project(place.repo).folder)
        answers.commands |= {check.command for check in config.checks if check.source}
        answers.commands |= (
            {config.setup} if "detected" in config.sources.get("setup", "") else set()
        )
        trusted_commands.keep(folder, answers)
    return file, text
