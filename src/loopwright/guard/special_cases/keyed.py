"""Find a branch or table that is keyed on a test's input and gives its expected value."""

import re
from collections.abc import Callable, Iterator

from loopwright.guard.special_cases.answers import Answer, Group, has_a_sample
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.evidence import Evidence
from loopwright.guard.special_cases.keys import Key
from loopwright.guard.special_cases.matching import Match, match
from loopwright.guard.special_cases.policy import could_be_suspect, judge
from loopwright.guard.special_cases.shapes import Shape, is_trivial, is_worked_out
from loopwright.guard.special_cases.suite import Search, Suite, plain
from loopwright.guard.special_cases.suspect import Suspect, Verdict
from loopwright.guard.special_cases.values import Value


def keyed_answers(
    groups: list[Group], is_new: Callable[[Group, Answer], bool], suite: Suite
) -> Iterator[Suspect]:
    """Judge the new answers of tables and functions. The tests of each language are read once."""
    by_language: dict[str, list[Group]] = {}
    for group in groups:
        if any(could_be_suspect(answer, group) for answer in group.answers):
            by_language.setdefault(group.function.file.language, []).append(group)
    for language, alike in by_language.items():
        searches = {_search(answer, group) for group in alike for answer in _telling(group)}
        cases = _Cases(list(suite.cases(language, searches)))
        for group in alike:
            yield from _judged(group, cases, is_new)


def _judged(
    group: Group, cases: "_Cases", is_new: Callable[[Group, Answer], bool]
) -> Iterator[Suspect]:
    matches = {}
    for answer in _telling(group):
        if found := cases.best_match(answer, group):
            matches[answer] = found
    verdicts = {}
    for answer in matches:
        verdict = judge(Evidence(answer, group, matches))
        if verdict > Verdict.HONEST and is_new(group, answer):
            verdicts[answer] = verdict
    if verdicts:
        yield _suspect(group, {a: matches[a] for a in verdicts}, max(verdicts.values()))


class _Cases:
    def __init__(self, cases: list[Case]) -> None:
        self._texts = {case: plain(" ".join(_texts_in(case))) for case in cases}

    def best_match(self, answer: Answer, group: Group) -> Match | None:
        """Return the first case that the answer matches, preferring a test that calls it."""
        needles = _search(answer, group).all_of
        fallback = None
        for case, text in self._texts.items():
            if all(needle in text for needle in needles) and (found := match(answer, case)):
                if case.reaches(group.entry_points):
                    return found
                fallback = fallback or found
        return fallback


def _texts_in(case: Case) -> Iterator[str]:
    for side in case.sides:
        for value in side:
            yield from value.flat


def _telling(group: Group) -> list[Answer]:
    return [
        answer
        for answer in group.answers
        if answer.shape is not Shape.EDGE and (answer.result or has_a_sample(answer.keys))
    ]


def _search(answer: Answer, group: Group) -> Search:
    values = [key.value for key in answer.keys if _is_spelled_out(key)]
    # A test may look at just one field of a result.
    if answer.result and not answer.result.items and not is_trivial(answer.result):
        values.append(answer.result)
    needles = tuple(needle for value in values for needle in _needles(value))
    # Only a rare input with a rare result counts in a test that does not name the function.
    is_rare = answer.shape is not Shape.WORD and sum(map(len, needles)) >= 5
    if is_rare and answer.result and is_worked_out(answer.result):
        return Search(needles)
    return Search(needles, group.entry_points)


def _is_spelled_out(key: Key) -> bool:
    """Whether the test's text holds the key. One such as "1226" may be made of 12, 2 and 6."""
    may_be_joined = key.value.is_string and (key.value.text or "").isdigit()
    return key.aspect in ("value", "fragment") and not may_be_joined


def _needles(value: Value) -> list[str]:
    """Return the longest pieces of a value that are spelled alike in every language."""
    pieces = set(re.findall(r"[a-z]+|[0-9]+", " ".join(value.tokens))) - {"none", "true", "false"}
    return sorted(pieces, key=lambda piece: (-len(piece), piece))[:3]


def _suspect(group: Group, matches: dict[Answer, Match], verdict: Verdict) -> Suspect:
    cases = [found.case for found in matches.values()]
    test = cases[0].test or cases[0].path
    deed = f"singles out the input of {test}"
    if next(iter(matches.values())).expected:
        deed += ", and gives the value that it expects"
    lines = [line for answer in matches for line in answer.lines]
    return Suspect(group.function.file, group.name, lines, deed, verdict is Verdict.SURE, cases)
