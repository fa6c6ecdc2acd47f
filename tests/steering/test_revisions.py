"""A revision keeps the person's word."""

import json

import pytest

from support.project import KEEP_PROMPT, answering, held, until
from support.team import MAKE, by_piece, critic, lead, plan, saved, team_args, tries

pytestmark = pytest.mark.slow
GOAL = {"id": "goal", "detail": "The goal is met."}
ASK = answering(question="Shall I?")
SPEND = answering(usage={"tokens": 2000, "costUsd": 1})


def revise(project, data, *args):
    return project.person("ratify", "--plan", saved(project, data), *args).expect(0)


def judged(name, **fields):
    return {"pieceId": name, "criteria": ["goal"], **fields}


def french_critic():
    """It wants the file `french` if its prompt says French."""
    return critic('! grep -q French "$LOOP_PROMPT_FILE" || test -e french')


FRENCH = f'{MAKE}; ! grep -q French "$LOOP_PROMPT_FILE" || touch french'


def test_a_changed_goal_reopens_the_critics_verdict(project):
    taste = {"id": "taste", "detail": "Pleasing.", "judge": "person"}
    data = plan({"pieceId": "a", "criteria": ["goal", "taste"]}, criteria=[GOAL, taste])
    project.loop(*team_args(project, data, FRENCH, "--critic-cmd", french_critic())).expect(6)
    assert "team -> Greet in French" in revise(project, data | {"goal": "Greet in French"}).out
    gate = project.loop("resume", "--json").expect(6).gate
    project.person("resolve", gate["gateId"], "approve").expect(0)
    assert "french" in project.files(project.loop("resume", "--json").expect(0).json["head"])


def test_a_changed_brief_reopens_the_landed_piece_and_no_other(project):
    agent = f"test $LOOP_PIECE$LOOP_ATTEMPT = c1 && {ASK}; {FRENCH}"
    data = plan(judged("a"), judged("b"), judged("c"), criteria=[GOAL])
    project.loop(*team_args(project, data, agent, "--critic-cmd", french_critic())).expect(6)
    revise(project, plan(judged("a"), judged("b", brief="In French"), judged("c"), criteria=[GOAL]))
    project.person("resolve", "g1", "continue", "--note", "Yes").expect(0)
    run = project.loop("resume", "--json").expect(0).json
    assert (tries(run), "french" in project.files(run["head"])) == ({"a": 1, "b": 2, "c": 2}, True)


def test_a_leads_redraft_keeps_the_persons_edits(project, board):
    lint = {"id": "lint", "command": "echo lint"}
    first = plan("a", criteria=[lint])
    again = plan("a", "b", criteria=[lint | {"id": "style"}], budget={"maxTokens": "400k"})
    project.run(MAKE, "--lead-cmd", lead(first, again), "--check", "true", check=None).expect(6)
    edited = project.state()["plan"]
    sections = edited["sections"]
    sections["criteria"]["items"] = [c for c in sections["criteria"]["items"] if c["id"] == "a"]
    sections["budget"]["maxTokens"] = 2_000_000
    sections["models"]["roles"]["builder"] += ":large"
    sent = {"goal": "Another goal", "sections": sections}
    assert board.decide("propose", base=1, plan=sent).status == 200
    project.person("note", "Two pieces, please", "--bar").expect(0)
    drafted = project.loop("resume", "--json").expect(6).json["proposed"]
    assert (drafted["revision"], drafted["goal"]) == (3, "Another goal")
    assert [c["id"] for c in drafted["sections"]["criteria"]["items"]] == ["a", "b"]
    assert drafted["sections"]["budget"]["maxTokens"] == 2_000_000
    assert drafted["sections"]["models"]["roles"]["builder"].endswith(":large")
    assert "They took lint off the bar" in project.note("lead-2")


