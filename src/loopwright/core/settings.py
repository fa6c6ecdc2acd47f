"""How a run works. These are stored: give new fields defaults."""

import re
import shlex
from typing import Literal

from msgspec.structs import replace

from loopwright.core.plan import Record

MAX_RACERS = 16
SandboxMode = Literal["auto", "strict", "off"]
# Whether mutants are tried, and whether those that survive go back to the builder.
Prove = Literal["off", "report", "strict"]


class AgentSpec(Record, frozen=True):
    """A named agent, or any command."""

    name: str
    command: str = ""
    model: str = ""
    # Who takes over when it is held up or stuck, in order.
    then: "tuple[AgentSpec, ...]" = ()

    @property
    def choices(self) -> "tuple[AgentSpec, ...]":
        return (replace(self, then=()), *self.then)

    def __str__(self) -> str:
        """As a plan names it."""
        return ",".join(f"{one.name}:{one.model}".rstrip(":") for one in self.choices)


class AgentOption(Record, frozen=True):
    """One line of `[agents.NAME]` in a config."""

    agent: str
    key: Literal["effort", "args", "mcp"]
    values: tuple[str, ...]

    def __str__(self) -> str:
        """As a person approves it."""
        return f"{self.agent} with the {self.key} {shlex.join(self.values)}"


class Cast(Record, frozen=True):
    """The agent in each role."""

    lead: AgentSpec | None
    builder: AgentSpec
    critic: AgentSpec | None


class Companion(Record, frozen=True):
    """Where a project's other half is. `role` is this half's: frontend or backend."""

    role: str
    path: str = ""
    url: str = ""


class Sandbox(Record, frozen=True):
    """Paths are as written, so that `~` is the home of whichever machine does the work."""

    mode: SandboxMode = "off"
    network: bool = True
    write: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    # Ports of the machine's loopback that checks may reach, whoever listens.
    ports: tuple[int, ...] = ()


class Service(Record, frozen=True):
    """A server that a tree's checks and its agent need."""

    name: str
    command: str
    # A command that succeeds once it is ready. With none, it is ready when its port answers.
    ready: str = ""
    timeout: float = 60
    dir: str = ""

    def __str__(self) -> str:
        """As a person approves it."""
        where = f" in {self.dir}" if self.dir else ""
        ready = f", ready when: {self.ready}" if self.ready else ""
        return f"the service {self.name}{where}: {self.command}{ready}"

    @property
    def port_variable(self) -> str:
        return "LOOP_PORT_" + re.sub(r"[^A-Z0-9]", "_", self.name.upper())


class Workers(Record, frozen=True):
    """How to reach the workers. It names the files of secrets, and holds none."""

    address: str
    namespace: str = "default"
    queue: str = "loopwright"
    remote: str = "origin"
    tls: bool = False
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    api_key_file: str = ""


class CheckSettings(Record, frozen=True, kw_only=True):
    """How a worktree is prepared and how its checks run. They need no run."""

    timeout: float = 30 * 60
    copy: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    # Parts of the ids of tests that fail on the base, and may go on failing.
    known_failures: tuple[str, ...] = ()
    sandbox: Sandbox = Sandbox()
    services: tuple[Service, ...] = ()
    # Names and values, in order. A value may use `$NAME`.
    env: tuple[tuple[str, str], ...] = ()


class AgentSettings(CheckSettings, frozen=True, kw_only=True):
    """Adds which agents work there, and what they are told."""

    builder: AgentSpec = AgentSpec("")
    critic: AgentSpec | None = None
    lead: AgentSpec | None = None
    # The last that is approved wins.
    agent_options: tuple[AgentOption, ...] = ()
    idle_timeout: float = 15 * 60
    workers: Workers | None = None
    # The project's own instructions for a builder.
    persona: str = ""
    companion: Companion | None = None
    # The paths that the whole run may change, if not all.
    owns: tuple[str, ...] = ()
    # The folder of the OpenSpec change that it carries out.
    change: str = ""


class Settings(AgentSettings, frozen=True, kw_only=True):
    """Adds what kind of run it is, and how its work is delivered. All is stored as one record.

    Only the agents, the sandbox and the workers can change once a run is created.
    """

    on_exhausted: Literal["ask", "stop"] = "ask"
    # "fresh" starts a stuck piece clean from the head, once, before a person is asked.
    on_stuck: Literal["ask", "fresh"] = "ask"
    # How many builders work on a piece at once.
    race: int = 1
    in_place: bool = False
    split: bool = False
    tests_first: bool = False
    prove: Prove = "report"
    # Whether a tree may take another's set-up, and the base an earlier run's passes.
    reuses: bool = True
    # The paths under which a person lets expected values change. Only a typed option sets them.
    allow_test_changes: tuple[str, ...] = ()
    # An agent in a chat leads it, and reports what it does. The engine takes no part.
    outside: bool = False
    # An automation's: its lead reports findings, and need propose no plan.
    surveys: bool = False
    # Commands from the repository's own config that no person had approved.
    unapproved: tuple[str, ...] = ()
    # The branch that a pull request is for, the dev server, and how a person tries the work.
    target: str = ""
    # The runs whose results its base holds, and which must be merged first.
    after: tuple[str, ...] = ()
    # It is one task of a list, such as "run the tests", so it may pass with no change.
    is_a_step: bool = False
    # It is a queue's, whose checks' programs were looked for when it was added, and at its start.
    is_ticket: bool = False
    dev: str = ""
    qa: str = ""
