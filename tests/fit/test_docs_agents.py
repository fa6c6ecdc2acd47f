"""`docs/agents`, the companion, and the interview."""

import os
import re
from pathlib import Path

import pytest

from loopwright.app.run.questions import is_vague
from loopwright.errors import Refused
from loopwright.project import config

from support.project import CHECK, FIX, answering
from support.team import plan

pytestmark = pytest.mark.slow

HOUSE = {
    "vcs": "base_branch: develop  # where work starts\nbranch_pattern: 'feature/<id>-<slug>'",
    "stack": "qa_mode: cli\nfix_agent: keeper\ncommands:\n"
    f"  install: true\n  test: {CHECK}\n  typecheck: ''",
    "quality-gates": """gates:
  - { name: qualité, cmd: 'stack.commands.test' }
  - { name: types, cmd: stack.commands.typecheck }
  - { name: duplication, cmd: 'see dup_check.cmd' }
dup_check: { enabled: false, cmd: jscpd }
app_verify: { enabled: true, skill: try-it }
loop:
  max_cycles: 3
  builder_agent: builder
  checker_agent: checker
  on_exhausted: stop-and-report""",
}
PROMPT = f'cat > "$NOTES/prompt"; {FIX}'


def house(files=HOUSE, save=lambda text: text):
    return {f"docs/agents/{n}.md": save(f"---\n{t}\n---\n\n# Prose\n") for n, t in files.items()}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n\n" + text.replace("\n", " \t\n"),
        lambda text: text.replace("max_cycles: 3", "Max_Cycles:\xa0'3'"),
    ],
)
def test_the_settings_however_they_were_saved(folder, save):
    folder.write(house(save=save))
    found = config.load(folder.root)
    assert [(check.id, check.command) for check in found.checks] == [("qualité", CHECK)]
    assert (found.base_branch, found.branch, found.setup) == ("develop", "feature/<id>", "true")
    assert (found.budget.attempts, found.on_exhausted, found.qa) == (3, "stop", "cli")
    assert [re.findall("`(.*?)`", r) for r in found.remarks] == [
        ["keeper"],
        ["types"],
        ["duplication"],
        ["app_verify"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gates: [", "line"),
        ("gates: npm test", "list"),
        ("gates: [{name: a, command: b}]", "no `cmd`"),
        ("loop: {max_cycles: many}", "max_cycles"),
        ("loop: {on_exhausted: go-on}", "on_exhausted"),
        ("gates: []\ngates: []", "twice"),
    ],
)
def test_a_fault_names_its_file_and_cause(folder, text, cause):
    folder.write(house({"quality-gates": text}))
    with pytest.raises(Refused, match=f"quality-gates.md: .*{cause}"):
        config.load(folder.root)


def test_a_run_follows_the_house_rules(project):
    project.commit(house() | {".claude/agents/keeper.md": "---\nname: keeper\n---\nUse signals."})
    project.git("branch", "develop")
    develop = project.git("rev-parse", "HEAD")
    project.commit({"later": ""})
    run = project.run(PROMPT, "--yes", check=None).expect(0)
    assert (run.json["base"], run.json["branch"]) == (develop, "feature/fix-it")
    assert "`types` of docs/agents is skipped" in run.err
    assert "Use signals." in project.note("prompt")
    assert "of 3" in project.note("prompt")


def test_in_place_it_stays_on_a_branch_that_fits_and_otherwise_makes_one(project):
    project.commit(house({"vcs": "branch_pattern: feature/<id>"}))
    project.run(FIX, "--in-place").expect(0)
    assert (project.git("branch", "--show-current"), project.read("answer")) == (
        "feature/fix-it",
        "42\n",
    )
    project.run("touch more", "--in-place").expect(0)
    assert project.git("branch", "--format=%(refname:short)").split() == ["feature/fix-it", "trunk"]


def test_prose_alone_falls_back_to_detection_and_loop_toml_wins(project):
    project.write({"docs/agents/stack.md": "# Stack\n\nIt is Go.\n", "go.mod": ""})
    assert "go test ./...  # detected in go.mod" in project.loop("config").expect(0).out
    project.write(house() | {"loop.toml": "[budget]\nattempts = 9"})
    assert config.load(project.root).budget.attempts == 9


@pytest.fixture
def api(project):
    project.write({"../api/routes.py": "GET /orders", "../api/.env": "KEY=s3cr3t"})
    for args in (["init", "-q"], ["add", "routes.py"], ["commit", "-qm", "The API"]):
        project.git(*args, cwd=project.root.parent / "api")
    return project.root.parent / "api"


def with_companion(project, fields):
    project.commit(house({"topology": f"role: frontend\ncompanion: {{kind: api, {fields}}}"}))


def copy_in(prompt):
    return Path(re.search(r"copy is in (\S+)", prompt)[1])


@pytest.mark.parametrize("by", ["path", "url"])
def test_the_companion_is_a_read_only_copy_and_only_for_a_brief_that_needs_it(project, api, by):
    with_companion(
        project, f"path: {'../api' if by == 'path' else '../gone'}, url: '{api.as_uri()}'"
    )
    project.loop("Make the title blue", "--check", CHECK, "--agent-cmd", PROMPT).expect(0)
    assert "other half" not in project.note("prompt")
    assert "## Companion\n\n`not used`" in project.loop("report").out
    project.loop("Call the orders endpoint", "--check", CHECK, "--agent-cmd", PROMPT).expect(0)
    copy = copy_in(project.note("prompt"))
    assert (os.listdir(copy), copy == api) == (["routes.py"], False)
    assert not (copy / "routes.py").stat().st_mode & 0o222
    assert f"used, from {'../api' if by == 'path' else api.as_uri()}" in project.loop("report").out


def test_a_companion_that_cannot_be_had_is_reported_and_stops_nothing(project):
    with_companion(project, "path: ../gone")
    run = project.loop("Call the API", "--check", CHECK, "--agent-cmd", FIX).expect(0)
    assert "not used: there is no folder ../gone" in run.out


def test_where_the_companion_is_is_asked_once(project, api):
    with_companion(project, "path: '', url: ''")
    args = ("Call the API", "--check", CHECK, "--agent-cmd", PROMPT)
    terminal = project.terminal(*args)
    terminal.reply("other half?", "../api")
    assert terminal.end() == 0
    assert project.terminal(*args).end() == 0
    assert (copy_in(project.note("prompt")) / "routes.py").exists()


ASKS = f"""grep -q Clarified && {answering(**plan("a"))} ||
    {answering(questions=["Better how?", "For whom?"])}"""
VAGUE = (
    "make it better",
    "--lead-cmd",
    ASKS,
    "--agent-cmd",
    'cat > "$NOTES/prompt"; touch a',
    "--yes",
)


def test_the_lead_interviews_at_a_terminal_and_the_clarified_goal_is_recorded(project):
    terminal = project.terminal(*VAGUE)
    terminal.reply("Better how?\r\n> ", "Faster")
    terminal.reply("For whom?\r\n> ", "")
    assert terminal.end() == 0
    goal = project.state()["plan"]["goal"]
    assert goal.startswith("make it better")
    assert "Better how?\nFaster" in goal
    assert goal in project.note("prompt")


def test_with_no_terminal_the_interview_is_a_gate(project):
    assert project.loop(*VAGUE, "--json").expect(6).gate["kind"] == "question"
    project.person("resolve", "g1", "continue", "--note", "Faster, for all").expect(0)
    goal = project.loop("resume", "--yes", "--json").expect(0).json["plan"]["goal"]
    assert goal.endswith("Better how?\nFor whom?\nFaster, for all")


def test_only_a_goal_that_names_nothing_is_sent_to_a_lead():
    assert all(map(is_vague, ["make it better", "Clean up the code!", "fix stuff"]))
    assert not any(map(is_vague, ["fix the tests", "make search faster", "Répare le total"]))
