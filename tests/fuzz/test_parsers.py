"""Damaged samples. `readers` asserts what holds for all input; each `example` was once a fault."""

import json
import os
import re
from contextlib import suppress
from decimal import Decimal

import pytest
import tomlkit
import yaml
from fuzz import readers
from fuzz.damage import changed, damaged, damaged_lines, dice, examples, torn
from fuzz.readers import OPENING, SAMPLES, STREAMS, recording
from hypothesis import example, given
from hypothesis import strategies as st

from loopwright.app.outside.parse_push import read_push
from loopwright.errors import Refused
from loopwright.formats import amounts
from loopwright.formats.limits import check_size
from loopwright.guard.reports import from_probes

RECORDINGS = {name: recording(name) for name in sorted({path.stem for path in STREAMS.iterdir()})}
ADAPTERS = ["claude", "codex", "gemini", "opencode", "aider", "acp"]
REPORTS = [".xml", ".jsonl", ".go", ".cargo", ".nextest", ".tap"]
PLAN = yaml.safe_load(SAMPLES["plan.yaml"])
WRITERS = {".json": json.dumps, ".toml": tomlkit.dumps, ".yaml": yaml.safe_dump}


def damage_to(sample, how=damaged):
    return dice.map(lambda rng: how(rng, SAMPLES[sample]))


def lines(*events):
    return {"jsonl": "\n".join(map(json.dumps, events)).encode()}


def succeeded(agent):
    return agent.finished and not agent.trouble


def damaged_stream(rng):
    adapter = rng.choice(ADAPTERS)
    files = dict(RECORDINGS[rng.choice([name for name in RECORDINGS if name.startswith(adapter)])])
    if adapter in readers.RECORDS and rng.random() < 0.2:
        return adapter, {
            "jsonl": OPENING,
            "record": damaged_lines(rng, SAMPLES[f"{adapter}.record"]),
        }
    key = rng.choice(list(files))
    return adapter, files | {key: damaged_lines(rng, files[key])}


RESULT = {"type": "result", "subtype": "success", "is_error": False}
LIMITED = {"type": "result", "is_error": True, "api_error_status": 429}
STEP = {"type": "step_finish", "part": {"reason": "stop", "tokens": {"cache": {}}}}
SENT = b'{"event": "message_send", "properties": {"cost": %s}}\n'
DEEP = b'{"token_count": ' + b"[" * 5000


