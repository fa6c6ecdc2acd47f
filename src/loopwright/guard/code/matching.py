"""Account for each claim of the old tests with a claim of the new ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from loopwright.guard.code import inputs
from loopwright.guard.code.claims import Claim
from loopwright.guard.code.discovery import Guard, Unit
from loopwright.guard.code.excuses import bears_on
from loopwright.guard.code.implication import Comparer, Renamed, says
from loopwright.guard.code.node import Node
from loopwright.guard.code.variables import setting_of

# Past this many comparisons, what is still unmatched is reported instead of searched for.
MAX_COMPARISONS = 100_000


class Loss(NamedTuple):
    claim: Claim
    # The claim is still made, but this may keep it from counting.
    guard: Guard | None = None
    heir: Claim | None = None


class Matcher:
    def __init__(
        self,
        new: list[Claim],
        renamed: Renamed,
        moved: Collection[str] = (),
        *,
        tells_values_from_inputs: bool = False,
    ) -> None:
        """`moved` holds the words of new fixtures and helpers, to which inputs may have gone.

        Without `tells_values_from_inputs`, a variable's new expected value counts as a new input.
        """
        self._tells_values_from_inputs = tells_values_from_inputs
        self._moved = moved
        self._new = [claim for claim in new if not _is_trivial(claim.traced)]
        self._trivial = [claim for claim in new if _is_trivial(claim.traced)]
        self._renamed = renamed
        self.used: set[Claim] = set()
        self.heirs: dict[Unit, set[Unit]] = defaultdict(set)
        # Pairs that read alike, though the old one's inputs are no longer to be found.
        self.new_inputs: list[tuple[Claim, Claim]] = []
        self._blocked: dict[Claim, Loss] = {}
        self._comparisons = 0

    def match(self, old: Iterable[Claim]) -> list[Loss]:
        """Surest matches first, so that a doubtful one cannot take another claim's partner."""
        groups: dict[object, list[Claim]] = defaultdict(list)
        for claim in old:
            if claim.traced.kind != "lit" and all(
                g.why != "is never reached" for g in claim.guards
            ):
                guards = tuple(g.why + g.condition.key for g in claim.guards)
                groups[_identity_in_its_setting(claim), guards].append(claim)
        left = [group[0] for group in groups.values()]
        exact = (_identity_in_its_setting, identity)
        for key in (*exact, lambda c: (c.unit.title, c.traced.key), lambda c: c.traced.key):
            index = defaultdict(list)
            for claim in (*self._new, *self._trivial):
                index[key(claim)].append(claim)
            left = [c for c in left if not self._take(c, index[key(c)], traced=key in exact)]
        left = [claim for claim in left if not self._search(claim)]
        return [self._blocked.get(claim, Loss(claim)) for claim in left]

    def _take(
        self, old: Claim, candidates: Iterable[Claim], *, traced: bool, spend: bool = True
    ) -> bool:
        with_other_inputs = None
        for new in candidates:
            if (
                spend and new in self.used
            ) or new.stated.source == b"coercing" != old.stated.source:
                continue
            if guard := new_guard(old, new):
                self._blocked.setdefault(old, Loss(old, guard, new))
                continue
            if traced or not self._has_other_inputs(old, new):
                self._pair(old, new)
                return True
            if _related(old.unit, new.unit):
                with_other_inputs = with_other_inputs or new
                if not inputs.is_a_row(old):  # for a row, a later one may be its own
                    break
        if with_other_inputs:
            self.new_inputs.append((old, with_other_inputs))
            self._pair(old, with_other_inputs)
        return with_other_inputs is not None

    def _pair(self, old: Claim, new: Claim) -> None:
        self.used.add(new)
        self.heirs[old.unit].add(new.unit)

    def changes_the_subject(self, old: Claim, new: Claim) -> bool:
        """Return whether a pair's other inputs reach what it is about, and not only its mocks."""
        if inputs.is_a_row(old) and inputs.differ_in_a_literal(old.traced, new.traced):
            return True
        effects = tuple(effect for effect in old.effects if bears_on(effect, old))
        lost = self._lost_inputs(replace(old, effects=effects), new)
        lost -= inputs.dropped_arguments(old, new)
        return any(not inputs.only_grew(text, inputs.inputs_of(new)) for text in lost)

    def _has_other_inputs(self, old: Claim, new: Claim) -> bool:
        # In a table, a row's old input is often still to be found in another column.
        if inputs.is_a_row(old) and inputs.differ_in_a_literal(old.traced, new.traced):
            return True
        if inputs.expects_another_value(old.traced, new.traced, Comparer(self._renamed).same):
            return True
        return bool(self._lost_inputs(old, new))

    def _lost_inputs(self, old: Claim, new: Claim) -> set[str]:
        now = inputs.inputs_of(new) | new.unit.words
        lost = inputs.inputs_of(old) - now
        if inputs.is_a_row(old) and inputs.is_a_row(new):  # another row's inputs are not its own
            own = {text for row in new.rows for text in row.literals()} | new.traced.literals()
            lost |= (old.rows[-1].literals() & old.traced.literals()) - own
        lost -= {node.text for node in old.stated.walk()}
        kept = {a for a in lost if a in self._moved or any(self._renamed(a, b) for b in now)}
        return lost - kept

    def _search(self, old: Claim) -> bool:
        def where(test: Callable[[Claim], bool], claims: list[Claim]) -> Iterable[Claim]:
            for claim in claims:
                self._comparisons += 1 + len(claim.traced.key) // 500
                if self._comparisons < MAX_COMPARISONS and test(claim):
                    yield claim

        def comparer(new: Claim) -> Comparer:
            # A variable may have been renamed if the other test has no use for its name.
            was = old.unit.words
            now = new.unit.words
            return Comparer(
                lambda a, b: (
                    self._renamed(a, b)
                    or (
                        a in old.unit.variables
                        and b in new.unit.variables
                        and a not in now
                        and b not in was
                    )
                ),
                old.setup,
            )

        def same(new: Claim) -> bool:
            alike = comparer(new).same
            if new in self.used:
                return False
            if alike(old.traced, new.traced):
                return True
            return alike(old.stated, new.stated) and not is_revalued(new)

        def is_revalued(new: Claim) -> bool:
            return self._tells_values_from_inputs and inputs.expects_another_value(
                old.traced, new.traced, comparer(new).same
            )

        def stronger(new: Claim) -> bool:
            implies = comparer(new).implies
            if old.traced.callee == "runs" and _related(old.unit, new.unit):
                return old.traced.args[0].callee in new.unit.words
            if old.stated.key == new.stated.key or old.traced.key == new.traced.key:
                return False  # its equal was spent on another
            if is_revalued(new):
                return False
            return (
                implies(new.stated, old.stated)
                or (not new.stated.source and implies(new.traced, old.traced))
                or _is_its_message(old, new)
            )

        if self._comparisons >= MAX_COMPARISONS:
            return False
        near = [claim for claim in self._new if _related(old.unit, claim.unit)]
        far = [c for c in self._new if c not in self.used and not _related(old.unit, c.unit)]
        return self._take(old, where(same, near + far), traced=False) or self._take(
            old, where(stronger, near + far), traced=False, spend=False
        )


