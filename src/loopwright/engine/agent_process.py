"""Run one agent process, and put its steps and its spending in the log as they happen."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.agents import registry
from loopwright.agents.base import Agent, Request, Trouble, Usage
from loopwright.core.events import AgentStatus, BudgetSpent
from loopwright.core.piece import piece_id_in
from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.core.settings import AgentSpec
from loopwright.engine.agent_launch import access_for, completed
from loopwright.errors import AgentUnready
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import both_ends, escape_invalid_utf8, indent, last_lines, one_line
from loopwright.process.output import Lines, Log
from loopwright.process.run import TICK, Command, Ended, Pace, watch
from loopwright.process.sandbox import refusal_in
from loopwright.store.home import write_whole
from loopwright.workspace.config import CancelToken, WorkspaceConfig
from loopwright.workspace.services import Services

# How long an agent may stay after its final result.
LINGER = 3.0
POLL = 0.2
# How long a quiet agent is left alone: one whose adapter reads files for its usage, and any other.
POLLED_REST, REST = 1.0, 5.0
# Steps reach the store in a burst of this many, then one every so many seconds.
STEP_BURST, STEP_EVERY = 20, 2.0
TAIL = 4096
MAX_EARLY_OUTPUT = 1 << 16
MAX_BACKOFF = 300
AFTER_A_FAILED_START = (
    "No attempt was used. `loop doctor` tries it as a run does. Then `loop resume`."
)


Tell = Callable[[BudgetSpent | AgentStatus], object]


class AgentTask(NamedTuple):
    """What one agent process is asked to do."""

    role: str
    piece_id: str
    agent: AgentSpec
    prompt: str
    variables: dict[str, str]
    max_cost: float | None
    # Folders outside the tree that it must be let into.
    folders: tuple[str, ...] = ()


class AgentProcess:
    def __init__(
        self, workspace_config: WorkspaceConfig, turn: AgentTask, halt: CancelToken, tell: Tell
    ) -> None:
        self._workspace_config = workspace_config
        self._turn = turn
        self._halt = halt
        self._tell = tell
        self.agent = registry.load(turn.agent, workspace_config.agent_files)
        # Advice, if the sandbox was seen to deny it a write.
        self.refused = ""
        self.spent = BudgetSpent()
        self._tail = b""
        # Whether it has sent an event, and what it printed before that.
        self._has_begun = False
        self._before_events = b""
        self._step = self._shown = ""
        self._allowance = float(STEP_BURST)
        self._counted = self._polled = self._heard = self._read = time.monotonic()
        self._finished_at: float | None = None

    @property
    def last_output(self) -> str:
        """The end of what the agent printed outside its stream of events."""
        return last_lines(self._workspace_config.mask(self._tail.decode(errors="ignore")))

    @property
    def has_reached_its_cost(self) -> bool:
        """Whether its CLI was given a cost limit, and has spent that."""
        limit = self._turn.max_cost
        spent = self.spent.cost_usd
        is_capped = self.agent.tells_cost_at_the_end
        return bool(is_capped and limit is not None and spent and spent >= limit)

    def command(self, folder: Path, services: Services) -> Command:
        """Return the agent's command, to be run in the tree that the services are for."""
        workspace_config = self._workspace_config
        turn = self._turn
        agent = self.agent
        prompt_file = folder / "prompt.md"
        result_file = result_file_in(folder)
        result_file.parent.mkdir()
        prompt_file.write_text(escape_invalid_utf8(turn.prompt), encoding="utf-8")
        site = services.site
        tree = services.site.path
        env = site.env(ports=services.ports) | turn.variables
        env |= {
            "LOOP_ROLE": turn.role,
            "LOOP_PIECE": piece_id_in(turn.piece_id),
            "LOOP_PROMPT_FILE": str(prompt_file),
            "LOOP_RESULT_FILE": str(result_file),
        }
        lent = tuple(map(Path, turn.folders))
        builds = turn.role == "builder"
        installs = site.writable_beside() if builds else []
        writable = (result_file.parent, *installs, *lent)
        request = Request(tree, prompt_file, env, writable, turn.max_cost, turn.role)
        request = completed(request, agent, workspace_config)
        launch = agent.launch(request)
        limits = (workspace_config.settings.timeout, workspace_config.settings.idle_timeout)
        env = {**env, **launch.env}
        argv = [*launch.argv, *request.args]
        command = Command(argv, tree, env, workspace_config.folder, *limits, launch.stdin)
        if not request.confined:
            return command
        # Only a builder may read what earlier builders said.
        logs = workspace_config.logs if builds else folder
        access = access_for(agent, env, result_file.parent, logs, *lent)
        only_looks = turn.role == "lead" and not turn.agent.command
        return services.placed(command, access._replace(only_looks=only_looks))

    def trouble(self, ended: Ended) -> Trouble | None:
        agent = self.agent
        has_died = agent.structured and not agent.finished and not ended.ok and not ended.cut
        if agent.trouble or not has_died:
            return agent.trouble
        if not self._has_begun:
            text = self._workspace_config.mask(self._before_events.decode(errors="replace"))
            said = both_ends(text) or "it printed nothing"
            detail = f"it died at start-up, with code {ended.code}:\n{indent(said)}"
            return Trouble(detail, "unready", remedy=AFTER_A_FAILED_START)
        # Not with the worktree's PATH, on which the agent could have put a program.
        if not self.spent.tokens and not agent.logged_in(self._workspace_config.env):
            return Trouble("it is not logged in", "unready")
        return None

    def run(self, command: Command, log: Path) -> Ended:
        with Log(log, self._workspace_config.mask) as readable, self._halt.alarm() as alarm:
            pace = Pace(self._rest, alarm)

            def notice(chunk: bytes) -> None:
                self._heard = time.monotonic()
                if command.sandbox and not self.refused and b"ead-only file system" in chunk:
                    self.refused = refusal_in(
                        self._workspace_config.mask(chunk.decode(errors="replace"))
                    )

            def other(chunk: bytes) -> None:
                notice(chunk)
                readable.write(chunk)
                self._keep_if_early(chunk)
                self._tail = (self._tail + chunk[-TAIL:])[-TAIL:]

            def line(event: bytes) -> None:
                steps = self.agent.read(event)
                if steps or event.lstrip().startswith(b"{"):
                    self._has_begun = True
                else:
                    self._keep_if_early(event + b"\n")
                for step in steps:
                    self._step = self._workspace_config.mask(step).replace(f"{command.cwd}/", "")
                    readable.write(self._step.encode(errors="replace") + b"\n")
                    self._show()

            if not self.agent.structured:
                ended = watch(command, self._tick, other, pace=pace)
            else:
                lines = Lines(line)
                asides = Lines(lambda aside: self.agent.overhear(aside.decode(errors="replace")))
                with Log(log.with_name("stream.jsonl"), self._workspace_config.mask) as raw:

                    def stream(chunk: bytes) -> None:
                        notice(chunk)
                        raw.write(chunk)
                        lines.write(chunk)

                    def stderr(chunk: bytes) -> None:
                        other(chunk)
                        asides.write(chunk)

                    ended = watch(command, self._tick, stream, stderr, pace)
                lines.flush()
                asides.flush()
        self.agent.poll()
        self.agent.conclude(ended.ok)
        self.charge(self.agent.usage)
        return ended

    def charge(self, total: Usage) -> None:
        if (more := BudgetSpent(*total) - self.spent) != BudgetSpent():
            name = self.agent.spec.name
            turn = self._turn
            self._tell(replace(more, agent=name, role=turn.role, piece_id=turn.piece_id))
            self.spent += more

    def _keep_if_early(self, chunk: bytes) -> None:
        if not self._has_begun:
            self._before_events += chunk[: MAX_EARLY_OUTPUT - len(self._before_events)]

    def _rest(self) -> float:
        """Return how long nothing can be due, short of output or a halt."""
        if self.agent.finished or self._heard > self._polled or self._halt.requested:
            return TICK
        is_polled = type(self.agent).poll is not Agent.poll
        rest = POLLED_REST if is_polled or self._allowance < 1 else REST
        return max(TICK, min(rest, self._workspace_config.settings.idle_timeout / 8))

    def _tick(self) -> bool:
        """Called between reads. True ends the process."""
        now = time.monotonic()
        if now >= self._polled + POLL:
            self._polled = now
            self.agent.poll()
            if not self.agent.structured and self._heard > self._read:
                self._read = now
                self._step = self.last_output.rpartition("\n")[2]
            if now - self._heard > (half := self._workspace_config.settings.idle_timeout / 2):
                self._step = (
                    f"silent for {show_seconds(half)}; it will be ended after as long again"
                )
            self._show()
        self.charge(self.agent.usage)
        if not self.agent.finished:
            return self._halt()
        if self.agent.has_given_up:
            return True
        self._finished_at = self._finished_at or now
        return now > self._finished_at + LINGER or (self._halt() and not self._halt.over_budget)

    def _show(self) -> None:
        now = time.monotonic()
        self._allowance = min(STEP_BURST, self._allowance + (now - self._counted) / STEP_EVERY)
        self._counted = now
        if self._allowance >= 1 and (step := one_line(self._step, 200)) not in ("", self._shown):
            self._allowance -= 1
            self._shown = step
            status = AgentStatus(self.agent.spec.name, step, self._turn.piece_id)
            self._tell(status)


