"""Give the tests of an older inventory the ids that they have after the renames."""

import re
from collections import defaultdict

from msgspec.structs import replace

from loopwright.guard.inventory import Case, Inventory
from loopwright.guard.renames.mapping import Move, Renames
from loopwright.guard.static import StaticPass


def under_renames(older: Inventory, now: Inventory, static: StaticPass) -> Inventory:
    """Return the older inventory with new ids. No outcome changes, and no test is left out."""
    renames = static.renames
    if not renames:
        return older
    current = {case.id for case in now.cases}
    cases = [case if case.id in current else _as_rewritten(case, renames) for case in older.cases]
    known = {case.id for case in cases}
    # What is left has its name from a parameter, a subtest, a module or a package.
    come: dict[str, list[Case]] = defaultdict(list)
    for case in {case.id: case for case in now.cases if case.id not in known}.values():
        come[_last_name(case, renames)].append(case)
    heirs = {}
    for case in {case.id: case for case in cases if case.id not in current}.values():
        rivals = come[_last_name(case, renames)]
        if heir := next((new for new in rivals if _is_heir(case, new, renames, static)), None):
            rivals.remove(heir)
            heirs[case.id] = heir
    renamed = [replace(heirs.get(case.id, case), outcome=case.outcome) for case in cases]
    return replace(older, cases=renamed)


def _as_rewritten(case: Case, renames: Renames) -> Case:
    """Return the case as the renamed base has its file and its names."""

    def called(name: str) -> str:
        if name in renames.tests:
            return renames.tests[name]
        return re.sub(r"\w+(?=\[|::|$)", lambda word: renames.tests.get(word[0], word[0]), name)

    return replace(
        case,
        file=renames.paths.get(case.file, case.file),
        names=tuple(map(called, case.names)),
        function=called(case.function),
    )


def _last_name(case: Case, renames: Renames) -> str:
    return renames.neutral("::".join(case.names).rpartition("::")[2])


def _is_heir(old: Case, new: Case, renames: Renames, static: StaticPass) -> bool:
    tests = static.tests
    if old.function != new.function and tests and tests.keeps(old.file, old.function):
        return False
    was = renames.neutral(old.id)
    now = renames.neutral(new.id)
    # Go's runner names a package and cargo's a crate, where others name the file.
    if old.file not in static.change.old.entries or old.file.endswith(".rs"):
        moves = (Move(*map(renames.neutral, move)) for move in renames.moves)
        return was == now or any(move.explains(was, now) for move in moves)
    if old.file == new.file:
        return was == now
    heirs = tests.heirs(old.file, old.function) if tests else None
    return any(heir.file.path == new.file for heir in heirs or ())
