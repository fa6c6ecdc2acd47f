"""Hold one conversation with an ACP agent: `ROLE COMMAND...`, with the prompt on stdin.

It prints a JSON line for each session update and each denial, then a `result` or an `error`.
"""

import asyncio
import json
import os
import sys
from typing import Any, cast

import acp
from acp import schema

from loopwright import __version__
from loopwright.agents.acp import NO_ROLE

# A line may hold a whole file.
MAX_LINE = 1 << 26
_READING = {"read", "search", "think", "fetch"}
_EDITING = {"edit", "delete", "move", "switch_mode"}


def may(role: str, kind: str) -> bool:
    if role == "lead":
        return kind in _READING
    return role == "builder" or kind not in _EDITING


def tell(**event: object) -> None:
    print(json.dumps(event), flush=True)


def plain(message: Any) -> dict[str, Any]:
    return dict(message.model_dump(mode="json", by_alias=True, exclude_none=True))


class Listener:
    """It offers no files and no terminal, so the agent uses its own tools."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._kinds: dict[str, str] = {}

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        event = plain(update)
        if "toolCallId" in event and "kind" in event:
            self._kinds[event["toolCallId"]] = event["kind"]
        tell(**event)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        kind = tool_call.kind or self._kinds.get(tool_call.tool_call_id, "other")
        # An "always" may be saved among the person's own settings, so it is the last resort.
        wanted = ["allow_once", "allow_always"] if may(self._role, kind) else ["reject_once"]
        chosen = next(
            (option for want in wanted for option in options if option.kind == want), None
        )
        if not chosen or chosen.kind == "reject_once":
            tell(type="denied", kind=kind, title=tool_call.title)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
            if chosen
            else schema.DeniedOutcome(outcome="cancelled")
        )


async def converse(role: str, command: list[str], prompt: str) -> dict[str, Any]:
    """Return the error that ended it, or nothing."""
    async with acp.spawn_agent_process(
        cast(acp.Client, Listener(role)),
        *command,
        env=os.environ,
        transport_kwargs={"stderr": None, "limit": MAX_LINE},
    ) as (agent, _):
        opened = False
        try:
            we = schema.Implementation(name="loopwright", version=__version__)
            await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=we)
            session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
            opened = True
            if role == NO_ROLE:
                return {}
            text = schema.TextContentBlock(type="text", text=prompt)
            reply = await agent.prompt(session_id=session.session_id, prompt=[text])
            tell(**plain(reply), type="result")
        except acp.RequestError as error:
            return {"unready": not opened, **error.to_error_obj()}
        except (ConnectionError, ValueError) as error:
            what = "broke off" if opened else "does not answer in ACP"
            return {"unready": not opened, "message": f"{command[0]} {what}: {error}"}
    return {}


def main() -> int:
    role, *command = sys.argv[1:]
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    try:
        error = asyncio.run(converse(role, command, prompt))
    except OSError as fault:
        error = {"unready": True, "message": f"cannot start {command[0]}: {fault.strerror}"}
    if error and role == NO_ROLE:
        print(error["message"], error.get("data") or "", file=sys.stderr)
        return 1
    if error:
        tell(type="error", **error)
    return 0


if __name__ == "__main__":
    sys.exit(main())