def resetting(at):
    return {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": at}}


def waiting(seconds):
    data = {"statusCode": 429, "responseHeaders": {"retry-after": seconds}}
    return {"type": "error", "error": {"name": "APIError", "data": data}}


@examples(500)
@given(dice.map(damaged_stream))
@example(("claude", lines(RESULT | {"total_cost_usd": "nan"})))
@example(("claude", lines(RESULT | {"total_cost_usd": -1})))
@example(("claude", lines(RESULT | {"usage": {"input_tokens": 1e308}})))
@example(("claude", lines(resetting("inf"), LIMITED)))
@example(("claude", lines(resetting(1e14), LIMITED)))
@example(("opencode", lines(STEP | {"part": STEP["part"] | {"cost": -1}})))
@example(("opencode", lines(waiting("9" * 30))))
@example(("acp", lines({"type": "usage_update", "cost": {"currency": "USD", "amount": "inf"}})))
@example(("aider", {"aider-analytics-log": SENT % b"1e308" * 2}))
@example(("aider", {"aider-analytics-log": SENT % (b"9" * 400)}))
@example(("aider", {"aider-analytics-log": DEEP}))
@example(("codex", {"jsonl": OPENING, "record": DEEP + b"\n"}))
@example(("gemini", {"jsonl": OPENING, "record": DEEP + b"\n"}))
@example(("gemini", {"err": b"Attempt " + b"9" * 5000 + b" failed. Retrying"}))
def test_a_damaged_stream_gives_what_can_be_stored(case):
    readers.stream(*case)


@examples(40)
@given(dice.map(damaged_stream), st.integers(1, 300))
def test_where_a_stream_is_cut_into_chunks_changes_nothing(case, chunk):
    whole, cut = readers.stream(*case), readers.stream(*case, chunk)
    for fact in ("usage", "finished", "last_message", "denials"):
        assert getattr(whole, fact) == getattr(cut, fact)


# What says that it failed, and the rest of that event.
FAILURES = [
    ("claude", {"type": "result", "is_error": True}, {"subtype": "success", "errors": ["a"]}),
    ("claude", {"type": "result", "subtype": "error_max_turns"}, {"errors": ["a"], "usage": {}}),
    ("codex", {"type": "turn.failed"}, {"error": {"message": "a"}}),
    ("gemini", {"type": "result", "status": "error"}, {"error": {"message": "a"}, "stats": {}}),
    ("opencode", {"type": "error"}, {"error": waiting("5")["error"]}),
    ("acp", {"type": "result", "stopReason": "refusal"}, {"usage": {"totalTokens": 1}}),
    ("acp", {"type": "error"}, {"code": 500, "message": "a", "data": {}}),
]


def damaged_failure(rng):
    adapter, sign, rest = rng.choice(FAILURES)
    return adapter, {key: changed(rng, value) for key, value in rest.items()} | sign


@examples(150)
@given(dice.map(damaged_failure))
@example(("claude", {"type": "result", "is_error": True, "errors": 1}))
@example(("gemini", {"type": "result", "status": "error", "error": "no credit"}))
@example(("opencode", {"type": "error", "error": "no credit"}))
@example(("opencode", {"type": "error", "error": {"name": "\ud83d", "data": float("nan")}}))
def test_a_failure_whose_details_are_garbage_is_still_no_success(case):
    adapter, event = case
    assert not succeeded(readers.stream(adapter, lines(STEP, event)))


@examples(60)
@given(st.sampled_from(["claude", "codex", "gemini", "opencode", "acp"]), dice)
def test_a_stream_that_is_cut_short_is_no_success(adapter, rng):
    whole = RECORDINGS[f"{adapter}-edit"]["jsonl"].rstrip()
    assert succeeded(readers.stream(adapter, {"jsonl": whole}))
    assert not succeeded(readers.stream(adapter, {"jsonl": whole[: rng.randrange(len(whole))]}))


@pytest.mark.parametrize("adapter", readers.RECORDS)
def test_a_bad_line_in_a_record_hides_no_later_spending(adapter):
    record = b'{"id": "x", "tokens": {"total": "many"}}\n' + SAMPLES[f"{adapter}.record"]
    assert readers.stream(adapter, {"jsonl": OPENING, "record": record}).usage == (120, None, 800)


@pytest.mark.parametrize(
    "odd",
    [{"result": "Done \ud83d"}, {"permission_denials": None}, {"usage": {"output_tokens": "?"}}],
)
def test_one_odd_field_does_not_hide_the_cost(odd):
    assert readers.stream("claude", lines(RESULT | {"total_cost_usd": 2} | odd)).usage.cost_usd == 2


@examples(150)
@given(damage_to("result.json"))
def test_a_damaged_result_file(data):
    readers.result(data)


@examples(150)
@given(damage_to("verdict.json"))
@example(b'{"goal": "\\ud800"}')
@example(b'{"maxCostUsd": NaN}')
def test_a_damaged_final_message(data):
    readers.message(b"My verdict:\n```json\n" + data + b"\n```")


@examples(50)
@given(st.sampled_from([b"{", b"f() { g(); }", b"{}", b'{"a": 1}', b'{"a" ']), st.integers(0, 400))
@example(b"f() { g(); }", 200)
@example(b'{"a" ', 400)
def test_a_pass_that_a_critic_only_quoted_is_never_its_answer(code, times):
    said = b'I was to answer as {"criteria": {"taste": "pass"}}. ' + code * times
    answer = readers.message(said + b"\n" + SAMPLES["verdict.json"])
    assert answer == json.loads(SAMPLES["verdict.json"]) or (not answer and code == b'{"a" ')


@pytest.mark.parametrize("suffix", REPORTS)
def test_each_sample_report_has_a_test_of_each_outcome(suffix):
    found = readers.report(suffix, SAMPLES[f"report{suffix}"], b"1\n")
    assert [case.outcome for case in found.cases] == ["pass", "fail", "skip"]


def damaged_report(rng):
    suffix = rng.choice(REPORTS)
    how = damaged_lines if suffix in (".jsonl", ".go") else damaged
    return suffix, how(rng, SAMPLES[f"report{suffix}"])


@examples(300)
@given(dice.map(damaged_report))
@example((".go", b'{"Time":"","Output":"--- PASS: Test\\ud800"}\nok shop 1s'))
def test_a_damaged_report_is_read_or_is_a_fault(case):
    readers.report(*case)


def cut_report(rng):
    whole = SAMPLES[f"report{(suffix := rng.choice(REPORTS))}"]
    return suffix, whole[: rng.randrange(len(whole))]


@examples(100)
@given(dice.map(cut_report))
@example((".jsonl", b'{"exit": false}'))
@example((".jsonl", b'{"exit": true}'))
@example((".xml", b'<testsuite><testcase name="a" status="failed"/></testsuite>'))
@example((".xml", b'<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><testsuite name="&d;"/>'))
def test_what_is_left_of_a_failing_report_is_never_clean(case):
    found = readers.report(*case, b"1\n")
    assert found.fault or found.ids("fail")


def test_a_failure_belongs_to_the_case_that_holds_it():
    data = b'<testsuite><testcase name="a"><testcase name="b"/><failure/></testcase></testsuite>'
    assert list(readers.report(".xml", data).ids("fail")) == ["a"]


@pytest.mark.parametrize("name", ["1.jsonl", "1.go.exit", None])
def test_a_report_that_is_no_file_is_a_fault(tmp_path, name):
    if name:
        (tmp_path / "reports").mkdir()
        (tmp_path / "reports" / "1.go").touch()
        os.symlink(os.devnull, tmp_path / "reports" / name)  # a pipe or /dev/zero would never end
    assert from_probes(tmp_path, tmp_path).fault


def damaged_plan(rng):
    suffix = rng.choice(list(WRITERS))
    if rng.random() < 0.6:
        with suppress(TypeError, ValueError, AttributeError):  # TOML cannot say everything
            return suffix, WRITERS[suffix](changed(rng, PLAN)).encode(errors="backslashreplace")
    whole = SAMPLES["plan.yaml"] if suffix == ".yaml" else WRITERS[suffix](PLAN).encode()
    return suffix, torn(rng, whole)


def test_a_plan_is_the_same_in_each_format():
    found = {readers.plan(suffix, write(PLAN).encode()) for suffix, write in WRITERS.items()}
    assert found == {plan := readers.plan(".yaml", SAMPLES["plan.yaml"])}
    assert len(plan.criteria) == 3


@examples(200)
@given(dice.map(damaged_plan))
@example((".json", b'{"criteria": [{"id": "a", "checks": ["\\ud800"]}]}'))
@example((".json", b'{"criteria": [{"id": "a", "timeout": NaN}]}'))
@example((".json", b'{"criteria": [{"id": "a", "timeout": -1}]}'))
@example((".json", b'{"criteria": [{"id": "a", "report": "."}]}'))
@example((".json", b'{"criteria": [{"id": "a"}], "setup": "\\u0000"}'))
@example((".json", b'{"criteria": [{"id": "a"}], "pieces": [{"pieceId": "a", "owns": "\\u0000"}]}'))
@example((".yaml", b"goal: !!bool maybe"))
@example((".yaml", b"goal: !!int"))
@example((".yaml", b"goal: !!timestamp soon"))
@example((".yaml", b'goal: "\\UFFFFFFFF"'))
@example((".yaml", b"goal: " + b"1:" * 200 + b"1.5"))
def test_a_damaged_plan_is_sound_or_is_refused(case):
    readers.plan(*case)


@pytest.mark.parametrize("inside", ["", "1"])
def test_nesting_is_counted_alike_whatever_is_innermost(inside):
    check_size(json.loads("[" * 64 + inside + "]" * 64), "it")
    with pytest.raises(Refused, match="64"):
        check_size(json.loads("[" * 65 + inside + "]" * 65), "it")


@examples(100)
@given(damage_to("tasks.md", damaged_lines), st.none() | damage_to("spec.md", damaged_lines))
def test_a_damaged_task_list_is_sound_or_is_refused(data, spec):
    readers.tasks(data, spec)


def test_a_fence_that_is_never_closed_hides_no_scenario():
    found = readers.tasks(b"- [ ] a", SAMPLES["spec.md"] + b"~~~\n#### Scenario: A refund\n")
    assert [criterion.label for criterion in found.criteria] == ["A paid order", "A refund"]


@pytest.mark.parametrize("quotes", ['"', "'", '"""', "'''"])
def test_dots_in_toml_text_are_no_nesting(quotes):
    text = f"goal = {quotes}{'a.' * 99}{quotes} # {'.' * 99}\n[[criteria]]\nid = 'a'"
    assert readers.plan(".toml", text.encode()).goal == "a." * 99


@examples(50)
@given(st.lists(st.tuples(st.sampled_from(["-", "*", "1.", ""]), st.booleans())), dice)
def test_each_open_box_is_a_piece_and_no_ticked_one_is(boxes, rng):
    rows = [f"{mark} [{' x'[done]}] Task {n}".strip() for n, (mark, done) in enumerate(boxes)]
    found = readers.tasks(rng.choice(["\n", "\r\n"]).join(rows).encode(rng.choice(["u8", "u16"])))
    titles = [] if isinstance(found, str) else [piece.title for piece in found.pieces]
    assert titles == [f"Task {n}" for n, (_, done) in enumerate(boxes) if not done]


@examples(100)
@given(damage_to("rail.md"))
@example(b'---\nname: "\\ud800"\n---\n')
@example(b'---\nname: "\\UFFFFFFFF"\n---\n')
def test_damaged_front_matter(data):
    readers.front_matter(data)


def damaged_push(rng):
    events = json.loads(SAMPLES["push.json"])
    n, roll = rng.randrange(len(events)), rng.random()
    if roll < 0.1:
        return torn(rng, SAMPLES["push.json"])
    if roll < 0.4:  # out of turn
        events.insert(rng.randrange(len(events)), rng.choice([events.pop, events.__getitem__])(n))
    else:
        events[n] = changed(rng, events[n])
    return json.dumps(events).encode()


def test_the_sample_push_passes(desk):
    assert desk.push(SAMPLES["push.json"]).passed


@examples(200)
@given(data=dice.map(damaged_push))
@example(data=b'{"type": "loop.init", "payload": {"name": "a", "budget": {"maxTokens": -1}}}')
@example(data=b'{"type": "loop.init", "payload": {"name": "a", "budget": {"maxSeconds": 1e308}}}')
def test_a_damaged_push_is_written_whole_or_not_at_all(desk, data):
    desk.push(data)


def test_a_screenshots_path_holds_no_nul():
    payload = {"agent": "a", "kind": "screenshot", "path": "~\0"}
    with pytest.raises(Refused, match="`path`"):
        read_push(json.dumps({"type": "audit", "payload": payload}))


PARSERS = [amounts.parse_count, amounts.parse_dollars, amounts.parse_seconds]
PARTS = [*"0159.,_ $-kmbhsde٣²", "000", "9" * 15, "usd", "nan", "inf", "\0", "\ud800"]


@examples(200)
@given(st.lists(st.sampled_from(PARTS), max_size=6).map("".join))
@example("9" * 15 + "d")
def test_an_amount_is_above_zero_and_in_range_or_is_refused(text):
    for parse in PARSERS:
        try:
            assert 0 < parse(text) < 1e15
        except ValueError as error:
            assert "above zero" in str(error)  # noqa: PT017 - either outcome is right


@pytest.mark.parametrize("parse", PARSERS)
@pytest.mark.parametrize("text", ["1 5", "1 30m", "0,500", "1.5,000k", "1000,000"])
def test_digits_that_are_not_grouped_in_thousands_are_not_joined(parse, text):
    with pytest.raises(ValueError, match="above zero"):
        parse(text)


@examples(150)
@given(st.integers(1, 10**15 - 1) | st.integers(1, 10**6))
@example(66_100_000_000)
@example(1_200_000_000_000)
def test_a_count_reads_back_however_it_is_written(n):
    scaled = (f"{Decimal(n).scaleb(-3 * k):f}{unit}" for k, unit in enumerate(["", "k", "M", "b"]))
    for text in (*scaled, f"{n:,}", f"{n:_}", f"{n:,}".replace(",", "\u202f")):
        assert amounts.parse_count(text) == n
    if n < 10**14:
        assert amounts.parse_count(amounts.show_tokens(n)) == pytest.approx(n, rel=0.006)


@examples(150)
@given(st.floats(0.1, 1e14))
def test_a_cost_and_a_time_read_back_as_they_are_shown(n):
    assert amounts.parse_dollars(amounts.show_dollars(n)) == pytest.approx(n, abs=0.0051, rel=1e-15)
    slack = 0.051 if n < 59.95 else 0.5 if n < 3599.5 else 60
    assert amounts.parse_seconds(shown := amounts.show_seconds(n)) == pytest.approx(n, abs=slack)
    assert re.fullmatch(r"(\d+h)?(\d+m)?([\d.]+s)?", shown)
