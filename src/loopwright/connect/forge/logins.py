"""The hosts that `gh` and `glab` are set up for. Only their names are kept, never a token."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

# In Actions on a company's own server, the second names that server.
_GITHUB_VARIABLES = ("GH_HOST", "GITHUB_SERVER_URL")
_GITLAB_VARIABLES = ("GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_URL")


class Login(NamedTuple):
    kind: str
    host: str  # as its CLI knows it, perhaps with a port or a folder
    api_host: str = ""
    ssh_host: str = ""
    subfolder: str = ""  # where a GitLab is not at the root of its site

    @property
    def hosts(self) -> list[str]:
        return [host.partition("/")[0] for host in (self.host, self.api_host, self.ssh_host)]

    @property
    def is_only_a_name(self) -> bool:
        """Return whether it gives no port, folder or other host for the API."""
        return self.api_host in ("", self.host) and not re.search("[:/]", self.host)


def logins() -> list[Login]:
    return [*_of_glab(), *_of_gh()]


def has_enterprise_token_for_any_host() -> bool:
    """Return whether gh has a token for an Enterprise server, and is not told which."""
    token = os.environ.get("GH_ENTERPRISE_TOKEN") or os.environ.get("GITHUB_ENTERPRISE_TOKEN")
    return bool(token) and not os.environ.get("GH_HOST")


def _of_gh() -> Iterator[Login]:
    for file in _config_files("gh", "GH_CONFIG_DIR", "gh/hosts.yml"):
        for host in _read(file):
            yield Login("github", _bare(host))
    for host in _hosts_in(_GITHUB_VARIABLES):
        yield Login("github", host)


def _of_glab() -> Iterator[Login]:
    for file in _config_files("glab", "GLAB_CONFIG_DIR", "glab-cli/config.yml"):
        for host, entry in _table(_read(file).get("hosts")).items():
            settings = _table(entry)
            api_host = _bare(settings.get("api_host"))
            ssh_host = _bare(settings.get("ssh_host"))
            subfolder = _bare(settings.get("subfolder")) or api_host.partition("/")[2]
            yield Login("gitlab", _bare(host), api_host, ssh_host, subfolder)
    for host in _hosts_in(_GITLAB_VARIABLES):
        yield Login("gitlab", host, subfolder=host.partition("/")[2])


def _hosts_in(variables: tuple[str, ...]) -> list[str]:
    return [_bare(os.environ[name]) for name in variables if os.environ.get(name)]


def _config_files(program: str, variable: str, file: str) -> list[Path]:
    if folder := os.environ.get(variable):
        return [Path(folder, Path(file).name)]
    home = Path.home()
    folders = [
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config"),
        home / ".config",
        home / "Library/Application Support",
        home / f"snap/{program}/current/.config",
    ]
    return [folder / file for folder in dict.fromkeys(folders)]


def _read(file: Path) -> dict[str, object]:
    try:
        # This loader knows no tags, and glab writes some tokens with one.
        return _table(yaml.load(file.read_bytes(), yaml.BaseLoader))
    except (OSError, yaml.YAMLError):  # the error would quote a line, which may be a token
        return {}


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _bare(value: object) -> str:
    """Return a host as a setting gives it, without a scheme, and with its name in lower case."""
    if not isinstance(value, str):
        return ""
    host, slash, folder = re.sub(r"^\w+://", "", value.strip()).strip("/").partition("/")
    return host.lower() + slash + folder
