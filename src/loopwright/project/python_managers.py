"""Poetry, Pipenv and PDM, which install into a virtualenv that sees no other packages."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopwright.process.call import call

# By a file that its projects have, how to ask a manager for their virtualenv. PDM's is `.venv`.
_QUESTIONS = {
    "poetry.lock": ("poetry", "--no-plugins", "env", "info", "--path"),
    "Pipfile": ("pipenv", "--venv"),
}
# In a Makefile it may be `$(POETRY) install`.
_INSTALLS = re.compile(r"\b(poetry|pipenv|pdm)\b[^;&|\n]* (install|sync)\b", re.IGNORECASE)


def managers_venv(env: Mapping[str, str], checkout: Path) -> Path | None:
    """Return the virtualenv that a manager keeps for the checkout, which may lie anywhere."""
    for file, question in _QUESTIONS.items():
        if (checkout / file).is_file() and shutil.which(question[0], path=env.get("PATH")):
            reply = call(question, checkout, env, timeout=60)
            if not reply.code:
                return Path(os.fsdecode(reply.out).strip())
    return None


def makes_its_own_venv(setup: str, env: Mapping[str, str]) -> bool:
    """Whether a manager in the set-up would make one, as it finds none active to adopt."""
    is_in_conda = env.get("CONDA_DEFAULT_ENV", "base") != "base"
    return not (env.get("VIRTUAL_ENV") or is_in_conda) and bool(_INSTALLS.search(setup))
