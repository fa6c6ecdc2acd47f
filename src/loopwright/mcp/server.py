"""Each tool runs a command with no terminal, so it can do no more than an agent's shell."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import anyio
import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from loopwright import __version__
from loopwright.errors import Exit, LoopError
from loopwright.formats.text import last_lines
from loopwright.process.call import call

Json = dict[str, Any]
# A push or the guard may run a whole suite, several times.
PATIENCE = 4 * 3600
MAX_LOG_TEXT, MAX_LOGS = 8000, 10
INSTRUCTIONS = """\
To hand a job over, call `start` with a goal, then `wait` with wake_on "gate", and read `state`.
To lead the work yourself, call `start` with only a name, then `plan`, `wait` with wake_on "user",
and `push`. Only a person can ratify a plan or resolve a gate, on the board or in their terminal:
tell them what waits, and wait. If the project is not the server's folder, give `dir`."""
_LOOKS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ACTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_WAITED = {0: "woken", 3: "timed-out", 4: "unwatched", 5: "board-down"}


class Tools:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def start(
        self,
        goal: str = "",
        loop: str = "",
        checks: tuple[str, ...] = (),
        agent: str = "",
        model: str = "",
        agent_cmd: str = "",
        split: bool = False,
        dir: str = "",
    ) -> Json:
        """With a goal, hand the work to `loop`, which runs `agent` in the background until the
        shell commands in `checks` pass. Give only checks that the person named. With none, a lead
        drafts a plan for them to ratify. With no goal, open the run `loop` for you to lead."""
        if not goal.strip():
            return (await self._run("up", dir, loop=loop, agent=agent, model=model))[0]
        flags = ["--detach", "--wait", "--file=-"]
        if split:
            flags.append("--split")
        flags += [f"--check={check}" for check in checks]
        options = {"name": loop, "agent": agent, "model": model, "agent-cmd": agent_cmd}
        return (await self._run("run", dir, goal, flags, **options))[0]

    async def state(self, loop: str = "", dir: str = "") -> Json:
        """The run as JSON: its status, plan, pieces, gates, notes, spending and cursor."""
        return (await self._run("state", dir, loop=loop))[0]

    async def wait(
        self,
        loop: str,
        since: int,
        timeout: float = 50,
        wake_on: Literal["any", "user", "gate"] = "any",
        dir: str = "",
    ) -> Json:
        """Every event after the cursor `since`, once there is one to wake for. `outcome` is woken,
        timed-out, unwatched (give the person the board's link) or board-down (`start` again)."""
        options = {"loop": loop, "since": str(since), "timeout": f"{timeout:f}", "wake-on": wake_on}
        answer, code = await self._run("wait", dir, "", (), **options)
        return answer | {"outcome": _WAITED[code]}

    async def plan(self, loop: str, plan: Json, dir: str = "") -> Json:
        """Propose the next revision of a run that you lead, such as {"goal": "...", "sections":
        {"criteria": {"items": [{"id": "tests", "command": "pytest -q"}]}}}. A person ratifies."""
        return (await self._run("plan", dir, msgspec.json.encode(plan).decode(), loop=loop))[0]

    async def push(self, loop: str, events: list[Json] | Json, dir: str = "") -> Json:
        """Report {"type", "payload"} events of a run that you lead: all of them, or none.
        piece.created {pieceId, title}; attempt.started and attempt.finished {pieceId, n, agent};
        verdict.added {pieceId, n, agent, criteria: {ID: "pass" or "fail"}}; piece.passed {pieceId};
        gate.raised {gateId, kind, detail}; agent.status {agent, text}; budget.spent {tokens};
        audit {agent, kind, text}; metrics; loop.init {name}; run.finished."""
        return (await self._run("push", dir, msgspec.json.encode(events).decode(), loop=loop))[0]

    async def logs(self, loop: str = "", piece: str = "", dir: str = "") -> Json:
        """The end of what the run's last ten agents and checks printed."""
        answer, _ = await self._run("logs", dir, "", ["--", loop] if loop else [], piece=piece)
        logs = [log | {"text": log["text"][-MAX_LOG_TEXT:]} for log in answer["logs"][-MAX_LOGS:]]
        return answer | {"logs": logs}

    async def guard(
        self, base: str, head: str = "", checks: tuple[str, ...] = (), dir: str = ""
    ) -> Json:
        """Whether the change from the commit `base` to `head`, or else to the checkout, weakens a
        test or a check. With `checks`, those shell commands are run too."""
        flags = [f"--check={check}" for check in checks]
        return (await self._run("guard", dir, "", flags, base=base, head=head))[0]

    async def _run(
        self, verb: str, folder: str, stdin: str = "", flags: Sequence[str] = (), /, **options: str
    ) -> tuple[Json, int]:
        argv = [sys.executable, "-P", "-m", "loopwright", verb, "--json"]
        argv += [f"--{name}={value}" for name, value in {"dir": folder, **options}.items() if value]
        data = stdin.encode(errors="replace")
        try:
            reply = await anyio.to_thread.run_sync(
                lambda: call(
                    [*argv, *flags], self._folder, os.environ, stdin=data, timeout=PATIENCE
                ),
                abandon_on_cancel=True,
            )
        except (LoopError, ValueError) as error:
            raise ToolError(str(error)) from error
        if reply.code == Exit.BUG or not reply.out.startswith(b"{"):
            raise ToolError(last_lines(reply.err.decode(errors="replace")))
        answer: Json = msgspec.json.decode(reply.out)
        if "exit" in answer:
            raise ToolError(f"{answer['error']} (exit {answer['exit']})")
        return answer, reply.code


def server_for(folder: Path) -> MCPServer:
    server = MCPServer(
        "loopwright", instructions=INSTRUCTIONS, version=__version__, log_level="ERROR"
    )
    tools = Tools(folder)
    for name in ("start", "state", "wait", "plan", "push", "logs", "guard"):
        looks = name in ("state", "wait", "logs")
        server.add_tool(getattr(tools, name), annotations=_LOOKS if looks else _ACTS)
    return server
