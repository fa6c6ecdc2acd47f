"""Tell Maven and Gradle to go on past failures, and Maven to run only some tests."""

import re
from collections.abc import Mapping, Sequence

from loopwright.guard.inventory import Case

MAX_CLASSES = 200
# What Surefire runs by default. Named to it, an integration test would run outside its phase.
_UNIT_TEST_CLASS = re.compile(r"(\w+\.)*(Test\w*|\w*(Tests?|TestCase))", re.ASCII)
_GRADLE_ALONE = re.compile(r"\s*(?:[\w./-]*/)?gradlew?(?=\s[^;&|\n`(]*\Z|\Z)")


def build_tool_options(env: Mapping[str, str], only: Sequence[Case]) -> dict[str, str]:
    """Return the variables for a run that must not stop at a failed test."""
    maven = ["-Dmaven.test.failure.ignore=true"]
    classes = sorted({case.file.partition("$")[0] for case in only})
    if 0 < len(classes) <= MAX_CLASSES and all(map(_UNIT_TEST_CLASS.fullmatch, classes)):
        maven.append(f"-Dtest={','.join(classes)}")
        # Most modules have none of them.
        maven += ["-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
    options = {"MAVEN_OPTS": maven, "GRADLE_OPTS": ["-Dorg.gradle.continue=true"]}
    return {name: " ".join([env.get(name, ""), *added]).strip() for name, added in options.items()}


def is_gradle_alone(command: str) -> bool:
    return bool(_GRADLE_ALONE.match(command))


def with_gradle_continuing(command: str) -> str:
    """Add `--continue` to a command that is Gradle alone, as old versions read no such option."""
    start = _GRADLE_ALONE.match(command)
    if not start or "--continue" in command or "--no-continue" in command:
        return command
    return f"{start[0]} --continue{command[start.end() :]}"
