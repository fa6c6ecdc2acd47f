"""The design's invariants, over logs made by the scheduler, by crashes and by hostile writers."""

import json
import os
import random
from typing import get_args

import msgspec
import pytest

from loopwright.core import admit, metrics, notes, races, stacks, unchanged
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.fold import fold
from loopwright.core.outside import admit as outside_admit
from loopwright.core.state import Run
from loopwright.views.events import describe
from loopwright.views.json import run_json

from support import invariants
from support.led_world import LedWorld
from support.race_world import RaceWorld
from support.world import World

SEEDS = range(int(os.environ.get("SEEDS", 60)))


def played(kind, seeds=SEEDS):
    return (kind(random.Random(seed)).play() for seed in seeds)


@pytest.fixture(scope="module")
def worlds():
    found = {kind: list(played(kind)) for kind in (World, LedWorld)}
    return found | {RaceWorld: list(played(RaceWorld, SEEDS[: len(SEEDS) // 2]))}


@pytest.mark.parametrize("invariant", invariants.OF_THE_ENGINE)
def test_in_a_run_that_the_engine_drives(worlds, invariant):
    for world in worlds[World] + worlds[RaceWorld]:
        invariant(world)


@pytest.mark.parametrize("invariant", invariants.OF_RACES_AND_NUMBERS)
def test_in_a_run_with_races_and_numbers(worlds, invariant):
    for world in worlds[RaceWorld]:
        invariant(world)


@pytest.mark.parametrize("invariant", invariants.OF_AN_OUTSIDE_LEAD)
def test_in_a_run_with_an_outside_lead(worlds, invariant):
    for world in worlds[LedWorld]:
        invariant(world)


@pytest.mark.parametrize("kind", [World, RaceWorld])
def test_every_prefix_of_the_log_can_be_resumed_to_a_pass(worlds, kind):
    for seed, world in enumerate(worlds[kind]):
        cut = random.Random(seed).randint(2, len(world.history))
        run = Run()
        for _, entry in world.history[:cut]:
            run = fold(run, msgspec.json.decode(msgspec.json.encode(entry), type=e.Entry))
        assert run == fold(*world.history[cut - 1])
        again = kind(random.Random(seed))
        again.now = world.history[cut - 1][1].at
        after = again.resumed_from(run)
        left = [piece for piece in after.pieces.values() if not piece.cancelled]
        changed_nothing = after.all_landed and all(map(invariants.changed_nothing, left))
        assert after.passed or not run.resumable or changed_nothing, seed


def test_the_worlds_reach_every_kind_of_event(worlds):
    every = [world for kind in worlds for world in worlds[kind]]
    assert {type(entry.event) for w in every for _, entry in w.history} == set(get_args(e.Event))
    assert any(world.run.revision > 1 and world.run.passed for world in worlds[World])
    landings = (step for w in worlds[World] for step in invariants.steps(w, e.LandingStarted))
    stacked = [
        run.pieces[x.event.piece_id] for run, x in landings if run.pieces[x.event.batch[-1]].footing
    ]
    assert {piece.is_red for piece in stacked} == {True, False}
    passes = [world.run for world in worlds[World] if world.run.passed]
    assert any(run.skipped for run in passes)
    assert any(unchanged.passed_pieces(world.run) for world in worlds[World])
    assert any(world.run.passed for world in worlds[LedWorld])
    assert sum(world.refusals for world in every) > 200


def let_the_engine_write_a_persons_events(patch):
    real = admit.require

    def require(condition, cause, next_step=""):
        real(condition or cause == "only a person may decide this.", cause, next_step)

    patch.setattr(admit, "require", require)


def land_on_a_stale_parent(patch):
    real = admit._admit_landing
    patch.setattr(
        admit,
        "_admit_landing",
        lambda run, event: real(run, msgspec.structs.replace(event, parent=run.head)),
    )


def take_an_outside_leads_word(patch):
    patch.setattr(outside_admit, "_check_examined", lambda run, piece: None)


def overlook_the_budget(patch):
    patch.setattr(admit, "used_up", lambda *_: [])


def overlook_notes(patch):
    patch.setattr(notes, "unread_by", lambda *_: [])


def overlook_a_new_task(patch):
    patch.setattr(notes, "has_a_new_task", lambda *_: False)


def land_a_part_of_a_stack(patch):
    patch.setattr(stacks, "is_whole", lambda *_: True)


def take_red_tests_unseen(patch):
    patch.setattr(Run, "has_approved_red_tests", lambda run, piece: piece.is_red)


def overlook_late_notes(patch):
    patch.setattr(notes, "unread_by_any", lambda *_: [])


def give_attempts_away(patch):
    patch.setattr(admit, "is_next_attempt_free", lambda *_: True)


def keep_passes_beside_a_check_that_clashes(patch):
    patch.setattr(Run, "stands", lambda run, verdict: True)


def take_the_builders_word_for_no_change(patch):
    patch.setattr(unchanged, "lacks_consent", lambda *_: False)


def pass_a_run_that_changed_nothing(patch):
    patch.setattr(unchanged, "has_changed_enough", lambda _: True)


def overlook_a_racers_findings(patch):
    patch.setattr(races, "standing", lambda *_: races.Standing.FAILED_THE_BAR)


def keep_any_reading(patch):
    patch.setattr(metrics, "is_kept", lambda *_, **__: True)


def build_before_the_base_is_read(patch):
    patch.setattr(metrics, "is_base_due", lambda _: False)


@pytest.mark.parametrize(
    ("fault", "kind", "invariant"),
    [
        (let_the_engine_write_a_persons_events, World, invariants.only_a_person_decides),
        (let_the_engine_write_a_persons_events, LedWorld, invariants.only_a_person_decides),
        (land_on_a_stale_parent, World, invariants.the_branch_only_moves_on),
        (take_an_outside_leads_word, LedWorld, invariants.a_claimed_pass_was_examined),
        (overlook_notes, World, invariants.no_work_passes_before_a_builder_has_read_its_notes),
        (overlook_late_notes, World, invariants.no_work_passes_before_a_builder_has_read_its_notes),
        (overlook_a_new_task, World, invariants.no_work_passes_before_a_builder_has_read_its_task),
        (land_a_part_of_a_stack, World, invariants.a_piece_lands_after_those_that_it_needs),
        (
            take_red_tests_unseen,
            World,
            invariants.red_tests_land_only_approved_and_with_a_piece_after_them,
        ),
        (
            take_the_builders_word_for_no_change,
            World,
            invariants.no_change_passes_only_with_a_reason_and_the_critics_consent,
        ),
        (
            pass_a_run_that_changed_nothing,
            World,
            invariants.a_run_that_changed_nothing_never_passes,
        ),
        (overlook_a_racers_findings, RaceWorld, invariants.a_finding_never_wins_over_a_clean_pass),
        (keep_any_reading, RaceWorld, invariants.only_a_kept_reading_lands),
        (
            build_before_the_base_is_read,
            RaceWorld,
            invariants.nothing_is_built_before_the_base_is_read,
        ),
        (give_attempts_away, World, invariants.an_uncharged_attempt_was_bought),
        (overlook_the_budget, World, invariants.attempts_start_within_the_budget),
        (
            keep_passes_beside_a_check_that_clashes,
            World,
            invariants.the_branch_moves_only_to_a_verified_tree,
        ),
    ],
)
def test_a_seeded_fault_breaks_an_invariant(monkeypatch, fault, kind, invariant):
    def check_all():
        for world in played(kind, range(400)):  # it stops at the first that shows the fault
            invariant(world)

    fault(monkeypatch)
    with pytest.raises(AssertionError):
        check_all()


def test_a_piece_that_one_revision_drops_and_the_next_needs_is_built():
    def plan(*pieces):
        return p.Plan(
            "goal", p.Sections(p.Criteria((p.Criterion("c", "true"),)), pieces=p.Pieces(pieces))
        )

    a, b, c = p.PieceSpec("a"), p.PieceSpec("b"), p.PieceSpec("c", deps=("b",))
    world = World(random.Random(0))
    world.add(e.RunCreated("run", "/checkout", "loop/run", "base"), "user")
    for revision, pieces in enumerate([(a, b), (a,), (a, b, c)], 1):
        world.add(e.PlanProposed(revision, plan(*pieces)), "user")
        world.add(e.PlanRatified(revision), "user")
    assert [piece.landed for piece in world.resumed_from(world.run).pieces.values()] == [True] * 3


def test_every_event_is_described_then_and_later(worlds):
    for world in (world for kind in worlds for world in worlds[kind][:20]):
        for run, entry in world.history:
            assert describe(fold(run, entry), entry.event).text
            assert describe(world.run, entry.event).text


def test_every_state_of_a_race_or_a_number_is_shown_as_json(worlds):
    for world in worlds[RaceWorld]:
        for run, _ in world.history[2::25]:
            assert json.loads(json.dumps(run_json(run, True)))["cursor"] == run.cursor