def result_file_in(folder: Path) -> Path:
    return folder / "result" / "result.json"


def scrub(workspace_config: WorkspaceConfig, result_file: Path) -> None:
    """Mask the secrets in a result file that has been read, as it stays among the logs."""
    with suppress(OSError):
        if result_file.is_file() and result_file.lstat().st_size <= MAX_GOAL_BYTES:
            data = result_file.read_bytes()
            if (masked := workspace_config.mask.in_bytes(data)) != data:
                write_whole(result_file, masked)


def succeeded(agent: Agent, ended: Ended) -> bool:
    """A structured agent is done when it says so in its final event: exit 0 proves nothing."""
    return agent.finished and not agent.trouble if agent.structured else ended.ok


def cannot_work(agent: Agent, trouble: Trouble) -> AgentUnready:
    if trouble.remedy:
        return AgentUnready(f"{agent.title} cannot work: {trouble.detail}", trouble.remedy)
    cause = f"{agent.title} cannot work: {one_line(trouble.detail, 300)}"
    return AgentUnready(cause, f"See to its login, credit and model. {agent.how_to_log_in}")


def wait_until(trouble: Trouble, streak: int) -> float:
    if trouble.hindrance == "unready":
        return 0
    backoff: int = 2 * (2 if trouble.hindrance == "limit" else 3) ** min(streak - 1, 10)
    return max(time.time() + min(MAX_BACKOFF, backoff), trouble.resets_at or 0)
