"""The package as a user gets it, far from this checkout."""

import re
import shutil
import subprocess
import sys

import pytest

from support.manual import commands_of
from support.programs import ROOT, base_python
from support.tools import as_a_plain_user

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(repo):
    """A clone of Loopwright. Its user is not root, and has an empty home and no LOOP_HOME."""
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repo.root)
    shutil.copytree(ROOT / "src", repo.root / "src")
    repo.commit()
    as_a_plain_user(repo)
    del repo.env["LOOP_HOME"]
    return repo


def shell(project, script, **options):
    return project.loop("-ec", script, program=["bash"], **options)


def test_the_readmes_install_and_demo(clone, index_settings):
    clone.offer("python3", base_python())
    *install, demo = commands_of("README.md")[:4]
    assert demo.startswith("loop demo")
    script = "\n".join(['test "$(id -u)" != 0', *install, demo])
    said = shell(clone, script, env=index_settings).expect(0).out
    assert "Passed: demo" in said
    steps = re.findall(r"(?m)^  (loop .*?) +# ", said)
    assert [step.split()[1] for step in steps] == ["diff", "apply", "merge"]
    shell(clone, "\n".join([install[-1], *steps])).expect(0)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_passes_once_installed(clone, tmp_path, index_settings, source):

    def call(*argv):
        subprocess.run(
            [*clone.prefix, *argv], env=clone.env | index_settings, cwd=tmp_path, check=True
        )

    target = f"git+file://{clone.root}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", clone.root)
        [target] = tmp_path.glob("dist/*.whl")
    call(base_python(), "-m", "venv", "venv")
    call("venv/bin/pip", "install", "--quiet", target)
    shutil.rmtree(clone.root / "src")
    for command in ("loop", "loopwright"):
        assert "Passed: demo" in shell(clone, f"../venv/bin/{command} demo").expect(0).out
    shell(clone, "../venv/bin/loop init --skills").expect(0)
    assert "loop wait" in clone.read(".claude/skills/loop/SKILL.md")
    advice = f"{tmp_path}/venv/bin/python"
    assert advice in shell(clone, "../venv/bin/loop mcp").expect(7).err
