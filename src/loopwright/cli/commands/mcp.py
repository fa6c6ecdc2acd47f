"""`loop mcp`."""

from importlib.util import find_spec
from pathlib import Path

import click

from loopwright.cli import options
from loopwright.errors import Unready
from loopwright.process import extras


@click.command()
@options.common
def mcp(folder: Path, as_json: bool) -> None:
    """Serve the lead's commands over MCP, on stdin and stdout."""
    if find_spec("mcp") is None:
        raise Unready("`loop mcp` needs the `mcp` extra.", extras.how_to_install("mcp"))
    from loopwright.mcp.server import server_for

    server_for(folder).run()
