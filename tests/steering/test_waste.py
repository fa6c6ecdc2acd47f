"""No attempt is spent for nothing."""

from collections import Counter

import pytest

from support.project import KEEP_PROMPT, held, until
from support.team import by_piece, landed, plan, run_team, team_args, tries

pytestmark = pytest.mark.slow
# Adds its line, or mends a conflict by keeping both sides.
ADD_A_LINE = f"""{KEEP_PROMPT}
grep -qx "$LOOP_PIECE" list || echo "$LOOP_PIECE" >> list
grep -v '^[<=>]' list > mended; mv mended list"""


@pytest.mark.parametrize(("count", "jobs"), [(12, 3), (12, 12)])
def test_pieces_that_all_add_to_one_file_land_in_two_calls_each(project, count, jobs):
    project.commit({"list": "start\n"})
    names = [f"p{n}" for n in range(count)]
    specs = [{"pieceId": name, "criteria": ["any"]} for name in names]
    data = plan(*specs, criteria=[{"id": "any", "command": "true"}])
    run = run_team(project, data, ADD_A_LINE, "--attempts", "1", "--jobs", jobs).expect(0).json
    assert sorted(project.show(run, "list").split()) == sorted(["start", *names])
    assert max(Counter(project.calls).values()) == 2


def test_each_attempt_starts_on_the_head(project):
    needs_a = {"id": "both", "command": "test -e a -a -e b"}
    data = plan("a", {"pieceId": "b", "criteria": ["both"]}, criteria=[needs_a])
    agent = f"{KEEP_PROMPT}; " + by_piece(a=held("a"), b=f"touch mine; {held('b')}; {landed('a')}")
    process = project.spawn(*team_args(project, data, agent))
    project.reach("b")
    project.release("a"), project.release("b")
    run = project.finish(process).expect(0).json
    assert (tries(run), "mine" in project.files(run["head"])) == ({"a": 1, "b": 2}, True)
    assert "Other work has landed since" in project.note("b-2")


def test_failed_work_that_conflicts_with_the_head_is_mended_free_of_charge(project):
    project.commit({"list": "start\n"})
    wait = f"test $LOOP_ATTEMPT = 2 || {{ {held('b')}; {landed('a')}; exit; }}"
    agent = f"{ADD_A_LINE}; {by_piece(a=held('a'), b=wait)}"
    process = project.spawn(*team_args(project, plan("a", "b"), agent))
    project.reach("b")
    project.release("a")
    until(lambda: project.state()["pieces"][0]["status"] == "landed")
    project.release("b")
    run = project.finish(process).expect(0).json
    assert [attempt["charged"] for attempt in run["pieces"][1]["attempts"]] == [True, False]
    assert "Mend the conflicts with the landed work in list" in project.note("b-2")


def test_a_time_that_falls_is_progress(project):
    check = 'echo "$(cat answer)ms, want under 12.0ms"; test "$(cat answer)" = 9.5'
    agent = "set -- 29.1 18.6 14.0 9.5; shift $((LOOP_ATTEMPT - 1)); echo $1 > answer"
    assert len(project.run(agent, check=check).expect(0).attempts) == 4
