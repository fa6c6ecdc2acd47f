"""The parsers, pinned by output recorded from the real CLIs."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from loopwright.agents import registry
from loopwright.agents.base import Request
from loopwright.agents.codex import reset_time

STREAMS = Path(__file__).with_name("streams")
# Every recording that is not named here ends in success.
OUTCOMES = {
    "unready": "claude-401 claude-no-key claude-credit claude-bad-model claude-resume-unknown"
    " codex-401 codex-no-key codex-quota codex-bad-model"
    " gemini-401 gemini-bad-key gemini-no-key gemini-bad-model opencode-401 opencode-bad-model"
    " aider-401 aider-no-key aider-bad-model acp-401",
    "limit": "claude-429 claude-usage-limit codex-429 codex-usage-limit"
    " gemini-429 gemini-quota aider-429",
    "outage": "claude-500 claude-529 claude-dropped claude-refused"
    " codex-500 codex-503 codex-529 codex-dropped codex-refused-bounded"
    " gemini-503 opencode-500 aider-500",
    "failed": "claude-budget claude-max-turns claude-schema-exhausted"
    " claude-sigint claude-too-long codex-too-long codex-rollout-budget codex-fail-after-work",
    "unfinished": "claude-sigterm codex-sigint codex-sigterm codex-refused"
    " gemini-sigterm opencode-sigterm opencode-429",
}


def replay(name, lines=slice(None), *, ok=True):
    """A recording is stdout in `.jsonl` and stderr in `.err`, or a folder of aider's logs."""
    agent, steps = registry.load(registry.named(name.partition("-")[0])), []
    with TemporaryDirectory() as temporary:
        if (STREAMS / name).is_dir():
            folder = Path(shutil.copytree(STREAMS / name, temporary, dirs_exist_ok=True))
            (folder / "prompt.md").touch()
            agent.launch(Request(folder, folder / "prompt.md", {}))
        else:
            recorded = (STREAMS / f"{name}.jsonl").read_bytes().splitlines()[lines]
            steps = [step for line in recorded for step in agent.read(line)]
        if (stderr := STREAMS / f"{name}.err").exists():
            for line in stderr.read_text().splitlines():
                agent.overhear(line)
        agent.poll()
        agent.conclude(ok)
        assert list(Path(temporary).glob("aider-*")) == []
    return agent, steps


def outcome(agent):
    if agent.trouble:
        return agent.trouble.hindrance or "failed"
    return "success" if agent.finished else "unfinished"


@pytest.mark.parametrize("name", sorted({path.stem for path in STREAMS.iterdir()}))
def test_how_each_recording_ends(name):
    expected = next((kind for kind, names in OUTCOMES.items() if name in names.split()), "success")
    assert outcome(replay(name)[0]) == expected


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("claude-edit", (1407, pytest.approx(0.00794), 5300)),
        ("claude-partial", (1407, pytest.approx(0.00794), 5300)),
        ("claude-budget", (2700, pytest.approx(0.0138), 4000)),
        ("codex-edit", (1407, None, 5300)),
        ("codex-fail-after-work", (None, None, None)),
        ("gemini-edit", (1407, None, 5300)),
        ("gemini-sigterm", (None, None, None)),
        ("opencode-edit", (1407, pytest.approx(0.00675), 5300)),
        ("opencode-401", (None, None, None)),
        ("aider-quoted", (120, pytest.approx(0.00045), None)),
        ("aider-401", (None, None, None)),
        ("acp-edit", (120, pytest.approx(0.0012), None)),
    ],
)
def test_usage(name, usage):
    assert replay(name)[0].usage == usage


def test_a_subagents_tokens_count():
    assert replay("claude-subagent")[0].usage.tokens == 6010 + 340 + 77


def test_claudes_tokens_are_exact_before_its_result():
    assert replay("claude-partial", slice(-1))[0].usage == (1407, None, 5300)


def test_a_usage_limit_says_when_it_resets():
    for name in ("claude-usage-limit", "codex-usage-limit"):
        assert replay(name)[0].trouble.resets_at > 1e9


def test_codex_words_its_reset_in_local_time():
    evening = datetime(2030, 1, 1, 23).timestamp()
    assert reset_time("try again at 8:03 AM.", evening) == datetime(2030, 1, 2, 8, 3).timestamp()
    dated = reset_time("Try again at Jan 5th, 2030 1:00 PM.", evening)
    assert dated == datetime(2030, 1, 5, 13).timestamp()


def test_denials_and_steps_are_read():
    assert replay("claude-denied")[0].denials == ["Write", "Bash"]
    assert any(step.startswith("Write /repo/") for step in replay("claude-edit")[1])
    assert any(step.startswith("Edit /repo/") for step in replay("codex-edit")[1])


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode", "acp"])
def test_lines_of_any_other_shape_are_passed_over(name):
    agent = registry.load(registry.named(name))
    odd = [b"", b"\xff", b"[1]", b'{"type": "assistant"}', b'{"type": "item.completed", "item": 1}']
    assert [agent.read(line) for line in [*odd, b"[" * 100_000]] == [[]] * 6
    assert outcome(agent) == "unfinished"


@pytest.mark.parametrize("name", ["gemini-edit", "opencode-edit", "acp-edit"])
def test_the_final_message_is_what_follows_the_last_tool(name):
    agent, steps = replay(name)
    assert (agent.last_message, steps[-1]) == ("Done.", "Done.")
    assert len(steps) >= 2


@pytest.mark.parametrize("name", ["opencode-edit", "aider-quoted"])
def test_a_cli_with_no_final_event_must_also_exit_0(name):
    assert outcome(replay(name, ok=False)[0]) == "unfinished"


def test_a_model_that_opencode_cannot_price_has_an_unknown_cost():
    agent = replay("opencode-sigterm")[0]
    part = {"reason": "stop", "cost": 0, "tokens": {"input": 5, "reasoning": 2, "cache": {}}}
    agent.read(json.dumps({"type": "step_finish", "part": part}).encode())
    assert agent.usage == (7, None, 0)


@pytest.mark.parametrize(("recovers", "expected"), [(False, "limit"), (True, "unfinished")])
def test_opencode_is_not_left_to_wait_out_a_limit_in_silence(monkeypatch, recovers, expected):
    agent = replay("opencode-429")[0]
    if recovers:
        agent.read(b'{"type": "step_start"}')
    later = time.monotonic() + 11
    monkeypatch.setattr(time, "monotonic", lambda: later)
    agent.poll()
    assert outcome(agent) == expected


def test_gemini_is_allowed_two_retries():
    agent = registry.load(registry.named("gemini"))
    lines = (STREAMS / "gemini-429.err").read_text().partition("Attempt 3")[0].splitlines()
    for line in lines:
        agent.overhear(line)
    assert outcome(agent) == "unfinished"


@pytest.mark.parametrize(("counts", "expected"), [((1, 2, 3), "limit"), ((3, 4), "unfinished")])
def test_over_acp_only_an_unbroken_count_of_retries_is_a_limit(counts, expected):
    agent = registry.load(registry.named("acp:agent"))
    for n in counts:
        content = {"text": f"[Retry {n}/10] Rate limit reached. Retrying in 6s..."}
        agent.read(
            json.dumps({"sessionUpdate": "agent_thought_chunk", "content": content}).encode()
        )
    assert outcome(agent) == expected
