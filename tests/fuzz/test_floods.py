"""Input of 2 MB that is made to be slow or to swell, under caps on processor time and memory."""

import json
from contextlib import suppress
from functools import partial

import pytest
from fuzz import readers
from fuzz.damage import MB, capped, dice, examples
from fuzz.readers import OPENING, SAMPLES, STREAMS, recording
from hypothesis import given

from loopwright.formats.amounts import parse_count, parse_dollars, parse_seconds
from loopwright.guard.config import formats

from support.lead import created


def fill(unit, size=2 * MB - 1000):
    return unit * (size // len(unit))


def half(unit):
    return fill(unit, MB - 500)


def stream(adapter, key):
    return lambda data: readers.stream(adapter, {"jsonl": OPENING} | {key: data})


def amount(data):
    for parse in (parse_count, parse_dollars, parse_seconds):
        with suppress(ValueError):
            parse(data.decode(errors="replace"))


def config(name):
    def read(data):
        assert formats.fault(name, data.decode())

    return read


def doubling(line):
    return b"a0: &a0 {k: v}\n" + b"".join(line % (n + 1, n + 1, n, n) for n in range(40))


def numbered(line, count):
    return b"".join(line % n for n in range(count))


def event(**fields):
    return json.dumps(fields).encode() + b"\n"


yaml, toml = partial(readers.plan, ".yaml"), partial(readers.plan, ".toml")
junit, spec = partial(readers.report, ".xml"), partial(readers.tasks, b"- [ ] a")
chat = stream("aider", "aider-chat-history-file")
CHUNK = event(sessionUpdate="agent_message_chunk", content={"text": "é😀" + "a" * 400})
SUITE, END = b'<testsuite name="%s">', b"</testsuite>"
FLOODS = {
    "gemini's errors": (stream("gemini", "err"), lambda: b"Attempt 1 failed" + fill(b" with 1")),
    "gemini's replies": (
        stream("gemini", "record"),
        lambda: numbered(b'{"id": "%d", "tokens": {"total": 1}}\n', 50_000),
    ),
    "opencode's retry": (
        stream("opencode", "err"),
        lambda: b"timestamp=" + fill(b' message="stream error" '),
    ),
    "opencode's failure": (
        stream("opencode", "err"),
        lambda: b"timestamp=" + fill(b" message=failed "),
    ),
    "codex's session": (
        stream("codex", "jsonl"),
        lambda: event(type="thread.started", thread_id=fill("a")),
    ),
    "aider's error": (chat, lambda: b"> litellm.APIError: " + fill(b" ") + b"a"),
    "aider's kind of error": (chat, lambda: b"> litellm.API" + half(b"Error") + b": " + half(b"a")),
    "a message in many chunks": (stream("acp", "jsonl"), lambda: CHUNK * 20_000),
    "a message of braces": (readers.message, lambda: fill(b'{"a":')),
    "nested suites": (junit, lambda: half(b"<testsuite>") + half(b"<testcase/>")),
    "a suite's name": (
        junit,
        lambda: SUITE % half("é".encode()) + half(b'<testcase/><testcase file="a"/>') + END,
    ),
    "an attribute's default": (
        junit,
        lambda: (
            b'<!DOCTYPE a [<!ATTLIST testcase name CDATA "%s">]>' % half(b"a")
            + (SUITE % b"" + half(b"<testcase/>") + END)
        ),
    ),
    "a doc test": (partial(readers.report, ".cargo"), lambda: b"test a" + fill(b" (line 1)")),
    "a subtest's name": (
        partial(readers.report, ".tap"),
        lambda: b'"a"\n# Subtest: ' + half(b"a") + b"\n" + numbered(b"    ok - %d\n", 30_000),
    ),
    "aliases": (yaml, lambda: doubling(b"a%d: &a%d [*a%d, *a%d]\n")),
    "merges": (yaml, lambda: doubling(b"a%d: &a%d {<<: [*a%d, *a%d]}\n")),
    "an alias of a long text": (
        yaml,
        lambda: b"criteria: [{id: a, detail: &a %s, checks: [%s]}]" % (half(b"a"), b"*a," * 9999),
    ),
    "a number in base 60": (yaml, lambda: b"goal: " + fill(b"1:") + b"1"),
    "many values": (yaml, lambda: b"[" + fill(b"1,") + b"]"),
    "deep YAML": (yaml, lambda: fill(b"[")),
    "a dotted key": (toml, lambda: fill(b"a.") + b"a = 1"),
    "a dotted table": (toml, lambda: b"[" + fill(b"'a' . ") + b"a]"),
    "many criteria": (partial(readers.plan, ".json"), lambda: event(criteria=[{}] * 190_000)),
    "an indent": (readers.tasks, lambda: b"- [ ] a\n" + fill(b" ") + b"b"),
    "a repeated heading": (readers.tasks, lambda: b"# " + half(b"a") + b"\n- [ ] a" * 1000),
    "code far in": (
        readers.tasks,
        lambda: (
            b"- [ ] a\n"
            + b"".join(b" " * n + b"- a\n" for n in range(1, 700))
            + (b" " * 700 + b"```\n" + b"a\n" * 20_000)
        ),
    ),
    "a spec's fence": (spec, lambda: fill(b"`")),
    "a spec's scenarios": (
        spec,
        lambda: b"## Requirement: " + b"a" * 2000 + b"\n## Scenario:" * 50_000,
    ),
    "blanks in front matter": (
        readers.front_matter,
        lambda: b"---\n#" + fill(b" ", MB // 4) + b"a\n---\n",
    ),
    "open front matter": (readers.front_matter, lambda: b"---" + fill(b"\n")),
    "an alias in front matter": (
        readers.front_matter,
        lambda: b"---\na: &a %s\nb: [%s]\n---\n" % (b"a" * 100_000, b"*a," * 1000),
    ),
    "a workflow's depth": (config("ci.yml"), lambda: fill(b"[")),
    "a workflow's aliases": (config("ci.yml"), lambda: doubling(b"a%d: &a%d [*a%d, *a%d]\n")),
    "a config's dotted key": (config("pyproject.toml"), lambda: fill(b"a.") + b"a = 1"),
    "a config's open comments": (config("package.json"), lambda: fill(b"/* ")),
    "a config's open strings": (config("package.json"), lambda: fill(b'\\"')),
    "an amount": (amount, lambda: half(b"1,000") + b"." + half(b"1")),
}


@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_takes_little_time_and_memory(name):
    read, make = FLOODS[name]
    data = make()
    with capped(5):
        read(data)


def test_a_push_of_millions_of_values_is_refused_in_little_memory(desk):
    for value in (b"1,", b"{},"):
        data = b"[" + fill(value, 16 * MB - 10) + b"{}]"
        with capped(memory=100 * MB):
            assert isinstance(desk.push(data), str)


def test_a_push_may_change_dependencies_many_times(desk):
    chain = [created(f"p{n}", deps=[f"p{n - 1}"] * bool(n)) for n in range(1000)]
    with capped(5):
        run = desk.push(json.dumps(chain + [created("p999", deps=["p0"])] * 1000))
    assert run.pieces["p999"].spec.deps == ("p0",)
    assert "cycle" in desk.push(json.dumps([*chain[:3], created("p0", deps=["p2"])]))


def readings():
    """Each reader, with the samples that it reads."""
    found = {}
    for name in sorted({path.stem for path in STREAMS.iterdir()}):
        for key, data in recording(name).items():
            adapter = name.partition("-")[0]
            found.setdefault(f"{adapter} {key}", (stream(adapter, key), []))[1].append(data)
    own = {name: partial(readers.report, name[6:]) for name in SAMPLES if name.startswith("report")}
    own |= {"plan.yaml": yaml, "tasks.md": readers.tasks, "spec.md": spec}
    own |= {"rail.md": readers.front_matter, "verdict.json": readers.message}
    own |= {name: partial(readers.task_file, name) for name in SAMPLES if name.startswith("tasks-")}
    own |= dict.fromkeys(("number.json", "number.txt"), readers.number)
    own |= dict.fromkeys(("ci-github.log", "ci-gitlab.log"), readers.ci_log)
    own |= {"config.toml": readers.config, "script.sh": readers.script}
    own |= {"surefire.xml": readers.surefire, "workflow.yml": readers.matrix}
    return found | {name: (read, [SAMPLES[name]]) for name, read in sorted(own.items())}


READINGS = readings()


@pytest.mark.parametrize("name", READINGS)
@examples(1)
@given(rng=dice)
def test_any_part_of_a_sample_may_be_repeated(name, rng):
    """At 100 KB, which is quick, and at which quadratic work is already far over the cap."""
    read, samples = READINGS[name]
    data = rng.choice(samples) or b" "
    start = rng.randrange(len(data))
    part = data[start : start + rng.choice([1, 1, 2, 5, 12, 30, 80])]
    rest = rng.choice([data[start:], b"!"])
    with capped(5):
        read(data[:start] + fill(part, 100_000) + rest)
