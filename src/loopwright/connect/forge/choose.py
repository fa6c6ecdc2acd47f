"""Tell which forge an address is on. A host that nothing identifies is refused."""

import os
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from loopwright.connect.forge.address import Address, readings
from loopwright.connect.forge.base import Forge
from loopwright.connect.forge.github import GitHub
from loopwright.connect.forge.gitlab import GitLab
from loopwright.connect.forge.logins import Login, has_enterprise_token_for_any_host, logins
from loopwright.errors import Refused
from loopwright.formats.text import one_line

_FORGES: dict[str, type[Forge]] = {GitHub.kind: GitHub, GitLab.kind: GitLab}
_PUBLIC = {"github.com": "github", "gitlab.com": "gitlab"}
_OTHER_PUBLIC = re.compile(
    r"(?:.+\.)?(?:bitbucket\.org|codeberg\.org|gitea\.com|gitee\.com|sr\.ht"
    r"|dev\.azure\.com|visualstudio\.com)"
)
_OTHER_PRODUCT = re.compile(r"bitbucket|gitea|forgejo|gogs|gerrit")


class _Found(NamedTuple):
    kind: str
    host: str
    path: str
    login: str = ""


class _Clues(NamedTuple):
    setting: str
    logins: list[Login]
    is_remote: bool


def forge_of_remote(
    places: Sequence[Sequence[str]], folder: Path, setting: str, ssh_command: str
) -> Forge:
    """Return the forge of the first of a remote's places that is on one.

    A place is an address as it is written, and as git rewrites it.
    """
    clues = _Clues(setting, logins(), is_remote=True)
    return _choose(places, folder, clues, os.environ.get("GIT_SSH_COMMAND") or ssh_command)


def forge_at(url: str, folder: Path, kind: str = "") -> Forge:
    """Return the forge that has a project's page. `kind` settles a host whose name does not."""
    return _choose([[url]], folder, _Clues(kind, logins(), is_remote=False))


def _choose(
    places: Sequence[Sequence[str]], folder: Path, clues: _Clues, ssh_command: str = ""
) -> Forge:
    unknown = []
    for urls in places:
        addresses = readings(urls, folder, ssh_command)
        possible = [one for one in addresses if not _OTHER_PUBLIC.fullmatch(one.name)]
        for rule, address in product(RULES, possible):
            if found := rule(address, clues):
                return _FORGES[found.kind](found.host, found.path, folder, found.login)
        unknown += [one for one in possible if not one.is_alias]
    raise _refusal(places[0][0], unknown, clues)


def _public_host(address: Address, clues: _Clues) -> _Found | None:
    if kind := _PUBLIC.get(address.name):
        return _Found(kind, address.name, address.path)
    return None


def _login_at_that_port(address: Address, clues: _Clues) -> _Found | None:
    return _first_login(address, clues, [one for one in clues.logins if address.host in one.hosts])


def _login_at_that_name(address: Address, clues: _Clues) -> _Found | None:
    named = [login for login in clues.logins if address.name in login.hosts]
    if not address.web_port:  # two ports of one machine may be two different sites
        prefix = f"{address.name}:"
        named += [one for one in clues.logins if any(h.startswith(prefix) for h in one.hosts)]
    return _first_login(address, clues, named)


def _setting(address: Address, clues: _Clues) -> _Found | None:
    if not clues.setting or address.is_alias:
        return None
    return _Found(clues.setting, address.host, address.path)


def _telling_name(address: Address, clues: _Clues) -> _Found | None:
    if address.is_alias or _OTHER_PRODUCT.search(address.name):
        return None
    if "gitlab" in address.name:
        return _Found("gitlab", address.host, address.path)
    if "github" in address.name or address.name.endswith(".ghe.com"):
        return _Found("github", address.host, address.path)
    return None


def _enterprise_token(address: Address, clues: _Clues) -> _Found | None:
    """Only for the person's own remote: gh would send that token to any host that a link named."""
    if not clues.is_remote or not has_enterprise_token_for_any_host():
        return None
    if address.is_alias or _OTHER_PRODUCT.search(address.name) or address.path.count("/") != 1:
        return None
    return _Found("github", address.host, address.path)


# The first rule that applies wins: what is sure comes before what is likely.
RULES = (
    _public_host,
    _login_at_that_port,
    _login_at_that_name,
    _setting,
    _telling_name,
    _enterprise_token,
)


def _first_login(address: Address, clues: _Clues, matching: list[Login]) -> _Found | None:
    for login in matching:
        if clues.setting in ("", login.kind):
            path = address.path
            if login.subfolder and address.scheme != "ssh":
                path = path.removeprefix(f"{login.subfolder}/")
            keeps_port = address.web_port and login.is_only_a_name and login.host == address.name
            return _Found(login.kind, address.host if keeps_port else login.host, path, login.host)
    return None


def _refusal(url: str, unknown: list[Address], clues: _Clues) -> Refused:
    shown = one_line(re.sub(r"(?<=://).*@|^[^/]*:[^/]*@|\?.*", "", url))  # it may hold a token
    by_hand = "Give the issue's text as the goal."
    if clues.is_remote:
        by_hand = (
            "See `git remote -v`. Elsewhere, push with git and open the pull request yourself, "
            "and give an issue's text as the goal."
        )
    if not unknown:
        return Refused(f"{shown} is on neither GitHub nor GitLab.", by_hand)
    name = unknown[0].name
    advice = (
        f"If it is one of them, run `gh auth login --hostname {name}` "
        f"or `glab auth login --hostname {name}`"
    )
    if clues.is_remote:
        advice += ', or set `forge = "github"` or `"gitlab"` in loop.toml'
    cause = f"{shown} is on neither GitHub nor GitLab, as far as `loop` can tell."
    return Refused(cause, f"{advice}.\n{by_hand}")