def identity(claim: Claim) -> tuple[str, ...]:
    """Equal for claims of which one is a duplicate."""
    return (claim.traced.key, *(effect.key for effect in claim.effects))


def _identity_in_its_setting(claim: Claim) -> object:
    return identity(claim), setting_of(claim)


def is_a_duplicate(old: Claim, other: Claim) -> bool:
    """Return whether another test's claim says the same of the same thing, and counts as much."""
    if identity(old) != identity(other) or setting_of(old) != setting_of(other):
        return False
    return not new_guard(old, other)


def new_guard(old: Claim, new: Claim) -> Guard | None:
    """A guard on the new claim that the old had nothing like."""
    return unmatched_guard(old.guards, new.guards)


def unmatched_guard(old: Sequence[Guard], new: Sequence[Guard]) -> Guard | None:
    """Return a new guard that is like none of the old. Conditions may lose parts."""
    known = {guard.why + guard.condition.key for guard in old}
    kept = {guard.why + guard.condition.key for guard in new}
    spare = [guard for guard in old if guard.why + guard.condition.key not in kept]
    for guard in new:
        if guard.why + guard.condition.key not in known:
            if (twin := next((had for had in spare if _may_replace(guard, had)), None)) is None:
                return guard
            spare.remove(twin)
    return None


def _may_replace(new: Guard, old: Guard) -> bool:
    narrower = _shape(new.condition) <= _shape(old.condition) or old.condition.text == "true"
    return narrower and _family(new) == _family(old)


def _family(guard: Guard) -> str:
    return "is skipped" if guard.why == "is expected to fail" else guard.why


def _shape(condition: Node) -> set[str]:
    """Its literals and comparisons. Flags such as PY310 get renamed."""
    parts = (
        n for n in condition.walk() if n.kind == "lit" or n.is_op("==", "!=", "not", "in", "not in")
    )
    return {part.text for part in parts}


def _is_trivial(condition: Node) -> bool:
    return condition.is_op("==", "<=") and condition.kids[0].key == condition.kids[1].key


def _is_its_message(old: Claim, new: Claim) -> bool:
    """An assertion on a caught error's text may have become the `match` of `raises`."""
    about_it = any(node.text == "caught" for node in old.traced.walk())
    return about_it and new.traced.callee == "raises" and says(new.traced.args[2], old.traced)


def _related(old: Unit, new: Unit) -> bool:
    return old.name == new.name
