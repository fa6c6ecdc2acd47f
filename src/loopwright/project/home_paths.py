"""What is where in a user's home: the caches that tools must write, and the keys to keep away."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

# By the tool that uses them. Only data: a folder of programs or settings would let an agent leave
# something that the user then runs.
_CACHES = {
    "sh": ("${XDG_CACHE_HOME:-~/.cache}", "$PIP_CACHE_DIR", "$UV_CACHE_DIR", "$POETRY_CACHE_DIR"),
    "npm": ("${npm_config_cache:-~/.npm}", "$NPM_CONFIG_CACHE"),
    "pnpm": ("${XDG_DATA_HOME:-~/.local/share}/pnpm/store", "${PNPM_HOME}/store"),
    "yarn": ("~/.yarn/berry", "$YARN_CACHE_FOLDER"),
    "bun": ("~/.bun/install/cache",),
    "go": ("${GOPATH:-~/go}/pkg", "$GOMODCACHE", "$GOCACHE"),
    "cargo": ("${CARGO_HOME:-~/.cargo}/registry", "${CARGO_HOME:-~/.cargo}/git"),
    "java": ("~/.m2/repository", "~/.m2/wrapper", "${GRADLE_USER_HOME:-~/.gradle}"),
    "dotnet": ("~/.nuget/packages",),
    "pdm": ("${XDG_STATE_HOME:-~/.local/state}/pdm/log",),
    "mise": ("${XDG_STATE_HOME:-~/.local/state}/mise/tracked-configs",),
}
_CACHES_OF_MACOS = {"sh": ("~/Library/Caches",), "pnpm": ("~/Library/pnpm/store",)}
_KEYS = """
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.password-store ~/.local/share/keyrings
    ~/.netrc ~/.git-credentials ~/.pypirc ~/.vault-token ~/.cargo/credentials.toml ~/.mozilla
    ~/.bash_history ~/.zsh_history ~/.local/share/fish $GH_CONFIG_DIR $GLAB_CONFIG_DIR
    $LOOP_CREDENTIAL_FILE $SSH_AUTH_SOCK ${XDG_CACHE_HOME:-~/.cache}/git/credential
"""
_CONFIGS = "gh glab-cli gcloud op loopwright temporalio git/credentials google-chrome chromium"
# Each of these would run a command outside the sandbox for whoever asks.
_SOCKETS = "$XDG_RUNTIME_DIR /run/user /run/dbus /run/systemd/private /run/docker.sock /run/podman"
_LOGINS = """
    ${CLAUDE_CONFIG_DIR:-~/.claude}/.credentials.json ${CODEX_HOME:-~/.codex}/auth.json
    ~/.gemini/oauth_creds.json ${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json
"""


def caches(env: Mapping[str, str]) -> list[Path]:
    """Return the cache folders that a sandboxed process may write to.

    Those of the tools that are installed. They are created, as a tool could not do that.
    """
    tools = _installed(env.get("PATH", ""))
    patterns = [pattern for tool in tools for pattern in _CACHES[tool]]
    if sys.platform == "darwin":
        patterns += [pattern for tool in tools for pattern in _CACHES_OF_MACOS.get(tool, ())]
    found = list(_expanded(" ".join(patterns), env))
    for folder in (folder for folder in found if not os.path.isdir(folder)):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return found


@lru_cache(maxsize=64)
def _installed(search: str) -> list[str]:
    return [tool for tool in _CACHES if tool == "sh" or shutil.which(tool, path=search)]


def uv_tools(env: Mapping[str, str]) -> Path:
    """Return the folder of the tools that uv has installed for the user."""
    places = _expanded("$UV_TOOL_DIR ${XDG_DATA_HOME:-~/.local/share}/uv/tools", env)
    return next(places, Path())


@cache
def keys() -> list[Path]:
    configs = (f"${{XDG_CONFIG_HOME:-~/.config}}/{name}" for name in _CONFIGS.split())
    return list(_expanded(" ".join([_KEYS, _SOCKETS, *configs]), os.environ))


def runtime_folder() -> list[Path]:
    """Return the folder of the login session's sockets, if there is one."""
    return list(_expanded("$XDG_RUNTIME_DIR", os.environ))


def with_lasting_entries(search: str) -> str:
    """Return the PATH, with each link of the login session replaced by what it leads to.

    fnm keeps one there. The sandbox hides it, and it is gone by the time that a run is resumed.
    """
    passing = (*runtime_folder(), Path("/run/user"))
    return os.pathsep.join(
        os.path.realpath(entry) if any(map(Path(entry).is_relative_to, passing)) else entry
        for entry in search.split(os.pathsep)
    )


@lru_cache(maxsize=64)
def programs_among_keys(search: str) -> list[Path]:
    """Return the entries of a PATH that would be hidden with the keys, as `~/.docker/bin` is."""
    hidden = set(keys())
    entries = map(Path, search.split(os.pathsep))
    return [entry for entry in entries if entry not in hidden and hidden & set(entry.parents)]


@cache
def logins() -> list[Path]:
    return list(_expanded(_LOGINS, os.environ))


def _expanded(patterns: str, env: Mapping[str, str]) -> Iterator[Path]:
    """Each is a path that may begin with `~`, `$NAME` or `${NAME:-default}`."""
    for pattern in patterns.split():
        if pattern.startswith("$"):
            variable, _, rest = pattern.lstrip("${").partition("}")
            name, _, default = variable.partition(":-")
            start = env.get(name, "").partition(":")[0] or default
            pattern = start and start + rest
        if os.path.isabs(path := os.path.expanduser(pattern)):
            yield Path(path)
