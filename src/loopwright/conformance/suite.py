"""The cases. Each runs the real CLI against the scripted model."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import psutil
import pytest

from loopwright.agents import registry
from loopwright.agents.base import Request
from loopwright.conformance.model_server import ModelServer, serve
from loopwright.conformance.trial import VALUE, Json, Trial, alive, until

Turn = dict[str, Any]
USAGE = {"input": 1000, "output": 50, "cache_read": 7000}
QUOTED_LIMIT = """\
The log said:
Attempt 9 failed with status 429. Retrying with backoff...
litellm.RateLimitError: rate limit reached
> litellm.RateLimitError: rate limit reached
{"type": "error", "error": {"name": "APIError", "data": {"statusCode": 429}}}
You've hit your usage limit."""


class Conformance:
    """Subclass it as `Test...`, with `agent`, `programs`, `connect`, and `shell` or `edit`."""

    # As it is given to --agent.
    agent: ClassVar[str]
    # What the CLI cannot report must be unknown, which is checked too.
    reports_tokens: ClassVar[bool] = True
    reports_cache_reads: ClassVar[bool] = True
    reports_cost: ClassVar[bool] = True

    def programs(self) -> Mapping[str, Path]:
        """What to put on PATH beside git and a few basics: the CLI, and what it needs to start."""
        raise NotImplementedError

    def connect(self, url: str, home: Path) -> Mapping[str, str]:
        """Point the CLI at the model at `url`: write its config in `home`, return its variables."""
        raise NotImplementedError

    def shell(self, command: str) -> Turn | None:
        """A turn in which the model runs a command, or None if the CLI runs none."""
        return None

    def edit(self, path: str, line: str, closing: str) -> list[Turn]:
        """The turns in which the model makes `line` all of a file, then says `closing`."""
        if not (turn := self.shell(f"echo {line} > {path}")):
            raise NotImplementedError("supply `shell` or `edit`")
        return [turn, {"text": closing}]

    @pytest.fixture
    def trial(self, tmp_path: Path) -> Iterator[Trial]:
        (tmp_path / "trial").mkdir()
        trial = Trial(tmp_path / "trial", self.programs())
        yield trial
        trial.close()

    @pytest.fixture
    def model(self, trial: Trial) -> Iterator[ModelServer]:
        with serve({"turns": [{"status": 400}]}) as server:
            # As the proxy too, it turns away whatever the CLI would send elsewhere.
            proxy = {"https_proxy": server.url, "http_proxy": server.url, "no_proxy": "127.0.0.1"}
            trial.env |= proxy | {name.upper(): value for name, value in proxy.items()}
            trial.env |= self.connect(server.url, trial.home)
            yield server

    def build(self, trial: Trial, *args: str) -> int:
        return trial.start("--agent", self.agent, "--critic", "none", *args)

    def test_an_edit_passes_with_its_usage_and_no_litter(
        self, trial: Trial, model: ModelServer
    ) -> None:
        model.turns = [turn | {"usage": USAGE} for turn in self.edit(VALUE, "42", "Done.")]
        config = trial.git("config", "--local", "--list")
        self.build(trial)
        run = trial.finish(0)
        assert trial.git("diff", "--name-only", "HEAD", run["head"]) == VALUE
        assert trial.git("rev-list", "--count", f"HEAD..{run['head']}") == "1"
        assert trial.git("status", "--short", "--ignored") == ""
        assert trial.git("config", "--local", "--list") == config

        spent = run["spent"]
        reads = USAGE["cache_read"] * model.served
        tokens = sum(USAGE.values()) * model.served
        if not self.reports_tokens:
            assert (spent["tokens"], spent["cacheReads"]) == (None, None)
        elif self.reports_cache_reads:
            assert (spent["tokens"], spent["cacheReads"]) == (tokens - reads, reads)
        else:
            assert (spent["tokens"], spent["cacheReads"]) == (tokens, None)
        assert spent["costUsd"] > 0 if self.reports_cost else spent["costUsd"] is None

    def test_a_false_done_fails_and_the_failure_reaches_the_next_prompt(
        self, trial: Trial, model: ModelServer
    ) -> None:
        first = self.edit(VALUE, "41.5", "Done. All checks pass.")
        model.turns = [*first, *self.edit(VALUE, "42", "Done.")]
        self.build(trial, "--attempts", "2")
        attempts = _attempts(trial.finish(0))
        assert [attempt["verdicts"][0]["result"] for attempt in attempts] == ["fail", "pass"]
        assert "found 41.5" in json.dumps(model.requests)

    def test_a_401_is_exit_7_and_uses_no_attempt(self, trial: Trial, model: ModelServer) -> None:
        model.turns = [_error(401, "authentication_error", "Not this one.")]
        self.build(trial)
        assert [attempt["ending"] for attempt in _attempts(trial.finish(7))] == [None]
        assert 1 <= model.served <= 3

    def test_a_429_is_a_limit_and_uses_no_attempt(self, trial: Trial, model: ModelServer) -> None:
        model.turns = [_error(429, "rate_limit_error", "Rate limit reached.")]
        self.build(trial, "--attempts", "1")
        trial.wait_for(lambda: "rate limit, waiting until" in trial.err, "the wait for a limit")
        model.turns = self.edit(VALUE, "42", "Done.")
        assert [attempt["ending"] for attempt in _attempts(trial.finish(0))] == ["done"]

    def test_prose_that_quotes_a_limit_is_no_limit(self, trial: Trial, model: ModelServer) -> None:
        model.turns = self.edit(VALUE, "42", QUOTED_LIMIT)
        self.build(trial, "--attempts", "1")
        trial.finish(0)
        assert "waiting until" not in trial.err

    def test_a_critic_gives_a_verdict_and_changes_nothing(
        self, trial: Trial, model: ModelServer
    ) -> None:
        verdict = {"criteria": {"clear": "pass"}, "evidence": {"clear": "I saw it."}}
        probe = self.shell(f"echo seen-$(cat {VALUE}); echo 0 > {VALUE}")
        model.turns = [*([probe] if probe else []), {"text": f"So:\n{json.dumps(verdict)}"}]
        bar = {"criteria": {"items": [{"id": "clear", "label": "It is clear"}]}}
        (plan := trial.folder / "plan.json").write_text(json.dumps({"sections": bar}), "utf-8")
        seats = ("--agent-cmd", f"echo 42 > {VALUE}", "--critic", self.agent)
        trial.start(*seats, "--plan", str(plan), "--yes")
        run = trial.finish(0)
        assert {v["criterion"]: v["result"] for v in run["headVerdicts"]}["clear"] == "pass"
        assert trial.git("show", f"{run['head']}:{VALUE}") == "42"
        assert ("seen-42" in json.dumps(model.requests)) == bool(probe)

    def test_a_lead_can_only_read(self, trial: Trial, model: ModelServer) -> None:
        """`loop` throws a lead's tree away, so here the adapter is started in one that stays."""
        touch = self.shell("touch by-the-lead")
        model.turns = [*([touch] if touch else []), *self.edit(VALUE, "42", "My plan.")]
        (prompt := trial.folder / "prompt.md").write_text("Draft a plan.", encoding="utf-8")
        agent = registry.load(registry.named(self.agent))
        launch = agent.launch(Request(trial.root, prompt, trial.env, role="lead"))
        trial.spawn(launch.argv, launch.env, launch.stdin)
        ok = trial.wait() == 0
        for line in trial.out.splitlines():
            agent.read(line)
        agent.poll()
        agent.conclude(ok)
        assert (agent.finished, agent.trouble) == (True, None), trial.err
        assert "My plan." in agent.last_message
        assert trial.git("status", "--short", "--", VALUE, "by-the-lead") == ""

    def test_a_stop_leaves_no_process(self, trial: Trial, model: ModelServer) -> None:
        hang = self.shell("touch began; sleep 1000")
        model.turns = [*([hang] if hang else []), {"text": "Done.", "delay": 1000}]
        pid = self.build(trial)
        began = "state/**/trees/*/began"
        trial.wait_for(
            lambda: any(trial.folder.glob(began)) if hang else model.served, "the work began"
        )
        family = psutil.Process(pid).children(recursive=True)
        assert len(family) >= 2
        trial.stop()
        until(lambda: not any(map(alive, family)), "the agent's processes to end")


def _error(status: int, kind: str, message: str) -> Turn:
    return {"status": status, "error": {"code": status, "type": kind, "message": message}}


def _attempts(run: Json) -> list[Json]:
    return list(run["pieces"][0]["attempts"])
