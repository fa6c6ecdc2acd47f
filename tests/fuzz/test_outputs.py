"""Damaged output of other programs, and odd arguments to them."""

import io
import json

import pytest
from fuzz import readers
from fuzz.damage import changed, damaged_lines, dice, examples, torn
from fuzz.readers import SAMPLES
from hypothesis import example, given
from hypothesis import strategies as st

from loopwright.formats import numbers
from loopwright.git import changes
from loopwright.git.repo import Repo
from loopwright.guard.config import arguments
from loopwright.guard.probes import cargo, go
from loopwright.guard.probes.invocation import Invocation, Watch

PATTERNS = ["", r"([\d.]+)%", r"size (\S+)", r"size (.{4})", r"TOTAL (..)", r"(x)?covered", r"\W"]


def test_each_sample_is_read():
    assert readers.number(SAMPLES["number.json"])[:2] == (0.1042, "s")
    assert readers.number(SAMPLES["number.txt"])[:2] == (104.2, "ms")
    assert "41 != 42" in readers.ci_log(SAMPLES["ci-github.log"])
    assert "total is 41" in readers.ci_log(SAMPLES["ci-gitlab.log"])
    outcomes = [case.outcome for case in readers.surefire(SAMPLES["surefire.xml"]).cases]
    assert outcomes == ["pass", "fail", "skip"]


@examples(80)
@given(dice.map(lambda rng: damaged_lines(rng, SAMPLES["number.txt"])), st.sampled_from(PATTERNS))
@example(b"size 1.5e3", "size (.{4})")
@example(b"-5", r"\W")
def test_damaged_output_gives_a_finite_number_or_none(data, pattern):
    readers.number(data, pattern)


def hyperfines(**fields):
    return json.loads(SAMPLES["number.json"])["results"][0] | fields


@examples(60)
@given(dice.map(lambda rng: hyperfines(mean=changed(rng, 0.1), command=changed(rng, "./shop"))))
@example(hyperfines(mean=10**400))
@example(hyperfines(mean=False))
@example(hyperfines(mean=-1))
def test_only_a_time_is_taken_for_hyperfines_mean(result):
    found = readers.number(json.dumps({"results": [result]}).encode())
    mean = result["mean"]
    if type(mean) in (int, float) and 0 <= mean < numbers.MAX_SIZE:
        assert found.value == float(mean)
    else:
        assert found is None


@examples(30)
@given(st.integers(len(b'{\n  "results":'), len(SAMPLES["number.json"].rstrip()) - 1))
@example(SAMPLES["number.json"].index(b'"mean"'))
def test_hyperfines_json_that_is_cut_short_gives_no_number(end):
    assert readers.number(SAMPLES["number.json"][:end]) is None


@examples(40)
@given(st.floats(-1e99, 1e99), st.sampled_from(["", "ms", "%", "KiB"]))
def test_a_number_reads_back_as_it_is_shown(value, unit):
    found = readers.number(f"it took {numbers.show_number(value, unit)}\n".encode())
    assert (found.value, found.unit) == (pytest.approx(value, rel=0.001), unit)


def damaged_log(rng):
    return damaged_lines(rng, SAMPLES[rng.choice(["ci-github.log", "ci-gitlab.log"])])


@examples(60)
@given(dice.map(damaged_log))
def test_a_damaged_log_gives_a_short_plain_excerpt(data):
    readers.ci_log(data)


@examples(30)
@given(dice.map(lambda rng: damaged_lines(rng, SAMPLES[rng.choice(["report.tap", "report.go"])])))
def test_a_checks_damaged_output_gives_a_digest_within_its_limit(data):
    readers.check_output(data)


@examples(40)
@given(dice.map(lambda rng: torn(rng, SAMPLES["surefire.xml"])))
def test_a_damaged_report_of_maven_is_read_or_is_a_fault(data):
    readers.surefire(data)


ARGUMENTS = [
    *("test", "nextest", "run", "--", "-args", "-", "", "=", "-C", "-C=x", "+nightly", "--color"),
    *("-q", "-v", "-v=false", "-json", "-run", "-count=2", "-failfast", "--exact", "-E", "-Dx"),
    *("--fail-fast", "--max-fail", "--skip", "-k", "false", "./...", "a b", "\udcff"),
]
# What a probe may take out, as it hides the names of tests or stops the runner early.
DROPPED = {"-q", "-failfast", "--fail-fast"}


@examples(100)
@given(rng=dice)
def test_a_probe_keeps_every_other_argument_in_its_order(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # go's reads the tests under it
    probe, *verb = rng.choice([(go, "test"), (cargo, "test"), (cargo, "nextest", "run")])
    args = [*rng.choices(ARGUMENTS, k=rng.choice([0, 0, 1, 2])), *verb]
    args += rng.choices(ARGUMENTS, k=rng.randint(0, 5))
    only = rng.choice([(), ("TestA",), ("a::b", "src/a.rs - f (line 1)")])
    decision = probe.decide(Invocation(args, {}, only, *rng.choices([True, False], k=3)))
    if isinstance(decision, Watch):
        args = [word for word in args if word not in DROPPED]
    left = iter(decision.args if decision else args)
    assert all(word in left for word in args)


@examples(50)
@given(dice, st.sampled_from(["go", "cargo", "pytest", "jest"]))
def test_any_flag_that_the_guard_reads_can_be_shown(rng, tool):
    found = arguments.read(tool, rng.choices(ARGUMENTS, k=rng.randint(0, 6)))
    assert all(found.shown(flag).startswith("-") for flag in found.flags)


NAMES = [":a", "1\t2\tb", "\t", "-", "c\nd", '"e"', "é", "\udcff", "f/g", " ", "@@ -1 +1 @@"]
LINES = [b"a\n", b"b\n", b"\n", b"@@ -9,9 +9,9 @@\n", b"a\r@@ -7 +7 @@\n", b"\\ No\n", b"\xff\r\n"]


def two_versions(rng):
    """Files by their names, before and after some are edited, moved, added and deleted."""

    def text():
        return b"".join(rng.choices(LINES, k=rng.randint(0, 8))) + rng.choice([b"", b"", b"\0"])

    names = rng.sample(NAMES, len(NAMES))
    old = {name: text() for name in names[:6]}
    new = {name: text() for name in names[2:8]}
    return old, new | {names[8]: old[names[0]]}


@examples(4)
@given(versions=dice.map(two_versions))
def test_gits_account_of_a_change_turns_the_old_files_into_the_new(repo, versions):
    old, new = versions
    ours, trees = Repo.find(repo.root), []
    for files in versions:
        repo.write(files)
        repo.git("add", "-A")
        trees.append(repo.git("write-tree"))
        repo.write(dict.fromkeys(files))
    made = dict(old)
    found = changes.file_changes(ours, *trees)
    for change in found:
        if change.old:
            del made[change.old.path]
    for change in (change for change in found if change.new):
        made[change.path] = data = new[change.path]
        assert changes.contents(ours, [change.new]) == {change.new.id: data}
        if change.old:
            lines, after = (_lines(one) for one in (old[change.old.path], data))
            for edit in reversed(changes.edits(ours, change.old.id, change.new.id)):
                lines[edit.old.start : edit.old.stop] = after[edit.new.start : edit.new.stop]
            assert lines == after
    assert made == new


def _lines(data):
    return io.BytesIO(data).readlines()