def test_a_dependency_that_is_added_to_a_started_piece_lands_first(project):
    process = project.spawn(*team_args(project, plan("a", "b"), by_piece(a=held("a"), b=held("b"))))
    project.reach("a"), project.reach("b")
    revise(project, plan({"pieceId": "a", "deps": ["b"]}, "b"))
    project.release("a")
    until(lambda: project.state()["pieces"][0]["activity"] == "waits for b to land")
    project.release("b")
    head = project.finish(process).expect(0).json["head"]
    assert project.git("log", "-2", "--format=%s", head).split() == ["a", "b"]


def test_the_bar_can_be_kept_and_a_declined_revision_is_not_the_plan(project):
    drafts = lead(plan("a"), plan("a", "b"))
    agent = f"{held('a')}; {MAKE}"
    process = project.spawn(*project.run_args(agent, "--lead-cmd", drafts, "--yes", check=None))
    project.reach("a")
    project.person("note", "More, perhaps", "--bar").expect(0)
    project.release("a")
    assert "keep the bar as it is" in project.finish(process).expect(6).err
    project.person("decline", "--why", "No").expect(0)
    project.offer("edit", 'cp "$1" "$NOTES/edited"; exit 1')
    project.person("ratify", "--edit", env={"EDITOR": "edit"}).expect(2)
    assert len(json.loads(project.note("edited"))["sections"]["pieces"]["items"]) == 1
    project.person("ratify", "--keep").expect(0)
    run = project.loop("resume", "--json").expect(0).json
    assert (run["plan"]["revision"], len(project.note("drafts").split())) == (1, 2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"maxAttemptsPerPiece": 1}, {"maxAttemptsPerPiece": 2}),
        ({"maxTokens": 1000}, {"maxTokens": 9000}),
        ({"maxCostUsd": 0.5}, {"maxCostUsd": None}),
    ],
)
def test_a_revision_that_raises_the_budget_settles_its_gate(project, before, after):
    agent = f"{SPEND}; touch begun; test $LOOP_ATTEMPT = 1 || touch a"
    assert project.loop(*team_args(project, plan("a", budget=before), agent)).expect(6)
    revise(project, plan("a", budget=after))
    assert project.loop("resume", "--json").expect(0).gate["action"] == "withdrawn"


def test_a_cost_limit_is_never_imposed_by_granting_and_can_be_lifted(project):
    def limit_after(*words):
        shown = project.person(*words, "--json").expect(0).json
        project.loop("resume").expect(6)
        return shown["limits"]["maxCostUsd"]

    project.loop(*team_args(project, plan("a"), f"{SPEND}; {ASK}")).expect(6)
    assert limit_after("resolve", "g1", "continue", "--max-cost", "5") is None
    assert limit_after("resolve", "g2", "adjust", "--max-cost", "50") == 50
    assert limit_after("resolve", "g3", "adjust", "--max-cost", "none") is None
    assert limit_after("resolve", "g4", "adjust", "--max-cost", "50") == 50
    assert limit_after("ratify", "--plan", saved(project, plan("a", "b"))) == 50
    cleared = plan("a", "b", budget={"maxCostUsd": None})
    assert limit_after("ratify", "--plan", saved(project, cleared)) is None


def test_there_is_a_warning_before_ratify(project, board):
    idle = plan("a", {"pieceId": "b", "criteria": []})
    said = project.loop("--plan", saved(project, idle), "--agent-cmd", MAKE).expect(6).out
    assert "piece b answers to nothing" in said
    idle["sections"]["models"] = {"roles": {"builder": "codex"}}
    assert board.decide("propose", base=1, plan=idle).status == 200
    assert "the builder, codex, is not installed" in project.loop("status").out


