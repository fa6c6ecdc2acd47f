"""A digest of what a check meets beside the commit's own files."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping

from loopwright import __version__
from loopwright.core.settings import CheckSettings
from loopwright.formats import shell
from loopwright.git.disk import names_in, stamp
from loopwright.project.python import site_packages
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.setup_record import Stamp

# These differ between two runs, or two terminals.
_PASSING = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|(TMUX|SSH|VSCODE|KITTY|WEZTERM|STARSHIP|GNOME_TERMINAL)\w*|\w+_SESSION(_ID)?"
    r"|LOOP_(RUN|MARK)|(GH|GLAB)_CONFIG_DIR"
)
# Any other file that a command names may be one that it writes.
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".mk")
_INTERPRETERS = "python; python3; node"


def environment_digest(workspace_config: WorkspaceConfig) -> str:
    """Cover the settings, the variables, and what is installed or copied."""
    settings = workspace_config.settings
    env = workspace_config.env
    facts = (
        __version__,
        workspace_config.setup,
        workspace_config.confinement,
        [getattr(settings, field) for field in CheckSettings.__struct_fields__],
        sorted(pair for pair in env.items() if not _PASSING.fullmatch(pair[0])),
        named_by(f"{_INTERPRETERS}; {workspace_config.setup}", env),
        sorted(_python_packages(workspace_config)),
        sorted(workspace_config.carried.stamps().items()),
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def named_by(command: str, env: Mapping[str, str]) -> list[object]:
    """Return a stamp for each program or script in the command, and the run's name if used."""
    found: list[object] = [env.get("LOOP_RUN")] if "LOOP_RUN" in command else []
    for word in sorted(set(shell.all_words(command))):
        is_of_the_tree = "/" in word and not os.path.isabs(word)
        if not is_of_the_tree and (program := shutil.which(word, path=env.get("PATH"))):
            found.append((program, stamp(os.path.realpath(program))))
        elif word.endswith(_SCRIPTS) and os.path.isabs(path := os.path.expanduser(word)):
            found.append((path, stamp(os.path.realpath(path))))
    return found


def _python_packages(workspace_config: WorkspaceConfig) -> Iterator[tuple[str, Stamp]]:
    for folder in site_packages(workspace_config.env):
        for name in names_in(folder):
            if name.endswith(("-info", ".pth", ".egg-link")):
                yield name, stamp(folder / name)
