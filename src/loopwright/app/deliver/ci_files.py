"""Find CI's own files in a commit."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

import yaml

from loopwright.git.repo import Repo

_USUAL = re.compile(
    r"\.(github|gitea|forgejo)(/(workflows|actions|scripts)(/.*)?)?"
    r"|\.gitlab/(ci/.*|[^/]*\.ya?ml)|(.*/)?[^/]*\.gitlab-ci\.ya?ml|(.*/)?Jenkinsfile[^/]*"
    r"|\.(ci|circleci|buildkite|woodpecker|semaphore|tekton|teamcity|azure-pipelines)/.*"
    r"|\.?(travis|drone|cirrus|appveyor|woodpecker|cloudbuild|buildspec|bitrise|codemagic"
    r"|bitbucket-pipelines|azure-pipelines[^/]*)\.ya?ml",
    re.IGNORECASE,
)


def ci_files(repo: Repo, commit: str, chosen: str = "") -> set[str]:
    """Return those of a commit, with all that they include. `chosen` is the forge's setting."""
    paths = repo.paths(commit)
    found = {path for path in paths if _USUAL.fullmatch(path) or path == chosen}
    unread = list(found)
    while unread:
        for pattern in _named_in(repo, commit, unread.pop()):
            named = {path for path in paths if _matches(path, pattern)} - found
            found |= named
            unread += named
    return found


def _matches(path: str, pattern: str) -> bool:
    if path == pattern or path.startswith(f"{pattern}/"):
        return True
    # A variable in a path may stand for anything.
    wild = re.sub(r"\$\[\[.*?\]\]|\$\{\w+\}|\$\w+|\*\*/?", "*", pattern)
    return "*" in wild and fnmatchcase(path, wild)


def _named_in(repo: Repo, commit: str, path: str) -> Iterator[str]:
    """Yield the paths, folders and patterns of the repository that a file of CI takes in."""
    content = repo.read(commit, path) or b""
    if repo.git("ls-tree", commit, "--", path).startswith("120000"):  # a symbolic link
        target = content.decode(errors="replace")
        yield posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    elif path.lower().endswith((".yml", ".yaml")):
        for name in _references(content):
            # An action at the root would make every file CI's.
            yield "action.y*ml" if name in ("./", ".") else posixpath.normpath(name.lstrip("/"))


def _references(content: bytes) -> Iterator[str]:
    try:
        # This loader takes any tag, such as GitLab's `!reference`.
        unseen: list[object] = list(yaml.load_all(content, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):  # CI cannot read it either
        return
    seen = set()
    while unseen:
        node = unseen.pop()
        if id(node) in seen:  # an anchor may be used many times
            continue
        seen.add(id(node))
        if isinstance(node, list):
            unseen += node
        elif isinstance(node, dict):
            unseen += node.values()
            included = node.get("include")
            names = included if isinstance(included, list) else [included]
            yield from (name for name in (*names, node.get("local")) if isinstance(name, str))
            if isinstance(action := node.get("uses"), str) and action.startswith("./"):
                yield action