def test_a_revision_is_shown_as_its_difference_with_briefs(project):
    kept = {"pieceId": "a", "brief": "Stays as it is."}
    project.loop(*team_args(project, plan(kept, {"pieceId": "b", "brief": "Old."}), ASK)).expect(6)
    said = revise(project, plan(kept, {"pieceId": "b", "brief": "New.\nAnd more."}, "c")).out
    for text in ("Changed  Piece b", "- Old.", "+ And more.", "Added    Piece c", "test -e c"):
        assert text in said
    assert "Stays as it is" not in said


@pytest.mark.parametrize("changed", ["goal", "brief"])
def test_a_task_that_changes_during_an_attempt_reaches_a_builder(project, changed):
    budget = {"maxAttemptsPerPiece": 1}
    agent = f"{KEEP_PROMPT}; {held('a')}; {FRENCH}"
    process = project.spawn(*team_args(project, plan("a", budget=budget), agent))
    project.reach("a")
    revised = plan("a", budget=budget) | {"goal": "In French"}
    if changed == "brief":
        revised = plan({"pieceId": "a", "brief": "In French"}, budget=budget)
    assert "has landed" not in revise(project, revised).out
    project.release("a")
    done = project.finish(process).expect(0)
    assert "french" in project.files(done.json["head"])
    assert [attempt["charged"] for attempt in done.attempts] == [True, False]
    assert "has changed the goal or your brief" in project.note("a-2")
    assert "has changed for a: one more attempt" in done.err


def test_a_new_brief_for_landed_work_draws_a_warning_and_a_new_title_no_attempt(project):
    process = project.spawn(*team_args(project, plan("a", "b"), by_piece(b=held("b"))))
    project.reach("b")
    until(lambda: project.state()["pieces"][0]["status"] == "landed")
    revised = plan({"pieceId": "a", "brief": "New."}, {"pieceId": "b", "title": "New"})
    assert "the brief of a changes, but that work has landed" in revise(project, revised).out
    project.release("b")
    assert tries(project.finish(process).expect(0).json) == {"a": 1, "b": 1}


def test_a_request_for_a_revision_binds_no_builder_and_keeping_drops_it(project):
    agent = f"{KEEP_PROMPT}; test $LOOP_ATTEMPT = 1 && {ASK}; {MAKE}"
    drafts = lead(plan("a"), plan("a", "b"))
    project.run(agent, "--lead-cmd", drafts, "--yes", check=None).expect(6)
    project.person("note", "Perhaps a till", "--bar").expect(0)
    project.person("resolve", "g1", "continue", "--note", "Yes").expect(0)
    project.loop("resume").expect(6)
    project.person("ratify", "--keep").expect(0)
    assert "till (dropped, as the bar was kept)" in project.loop("resume").expect(0).out
    assert ("Yes" in project.note("a-2"), "till" in project.note("a-2").split()) == (True, False)


def test_only_a_person_who_sees_it_ratifies_more_than_a_default_budget(project):
    drafts = ("--lead-cmd", lead(plan("a", budget={"maxTokens": "2M", "maxAttemptsPerPiece": 9})))
    for name in ("seen", "unseen"):
        done = project.run(MAKE, *drafts, "--name", name, "--attempts", "5", check=None).expect(6)
        assert "asks for more tokens than the default" in done.err
    project.person("ratify", "seen").expect(0)
    project.loop("resume", "unseen", "--yes").expect(0)
    limits = [project.state(name)["limits"] for name in ("seen", "unseen")]
    assert [(x["maxTokens"], x["maxAttemptsPerPiece"]) for x in limits] == [
        (2_000_000, 5),
        (500_000, 5),
    ]


def test_the_lead_is_told_what_the_person_set_in_words(project):
    agent = f"{KEEP_PROMPT}; {MAKE}"
    project.run(agent, "--lead-cmd", lead(plan("a")), "--attempts", "2", check="true").expect(6)
    prompt = project.note("lead-1")
    for told in ("stays on the bar: `true`", "maxAttemptsPerPiece: 2", "only a default", "history"):
        assert told in prompt
    assert '"maxParallel":' not in prompt
