"""What shows that the work did something, in words."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopwright.core.findings import GuardReport, Mutants, Proof
from loopwright.formats.text import count, join_truncated

NO_PROOF = (
    "Nothing shows that the goal was met: every check was green before the work, "
    "and no new test is red on the base's source."
)
_ONLY_ITS_OWN = ". Only tests that the work added, changed or mended count."
MUTANT_HEADINGS = ("Mutants", "Survived")


def proof_rows(proof: Proof) -> Iterator[tuple[str, str]]:
    """Yield rows of a heading and a text."""
    if proof.red_to_green:
        yield "Proof", f"went from red to green: {join_truncated(proof.red_to_green)}"
    elif not proof.missing_import:
        yield "Warning", NO_PROOF
    if proof.missing_import:
        tests = join_truncated(proof.missing_import)
        yield (
            "Notice",
            f"new, but red on the base's source only as it uses a new name: {tests}",
        )
    if proof.green_before:
        tests = join_truncated(proof.green_before)
        yield "Notice", f"new, but green on the base's source too: {tests}"
    yield from mutant_rows(proof.mutants)


def mutant_rows(mutants: Mutants | None) -> Iterator[tuple[str, str]]:
    if mutants:
        yield "Mutants", mutants_headline(mutants)
        for survivor in mutants.survived:
            yield "Survived", str(survivor)


def mutants_headline(mutants: Mutants) -> str:
    """Return the line above the survivors, which says that older tests were not asked."""
    return mutants_text(mutants) + (_ONLY_ITS_OWN if mutants.survived else "")


def mutants_text(mutants: Mutants) -> str:
    """Return how many breakages the tests noticed, and how many were left out."""
    tried = mutants.killed + len(mutants.survived)
    if not tried and not mutants.untried:
        return "no breakage of the changed lines could be built and tested"
    if not tried:
        why = "the tests took too long, or did not pass when run again"
        return f"{count(mutants.untried, 'breakage')} could not be tried: {why}"
    noticed = f"the tests noticed {mutants.killed} of {count(tried, 'breakage')}"
    if mutants.untried:
        return f"{noticed}; {mutants.untried:,} more went untried"
    return noticed


def without_contradictions(found: GuardReport, proofs: Sequence[Proof]) -> GuardReport:
    """A test that one piece made green is green before the next. Say only the first of a run."""
    if found.proof is None:
        return found
    red = {test for proof in proofs for test in (*proof.red_to_green, *proof.missing_import)}
    green = tuple(test for test in found.proof.green_before if test not in red)
    return replace(found, proof=replace(found.proof, green_before=green))
