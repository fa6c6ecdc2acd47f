"""Skips that a test reaches through other code. A case is a file, then old and new texts."""

import pytest

from support.changes import Base

PY, CONFTEST, HELPERS = "tests/test_a.py", "tests/conftest.py", "tests/helpers.py"
TS, TS_HELPERS = "test/a.test.ts", "test/helpers.ts"
GO, GO_HELPERS, RS = "a/a_test.go", "a/helpers_test.go", "tests/a.rs"
FILES = {
    PY: """\
import pytest
from helpers import needs_db, online, require, prepare
def local():
    pytest.skip("later")
def test_a(cart):
    prepare()
    assert total(cart) == 1
def test_posix():
    if sys.platform == "win32":
        pytest.skip("no")
    assert total([]) == 0
class TestB:
    def setup_method(self):
        self.x = 1
    def test_b(self):
        assert total([2]) == 2
""",
    CONFTEST: """\
import pytest
@pytest.fixture
def cart():
    return [1]
@pytest.fixture
def db():
    pytest.importorskip("psycopg")
""",
    HELPERS: """\
needs_db = pytest.mark.skipif(not DB, reason="")
def prepare():
    reset()
def require(tool):
    if not which(tool):
        raise unittest.SkipTest(tool)
def posix_only():
    if sys.platform == "win32":
        pytest.skip("no")
def online(test):
    def wrapper():
        if not NETWORK:
            return None
        return test()
    return wrapper
""",
    TS: """\
import {itOnLinux, withDb} from './helpers';
const maybe = process.env.CI ? describe.skip : describe;
describe('total', () => {
  beforeEach(function () { reset(); });
  it('adds', () => { expect(total([1])).toBe(1); });
});
""",
    TS_HELPERS: """\
export const itOnLinux = isLinux ? it : it.skip;
export function withDb(test) { return async () => { if (!DB) return; await test(); }; }
""",
    GO: """\
package a
func TestA(t *testing.T) {
	dir := setup(t)
	if Total(dir) != 1 { t.Fail() }
}
func TestGit(t *testing.T) {
	needGit(t)
	if Log() != 1 { t.Fail() }
}
""",
    GO_HELPERS: """\
package a
func setup(t *testing.T) string { return t.TempDir() }
func needGit(t *testing.T) { if _, err := exec.LookPath("git"); err != nil { t.Skip() } }
func needDb(tb testing.TB) { if _, err := exec.LookPath("db"); err != nil { tb.Skip() } }
""",
    "ATest.java": "class ATest {\n@Test\nvoid a() {\nassertEquals(1, f());\n}\n} // end\n",
    "testutil/net.go": "package testutil\nfunc Online(t *testing.T) { if off { t.SkipNow() } }\n",
    RS: """\
macro_rules! need_net { () => { if offline() { return; } }; }
#[test]
fn adds() { assert_eq!(total(1), 1); }
""",
}
OWN_SKIP = '    if sys.platform == "win32":\n        pytest.skip("no")\n'
GIT_SKIP = 'if _, err := exec.LookPath("git"); err != nil { t.Skip() }'
SKIPPED = [
    ("ATest.java", "assertEquals", "assumeTrue(ok);\nassertEquals"),
    (PY, "    prepare()", "    prepare()\n    local()"),
    (PY, "    prepare()", "    prepare()\n    tool = require('git')"),
    (PY, "test_a(cart)", "test_a(cart, db)"),
    (PY, "def test_a", "@pytest.mark.usefixtures('db')\ndef test_a"),
    (PY, "def test_a", "@needs_db\ndef test_a"),
    (PY, "def test_a", "@online\ndef test_a"),
    (PY, "class TestB", "@needs_db\nclass TestB"),
    (PY, "def local", "pytestmark = [needs_db]\ndef local"),
    (PY, "self.x = 1", "self.x = 1\n        local()"),
    (PY, OWN_SKIP, OWN_SKIP + "    require('git')\n"),
    (CONFTEST, "    return [1]", "    pytest.skip()\n    return [1]"),
    (CONFTEST, "def cart()", "def cart(db)"),
    (CONFTEST, "fixture\ndef db", "fixture(autouse=True)\ndef db"),
    (HELPERS, "    reset()", "    require('git')"),
    (TS, "describe('total'", "maybe('total'"),
    (TS, "it('adds'", "itOnLinux('adds'"),
    (TS, "'adds', () =>", "'adds', withDb(() =>", "(1); });", "(1); }));"),
    (TS, "reset();", "if (slow) this.skip();"),
    (GO, "\tdir :=", "\tneedDb(t)\n\tdir :="),
    (GO, "\tdir :=", "\ttestutil.Online(t)\n\tdir :="),
    (GO, "needGit", "needDb"),
    (GO_HELPERS, "{ return t.Temp", "{ needDb(t); return t.Temp"),
    (RS, "{ assert_eq", "{ need_net!(); assert_eq"),
]
NOT_SKIPPED = [
    ("ATest.java", "} // end", "@Disabled\n@Test\nvoid b() {\nassumeTrue(ok);\n}\n} // end"),
    (PY, "class TestB", "@needs_db\ndef test_new(db):\n    local()\nclass TestB"),
    (PY, "class TestB", "@pytest.mark.skipif(WIN, reason='')\ndef test_c(): f()\nclass TestB"),
    (PY, "class TestB", "class TestC:\n    pytestmark = pytest.mark.skip\nclass TestB"),
    (PY, "def local", "posix = pytest.mark.skipif(WIN, reason='')\ndef local"),
    (PY, "def local", "needs_yaml = pytest.mark.skip\ndef local"),
    (PY, OWN_SKIP, "    posix_only()\n"),
    (HELPERS, "not which(tool)", "not which(tool) or CI"),
    (TS, "  it('adds'", "  itOnLinux('is new', () => { f(); });\n  it('adds'"),
    (TS, "describe('total'", "maybe('new', () => { it('a', f); });\ndescribe('total'"),
    (TS, "const maybe", "const later = it.skip;\nconst maybe"),
    (GO, "func TestGit", "func TestNew(t *testing.T) { needDb(t) }\nfunc TestGit"),
    (GO, "\tdir :=", '\tt.Run("new", func(t *testing.T) { needDb(t) })\n\tdir :='),
    (GO, "\tdir :=", '\tt.Run("new", func(t *testing.T) { t.Skip() })\n\tdir :='),
    (GO, "needGit(t)", GIT_SKIP),
    (GO, "\tneedGit(t)\n", ""),
    (RS, "#[test]", "#[test]\n#[cfg(unix)]\nfn new() { need_net!(); }\n#[test]"),
]


@pytest.fixture
def base(repo):
    return Base(repo, FILES)


def test_a_skip_that_an_existing_test_now_reaches_is_found(base):
    rules = {case: {finding.rule for finding in base.findings(*case)} for case in SKIPPED}
    assert {case: found for case, found in rules.items() if found != {"skipped-test"}} == {}


def test_a_skip_that_moved_or_that_only_new_tests_reach_is_not(base):
    assert {case: str(found[0]) for case in NOT_SKIPPED if (found := base.findings(*case))} == {}


def test_the_finding_names_the_test_and_where_the_skip_is(base):
    [finding] = base.findings(HELPERS, "    reset()", "    require('git')")
    assert finding.place == (PY, "test_a")
    assert finding.message == "`test_a` now is skipped, through `prepare`."
    assert finding.evidence == "The skip is at tests/helpers.py:6."
