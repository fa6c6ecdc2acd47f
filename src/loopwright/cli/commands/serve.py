"""`loop serve`, and the credentials that it takes."""

import time

import click

from loopwright.app.caller_identity import refuse_any_agent
from loopwright.app.run.location import check_name
from loopwright.cli import options, output
from loopwright.errors import require
from loopwright.formats.text import one_line
from loopwright.store.credentials import Credential, Credentials, Role
from loopwright.store.home import hosted_root


@click.group(invoke_without_command=True)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen (127.0.0.1).")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8417, help="8417; 0 is any free one."
)
@click.option("--public-url", default="", metavar="URL", help="Its address behind a TLS proxy.")
@options.as_json
def serve(host: str, port: int, public_url: str, as_json: bool) -> None:
    """Host the board for a team."""
    if click.get_current_context().invoked_subcommand:
        return
    from loopwright.board.serve import host_board

    def announce(url: str) -> None:
        output.say(f"Serving {url}, from {hosted_root()}")
        if as_json:
            output.json({"url": url})

    host_board(host, port, public_url, announce)


@serve.command()
@click.option("--project", required=True, metavar="SLUG", help="The one project that it opens.")
@click.option(
    "--role", required=True, type=click.Choice(["lead", "viewer", "person"]), help="What it may do."
)
@click.option("--name", default="", metavar="NAME", help="Whose it is. A person's needs one.")
@options.as_json
def issue(project: str, role: Role, name: str, as_json: bool) -> None:
    """Print a new credential. It cannot be shown again."""
    refuse_any_agent("serve issue")
    check_name(project, "--project", "project")
    name = one_line(name)
    require(bool(name) or role != "person", "decisions record who made them.", "Add --name.")
    store = Credentials(hosted_root())
    token = store.issue(Credential(role, project=project, name=name or role, issued=time.time()))
    if as_json:
        output.json({"id": store.id_of(token), "project": project, "role": role, "token": token})
    else:
        output.raw(f"{token}\n".encode())


@serve.command()
@options.as_json
def credentials(as_json: bool) -> None:
    """List the credentials, without their tokens."""
    found = Credentials(hosted_root()).listed()
    rows = [{"id": key, "project": c.project, "role": c.role, "name": c.name} for key, c in found]
    if as_json:
        return output.json(rows)
    lines = ("  ".join(row.values()) for row in rows)
    return output.say("\n".join(lines) or "There are none. `loop serve issue` makes one.")


@serve.command()
@click.argument("key", metavar="ID")
@options.as_json
def revoke(key: str, as_json: bool) -> None:
    """End a credential, also for the browsers that are using it."""
    refuse_any_agent("serve revoke")
    revoked = Credentials(hosted_root()).revoke(key.strip())
    require(revoked, f"there is no credential {one_line(key)!r}.", "See `loop serve credentials`.")
    output.say(f"Revoked {key}.")
    if as_json:
        output.json({"id": key, "revoked": True})
