"""What a project's CI runs on a change."""

import re

from loopwright.project.files import ProjectFiles

PIPELINES = (".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml")
_FOR_A_RELEASE = re.compile(r"release|publish|deploy")
_CHECK_WORDS = {"check", "checks", "lint", "typecheck", "types", "tsc", "verify", "validate"}
# These speak of the network, of git's state or of a release, and not of the code.
_OTHER_WORDS = {
    *("audit", "commit", "commits", "deps", "e2e", "fix", "generate", "build", "link", "links"),
    *("outdated", "pr", "publish", "release", "staged", "update", "updates", "version", "watch"),
}


def workflows(files: ProjectFiles) -> list[str]:
    return [f".github/workflows/{name}" for name in files.names_in(".github/workflows")[:30]]


def text_of_ci(files: ProjectFiles) -> str:
    """Return the pipelines that judge a change, without their comments."""
    names = [name for name in workflows(files) if not _FOR_A_RELEASE.search(name)]
    texts = (text for text in map(files.hint, [*names, *PIPELINES]) if not _is_on_a_timer(text))
    return re.sub(r"(?m)(^|[ \t])#.*", "", "\n".join(texts))


def _is_on_a_timer(workflow: str) -> bool:
    return "schedule:" in workflow and not re.search(r"\b(pull_request|push)\b", workflow)


def names_a_check(name: str) -> bool:
    """Return whether a script's or a target's name is that of a check."""
    words = set(re.split(r"[:_.-]", name.lower()))
    return name == "ci" or (bool(words & _CHECK_WORDS) and not words & _OTHER_WORDS)
