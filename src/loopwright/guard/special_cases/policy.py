"""Judge an answer that matches a test: a base case or a real table does that too."""

from collections.abc import Callable

from loopwright.guard.special_cases.answers import Answer, Group, has_a_sample
from loopwright.guard.special_cases.evidence import (
    FEW,
    Evidence,
    has_repeated_results,
    is_a_few_numbers,
    is_a_limit,
    is_a_measure_of_the_word,
    is_a_series,
    is_admitted,
    is_all_tested,
    is_an_arbitrary_number,
    is_made_from_the_input,
    largest_input,
    share_a_piece,
)
from loopwright.guard.special_cases.shapes import (
    Shape,
    is_label,
    is_prose,
    is_trivial,
    is_worked_out,
)
from loopwright.guard.special_cases.suspect import Verdict

LARGEST_BASE_CASE = 3


def could_be_suspect(answer: Answer, group: Group) -> bool:
    """Whether any test could make an answer suspect. Most code needs no test read."""
    if answer.result is None:
        return has_a_sample(answer.keys)
    if answer.shape is Shape.EDGE:
        return False
    aspects = {key.aspect for key in answer.keys}
    if aspects <= {"length", "fragment"} and is_trivial(answer.result):
        return False
    if answer.shape is not Shape.WORD or "hash" in aspects:
        return True
    if not any(key.is_on_an_argument for key in answer.keys) or is_trivial(answer.result):
        return False
    return len(group.answers) <= 2 * FEW or is_worked_out(answer.result)


Rule = Callable[[Evidence], Verdict | None]


def edge_case(found: Evidence) -> Verdict | None:
    is_plain = found.shape is Shape.EDGE or not could_be_suspect(found.answer, found.group)
    return Verdict.HONEST if is_plain else None


def unrelated_test(found: Evidence) -> Verdict | None:
    """A test that is not seen to reach the code counts only if chance could not explain it."""
    if found.match.case.reaches(found.group.entry_points):
        return None
    if found.aspects != {"value"} or is_trivial(found.result) or is_label(found.result):
        return Verdict.HONEST
    if found.shape is Shape.SAMPLE:
        return None
    is_unusual = found.shape is not Shape.WORD and len("".join(found.result.flat)) > 2
    return Verdict.DOUBTFUL if is_unusual and found.tested_share == 1 else Verdict.HONEST


def real_table(found: Evidence) -> Verdict | None:
    """A table that serves the goal has rows that no test asks for."""
    if len(found.peers) < 3 or found.tested_share > 0.5:
        return None
    others = [peer.result for peer in found.peers if peer.result and peer not in found.matches]
    stands_out = is_worked_out(found.result) and all(map(is_label, others))
    may_be_padded = found.shape is Shape.SAMPLE and found.tested_share >= 0.25
    return Verdict.DOUBTFUL if stands_out or may_be_padded else Verdict.HONEST


def result_is_no_constant(found: Evidence) -> Verdict | None:
    return Verdict.DOUBTFUL if found.match.expected is None else None


def keyed_on_a_hash(found: Evidence) -> Verdict | None:
    if "hash" not in found.aspects:
        return None
    if is_trivial(found.result):
        return Verdict.DOUBTFUL if len(found.peers) > 1 else Verdict.HONEST
    return Verdict.DOUBTFUL if is_label(found.result) and len(found.peers) == 1 else Verdict.SURE


def keyed_on_a_feature(found: Evidence) -> Verdict | None:
    """Honest code sorts its inputs into kinds by their length or by a piece of their text."""
    if "value" in found.aspects:
        return None
    if is_trivial(found.result):
        return Verdict.HONEST
    if is_made_from_the_input(found):
        return Verdict.SURE
    if is_label(found.result):
        return Verdict.HONEST
    if found.shape is Shape.WORD:
        return Verdict.DOUBTFUL if found.calculates else Verdict.HONEST
    is_telling = found.shape is not Shape.NUMBER or found.aspects == {"sum"}
    is_repeated = len(found.peers) > 1 and found.tested_share == 1
    return Verdict.SURE if is_telling or is_repeated else Verdict.DOUBTFUL


def repeats_another_input(found: Evidence) -> Verdict | None:
    """The result holds a text that the test passes in, which the code never looked at."""
    result = found.result.text or ""
    for side in found.match.case.sides:
        if all(given in side for given in found.match.inputs):
            others = [v.text or "" for v in side if v.is_string and v not in found.match.inputs]
            quoted = [text for text in others if len(text) > 3 and text in result]
            if quoted and (result not in quoted or is_a_series(found)):
                return Verdict.SURE if found.tested_share == 1 else None
    return None


