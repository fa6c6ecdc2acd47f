"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from loopwright.app.project import Project
from loopwright.cli import output
from loopwright.cli.suggestions import Typed
from loopwright.core.budget import Amounts
from loopwright.core.settings import Workers
from loopwright.errors import LoopError, require
from loopwright.formats.amounts import parse_cost_limit, parse_count, parse_dollars, parse_seconds

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])


def _amount(name: str, parse: Callable[[str], float]) -> Any:
    """Click shows the parser's ValueError, and takes the option's metavar from the type's name."""
    kind = click.types.convert_type(parse)
    kind.name = name
    return kind


class RunName(click.types.StringParamType):
    name = "run"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name = super().convert(value, param, ctx)
        Typed.runs.add(name)
        return name

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        try:
            names = Project.at(ctx.params.get("folder") or Path.cwd()).names()
        except (LoopError, OSError):
            return []
        return [CompletionItem(name) for name in names if name.startswith(incomplete)]


COUNT = _amount("n", parse_count)
DOLLARS = _amount("usd", parse_dollars)
COST_LIMIT = _amount("usd", parse_cost_limit)
TIME = _amount("time", parse_seconds)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _json_mode(ctx: click.Context, param: click.Parameter, value: bool) -> bool:
    output.Mode.json = value
    return value


def as_json(function: F) -> F:
    text = "Print JSON alone on stdout."
    return click.option("--json", "as_json", is_flag=True, callback=_json_mode, help=text)(function)


def _note_the_folder(ctx: click.Context, param: click.Parameter, folder: Path) -> Path:
    if ctx.get_parameter_source("folder") is click.core.ParameterSource.COMMANDLINE:
        Typed.folder = folder
    return folder


def common(function: F) -> F:
    place = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
    text = "The project's folder, if not the current one."
    folder = click.option(
        "--dir",
        "folder",
        type=place,
        default=".",
        callback=_note_the_folder,
        metavar="DIR",
        help=text,
    )
    return folder(as_json(function))


def run_argument(function: F) -> F:
    return click.argument("name", type=RunName(), required=False, metavar="[RUN]")(function)


def run_option(function: F) -> F:
    return click.option("--run", "name", type=RunName(), help="The run, if not the latest.")(
        function
    )


def budget(attempts: str = "5", tokens: str = "500k", time: str = "8h") -> Callable[[F], F]:
    """The arguments are the defaults that the help names."""
    return together(
        click.option("--attempts", type=COUNT, help=f"Attempts ({attempts})."),
        click.option("--max-tokens", type=COUNT, help=f"Tokens, without cache reads ({tokens})."),
        click.option("--max-cost", type=DOLLARS, help="Dollars, where the agent reports them."),
        click.option("--max-time", type=TIME, help=f"Time, without waits for a person ({time})."),
    )


def grants(function: F) -> F:
    return together(
        click.option("--attempts", type=COUNT, help="Attempts."),
        click.option("--max-tokens", type=COUNT, help="Tokens, without cache reads."),
        click.option("--max-cost", type=COST_LIMIT, help="Dollars. `none` lifts the limit."),
        click.option("--max-time", type=TIME, help="Time, without waits for a person."),
    )(function)


def builder(function: F) -> F:
    return together(
        click.option(
            "--agent",
            default="",
            metavar="NAME",
            help="The builder, or several: a,b. By default the one that is ready.",
        ),
        click.option("--agent-cmd", default="", metavar="CMD", help="Any command as the builder."),
        click.option("--model", default="", metavar="MODEL", help="The builder's model."),
    )(function)


def placement(function: F) -> F:
    modes = click.Choice(("auto", "strict", "off"), case_sensitive=False)
    file = click.Path(exists=True, dir_okay=False, resolve_path=True)
    return together(
        click.option("--sandbox", type=modes, help="Confine agents and checks (auto)."),
        click.option("--workers", metavar="ADDRESS", help="The Temporal server of the workers."),
        click.option("--namespace", metavar="NAME", help="Its namespace (default)."),
        click.option("--queue", metavar="NAME", help="The project's task queue (loopwright)."),
        click.option("--remote", metavar="NAME", help="The git remote for commits (origin)."),
        click.option("--tls", is_flag=True, help="Reach the server over TLS."),
        click.option("--tls-ca", type=file, help="Trust this authority."),
        click.option("--tls-cert", type=file, help="Show this client certificate."),
        click.option("--tls-key", type=file, help="Its private key."),
        click.option("--api-key-file", type=file, help="If not TEMPORAL_API_KEY."),
    )(function)


def take_workers(options: dict[str, Any]) -> Workers | None:
    given = {name: v for name in Workers.__struct_fields__[1:] if (v := options.pop(name))}
    address = options.pop("workers")
    require(bool(address or not given), "those options are for workers.", "Add --workers ADDRESS.")
    require(("tls_cert" in given) == ("tls_key" in given), "--tls-cert and --tls-key go together.")
    return Workers(address, **given) if address else None


def take_amounts(options: dict[str, Any]) -> Amounts:
    return Amounts(*map(options.pop, ("attempts", "max_tokens", "max_cost", "max_time")))


check_dir = click.option(
    "--check-dir",
    default="",
    metavar="DIR",
    help="Where typed checks run, if not at the repository's root.",
)
