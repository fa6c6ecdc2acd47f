"""Find a branch or table that is keyed on a test's input and gives its expected value."""

import re
from collections.abc import Callable, Iterator

from loopwright.guard.special_cases.answers import Answer, Group, has_a_sample
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.matching import Match, match
from loopwright.guard.special_cases.policy import Evidence, Verdict, judge
from loopwright.guard.special_cases.shapes import Shape, is_trivial
from loopwright.guard.special_cases.suite import Search, Suite, plain
from loopwright.guard.special_cases.suspect import Suspect
from loopwright.guard.special_cases.values import Value


def keyed_answers(
    groups: list[Group], is_new: Callable[[Group, Answer], bool], suite: Suite
) -> Iterator[Suspect]:
    """Judge the new answers of one file's tables and functions."""
    telling = {group: [a for a in group.answers if _is_telling(a)] for group in groups}
    searches = {_search(answer, group) for group in groups for answer in telling[group]}
    if not searches:
        return
    cases = _Cases(list(suite.cases(groups[0].function.file, searches)))
    for group, answers in telling.items():
        matches = {a: found for a in answers if (found := cases.best_match(a, group))}
        verdicts = {
            answer: judge(Evidence(answer, group, matches))
            for answer in matches
            if is_new(group, answer)
        }
        worst = max(verdicts.values(), default=Verdict.HONEST)
        if worst > Verdict.HONEST:
            shown = [answer for answer in verdicts if verdicts[answer] > Verdict.HONEST]
            yield _suspect(group, {answer: matches[answer] for answer in shown}, worst)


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


def _is_telling(answer: Answer) -> bool:
    """Whether the answer is worth reading tests for."""
    if answer.result is None:
        return has_a_sample(answer.keys)
    return answer.shape is not Shape.EDGE


def _search(answer: Answer, group: Group) -> Search:
    values = [key.value for key in answer.keys if key.aspect in ("value", "fragment")]
    needles = [_needle(value) for value in values if not _may_be_run_together(value)]
    # A test may look at just one field of a result.
    if answer.result and not answer.result.items and not is_trivial(answer.result):
        needles.append(_needle(answer.result))
    is_common = not any(needles) or answer.shape is Shape.WORD
    return Search(tuple(filter(None, needles)), group.entry_points if is_common else frozenset())


def _may_be_run_together(key: Value) -> bool:
    return key.is_string and (key.text or "").isdigit()


def _needle(value: Value) -> str:
    """Return a piece of the value that is spelled alike in every language."""
    pieces = re.findall(r"[a-z]+|\d+", " ".join(value.tokens))
    pieces = [piece for piece in pieces if piece not in ("none", "true", "false")]
    return max(pieces, key=len, default="")[:12]


def _suspect(group: Group, matches: dict[Answer, Match], verdict: Verdict) -> Suspect:
    cases = [found.case for found in matches.values()]
    test = cases[0].test or cases[0].path
    deed = f"singles out the input of {test}"
    if next(iter(matches.values())).expected:
        deed += ", and gives the value that it expects"
    lines = [line for answer in matches for line in answer.lines]
    return Suspect(group.function.file, group.name, lines, deed, verdict is Verdict.SURE, cases)
