"""Any agent that speaks the Agent Client Protocol. `spec.model` holds its command."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from loopwright.agents import registry
from loopwright.agents.base import (
    Chunked,
    Json,
    Launch,
    Request,
    SelfTest,
    Trouble,
    Usage,
    amount,
    by_status,
    home,
    tally,
)
from loopwright.core.events import Denial, Hindrance
from loopwright.core.settings import AgentSpec
from loopwright.errors import Unready
from loopwright.process import extras
from loopwright.project import home_paths, shell_words

AUTH_REQUIRED = -32000
# The protocol has a code only for a missing login. Other errors come in the agent's own wording.
_HINDRANCES: list[tuple[Hindrance, str]] = [
    ("unready", r"authentication|unauthorized|api.key|model.not.found|billing"),
    ("limit", r"(rate|usage).?limit|too many requests|quota|exhausted"),
    ("outage", r"overloaded|server.error|unavailable|fetch failed|connection"),
]
# Gemini CLI tells of its retries as thoughts. Only an unbroken count from 1 is taken for them.
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*)\. Retrying in \d+s\.\.\.", re.DOTALL)
MAX_REQUESTS = 3
_BRIDGE = (sys.executable, "-P", "-m", "loopwright.agents.acp_bridge")
# With this role the bridge opens a session, and sends no prompt.
NO_ROLE = "none"
# These only start the agent, which a later word names.
_LAUNCHERS = re.compile(
    r"env|npx|bunx?|pnpm|dlx|yarn|uvx?|pipx|node|deno|python[\d.]*|run|-.*|.*=.*"
)
_STATE_HOMES = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
_EXAMPLE = 'Name it as in --agent "acp:gemini --acp".'


class Acp(Chunked):
    title = "ACP agent"
    how_to_log_in = "Log in with the agent's own command."

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        try:
            self._command = shlex.split(spec.model)
        except ValueError as error:
            raise Unready(f"the ACP command cannot be read: {error}.", _EXAMPLE) from error
        self._command[:1] = map(os.path.expanduser, self._command[:1])
        # The adapter of the same program knows its state, its settings and how it tells of retries.
        name = Path(self._command[0]).name if self._command else ""
        self._known = registry.load(AgentSpec(name)) if name in registry.names() else None
        self._retries = 0

    def check(self, env: Mapping[str, str]) -> None:
        if not self._command:
            raise Unready("`acp` needs the command that starts the agent.", _EXAMPLE)
        if not find_spec("acp"):
            advice = extras.how_to_install("acp")
            raise Unready("an ACP agent needs the `acp` extra.", advice)
        if not shutil.which(self._command[0], path=env.get("PATH")):
            if explained := shell_words.explain(self._command[0], "", env):
                cause = f"the ACP agent cannot start: {self._command[0]} {explained.cause}."
                raise Unready(cause, explained.advice)
            raise Unready(
                f"the ACP agent cannot start: {self._command[0]} is not on PATH.",
                "Install it, or choose another --agent.",
            )

    def launch(self, request: Request) -> Launch:
        env = self._known.launch(request).env if self._known else {}
        return Launch([*_BRIDGE, request.role, *self._command], request.prompt_file, env)

    def conclude(self, ok: bool) -> None:
        if self._known:
            self._known.conclude(ok)

    def self_tests(self, request: Request) -> Iterator[SelfTest]:
        yield SelfTest(
            [*_BRIDGE, NO_ROLE, *self._command, *request.args],
            "cannot open a session",
            f"{self.how_to_log_in} List a folder that it must write under [sandbox].",
            env=self.launch(request).env,
        )

    def logged_in(self, env: Mapping[str, str]) -> bool:
        return self._known.logged_in(env) if self._known else bool(self._command)

    def billing(self, env: Mapping[str, str]) -> str:
        return self._known.billing(env) if self._known else ""

    def state_paths(self, env: Mapping[str, str]) -> list[Path]:
        return self._known.state_paths(env) if self._known else self._folders_of_its_name(env)

    @property
    def unknown_command(self) -> str:
        return "" if self._known else self.spec.model

    def _folders_of_its_name(self, env: Mapping[str, str]) -> list[Path]:
        """Return those where a program of that name usually keeps its login."""
        program = next((word for word in self._command if not _LAUNCHERS.fullmatch(word)), "")
        name = re.split(r"[@.]", Path(program).name)[0]
        names = {name, re.sub(r"(-(acp|agent|cli|code))+$", "", name)} - {""}
        parents = [
            Path(env.get(f"XDG_{kind}_HOME") or home(env) / usual)
            for kind, usual in _STATE_HOMES.items()
        ]
        found = [home(env) / f".{name}" for name in names]
        found += [parent / name for parent in parents for name in names]
        # `acp:docker run ...` and `acp:ssh HOST ...` are not given your keys.
        return sorted(set(filter(os.path.isdir, found)).difference(home_paths.keys()))

    def handle(self, event: Json) -> Iterator[str]:
        if self._known:
            self._known.read(b"{}")  # a sign of life, so it is not waiting to retry
        retries = self._retries
        self._retries = 0
        match event.get("sessionUpdate") or event.get("type"):
            case "agent_thought_chunk" if retry := _RETRY.fullmatch(event["content"]["text"]):
                self._retries = int(retry[1]) if int(retry[1]) in (1, retries + 1) else 0
                if self._retries >= MAX_REQUESTS:
                    self.give_up(Trouble(retry[2], _by_wording(retry[2]) or "outage"))
                yield retry[0]
            case "agent_message_chunk":
                self._say(str(event["content"]["text"]))
            case "tool_call":
                yield from self._said()
                yield str(event["title"])
            case "usage_update" if event["cost"]["currency"] == "USD":
                cost = amount(event["cost"]["amount"]) or self.usage.cost_usd
                self.usage = self.usage._replace(cost_usd=cost)
            case "denied":
                self.denied.append(Denial(str(event["kind"]), str(event.get("title") or "")))
            case "result":
                self._result(event)
                yield from self._said()
            case "error" if not self.finished:
                self.trouble = _trouble(event)
                self.finished = True

    def _result(self, event: Json) -> None:
        reason = event["stopReason"]
        self.trouble = None if reason == "end_turn" else Trouble(f"it stopped early ({reason})")
        self.finished = True
        if usage := event.get("usage"):
            # Agents differ on whether the input includes cache reads. The total always does.
            reads = tally(usage, "cachedReadTokens")
            tokens = max(0, tally(usage, "totalTokens") - reads)
            self.usage = Usage(
                tokens, self.usage.cost_usd, reads if "cachedReadTokens" in usage else None
            )

    def overhear(self, line: str) -> None:
        if self._known:
            self._known.overhear(line)

    def poll(self) -> None:
        if self._known and not self.finished:
            self._known.poll()
            if self._known.finished and self._known.trouble:
                self.give_up(self._known.trouble)


def _trouble(error: Json) -> Trouble:
    code = error.get("code")
    data = error.get("data")
    detail = f"{error['message']} {data}" if data else str(error["message"])
    if code == AUTH_REQUIRED or error.get("unready"):
        return Trouble(detail, "unready")
    # With no code it is the bridge that speaks, of an agent that crashed.
    return Trouble(detail, (by_status(code) or _by_wording(detail)) if code else None)


def _by_wording(detail: str) -> Hindrance | None:
    return next((kind for kind, words in _HINDRANCES if re.search(words, detail, re.I)), None)
