"""One budget over all of the queue, and what its runs learn from each other."""

import json
import time

import pytest

from support import clis
from support.project import by_attempt, held, until
from support.tickets import MAKE, OPTIONS, add, by_name, run, spending, statuses

pytestmark = pytest.mark.slow


def add_named(project, agent, *names):
    for name in names:
        args = [f"make {name}", "--name", name, "--agent", agent, "--critic", "none", *OPTIONS]
        project.loop("queue", "add", *args).expect(0)


@pytest.mark.parametrize("limit", [("--max-cost", "1"), ("--max-tokens", "1000")])
def test_what_is_paid_for_is_judged_and_nothing_more_is_started(project, limit):
    for name in "abc":
        add(project, name, f"{MAKE}; {spending(tokens=600, costUsd=0.6)}")
    first = run(project, 6, "--jobs", "1", *limit)
    assert statuses(project) == {"a": "passed", "b": "passed", "c": "queued"}
    assert (first.json["spent"]["costUsd"], "ran out" in first.json["halted"]) == (1.2, True)
    assert run(project, 0, *limit).json["spent"]["tokens"] == 600


def test_a_run_under_way_makes_no_further_attempt(project):
    agent = f'echo . >> "$NOTES/calls"; echo $LOOP_ATTEMPT > n; {spending(costUsd=2)}'
    add(project, "a", agent)
    run(project, 6, "--max-cost", "1")
    assert (statuses(project), len(project.calls)) == ({"a": "interrupted"}, 1)


def test_time_ends_an_attempt_and_keeps_its_work(project):
    add(project, "a", f"{MAKE}; {held('a')}")
    assert "time ran out" in run(project, 6, "--max-time", "3s").json["halted"]
    assert (statuses(project), project.strays()) == ({"a": "interrupted"}, [])


def test_a_kill_does_not_refill_the_budget(project):
    add(project, "a", f"{MAKE}; {spending(costUsd=0.6)}")
    add(project, "b", f"{held('b')}; {MAKE}; {spending(costUsd=0.6)}")
    add(project, "c")
    process = project.spawn("queue", "run", "--jobs", "1", "--max-cost", "1")
    project.reach("b")
    process.kill()
    process.wait()
    assert "cut off" in project.loop("queue", "report").out
    project.release("b")
    run(project, 6, "--jobs", "1", "--max-cost", "1")
    assert statuses(project) == {"a": "passed", "b": "passed", "c": "queued"}


def test_unknown_cost_is_pointed_out_first_and_never_counted_as_none(project):
    add(project, "priced", f"{MAKE}; {spending(costUsd=0.5)}")
    with clis.scripted(project, "codex", [clis.shell("codex", MAKE), clis.DONE]):
        add_named(project, "codex", "unpriced")
        done = run(project, 0)
    assert done.err.index("Codex reports no cost") < done.err.index("attempt 1")
    assert ("at least $0.50" in done.err, done.json["spent"]["costIsPartial"]) == (True, True)


def test_builders_that_tell_their_cost_only_at_the_end_share_the_limit(project):
    """Each request costs about $0.25, and the model would go on for ever."""
    costly = clis.shell("claude", "echo 1 >> n", usage={"input": 125_000})
    with clis.scripted(project, "claude", [costly]):
        add_named(project, "claude:sonnet", "a", "b", "c")
        project.env["DISABLE_AUTO_COMPACT"] = "1"
        done = run(project, 6, "--max-cost", "1.5")
    assert 1.5 <= done.json["spent"]["costUsd"] < 3
    for name in "abc":
        assert not any(one["charged"] for one in project.state(name)["pieces"][0]["attempts"])


def test_a_usage_limit_pauses_that_agent_for_all_and_the_queue_goes_on_at_the_reset(project):
    resets_at = int(time.time()) + 8
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}}
    limit["rate_limit_info"]["resetsAt"] = resets_at
    refusal = {"type": "result", "is_error": True, "api_error_status": 429}
    script = f"""case "$1" in auth) exit 0;; esac
        if mkdir "$NOTES/limited"; then echo '{json.dumps(limit)}'; echo '{json.dumps(refusal)}'
        else date +%s >> "$NOTES/times"; {MAKE}; echo '{{"type": "result"}}'; fi"""
    project.offer("claude", script)
    add_named(project, "claude", "a")
    add(
        project,
        "other",
        f'until test -e "$NOTES/limited"; do sleep 0.02; done; {held("o")}; {MAKE}',
    )
    add_named(project, "claude", "b")
    process = project.spawn("queue", "run", "--jobs", "2")
    project.reach("o")
    until(
        lambda: (
            project.state("a")["pieces"][0]["attempts"][0]["pausedUntil"]
            or statuses(project)["a"] == "passed"
        )
    )
    project.release("o")
    project.finish(process).expect(0)
    assert min(map(int, project.note("times").split())) >= resets_at


def test_a_lost_login_stops_new_starts(project):
    with clis.scripted(project, "claude", [{"status": 401}]):
        add_named(project, "claude", "a", "b")
        done = run(project, 6, "--jobs", "1")
    assert statuses(project) == {"a": "interrupted", "b": "queued"}
    assert "claude auth login" in done.json["halted"]
    assert "cannot go on" in by_name(done)["a"]["why"]


def test_the_report_tells_which_budget_comes_next(project):
    add(project, "a", f"{held('a')}; {MAKE}")
    assert "work through the queue" in project.loop("queue", "report").out
    process = project.spawn("queue", "run")
    project.reach("a")
    process.kill()
    project.finish(process).expect(-9)
    until(lambda: not project.strays())
    assert "what it has spent still counts" in project.loop("queue", "report").out
    assert run(project, 0, "--detach", "--max-cost", "5").json["limits"]["maxCostUsd"] == 5
    project.loop("queue", "stop").expect(0)
    assert "with a new budget" in project.loop("queue", "report").out


def test_a_ticket_removed_at_work_can_be_stopped_and_its_cost_still_counts(project):
    add(project, "a", f"{held('a')}; {MAKE}; {spending(costUsd=2)}")
    add(project, "b", f"{MAKE}; {spending(costUsd=1)}")
    process = project.spawn("queue", "run", "--json")
    project.reach("a")
    assert "loop stop a" in project.loop("queue", "remove", "a").expect(0).out
    project.release("a")
    assert project.finish(process).expect(0).json["spent"]["costUsd"] == 3


def test_a_shift_with_nothing_to_do_leaves_the_nights_total(project):
    add(project, "a", f"{MAKE}; {spending(costUsd=0.6)}")
    run(project, 0)
    run(project, 0)
    assert project.loop("queue", "report", "--json").json["spent"]["costUsd"] == 0.6


def test_one_attempt_that_told_no_cost_makes_the_total_a_floor(project):
    add(project, "a", by_attempt("echo . > begun", f"{MAKE}; {spending(costUsd=0.3)}"))
    assert run(project, 0).json["spent"]["costIsPartial"]
