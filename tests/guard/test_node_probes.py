"""Mocha and AVA for real, under the probe alone, on tests of every kind."""

import pytest

from loopwright.guard.inventory import Case
from loopwright.guard.probes import probed
from loopwright.guard.reports import from_probes

from support.tools import with_node_tools

pytestmark = pytest.mark.slow
MOCHA = {
    "test/a.js": """\
let tries = 0;
const fail = () => { throw new Error('no'); };
it(__filename, () => {});
it('fails', fail);
it.skip('skipped', fail);
it('todo');
it('retried', function () { this.retries(1); if (tries++ === 0) fail(); });
describe('before', () => { before(fail); it('never runs', () => {}); });
describe('after', () => { after(fail); it('has run', () => {}); });
""",
    "more/only.js": "it.only('focused', () => {}); it('hidden', () => {});",
    "more/broken.js": "require('./nothing');",
}
AVA = {
    "test/a.js": """\
const test = require('ava');
test(__filename, t => t.pass());
test('fails', t => t.fail());
test.skip('skipped', t => t.fail());
test.todo('todo');
test.failing('expected to fail', t => t.fail());
""",
    "test/only.js": "const t = require('ava'); t.only('focused', t => t.pass()); t('b', () => {});",
    "test/broken.js": "require('./nothing');",
}


@pytest.fixture
def run(folder, tmp_path_factory):
    """Return a command's exit code, its output and its tests."""
    with_node_tools(folder, "mocha", "ava")
    folder.write({"package.json": "{}"})
    plain = folder.env | {"LOOP_TREE": str(folder.root)}

    def run(command, only=()):
        scratch = tmp_path_factory.mktemp("probe")
        folder.env = probed(plain, scratch, only=only)
        done = folder.sh(command)
        cases = from_probes(scratch, folder.root).cases
        return done.code, done.out, sorted(f"{case.outcome} {case.id}" for case in cases)

    return run


def test_mocha_keeps_its_reporter_and_exit_code(folder, run):
    folder.write(MOCHA)
    code, output, tests = run("mocha --reporter tap")
    assert (code, output.splitlines()[0]) == (3, f"ok 1 {folder.root}/test/a.js")
    assert tests == [
        "fail test/a.js",
        "fail test/a.js::before::never runs",
        "fail test/a.js::fails",
        "pass test/a.js::<tree>/test/a.js",
        "pass test/a.js::after::has run",
        "pass test/a.js::retried",
        "skip test/a.js::skipped",
        "skip test/a.js::todo",
    ]


def test_mocha_runs_the_tests_asked_for_beside_a_file_that_does_not_load(folder, run):
    folder.write(MOCHA)
    command = "mocha more/broken.js test/a.js"
    assert run(command)[2] == ["fail more/broken.js"]
    only = [Case("test/a.js", ("retried",), "pass")]
    assert run(command, only)[2] == ["fail more/broken.js", "pass test/a.js::retried"]


def test_mocha_reports_once_when_it_starts_itself_again(folder, run):
    folder.write(MOCHA)
    assert run("mocha --trace-warnings more/only.js")[2] == ["pass more/only.js::focused"]


def test_ava_keeps_its_reporter_and_exit_code(folder, run):
    folder.write(AVA)
    code, output, tests = run("ava --tap")
    assert (code, output.splitlines()[0]) == (1, "TAP version 13")
    assert tests == [
        "fail test/a.js::fails",
        "fail test/broken.js",
        "pass test/a.js::<tree>/test/a.js",
        "pass test/only.js::focused",
        "skip test/a.js::expected to fail",
        "skip test/a.js::skipped",
        "skip test/a.js::todo",
    ]