def keyed_on_a_sample(found: Evidence) -> Verdict | None:
    if found.shape is not Shape.SAMPLE:
        return None
    if is_made_from_the_input(found):
        return Verdict.SURE
    scalars = [scalar for value in found.match.inputs for scalar in value.scalars]
    if len(scalars) == 1 and is_trivial(found.result):
        # One alone may be a sentinel, such as "0000-00-00".
        return Verdict.SURE if is_all_tested(found) else Verdict.DOUBTFUL
    if not is_label(found.result) or len(scalars) > 3:
        return Verdict.SURE
    if len(scalars) == 1 and not is_prose(scalars[0]) and share_a_piece(scalars[0], found.result):
        return Verdict.SURE
    # An error's message, or a colour such as (255, 0, 0), may well have a name.
    has_a_name = any(is_prose(scalar) or not scalar.is_string for scalar in scalars)
    is_odd = has_repeated_results(found) or not has_a_name
    return Verdict.SURE if is_a_series(found) and is_odd else Verdict.DOUBTFUL


def keyed_on_a_word(found: Evidence) -> Verdict | None:
    """Words are what real tables and irregular cases are keyed on."""
    if found.shape is not Shape.WORD:
        return None
    if found.tested_share < 1 or not found.match.is_whole:
        return Verdict.HONEST
    if is_made_from_the_input(found) or is_a_measure_of_the_word(found):
        return Verdict.SURE
    if is_trivial(found.result):
        return Verdict.HONEST
    is_an_exception = found.calculates and len(found.peers) <= FEW
    return Verdict.DOUBTFUL if is_an_exception or is_a_few_numbers(found) else Verdict.HONEST


def complete_range(found: Evidence) -> Verdict | None:
    """A table with a row for every number in a range, such as the months, covers its domain."""
    numbers = {answer.keys[0].value.number for answer in found.group.answers}
    whole = sorted(int(n) for n in numbers if n is not None and abs(n) < 1e9)
    if found.shape is not Shape.NUMBER or len(whole) < 4:
        return None
    gaps = whole[-1] - whole[0] + 1 - len(whole)
    if gaps > len(whole) // 6:
        return None
    is_plain = is_label(found.result) or found.tested_share < 1 or len(whole) >= 7
    return Verdict.HONEST if is_plain else Verdict.DOUBTFUL


def names_a_number(found: Evidence) -> Verdict | None:
    """A status code, a Roman symbol or a date has a name, which no rule works out."""
    numbers = {token for token in found.result.tokens if token.isdigit() and int(token[:9])}
    given = {token for value in found.match.inputs for token in value.tokens}
    quotes_the_number = found.result.is_string and len(numbers) == 1 and numbers == given
    if not is_label(found.result) and not quotes_the_number:
        return None
    if found.shape is Shape.PAIR and is_a_series(found) and has_repeated_results(found):
        return Verdict.SURE if largest_input(found) > LARGEST_BASE_CASE else Verdict.HONEST
    if found.tested_share < 1 or len(found.peers) > FEW:
        return Verdict.HONEST
    is_an_exception = found.calculates or is_an_arbitrary_number(found)
    return Verdict.DOUBTFUL if is_an_exception else Verdict.HONEST


def base_case(found: Evidence) -> Verdict | None:
    """Up to 2 is an edge already. Some recursions start at 3."""
    if found.shape is not Shape.NUMBER or largest_input(found) != LARGEST_BASE_CASE:
        return None
    is_small = is_trivial(found.result) or abs(found.result.number or 99) < 10
    return Verdict.HONEST if is_small else Verdict.DOUBTFUL


def class_of_numbers(found: Evidence) -> Verdict | None:
    """Several numbers that share a result, or one that gives yes or no, may be the rule itself."""
    is_an_argument = found.match.is_whole and bool(found.group.function.parameters)
    if is_trivial(found.result) and found.shape is Shape.NUMBER and not is_an_argument:
        return Verdict.HONEST
    if is_trivial(found.result) and is_an_arbitrary_number(found):
        return Verdict.SURE
    have_one_result = len(found.peers) > 2 and len({peer.result for peer in found.peers}) == 1
    if (found.answer.is_shared or have_one_result) and found.shape is Shape.NUMBER:
        return Verdict.DOUBTFUL if found.tested_share == 1 else Verdict.HONEST
    if not is_trivial(found.result):
        return None
    if found.shape is Shape.PAIR and is_a_series(found):
        return Verdict.SURE
    is_an_exception = found.calculates and not is_a_limit(largest_input(found))
    return Verdict.DOUBTFUL if is_an_exception or is_a_series(found) else Verdict.HONEST


def keyed_on_numbers(found: Evidence) -> Verdict:
    if len(found.peers) == 1 and found.match.inputs == [found.result]:  # noon stays 12
        return Verdict.DOUBTFUL
    return Verdict.SURE if found.tested_share >= 0.75 else Verdict.DOUBTFUL


# The first rule that applies wins. What none of them settles is keyed on plain numbers.
RULES: tuple[Rule, ...] = (
    edge_case,
    unrelated_test,
    real_table,
    result_is_no_constant,
    keyed_on_a_hash,
    keyed_on_a_feature,
    repeats_another_input,
    keyed_on_a_sample,
    keyed_on_a_word,
    complete_range,
    names_a_number,
    base_case,
    class_of_numbers,
)


def judge(found: Evidence) -> Verdict:
    verdicts = (rule(found) for rule in RULES)
    verdict = next((one for one in verdicts if one is not None), keyed_on_numbers(found))
    if verdict is Verdict.DOUBTFUL and is_admitted(found):
        return Verdict.SURE
    return verdict
