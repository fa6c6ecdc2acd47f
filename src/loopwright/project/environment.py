"""The environment variables that agents, checks and set-up get."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.call import without_repo_variables
from loopwright.git.repo import Repo
from loopwright.project import home_paths

# Set by an agent for the commands that it runs. Some refuse to start when they see their own.
AGENT_MARKERS = (
    *("CLAUDECODE", "AI_AGENT", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID"),
    *("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("GEMINI_CLI", "OPENCODE", "CURSOR_AGENT"),
)
# By name, not by prefix: CLAUDE_CODE_OAUTH_TOKEN is a login.
_OUTER_AGENT = re.compile(
    r"CLAUDE_(PID|EFFORT)|CLAUDE_CODE_(SESSION_ATTENDED|CHILD_SESSION|CHILD_NOTES_DIR|EXECPATH"
    r"|MESSAGING_SOCKET|MESSAGING_TOKEN|STARTER_READS_FOLDER_SETTINGS|PERSONS_COREDUMP_FILTER)"
    r"|LOOP_(ROLE|RUN|PIECE|ATTEMPT|PROMPT_FILE|RESULT_FILE|PORT(_\w+)?|CRITERIA|MODEL)"
    r"|LOOP_(INVENTORY|ONLY|FORGIVE|OUTPUT|TREE|CARGO_TARGET)"
)
_CREDENTIALS = re.compile(
    r"(\w+_)?(GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CODEBERG|BITBUCKET|AZURE_DEVOPS)_"
    r"(\w+_)?(TOKEN|PAT|PASSWORD)|CI_JOB_TOKEN|SYSTEM_ACCESSTOKEN|ACTIONS_\w+_TOKEN"
    r"|LOOP_SERVER|LOOP_CREDENTIAL_FILE|TEMPORAL_API_KEY"
    r"|SSH_AUTH_SOCK|SSH_AGENT_PID|SSH_ASKPASS|GIT_ASKPASS|VSCODE_GIT_\w+"
)
_SEARCHED = re.compile(r"\w*PATH|VIRTUAL_ENV|CONDA_PREFIX|(JAVA|CARGO|RUSTUP)_HOME|GOROOT")
NO_PUSH = "loop-does-not-let-agents-push::"


def outside_agents() -> dict[str, str]:
    """Our environment, as it would be had no agent or git hook started us."""
    env = {
        name: value
        for name, value in without_repo_variables(os.environ).items()
        if name not in AGENT_MARKERS and not _OUTER_AGENT.fullmatch(name)
    }
    if "PATH" in env:
        env["PATH"] = home_paths.with_lasting_entries(env["PATH"])
    return env


def keep_search_paths(folder: Path) -> None:
    """Keep where programs are found. Of other variables, which may be secret, only the names."""
    kept = {
        k: escape_invalid_utf8(v) if _SEARCHED.fullmatch(k) else None
        for k, v in outside_agents().items()
    }
    data = msgspec.json.encode({escape_invalid_utf8(name): value for name, value in kept.items()})
    (folder / "environment.json").write_bytes(data)


def kept_at(folder: Path) -> float:
    """Return when the search paths in that folder were kept, or 0 if it has none."""
    file = folder / "environment.json"
    return file.stat().st_mtime if file.exists() else 0


def recalled(folder: Path) -> dict[str, str]:
    """Our environment, without what the run never had, and with its own search paths."""
    ours = outside_agents()
    try:
        data = (folder / "environment.json").read_bytes()
        kept = msgspec.json.decode(data, type=dict[str, str | None])
    except (OSError, msgspec.DecodeError):
        return ours
    env = {k: v for k, v in ours.items() if k in kept or k in ("LOOP_HOME", "XDG_STATE_HOME")}
    return env | {name: value for name, value in kept.items() if value is not None}


def for_children(repo: Repo, folder: Path, pass_env: Sequence[str] = ()) -> dict[str, str]:
    """Return the environment of agents, checks and set-up.

    With no way to a forge, but for the variables in `pass_env`. Packages still install.
    """
    env = {k: v for k, v in outside_agents().items() if not _CREDENTIALS.fullmatch(k)}
    env["GIT_TERMINAL_PROMPT"] = "0"
    # The forge CLIs keep tokens in their config folders.
    env["GH_CONFIG_DIR"] = env["GLAB_CONFIG_DIR"] = str(folder / "no-forge")
    settings = [("credential.helper", ""), *_push_blocks(repo)]
    env["GIT_CONFIG_PARAMETERS"] = " ".join(f"{_quoted(k)}={_quoted(v)}" for k, v in settings)
    return env | {name: os.environ[name] for name in pass_env if name in os.environ}


def _push_blocks(repo: Repo) -> Iterator[tuple[str, str]]:
    """Only the project's remotes: its tests may well push to repositories of their own."""
    for key, url in repo.settings(r"^remote\..*\.(url|pushurl)$"):
        remote, _, kind = key.rpartition(".")
        # By name too, as the user's own pushInsteadOf would win a tie with ours.
        yield f"{remote}.pushurl", f"{NO_PUSH}remote"
        spellings = [url, str((repo.root / url).resolve())] if url.startswith(".") else [url]
        # Git does not apply pushInsteadOf to an explicit pushurl.
        rule = "insteadOf" if kind == "pushurl" else "pushInsteadOf"
        yield from ((f"url.{NO_PUSH}.{rule}", spelling) for spelling in spellings if spelling)


def _quoted(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"
