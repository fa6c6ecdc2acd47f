"""The real Claude Code and Codex install the plugin, and a scripted model follows its skills."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from loopwright import __version__
from loopwright.app.skills import PLUGIN

from support.clis import scripted, shell
from support.programs import ROOT
from support.project import LOOP, PATIENCE, until
from support.shop import FILES, FIXED, with_python_tools, writing

pytestmark = pytest.mark.slow
DONE = {"text": "Done."}
CHAT = {
    "claude": "claude -p --permission-mode acceptEdits --allowedTools Bash",
    "codex": "codex exec -s danger-full-access -c allow_login_shell=false -",
}


def blocks(skill, language="sh"):
    text = (PLUGIN / "skills" / skill / "SKILL.md").read_text()
    assert not re.search(r"`loop [a-z]", text), "a command outside a block would go untested"
    found = re.findall(rf"^( *)```{language}\n(.*?)^\1```", text, re.DOTALL | re.MULTILINE)
    return [re.sub(rf"(?m)^{indent}", "", block) for indent, block in found]


def recorded(command):
    """As the model would run it, with the cursor that it last read. Its exit code is kept."""
    command = command.replace("CURSOR", '"$(cat "$NOTES/cursor")"')
    keep = r"""sed -n 's/.*"cursor":\([0-9]*\).*/\1/p' "$NOTES/out" > "$NOTES/cursor" """
    keeps = keep if re.match("loop (up|run|wait)", command) else ":"
    ran = f'{{ {command.strip()}\n}} > "$NOTES/out"; echo $? >> "$NOTES/codes"'
    return f'{ran}; {keeps}; cat "$NOTES/out"'


def chat(project, agent, prompt):
    (project.notes / "prompt").write_text(prompt)
    return subprocess.Popen(
        shlex.split(CHAT[agent]),
        cwd=project.root,
        env=project.env,
        stdin=(project.notes / "prompt").open(),
        stdout=subprocess.DEVNULL,
    )


def codes(project):
    file = project.notes / "codes"
    return [int(code) for code in file.read_text().split()] if file.exists() else []


@pytest.fixture
def shop(project, board):
    project.commit(FILES | {".gitignore": "__pycache__\n.pytest_cache\n"})
    project.offer("loop", Path(LOOP))
    return with_python_tools(project)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_gauntlet_through_the_installed_plugin(shop, agent):
    up, rails, plan, wait, state, begin, report, claim, finish, ask = blocks("loop-gauntlet")

    def attempt(block, n):
        return block.replace('"n": 1', f'"n": {n}')

    rejected = report.replace('"clear": "pass"', '"clear": "fail"')
    failures = [attempt(block, n) for n in (1, 2, 3) for block in (begin, rejected)]
    steps = [up, rails + plan, wait, state, ask, wait, *failures, attempt(begin, 4), wait]
    steps += [attempt(begin, 4), writing({"shop.py": FIXED}), attempt(report, 4), claim, finish]
    with scripted(shop, agent, [*(shell(agent, recorded(step)) for step in steps), DONE]) as model:
        if agent == "claude":
            for target in (ROOT, PLUGIN):
                shop.sh(f"claude plugin validate --strict {target}").expect(0)
        shop.sh(f"{agent} plugin marketplace add {ROOT}").expect(0)
        verb = "install" if agent == "claude" else "add"
        shop.sh(f"{agent} plugin {verb} loopwright@loopwright").expect(0)
        sign = "/" if agent == "claude" else "$"
        with chat(shop, agent, f"{sign}loopwright:loop-gauntlet Make it a percentage") as process:
            try:
                until(lambda: len(codes(shop)) == 2)
                shop.person("ratify").expect(0)
                until(lambda: len(codes(shop)) == 5)
                shop.person("resolve", "q1", "continue", "--note", "Yes").expect(0)
                until(lambda: 6 in codes(shop))
                assert shop.state()["gates"][-1]["kind"] == "budget"
                shop.person("resolve", shop.state()["gates"][-1]["gateId"], "continue").expect(0)
                assert process.wait(PATIENCE) == 0
            finally:
                process.terminate()
    assert codes(shop) == [6 if n == 12 else 0 for n in range(len(steps))]
    first = json.dumps(model.requests[0])
    assert "Lead a gauntlet" in first
    assert agent == "codex" or "loopwright:loop-critic" in first
    run = shop.state()
    assert (run["status"], len(run["pieces"][0]["attempts"])) == ("passed", 4)
    last = run["pieces"][0]["attempts"][-1]["verdicts"]
    assert [(v["criterion"], v["judge"]) for v in last][-1] == ("tests", "check")


@pytest.mark.parametrize(("agent", "prompt"), [("claude", "/loop"), ("codex", "$loop")])
def test_the_skills_that_init_installs_are_found(shop, agent, prompt):
    shop.loop("init", "--skills").expect(0)
    with scripted(shop, agent, [DONE]) as model, chat(shop, agent, f"{prompt} fix it") as process:
        assert process.wait(PATIENCE) == 0
    assert "Decisions are the person's" in json.dumps(model.requests[0])


def test_a_job_is_handed_over_as_the_skill_says(shop):
    start, wait, status, resume, report, apply = map(recorded, blocks("loop"))
    verdict = {"criteria": {"goal": "pass"}, "evidence": {"goal": "I read it."}}
    logged_out = {"status": 401, "times": 3}
    turns = [logged_out, shell("claude", writing({"shop.py": FIXED})), DONE]
    shop.env["CLAUDECODE"] = "1"
    with scripted(shop, "claude", [*turns, {"text": json.dumps(verdict)}]):
        shop.sh(start)
        shop.sh(wait)
        until(lambda: "Interrupted" in shop.sh(status).out)
        shop.sh(resume)
        shop.sh(wait)
        assert "Passed" in shop.sh(status).out
    assert "shop.py" in shop.sh(report).out
    shop.sh(apply)
    assert (set(codes(shop)), shop.read("shop.py")) == ({0}, FIXED)


def test_a_project_is_set_up_as_the_skill_says(shop):
    doctor, config, check = blocks("loop-setup")
    with scripted(shop, "claude", [DONE]):
        shop.write({"loop.toml": blocks("loop-setup", "toml")[0], "shop.py": FIXED})
        shop.sh(doctor).expect(0)
        assert "pytest -q" in shop.sh(config).expect(0).out
        assert "tests passed" in shop.sh(check).expect(0).out


def test_init_upgrades_its_own_files_and_keeps_a_persons(project):
    assert json.loads((PLUGIN / ".claude-plugin/plugin.json").read_text())["version"] == __version__
    first = project.loop("init", "--skills", "--json").expect(0).json["files"]
    assert set(first.values()) == {"written"}
    name = ".agents/skills/loop/SKILL.md"
    project.write({name: project.read(name).replace("Hand a job", "Give a job")})
    again = project.loop("init", "--skills", "--json").expect(0).json["files"]
    assert (again.pop(name), set(again.values())) == ("kept", {"current"})
    assert project.loop("init", "--skills", "--force", "--json").json["files"][name] == "written"
    project.loop("init", "--skills", "--user").expect(0)
    assert Path(project.env["HOME"], name).exists()
