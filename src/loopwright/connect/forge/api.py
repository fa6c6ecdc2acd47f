"""Call a forge's API with `gh api` or `glab api`."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from loopwright.errors import Refused, Unready
from loopwright.formats.text import escape_invalid_utf8, indent, last_lines, one_line
from loopwright.process.call import Reply, call

T = TypeVar("T")
PATIENCE = 120
_QUIET = {
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "GH_FORCE_TTY": "",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
}
_RATE_LIMIT = re.compile(r"rate limit|too many requests|(?:HTTP|error:) 429\b", re.IGNORECASE)
_DOWN = re.compile(
    r"(?:HTTP|error:) 5\d\d\b|\bEOF\b|dial tcp|error connecting|timed out|timeout|no such host"
    r"|connection (?:refused|reset|closed)|could not resolve host|failed to connect|unreachable",
    re.IGNORECASE,
)


class Down(Unready):
    """The forge does not answer now, and may later."""


class RateLimited(Down):
    pass


def outage_in(said: str) -> type[Down] | None:
    """Return the kind of passing trouble that a CLI's or git's error tells of, if any."""
    if _RATE_LIMIT.search(said):
        return RateLimited
    return Down if _DOWN.search(said) else None


class Cli(NamedTuple):
    program: str
    host_variable: str
    login_with_port: str


def token_of_gh(host: str, folder: Path) -> str:
    """Return the token of gh's login for a host, or nothing."""
    if not shutil.which("gh"):
        return ""
    env = os.environ | _QUIET | {"GH_HOST": host}
    reply = call(["gh", "auth", "token"], folder, env, timeout=PATIENCE)
    return "" if reply.code else reply.out.decode(errors="replace").strip()


class Api:
    def __init__(self, cli: Cli, host: str, folder: Path, env: Mapping[str, str]) -> None:
        self._program = cli.program
        self._host = host
        self._folder = folder
        self._host_flags = ["--hostname", host]
        self._host_env = dict(env)
        self._login = f"{cli.program} auth login --hostname {host}"
        if re.search("[:/]", host):
            # `--hostname` takes no port or folder. The variable does, but a remote would beat it.
            self._host_flags = []
            self._host_env |= {cli.host_variable: host, "GIT_DIR": os.devnull}
            self._login = cli.login_with_port.format(host=host)

    def get(self, address: str, kind: type[T]) -> T:
        return self._documents(self.text(address), kind)[0]

    def pages(self, address: str, kind: type[T], *flags: str) -> list[T]:
        return self._documents(self.text(address, "--paginate", *flags), kind)

    def items(self, address: str, kind: type[list[T]]) -> list[T]:
        return [item for page in self.pages(address, kind) for item in page]

    def send(self, method: str, address: str, kind: type[T], fields: Mapping[str, object]) -> T:
        flags = ("--method", method, "--header", "Content-Type: application/json", "--input", "-")
        reply = self._call(address, *flags, stdin=json.dumps(fields).encode())
        return self._documents(self._output(address, reply), kind)[0]

    def text(self, address: str, *flags: str) -> str:
        return self._output(address, self._call(address, *flags))

    def text_with_newer_flag(self, address: str, flag: str) -> str:
        """Return the answer, with a flag that older versions of the CLI neither know nor need."""
        reply = self._call(address, flag)
        if reply.code and b"unknown flag" in reply.err:
            return self.text(address)
        return self._output(address, reply)

    def _call(self, address: str, *flags: str, stdin: bytes = b"") -> Reply:
        if not shutil.which(self._program):
            cause = f"{self._program} is not on PATH."
            raise Unready(cause, f"Install it, and run `{self._login}`.")
        argv = [self._program, "api", *self._host_flags, *flags, address]
        env = os.environ | _QUIET | self._host_env
        try:
            return call(argv, self._folder, env, stdin=stdin, timeout=PATIENCE)
        except Unready as error:  # it gave no answer in time
            raise Down(str(error)) from error

    def _output(self, address: str, reply: Reply) -> str:
        if not reply.code:
            return reply.out.decode(errors="replace")
        said = last_lines((reply.out[-1000:] + b"\n" + reply.err).decode(errors="replace"), 10)
        # Not a number in an address, as that of issue 401.
        codes = set(re.findall(r"(?<![\w/=:.-])4\d\d\b", said))
        if "401" in codes or re.search(r"auth login|[Uu]nauthenticated", said):
            cause = f"{self._program} is not logged in to {self._host}:\n{indent(said)}"
            raise Unready(cause, f"Run `{self._login}`.")
        kind = Refused if codes & {"404", "410", "422"} else outage_in(said) or Unready
        cause = f"`{self._program} api {address}` failed:\n{indent(said)}"
        raise kind(cause, "Mend that and try again.")

    def _documents(self, text: str, kind: type[T]) -> list[T]:
        """Decode the pages, which the CLIs print one after another."""
        found: list[T] = []
        rest = text.strip()
        try:
            while rest or not found:
                document, end = json.JSONDecoder(object_hook=_storable).raw_decode(rest)
                found.append(msgspec.convert(document, kind))
                rest = rest[end:].lstrip()
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            cause = f"{self._host} gave an answer that `loop` cannot read: {one_line(str(error))}"
            raise Down(cause, f"It began: {one_line(text)}") from error
        return found


def _storable(fields: dict[str, object]) -> dict[str, object]:
    """JSON can hold a NUL or half a character, which no command line or event can."""
    return {
        key: escape_invalid_utf8(value).replace("\0", "") if isinstance(value, str) else value
        for key, value in fields.items()
    }
