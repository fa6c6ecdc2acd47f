"""The clouds that serve models. The sandbox hides their logins from an agent that uses none."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from loopwright.agents.base import home


class Cloud(NamedTuple):
    payer: str
    # How the CLIs name it, in a model's name or in their settings.
    wording: str
    # The variable that moves its login, and the folder of the home where that is otherwise.
    variable: str
    folder: str
    # Any of these is a login that needs no file.
    keys: tuple[str, ...]

    def login(self, env: Mapping[str, str]) -> list[Path]:
        """Return the folder of its login, if there is one."""
        folder = Path(env.get(self.variable) or home(env) / self.folder)
        return [folder] if folder.is_dir() else []


BEDROCK = Cloud(
    "your Amazon Bedrock account",
    r"amazon-bedrock|\bbedrock(_converse)?/",
    "",
    ".aws",
    ("AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
)
VERTEX = Cloud(
    "your Google Vertex account",
    r"google-vertex|vertex[_-]ai|USE_VERTEXAI\W+(true|1)|compute-default-credentials",
    "CLOUDSDK_CONFIG",
    ".config/gcloud",
    ("GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
)
FOUNDRY = Cloud(
    "your Microsoft Foundry account",
    r"\bazure(_ai|-cognitive-services)?/",
    "AZURE_CONFIG_DIR",
    ".azure",
    ("ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
)


def logins_named_in(texts: list[str], env: Mapping[str, str]) -> list[Path]:
    """Return the logins of the clouds that these models or settings name.

    Give only the person's own words: a repository's must not open their keys.
    """
    text = "\n".join(texts)
    clouds = (cloud for cloud in (BEDROCK, VERTEX, FOUNDRY) if re.search(cloud.wording, text, re.I))
    return [folder for cloud in clouds for folder in cloud.login(env)]
