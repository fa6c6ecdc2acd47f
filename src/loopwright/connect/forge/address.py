"""Read a remote's address as git and ssh do."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from loopwright.process.call import call
from loopwright.system import shell

SSH_PATIENCE = 20
_HOST = r"(?P<host>\w[\w.-]*)"
_PATH = r"(?P<path>[\w.~+-]+/[\w.~+/-]+?)(?:\.git)?/*"
_URL = re.compile(
    rf"(?P<scheme>https?|git|ssh|git\+ssh|ssh\+git)://(?:[^/]+@)?{_HOST}(?::(?P<port>\d*))?/+{_PATH}",
    re.IGNORECASE,
)
_SCP_LIKE = re.compile(rf"(?:[^/]+@)?{_HOST}:(?!//)/?{_PATH}")
_WEB_PORTS = {"http": "80", "https": "443"}
# The forges' other names for themselves, which their APIs do not answer to.
_SAME = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
}


class Address(NamedTuple):
    scheme: str
    name: str  # the host's, without a port
    spelling: str  # of that name; ssh's patterns mind the case
    path: str
    web_port: str = ""  # the port of SSH says nothing of where the API is
    is_alias: bool = False

    @property
    def host(self) -> str:
        return f"{self.name}:{self.web_port}" if self.web_port else self.name


def parse(url: str) -> Address | None:
    """Return the parts of an address, or None if it names no project on a host."""
    if parts := _URL.fullmatch(url.strip()):
        scheme = parts["scheme"].lower()
        port = parts["port"] or ""
        if scheme not in _WEB_PORTS or port == _WEB_PORTS[scheme]:
            port = ""
        scheme = "ssh" if "ssh" in scheme else scheme
        return Address(scheme, _usual_name(parts["host"]), parts["host"], parts["path"], port)
    if parts := _SCP_LIKE.fullmatch(url.strip()):
        return Address("ssh", _usual_name(parts["host"]), parts["host"], parts["path"])
    return None


def readings(urls: Sequence[str], folder: Path, ssh_command: str = "") -> list[Address]:
    """Return each address as it is written, and as ssh resolves it."""
    found = []
    for url in dict.fromkeys(urls):
        if (written := parse(url)) is None:
            continue
        if written.scheme != "ssh":
            found.append(written)
            continue
        name = _resolve(written.spelling, folder, ssh_command)
        resolved = written._replace(name=name or written.name)
        if resolved == written:
            found.append(written)
        else:
            is_alias = not _is_another_way_in(resolved.name, written.name)
            found += [written._replace(is_alias=is_alias), resolved]
    # `work:acme/shop` looks like an address, but is short for what `url.insteadOf` makes of it.
    if any("." in address.name for address in found):
        return [one if "." in one.name else one._replace(is_alias=True) for one in found]
    return found


def _resolve(host: str, folder: Path, ssh_command: str) -> str:
    """Return the host that ssh would connect to, or nothing. `ssh -G` makes no connection."""
    is_openssh = re.match(r"(?:\S*/)?ssh(?:\s|$)", ssh_command)
    # The pattern lets nothing into a host's name that a shell would obey.
    command = f"{ssh_command if is_openssh else 'ssh'} -G {host}"
    reply = call(shell(command), folder, os.environ, timeout=SSH_PATIENCE)
    said = re.search(rf"^hostname {_HOST}$", reply.out.decode(errors="replace"), re.MULTILINE)
    return _usual_name(said["host"]) if said else ""


def _is_another_way_in(resolved: str, written: str) -> bool:
    """Return whether ssh only takes another route, such as a tunnel, to a host's real name."""
    is_nameless = "." not in resolved or resolved.replace(".", "").isdigit()
    return "." in written and (is_nameless or resolved.endswith(f".{written}"))


def _usual_name(host: str) -> str:
    name = host.lower().removesuffix(".")
    return _SAME.get(name, name)
