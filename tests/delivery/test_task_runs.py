"""Runs of task files: steps that change nothing, skipping, acceptance criteria and red tests."""

import json

import pytest

from support.project import answering
from support.shop import PYTEST, with_python_tools
from support.team import critic

BUILD = 'echo x > "$LOOP_PIECE"'
NO_CHANGE = answering(unchanged="They pass already.")
LIST = "- [ ] One\n- [ ] Two\n- [ ] Three\n"
STORIES = [
    {"id": name, "title": "Go", "acceptanceCriteria": [f"{name} shines"], "passes": False}
    for name in ("a", "b")
]
PRD = json.dumps({"userStories": STORIES})
SPEC_KIT = """\
## Phase 1: Tax
- [ ] T001 Write a failing test
- [ ] T002 Add the rate
- [ ] T003 Add the sum
- [ ] T004 Run the tests
"""


def building(**steps):
    """A builder that keeps its prompts. A step is for the pieces whose ids begin with its name."""
    cases = "".join(f"{name}*) {script};; " for name, script in steps.items())
    return f'cat > "$NOTES/$LOOP_PIECE"; case $LOOP_PIECE in {cases}*) {BUILD};; esac'


def carry_out(project, agent, *more, text=LIST, name="tasks.md", check="true"):
    project.commit({name: text})
    return project.loop(
        "--plan", name, "--agent-cmd", agent, "--check", check, "--yes", "--json", *more
    )


def statuses(state):
    return [piece["status"] for piece in state["pieces"]]


def test_with_no_critic_an_unchanged_piece_passes_unjudged_and_makes_no_commit(project):
    state = carry_out(project, building(one=NO_CHANGE, three=NO_CHANGE)).expect(0).json
    assert state["unjudged"] == ["one", "three"]
    assert state["pieces"][0]["attempts"][0]["unchanged"] == "They pass already."
    assert project.git("rev-list", "--count", f"{state['base']}..{state['head']}").strip() == "1"
    assert "with one, three unjudged" in project.loop("status", state["run"]).text
    assert '"unchanged"' in project.note("one")


@pytest.mark.slow
def test_a_critic_is_asked_and_is_not_told_the_builders_reason(project):
    judge = f'cat > "$NOTES/critic"; {critic()}'
    state = carry_out(project, building(two=NO_CHANGE), "--critic-cmd", judge).expect(0).json
    assert state["unjudged"] == []
    assert "The piece needs no change" in project.note("critic")
    assert "They pass already" not in project.note("critic")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "check", "why"),
    [
        (["--critic-cmd", critic("false")], "true", "needs a change"),
        (["--critic-cmd", "true"], "true", "no answer"),
        ([], "false", "The bar is not met"),
    ],
    ids=["the critic disagrees", "the critic is silent", "a check fails"],
)
def test_no_change_does_not_pass_unless_all_agree(project, more, check, why):
    done = carry_out(project, building(one=NO_CHANGE), *more, check=check).expect(6)
    assert (done.gate["kind"], done.gate["pieceId"]) == ("stuck", "one")
    assert why in done.gate["detail"]


@pytest.mark.slow
def test_a_run_in_which_nothing_changed_does_not_pass(project):
    assert "nothing changed cannot pass" in carry_out(project, NO_CHANGE).expect(6).gate["detail"]
    project.person("resolve", "g1", "skip").expect(0)
    assert project.loop("resume", "--json").expect(1).json["status"] == "stopped"


@pytest.mark.slow
def test_a_follow_up_must_change_something(project):
    carry_out(project, building(also=NO_CHANGE), text="- [ ] One").expect(0)
    terminal = project.terminal("also", "More")
    terminal.reply("skip or later?", "later")
    assert terminal.end() == 6
    assert "cannot pass without a change" in project.state()["gates"][0]["detail"]


@pytest.mark.parametrize("how", [("resolve", "g1", "skip"), ("piece", "skip", "two")])
def test_a_stuck_piece_is_skipped_and_those_after_it_go_on(project, how):
    assert "skip" in carry_out(project, building(two="true")).expect(6).gate["actions"]
    project.loop(*how).expect(2)
    project.person(*how).expect(0)
    assert "with two skipped" in project.loop("resume").expect(0).text
    state = project.state()
    assert (statuses(state), state["skipped"]) == (["landed", "skipped", "landed"], ["two"])


