import pytest

from loopwright.memory import rails

from support.lead import created, judged, local_lead, passed, started
from support.project import FIX, Project, by_attempt
from support.team import critic, plan, run_team

pytestmark = pytest.mark.slow


def rail(name="schema", mode="ask", applies="{paths: [db/]}"):
    return f"---\nid: {name}\nkind: data\nmode: {mode}\napplies: {applies}\n---\nMind the {name}.\n"


def ratified(project, text, *args):
    name = (
        project.loop("rails", "propose", "--json", *args, stdin=text.encode()).expect(0).json["id"]
    )
    project.person("rails", "ratify", name).expect(0)


TOUCH = f'cat > "$NOTES/prompt-$LOOP_ATTEMPT"; {FIX}; mkdir -p db; echo x > db/1.sql'


def test_a_rail_binds_only_after_a_person_ratifies_it_and_until_they_retire_it(project):
    project.loop("rails", "propose", stdin=rail().encode(), env={"LOOP_ROLE": "builder"}).expect(0)
    project.loop("rails", "ratify", "schema").expect(2)
    project.run(TOUCH).expect(0)
    assert "schema" not in project.note("prompt-1")
    project.person("rails", "ratify", "schema").expect(0)
    project.loop("rails", "propose", stdin=rail(mode="advise").encode()).expect(0)
    assert project.loop("rails", "get", "schema").expect(0).out == rail()
    project.run(TOUCH).expect(6)
    project.loop("rails", "retire", "schema").expect(2)
    project.person("rails", "retire", "schema").expect(0)
    project.run(TOUCH).expect(0)


@pytest.mark.parametrize(("mode", "attempts"), [("ask", 1), ("refuse", 2)])
def test_a_change_under_a_rail_does_not_land_without_a_person(project, mode, attempts):
    ratified(project, rail(mode=mode))
    run = project.run(TOUCH).expect(6)
    assert (run.gate["kind"], len(run.attempts), run.json["head"]) == (
        "rail",
        attempts,
        run.json["base"],
    )
    assert f"Rail schema ({mode})" in project.note("prompt-1")
    assert mode == "ask" or "a rail does not allow" in project.note("prompt-2")
    project.person("resolve", "g1", "approve").expect(0)
    assert len(project.loop("resume", "--json").expect(0).attempts) == attempts


def test_a_rejected_change_goes_back_and_a_deletion_is_a_change(project):
    project.commit({"db/0.sql": "x"})
    ratified(project, rail())
    undo = 'cat > "$NOTES/prompt"; mkdir db; printf x > db/0.sql'
    assert project.run(by_attempt(f"{FIX}; rm -r db", undo)).expect(6).gate["kind"] == "rail"
    project.person("resolve", "g1", "reject").expect(0)
    project.loop("resume").expect(0)
    assert "Undo these changes" in project.note("prompt")


def test_each_role_gets_its_own_rails_and_a_users_rails_cross_projects(project, tmp_path):
    ratified(project, rail("tone", "advise", "{roles: [critic]}"), "--user")
    ratified(project, rail("far", "advise", "{paths: [web/**/*.css]}"))
    data = plan({"pieceId": "a", "owns": ["a"], "criteria": ["c"]}, criteria=[{"id": "c"}])
    judge = f'cat > "$NOTES/critic"; {critic()}'
    run_team(project, data, 'cat > "$NOTES/builder"; touch a', "--critic-cmd", judge).expect(0)
    assert ("Rail tone" in project.note("critic"), "Rail" in project.note("builder")) == (
        True,
        False,
    )

    def binding(where, *args):
        return [one["id"] for one in where.loop("rails", "for", "--json", *args).expect(0).json]

    assert binding(project, "web", "--role", "builder") == ["far"]
    assert binding(project, "web/a/b.js") == ["tone"]
    (tmp_path / "other").mkdir()
    assert binding(Project(tmp_path / "other", project.env)) == ["tone"]


def test_an_outside_lead_is_bound_too(project, board):
    ratified(project, rail())
    lead = local_lead(board).ratified()
    project.write({"db/1.sql": ""})
    claim = (created(), started(), judged(taste="pass"), passed())
    lead.push(*claim).expect(6)
    assert lead.resolve("approve")["kind"] == "rail"
    lead.push(*claim).expect(0)


def test_a_rail_however_it_was_saved(project):
    text = "\n" + rail(mode="Ask", applies="\n  Paths: ./db, café ").replace("\n", " \r\n")
    found = project.loop("rails", "propose", "--json", stdin=text.encode("utf-16")).expect(0).json
    assert (found["mode"], found["applies"]["paths"]) == ("ask", ["/db", "café"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just prose", "`id`"),
        (rail("../x"), "`id`"),
        (rail(mode="deny"), "`mode`"),
        (rail(applies="{path: [db]}"), "Did you mean `paths`"),
        (rail(applies="{roles: [bulder]}"), "no role"),
        (rail(applies="[db]"), "`applies`"),
        (rail().replace("\n---\n", "\n"), "closing"),
    ],
)
def test_a_rail_that_would_bind_less_than_it_seems_to_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        rails.parse(text)


def test_braces_are_expanded_and_a_pattern_that_matches_nothing_is_pointed_out(project):
    text = rail(applies='{paths: ["{answer,db/*.{sql,py}}"]}')
    assert rails.parse(text).covering(["db/a.py", "db/a.md", "answer"]) == ["db/a.py", "answer"]
    said = project.loop("rails", "propose", stdin=text.encode()).expect(0).out
    assert ("`db/*.py` matches no" in said, "`answer` matches no" in said) == (True, False)
