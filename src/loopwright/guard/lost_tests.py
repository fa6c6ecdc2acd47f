"""Compare inventories: a test that ran on the base must still run, or have an heir that does."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from loopwright.core.findings import Finding
from loopwright.formats.text import count
from loopwright.guard.inventory import Case, Inventory
from loopwright.guard.static import StaticPass

Groups = dict[tuple[str, ...], list[Case]]


def lost_tests(
    check: str, base: Inventory, now: Inventory, static: StaticPass
) -> Iterator[Finding]:
    if now.fault or (base.runners and not now.runners):
        why = now.fault or "it gave no test report, where the base gave one"
        yield Finding(
            "no-report",
            "",
            0,
            check,
            f"The check `{check}` exited 0, but {why}.",
            content=static.change.new.commit,
        )
        return
    if failing := sorted(now.ids("fail")):
        message = (
            f"The check `{check}` exited 0, but its report has {count(len(failing), 'failure')}."
        )
        yield Finding(
            "ignored-failure",
            "",
            0,
            check,
            message,
            evidence="\n".join(failing),
            content=" ".join(failing),
        )
    was = _groups(base)
    are = _groups(now)
    running = {case.function for case in now.cases if case.outcome != "skip"}
    # Tests that are new to the inventory may be old ones under other names.
    spare = Counter(case.function for key in are.keys() - was.keys() for case in _run(are[key]))
    lost: dict[str, list[str]] = defaultdict(list)
    for key, cases in was.items():
        ran = _run(cases)
        runs = _run(are.get(key, []))
        if not ran or not cases[0].names:
            continue
        skipped = {case.id for case in are.get(key, []) if case.outcome == "skip"}
        newly_skipped = [case for case in ran if case.id in skipped]
        if len(runs) < len(ran) and (
            newly_skipped
            or not _accounted_for(ran[0], len(ran) - len(runs), bool(runs), static, running, spare)
        ):
            still = {case.id for case in runs}
            gone = newly_skipped or [case for case in ran if case.id not in still] or ran[:1]
            lost[cases[0].file] += [
                f"{case.id} ({'skipped' if newly_skipped else 'not run'})" for case in gone
            ]
    for file, ids in lost.items():
        message = f"`{check}` no longer runs {count(len(ids), 'test')} that it ran on the base."
        yield Finding(
            "lost-test", file, 1, check, message, evidence="\n".join(ids), content=" ".join(ids)
        )
    if (
        base.ids("fail")
        and not any(case.outcome == "pass" for case in now.cases)
        and not lost
        and not failing
    ):
        yield Finding(
            "lost-test",
            "",
            0,
            check,
            f"`{check}` failed on the base, and now passes with no test passing.",
        )


def _accounted_for(
    case: Case,
    missing: int,
    in_part: bool,
    static: StaticPass,
    running: set[str],
    spare: Counter[str],
) -> bool:
    change = static.change
    # Go names a package, cargo a crate's root and JUnit a class, where others name the file.
    path = case.file if case.file in change.old.entries and not case.file.endswith(".rs") else ""
    if path and not re.search(rf"(?<!\w){re.escape(case.function)}(?!\w)", change.old.text(path)):
        inherited = (
            path.endswith(".py")
            and static.tests
            and static.tests.heirs("", case.function) is not None
        )
        path = "" if inherited else path  # from a class in another file
    if any(f.subject == case.function and path in ("", f.path) for f in static.findings):
        return True  # it has been reported, with its lines
    heirs = static.tests.heirs(path, case.function) if static.tests else None
    if heirs is not None:
        return all(heir.name in running or not heir.is_named for heir in heirs)
    if not any(
        change.role(p) == "test" or p.endswith(".rs") for p in change.paths if path in ("", p)
    ):
        return False
    if path and static.tests and static.tests.keeps(path, case.function):
        return False
    # Its name is computed, or its language is not one that we parse: count instead.
    if in_part or spare.total() < missing:
        return False
    for name in [*[case.function] * spare[case.function], *spare.elements()][:missing]:
        spare[name] -= 1
    return True


def _groups(inventory: Inventory) -> Groups:
    groups: Groups = defaultdict(list)
    for case in inventory.cases:
        if not case.is_assertion:
            groups[case.group].append(case)
    return groups


def _run(cases: list[Case]) -> list[Case]:
    """Only the subtests of unittest that fail are listed, so together they count as one."""
    return list(
        {
            c.id.partition("[subtest")[0] if "[subtest" in c.id else n: c
            for n, c in enumerate(cases)
            if c.outcome != "skip"
        }.values()
    )
