"""Poetry, Pipenv and PDM, which install into a virtualenv that sees no other packages."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopwright.process.call import call
from loopwright.project.python import is_venv

# By a file that its projects have, how to ask a manager for their virtualenv. PDM's is `.venv`.
_QUESTIONS = {
    "poetry.lock": ("poetry", "--no-plugins", "env", "info", "--path"),
    "Pipfile": ("pipenv", "--venv"),
}
# In a Makefile it may be `$(POETRY) install`.
_INSTALLS = re.compile(
    r"\b(poetry|pipenv|pdm)\W? ((?!run )[^;&|\s]+ +){0,3}(install|sync)\b", re.IGNORECASE
)


def installs_by_a_manager(script: str) -> bool:
    return bool(_INSTALLS.search(script))


def has_active_environment(env: Mapping[str, str]) -> bool:
    """Whether a manager would adopt an environment, and not use one of its own."""
    return bool(env.get("VIRTUAL_ENV")) or env.get("CONDA_DEFAULT_ENV", "base") != "base"


def ask_for_venv(env: Mapping[str, str], folder: Path) -> Path | None:
    """Return the virtualenv that a manager keeps for a folder, which may lie anywhere."""
    for file, question in _QUESTIONS.items():
        if os.path.isfile(folder / file) and shutil.which(question[0], path=env.get("PATH")):
            reply = call(question, folder, env, timeout=60)
            venv = Path(os.fsdecode(reply.out).strip())
            if not reply.code and is_venv(venv):
                return venv
    return None
