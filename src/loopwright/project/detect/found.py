"""A detected command, and what makes one unfit to be run unattended."""

import re
from typing import Literal, NamedTuple

Kind = Literal["tests", "lint", "types", "setup", "dev"]

_WATCHES = (
    r"--watch(all)?\b(?![= ]false)"
    r"|(?<![\w-])(watch|nodemon|watchexec|ptw|pytest-watch|entr)\b(?![=/.-])"
    r"|--continuous|--looponfail|\b(tsc|mocha|vitest|ava)\b[^&;|\n]* -w\b|--ui\b"
    r"|\b(cypress|playwright) open|\bkarma start(?![^&;|\n]*--single-run)"
)
_DEPLOYS = (
    r"(?<![\w/.-])(deploy|publish|semantic-release|goreleaser|twine|vercel|netlify|gh-pages|kubectl"
    r"|coveralls|codecov|rsync|scp)\b(?![/.])"
    r"|\b(git|docker) (push|commit)|terraform apply|s3 (sync|cp)"
)
_REWRITES = (
    r"--(fix|write|apply|in-place|auto-?correct|update-?snapshots?|snapshot-update)\b(?![= ]false)"
    r"|\b(jest|vitest|ava)\b[^&;|\n]* (-u|--update)\b"
    r"|\b(prettier|gofmt|goimports|gofumpt|shfmt)\b[^&;|\n]* -\w*w\b"
    r"|\b(autopep8|clang-format|yapf|autoflake|perl)\b[^&;|\n]* -\w*i\b|\brubocop[^&;|\n]* -a\b"
    r"|vue-cli-service lint(?![^&;|\n]*--no-fix)|terraform fmt(?![^&;|\n]*-check)"
    r"|\bsed -i|\bgo (fmt|generate|mod tidy)|pre-commit run|spotless:?apply|\bcargo fix"
    r"|(?<![\w/.-])(black|isort|ruff format|cargo( \+\S+)? fmt|dprint fmt)\b"
    r"(?![^&;|\n]*(--check|--diff| -c\b))"
)


class Found(NamedTuple):
    kind: Kind
    command: str
    source: str
    # For a set-up: the checkout has its result already, which a worktree gets a copy of.
    done: bool = False
    # False if it watches, deploys or rewrites files. Then it is never picked.
    safe: bool = True
    # The commands that it comes down to, where it is a script or a target.
    steps: frozenset[str] = frozenset()
    # Its program, if the lock file lacks that, so that the detected set-up will not install it.
    unlocked_program: str = ""


def is_safe(script: str, *, as_server: bool = False) -> bool:
    """Return whether a script may be run unattended.

    It neither deploys nor rewrites the project's files. Unless it is a server, it also ends.
    """
    idle = r"""(?m)^\s*#.*|\b(pip3?|uv pip) install[^&;|\n]*|\becho ("[^"$`]*"|'[^']*')"""
    dangers = (_DEPLOYS, _REWRITES, *([_WATCHES] if not as_server else []))
    return not re.search("|".join(dangers), re.sub(idle, "", script), re.IGNORECASE)