@pytest.mark.slow
def test_what_came_after_a_skipped_piece_still_waits_for_what_came_before(project):
    carry_out(project, building(one="true")).expect(6)
    project.person("piece", "skip", "two").expect(0)
    assert statuses(project.loop("resume", "--json").expect(6).json)[2] == "pending"


@pytest.mark.slow
def test_acceptance_criteria_reach_builder_and_critic_and_go_with_a_skipped_story(project):
    judge = f'cat >> "$NOTES/critic"; {critic()}'
    agent = building(a="true")
    carry_out(project, agent, "--critic-cmd", judge, text=PRD, name="prd.json").expect(6)
    project.person("resolve", "g1", "skip").expect(0)
    assert statuses(project.loop("resume", "--json").expect(0).json) == ["skipped", "landed"]
    for prompt in map(project.note, ("b-go", "critic")):
        assert ("b shines" in prompt, "a shines" in prompt) == (True, False)


@pytest.mark.slow
def test_with_no_critic_the_checks_are_a_storys_bar(project):
    state = carry_out(project, building(), text=PRD, name="prd.json").expect(0).json
    assert "only the checks are judged" in state["plan"]["reason"]
    assert "a shines" in project.note("a-go")


def test_validation_commands_wait_to_be_ratified(project):
    text = "## Validation Commands\n- `touch $NOTES/ran`\n### Task 1: Go\n- [ ] a\n- [ ] b\n"
    project.commit({"plan.md": text})
    assert (
        "touch $NOTES/ran" in project.loop("--plan", "plan.md", "--agent-cmd", BUILD).expect(6).text
    )
    assert not (project.notes / "ran").exists()


def with_red_tests(project, **steps):
    with_python_tools(project)
    test = "def test_tax():\\n    import tax\\n    assert tax.of(10) == 10 * tax.RATE\\n"
    usual = {
        "t001": f"printf '{test}' > test_tax.py",
        "t002": "echo 'RATE = 2' > tax.py",
        "t003": "printf 'def of(n):\\n    return n * RATE\\n' >> tax.py",
        "t004": NO_CHANGE,
    }
    project.commit({"test_old.py": "def test_old():\n    assert len('a') == 1\n"})
    agent = building(**usual | steps)
    return carry_out(project, agent, "--prove", "off", text=SPEC_KIT, check=PYTEST)


@pytest.mark.slow
def test_red_tests_land_with_all_the_steps_that_make_them_pass(project):
    state = with_red_tests(project).expect(0).json
    assert [piece["red"] for piece in state["pieces"]] == [True, False, False, False]
    log = project.git("log", "--format=%s", f"{state['base']}..{state['head']}")
    assert log.strip() == "T003 Add the sum"
    assert {"tax.py", "test_tax.py"} <= set(project.files(state["head"]))


def test_a_queue_keeps_red_tests_and_their_steps_in_one_ticket(project):
    project.commit({"tasks.md": f"{SPEC_KIT}## Phase 2: Docs\n- [ ] T005 Write the docs\n"})
    project.loop(
        "queue", "add", "--plan", "tasks.md", "--agent-cmd", BUILD, "--check", "true"
    ).expect(0)
    assert len(project.loop("queue", "list", "--json").json) == 2


@pytest.mark.slow
def test_a_step_cannot_weaken_the_red_tests_unseen(project):
    state = with_red_tests(project, t002="rm -f test_tax.py").expect(6).json
    assert (state["gates"][0]["kind"], state["head"]) == ("weakening", state["base"])


@pytest.mark.slow
def test_red_tests_are_skipped_with_the_piece_that_was_to_make_them_pass(project):
    with_red_tests(project, t003="echo '# later' >> tax.py").expect(6)
    project.person("resolve", "g1", "skip").expect(0)
    state = project.loop("resume", "--json").expect(0).json
    assert statuses(state) == ["skipped", "landed", "landed", "skipped"]
    assert "test_tax.py" not in project.files(state["head"])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["spec_parser.py", "clock.json"])
def test_a_red_piece_may_not_change_source_that_is_named_like_a_test(project, path):
    red = f"printf 'def test_it():\\n    assert 0\\n' > test_tax.py; echo 1 > {path}"
    assert f"this is source: {path}" in with_red_tests(project, t001=red).expect(6).gate["detail"]
