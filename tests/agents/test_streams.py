"""The parsers, pinned by output recorded from the real CLIs."""

from datetime import datetime
from pathlib import Path

import pytest

from loopwright.agents import registry
from loopwright.agents.codex import reset_time

STREAMS = Path(__file__).with_name("streams")
# Every recording that is not named here ends in success.
OUTCOMES = {
    "unready": "claude-401 claude-no-key claude-credit claude-bad-model"
    " codex-401 codex-no-key codex-quota codex-bad-model",
    "limit": "claude-429 claude-usage-limit codex-429 codex-usage-limit",
    "outage": "claude-500 claude-529 claude-dropped claude-refused"
    " codex-500 codex-503 codex-529 codex-dropped codex-refused-bounded",
    "failed": "claude-budget claude-max-turns claude-resume-unknown claude-schema-exhausted"
    " claude-sigint claude-too-long codex-too-long codex-rollout-budget codex-fail-after-work",
    "unfinished": "claude-sigterm codex-sigint codex-sigterm codex-refused",
}


def replay(name, lines=slice(None)):
    agent = registry.load(registry.named(name.partition("-")[0]))
    recorded = (STREAMS / f"{name}.jsonl").read_bytes().splitlines()[lines]
    return agent, [step for line in recorded for step in agent.read(line)]


def outcome(agent):
    if agent.trouble:
        return agent.trouble.hindrance or "failed"
    return "success" if agent.finished else "unfinished"


@pytest.mark.parametrize("name", sorted(path.stem for path in STREAMS.iterdir()))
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


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_lines_of_any_other_shape_are_passed_over(name):
    agent = registry.load(registry.named(name))
    odd = [b"", b"\xff", b"[1]", b'{"type": "assistant"}', b'{"type": "item.completed", "item": 1}']
    assert [agent.read(line) for line in [*odd, b"[" * 100_000]] == [[]] * 6
    assert outcome(agent) == "unfinished"
