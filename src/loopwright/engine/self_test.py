"""Try an agent as a run will start it, in the same sandbox and environment, and call no model."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopwright.agents import registry
from loopwright.agents.base import Agent, Request, SelfTest
from loopwright.core.settings import AgentSpec
from loopwright.engine.agent_launch import access_for, completed
from loopwright.errors import AgentUnready, Unready
from loopwright.formats.text import both_ends, indent
from loopwright.process.run import Command, watch
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.sandbox_policy import confine
from loopwright.workspace.site import CheckoutSite

TIMEOUT = 60
MAX_OUTPUT = 1 << 16
# With such an argument, an agent may log in by a way that we know nothing of.
_MAY_BRING_A_LOGIN = re.compile(r"settings|profile|provider|^--oss$|^-p$")
_LINE_OF_JSON = re.compile(r'(?m)^\s*[{}"].*\n?')
_OPEN_THE_SANDBOX = "List what it needs under [sandbox] as `read`, or use --sandbox off."
# What this process has seen to work need not be tried before every attempt.
_known_to_work: set[object] = set()


def require_able(workspace_config: WorkspaceConfig, spec: AgentSpec, role: str) -> None:
    """Do the quick tests, and raise `Unready` with the cause if one fails."""
    options = tuple(workspace_config.agent_options)
    key = (spec.choices[0], role, workspace_config.unconfined, options)
    if spec.command or key in _known_to_work:
        return
    with _tester(workspace_config, spec, role) as tester:
        tester.require_login()
        # The others' own start shows as much, and before anything is spent.
        starts_late = role == "critic" and spec.name != workspace_config.settings.builder.name
        if starts_late:
            tester.version()
        has_options = any(option.agent == spec.name for option in options)
        tester.run_self_tests(only_quick=not (starts_late and has_options))
    _known_to_work.add(key)


def try_thoroughly(workspace_config: WorkspaceConfig, spec: AgentSpec) -> str:
    """Do every test. Return the agent's version, or nothing if it gives none."""
    with _tester(workspace_config, spec, "builder") as tester:
        version = tester.version()
        tester.require_login()
        try:
            tester.run_self_tests(only_quick=False, with_the_repos=False)
        except Unready as error:
            raise Unready(str(error), too_old(tester.agent, version)) from error
        return version


def too_old(agent: Agent, version: str) -> str:
    """Return advice if that version is older than any that is known to work."""
    if not version or _numbers(version) >= _numbers(agent.oldest_version):
        return ""
    return (
        f"It is version {version}, and the oldest that is known to work is "
        f"{agent.oldest_version}. Run `{agent.how_to_install}`."
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


@contextmanager
def _tester(workspace_config: WorkspaceConfig, spec: AgentSpec, role: str) -> Iterator["_Tester"]:
    with tempfile.TemporaryDirectory(prefix="loop-self-test-") as scratch:
        yield _Tester(workspace_config, spec, role, Path(scratch))


class _Tester:
    def __init__(
        self, workspace_config: WorkspaceConfig, spec: AgentSpec, role: str, scratch: Path
    ) -> None:
        self._config = workspace_config
        self._scratch = scratch
        self.agent = registry.load(spec, workspace_config.agent_files)
        root = workspace_config.repo.root
        env = CheckoutSite(workspace_config, root).env()
        registry.require_installed(self.agent, env)
        prompt_file = scratch / "prompt.md"
        prompt_file.touch()
        # With no sandbox, nothing would keep it from writing in the checkout.
        folder = scratch if workspace_config.unconfined else root
        request = Request(folder, prompt_file, env, (scratch,), role=role)
        self._request = completed(request, self.agent, workspace_config)

    def version(self) -> str:
        if not self.agent.oldest_version:  # it may have no such option
            return ""
        argv = [self.agent.program, "--version"]
        is_ok, said = self._run(argv)
        if not is_ok:
            is_the_sandboxs_fault = self._request.confined and self._run(argv, confined=False)[0]
            if is_the_sandboxs_fault:
                raise self._failure("cannot start in the sandbox", said, _OPEN_THE_SANDBOX)
            remedy = f"Install it again: `{self.agent.how_to_install}`. Or, if it lacks a login:"
            raise self._failure("cannot start", said, f"{remedy}\n{self.agent.how_to_log_in}")
        versions = re.findall(r"(?m)\b\d{1,9}\.\d{1,9}\.\d{1,9}\b", said.rpartition("\n")[2])
        return versions[0] if versions else ""

    def require_login(self) -> None:
        agent = self.agent
        if any(map(_MAY_BRING_A_LOGIN.search, self._request.args)):
            return
        agent.check_login(self._request)
        argv = agent.login_command(self._request.env)
        is_ok, said = self._run(argv) if argv else (True, "")
        if is_ok:
            return
        self.version()
        if self._request.confined and self._run(argv, confined=False)[0]:
            fault = "is logged in, but the sandbox hides its login, or the keyring that holds it"
            remedy = f"{agent.how_to_leave_the_keyring} {_OPEN_THE_SANDBOX}"
            raise self._failure(fault, said, remedy)
        raise self._failure("is not logged in", said, agent.how_to_log_in)

    def run_self_tests(self, *, only_quick: bool, with_the_repos: bool = True) -> None:
        for test in self.agent.self_tests(self._request):
            if (test.is_quick or not only_quick) and (with_the_repos or not test.is_the_repos):
                self._require(test)

    def _require(self, test: SelfTest) -> None:
        is_ok, said = self._run(test.argv, dict(test.env))
        if not is_ok:
            raise self._failure(test.fault, said, test.remedy)

    def _run(
        self, argv: list[str], more: dict[str, str] | None = None, *, confined: bool = True
    ) -> tuple[bool, str]:
        """Return whether it succeeded, and the gist of what it printed."""
        env = {**self._request.env, **(more or {})}
        folder = self._request.tree if confined else self._scratch
        command = Command(argv, folder, env, self._scratch, TIMEOUT)
        if confined and self._request.confined:
            command = confine(self._config, command, access_for(self.agent, env, self._scratch))
        output = bytearray()

        def keep(chunk: bytes) -> None:
            output.extend(chunk[: MAX_OUTPUT - len(output)])

        ended = watch(command, lambda: False, keep)
        said = _LINE_OF_JSON.sub("", output.decode(errors="replace"))
        return ended.ok, ended.describe(command) if ended.cut else both_ends(
            self._config.mask(said)
        )

    def _failure(self, fault: str, said: str, remedy: str) -> Unready:
        quoted = f":\n{indent(said)}" if said else "."
        return AgentUnready(f"{self.agent.title} {fault}{quoted}", remedy.strip())
