"""`loop completion`."""

import os

import click

from loopwright.cli import output
from loopwright.errors import Refused

SHELLS = ("bash", "zsh", "fish")


@click.command()
@click.argument("shell", type=click.Choice(SHELLS, case_sensitive=False), required=False)
def completion(shell: str | None) -> None:
    """Print the script for shell completion.

    For example, add this to ~/.bashrc: eval "$(loop completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell or os.path.basename(os.environ.get("SHELL", "")))
    if completer is None:
        raise Refused("cannot tell which shell you use.", f"Name one of: {', '.join(SHELLS)}.")
    root = click.get_current_context().find_root().command
    output.raw(completer(root, {}, "loop", "_LOOP_COMPLETE").source().encode())
