"""The shipped conformance suite, on every built-in adapter and its real CLI."""

import re
import sys
import tomllib

import pytest

from loopwright.agents import registry
from loopwright.conformance import Conformance
from loopwright.conformance.trial import Trial

from support import clis
from support.programs import ROOT, ambient, oldest_tool
from support.tools import plain_users_prefix

pytestmark = pytest.mark.slow


class PlainUsersTrial(Trial):
    def spawn(self, argv, env, stdin):
        return super().spawn([*plain_users_prefix(), *argv], env, stdin)


class Pinned(Conformance):
    trial_class = PlainUsersTrial
    sandbox = "strict" if sys.platform == "linux" else "off"

    @pytest.fixture
    def trial(self, tmp_path):
        (tmp_path / "trial").mkdir()
        trial = self.trial_class(tmp_path / "trial", self.programs())
        yield trial
        trial.close()

    @property
    def cli(self):
        return self.agent.removeprefix("acp:").split()[0]

    def programs(self):
        return clis.programs(self.cli)

    def connect(self, url, home):
        if self.sandbox == "strict":
            ambient("bwrap")
        return clis.connect(self.cli, url, home) | {"LOOP_SANDBOX": self.sandbox}

    def shell(self, command):
        return clis.shell(self.cli, command) if self.cli in clis.SHELLS else None


class TestClaude(Pinned):
    agent = "claude"


class TestCodex(Pinned):
    agent = "codex"
    reports_cost = False


class TestCodexInItsOwnSandbox(TestCodex):
    sandbox = "off"


class Oldest(Pinned):
    """These run as whoever runs the tests, which in a container is root."""

    trial_class = Trial

    def programs(self):
        return super().programs() | {self.cli: oldest_tool(self.cli)}

    def test_it_is_the_version_that_the_adapter_and_the_docs_name(self, trial):
        oldest = registry.load(registry.named(self.agent)).oldest_version
        assert oldest in trial.call(self.cli, "--version").split()
        assert f"| {oldest} |" in (ROOT / "docs/agents.md").read_text()


class TestOldestClaude(Oldest):
    agent = "claude"


class TestOldestCodex(Oldest):
    agent = "codex"
    reports_cost = False


class TestGemini(Pinned):
    agent = "gemini"
    reports_cost = False

    def edit(self, path, line, closing):
        return [clis.tool("write_file", file_path=path, content=f"{line}\n"), {"text": closing}]


class TestGeminiOverAcp(TestGemini):
    agent = "acp:gemini --acp"


class TestOpenCode(Pinned):
    agent = "opencode"

    def edit(self, path, line, closing):
        return [clis.tool("write", filePath=path, content=f"{line}\n"), {"text": closing}]


class TestAider(Pinned):
    agent = "aider"
    reports_cache_reads = False

    def edit(self, path, line, closing):
        """To a reply that names a file it has not shown, aider shows it and asks again."""
        return [{"text": f"{closing}\n\n{path}\n```\n{line}\n```\n"}] * 2


def documented(project, change=("", "")):
    """Install the adapter in the docs as a third party would, and give pytest's command for it."""
    blocks = re.findall(
        r"```(?:python|toml)\n(.*?)```", (ROOT / "docs/agents.md").read_text(), re.S
    )
    adapter, packaging, tests = blocks[-3:]
    assert len(adapter.splitlines()) < 60
    assert change[0] in adapter
    points = tomllib.loads(packaging)["project"]["entry-points"]["loopwright.agents"]
    lines = ["[loopwright.agents]", *(f"{name} = {target}" for name, target in points.items())]
    project.write(
        {
            "mini.py": adapter.replace(*change),
            "mini-1.dist-info/METADATA": "Name: mini\nVersion: 1\n",
            "mini-1.dist-info/entry_points.txt": "\n".join(lines),
            "test_mini.py": tests,
        }
    )
    for name, path in clis.programs("claude").items():
        project.offer(name, path)
    return f"PYTHONPATH=. {sys.executable} -m pytest -q --basetemp=../trials"


def test_the_adapter_in_the_docs_conforms(folder):
    assert " passed in " in folder.sh(documented(folder)).expect(0).out


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("a_429", ('429: "limit", ', "")),
        ("a_lead", ('"lead": "Read,Grep,Glob"', '"lead": "Read,Bash"')),
        ("an_edit", (', "output_tokens"', "")),
    ],
)
def test_the_suite_fails_a_broken_adapter(folder, case, change):
    assert "1 failed" in folder.sh(f"{documented(folder, change)} -k {case}").expect(1).out
