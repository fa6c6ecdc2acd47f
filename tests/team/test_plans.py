import json

import pytest
import yaml

from support.project import CHECK, FIX, answering
from support.team import MAKE, by_piece, critic, lead, pieces, plan, run_team, saved, tries

TOML = """
goal = "team"
[[sections.criteria.items]]
id = "a"
command = "test -e a"
[[sections.pieces.items]]
pieceId = "a"
criteria = ["a"]
"""
TASTE = {"id": "taste", "label": "It is tasteful"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_toml_and_yaml_give_one_plan_and_nothing_starts_unratified(project, encoding):
    texts = {"p.json": json.dumps(plan("a")), "p.TOML": TOML, "p.yml": yaml.dump(plan("a"))}
    found = []
    for name, text in texts.items():
        (project.notes / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
        run = project.loop("--plan", project.notes / name, "--agent-cmd", MAKE, "--json").expect(6)
        assert (run.json["status"], run.json["ready"], run.attempts) == ("proposed", False, [])
        found.append(run.json["plan"])
    assert found[0] == found[1] == found[2]
    project.loop("resume").expect(6)
    project.loop("ratify").expect(2)
    project.person("ratify").expect(0)
    project.loop("resume").expect(0)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (
            plan({"pieceId": "a", "deps": ["b"]}, {"pieceId": "b", "deps": ["a"]}),
            "cycle: a -> b -> a",
        ),
        (plan({"pieceId": "a", "deps": ["nope"]}), "unknown piece 'nope'"),
        (plan("a", {"pieceId": "b", "criteria": ["nope"]}), "unknown criterion 'nope'"),
        (plan("a", {"pieceId": "a", "criteria": []}), "piece id 'a' is repeated"),
        (plan({"pieceId": "a", "owns": ["../x"]}), "piece a: '../x'"),
        (plan({"pieceId": "a", "onws": []}), "Did you mean `owns`?"),
        (plan("a", budget={"maxTokens": 0}), "above zero"),
        (plan("a", *({"pieceId": f"p{n}", "criteria": []} for n in range(1000))), "1,000 pieces"),
        ({"sections": {}}, "no criteria"),
        (json.loads("[" * 70 + "]" * 70), "limit of 64"),
    ],
    ids=range(10),
)
def test_a_bad_plan_is_exit_2_and_names_the_culprit(project, data, words):
    assert words in run_team(project, data).expect(2).err
    assert project.loop("runs", "--json").json == []


def test_at_a_terminal_the_plan_can_be_edited_and_then_ratified(project):
    project.offer("edit", "sed -i.old 's/test -e a/test -s a/' \"$1\"")
    args = ["--plan", saved(project, plan("a", criteria=[TASTE])), "--agent-cmd", MAKE]
    terminal = project.terminal(*args, "--critic-cmd", critic(), env={"EDITOR": "edit"})
    for text in ("taste has no definition", "attempts, tokens, time"):
        terminal.wait_for(text)
    terminal.reply("decline or later?", "e")
    terminal.wait_for("test -s a")
    terminal.reply("decline or later?", "r")
    assert terminal.end() == 0
    assert project.state()["plan"]["revision"] == 2


def test_the_lead_answers_a_decline_and_keeps_what_the_person_set(project):
    drafts = lead(plan("a"), plan("a", "b", budget={"maxTokens": "9M"}))
    args = ["--split", "--lead-cmd", drafts, "--hidden-check", "test ! -e sesame"]
    project.run(f"{FIX}; {MAKE}", *args).expect(6)
    project.person("decline", "--why", "Two pieces, please").expect(0)
    run = project.loop("resume", "--json", "--yes").expect(0).json
    assert "Two pieces, please" in project.note("lead-2")
    assert "sesame" not in project.note("lead-2")
    sections = run["plan"]["sections"]
    assert (run["plan"]["revision"], sections["budget"]["maxTokens"]) == (2, 500_000)
    assert CHECK in [criterion["command"] for criterion in sections["criteria"]["items"]]
    assert project.files(run["head"]) == ["a", "answer", "b"]


def test_an_invalid_draft_goes_back_a_bounded_number_of_times(project):
    run = project.run(
        MAKE, "--lead-cmd", lead(plan({"pieceId": "a", "deps": ["x"]})), "--yes", check=None
    )
    assert (run.expect(6).gate["kind"], len(project.note("drafts").split())) == ("stuck", 3)
    assert "unknown piece 'x'" in project.note("lead-2")


def test_a_lead_may_ask_first(project):
    drafts = lead({"questions": ["Which colour?"]}, plan("a"))
    assert (
        "Which colour?"
        in project.run(MAKE, "--lead-cmd", drafts, check=None).expect(6).gate["detail"]
    )
    project.person("resolve", "g1", "continue", "--note", "Green").expect(0)
    project.loop("resume", "--yes").expect(0)
    assert "Green" in project.note("lead-2")


def test_a_revision_judges_again_exactly_what_it_changed(project):
    def bar(a):
        commands = {"a": a, "b": "test -e b", "c": "test -e c"}
        criteria = [
            {"id": n, "command": f"echo {n} >> $NOTES/ran; {c}"} for n, c in commands.items()
        ]
        specs = [{"pieceId": n, "criteria": [n], "deps": ["a", "b"] * (n == "c")} for n in commands]
        return plan(*specs, criteria=criteria)

    asks = f'test "$LOOP_PIECE$LOOP_ATTEMPT" = c1 && {answering(question="Go on?")}; {MAKE}'
    run_team(project, bar("test -e a"), asks, "--lead-cmd", lead(bar("grep 2 a"))).expect(6)
    project.person("note", "Stricter on a", "--criterion", "a").expect(0)
    waiting = project.loop("resume", "--json").expect(6).json
    assert (waiting["plan"]["revision"], waiting["proposed"]["revision"]) == (1, 2)
    project.person("ratify").expect(0)
    run = project.loop("resume", "--json").expect(6).json
    assert tries(run) == {"a": 2, "b": 1, "c": 1}
    found = {
        name: [(v["revision"], v["result"]) for a in piece["attempts"] for v in a["verdicts"]]
        for name, piece in pieces(run).items()
    }
    assert (found["a"], found["b"]) == ([(1, "pass"), (2, "pass")], [(1, "pass")])
    project.person("resolve", "g1", "continue").expect(0)
    project.loop("resume").expect(0)


def test_a_leads_revision_keeps_hidden_checks_and_shows_what_it_drops(project):
    mine = [{"id": "secret", "command": "false", "hidden": True}, {"id": "mine", "command": "true"}]
    run_team(project, plan("a", criteria=mine), "true", "--lead-cmd", lead(plan("a"))).expect(6)
    project.person("note", "Simplify", "--bar").expect(0)
    run = project.loop("resume", "--json").expect(6)
    items = run.json["proposed"]["sections"]["criteria"]["items"]
    assert [criterion["id"] for criterion in items] == ["a", "secret"]
    assert "this revision drops mine" in run.err


def test_a_revised_set_up_has_the_checks_judged_again(project):
    def revision(setup):
        check = {"id": "made", "command": "cat made"}
        specs = [{"pieceId": "a", "criteria": ["made"]}, {"pieceId": "b", "criteria": []}]
        return plan(*specs, criteria=[check], setup={"command": setup})

    run_team(project, revision("touch made"), by_piece(b="exit 1"), "--attempts", "1").expect(6)
    project.person("ratify", "--plan", saved(project, revision("true"))).expect(0)
    assert pieces(project.loop("resume", "--json").expect(6).json)["a"]["status"] == "waiting"
