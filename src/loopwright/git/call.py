"""Call git so that the user's hooks, settings and environment cannot change what it does."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from loopwright.errors import Unready
from loopwright.formats.text import indent, last_lines
from loopwright.process.call import Reply, call

# Any other GIT_ variable may point git at another repository, as those of a hook do.
_HARMLESS = (
    "GIT_ASKPASS",
    "GIT_AUTHOR_",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMITTER_",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_VALUE_",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
)
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    # Git syncs neither by default, and an event must not name a commit that a power cut can take.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.quotePath=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_QUIET = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def without_repo_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in env.items() if not k.startswith("GIT_") or k.startswith(_HARMLESS)}


class Git:
    """Git in one folder, with fixed variables and settings."""

    def __init__(self, cwd: Path, *settings: str, **variables: str | Path) -> None:
        self._cwd = cwd
        self._options = [word for setting in _SETTINGS + settings for word in ("-c", setting)]
        self._options.append("--literal-pathspecs")
        self._variables = _QUIET | {name: str(value) for name, value in variables.items()}

    def reply(self, *args: str, stdin: bytes = b"") -> Reply:
        argv = ["git", "--no-pager", *self._options, *args]
        env = without_repo_variables(os.environ) | self._variables
        return call(argv, self._cwd, env, stdin=stdin)

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        reply = self.reply(*args, stdin=stdin)
        if reply.code:
            raise self.failure(args[0], reply)
        return reply.out

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """The answer, or None where git says no."""
        reply = self.reply(*args)
        return None if reply.code else os.fsdecode(reply.out).removesuffix("\n")

    def fields(self, command: str, *args: str) -> list[str]:
        return split(self.raw(command, "-z", *args))

    def failure(self, command: str, reply: Reply) -> Unready:
        said = indent(last_lines(reply.err.decode(errors="replace"), 8))
        return Unready(
            f"`git {command}` failed in {self._cwd}:\n{said}",
            "Mend that and try again. `loop doctor` looks for the usual causes.",
        )


def split(output: bytes) -> list[str]:
    return [os.fsdecode(field) for field in output.split(b"\0")[:-1]]


def join(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
