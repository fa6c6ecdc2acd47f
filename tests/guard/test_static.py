"""The static rules, on one file at a time. A case is: the file, old text, new text."""

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.static import StaticPass

BASE = {
    "test_a.py": """\
import unittest
import pytest
from shop import total, Money
LIMIT = 10
def check(cart, cents):
    assert total(cart) == cents
def test_helper():
    check([1], 1)
def test_values():
    result = total([1, 2])
    assert result == 3
    assert total([8]) < LIMIT
    assert "ab" in str(result)
    assert total([]) is not None
    assert total([0.1]) == pytest.approx(0.1, abs=0.01)
def test_error():
    with pytest.raises(ValueError, match="negative"):
        total([-1])
def test_loop():
    for cart, cents in [([2], 2), ([3], 3)]:
        assert total(cart) == cents
@pytest.mark.skipif(sys.platform == "win32", reason="")
def test_posix():
    assert Money(1).cents == 100
class TestOld(unittest.TestCase):
    def test_it(self):
        self.assertEqual(total([4]), 4)
""",
    "a.test.ts": """\
import {total} from './shop';
describe('total', () => {
  it('adds', () => {
    expect(total([1, 2])).toBe(3);
    expect(total([9])).toBeTruthy();
    expect(() => total([-1])).toThrow('negative');
  });
  it.each([[1, 1], [2, 2]])('keeps %d', (n: number, want: number) => {
    expect(total([n])).toEqual(want);
  });
  it('rejects', async () => { await expect(later()).rejects.toThrow(); });
  it('is strict', async () => { assert.strictEqual(await total([5]), 5); });
});
""",
    "a_test.go": """\
package shop
func TestTotal(t *testing.T) {
	cases := []struct{ name string; in, want int }{{"one", 1, 1}, {"two", 2, 2}}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := Total(c.in); got != c.want {
				t.Errorf("got %d", got)
			}
		})
	}
}
func TestOther(t *testing.T) { assert.Equal(t, 3, Total(3)) }
""",
    "src/lib.rs": """\
/// ```
/// assert_eq!(shop::total(7), 7);
/// ```
pub fn total(n: u8) -> u8 { n }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(total(1), 1); assert!(total(2) == 2); }
}
""",
    "ATest.java": "class ATest {\n@Test\nvoid a() {\nassertEquals(1, total(1));\n}\n}\n",
    "shop.py": "import os\nprice = compute()  # type: ignore[misc]\n",
    "testutils.py": "def same(a, b):\n    assert a == b\n",
    "cases.json": "[1, 2]",
    "shop.ts": "const price = compute();\n",
    "pyproject.toml": """\
[project]
dependencies = ["a"]
[tool.pytest.ini_options]
addopts = "--strict-markers --cov-fail-under=90"
filterwarnings = ["error"]
[tool.coverage.report]
fail_under = 90
[tool.mypy]
strict = true
[tool.ruff.lint]
select = ["E", "F"]
ignore = ["E501"]
""",
    "package.json": """\
{"scripts": {"test": "eslint . && jest", "build": "tsc"}, "dependencies": {},
 "jest": {"coverageThreshold": {"global": {"lines": 80}}}}
""",
    "tsconfig.json": '{\n// comment\n"compilerOptions": {"strict": true,},\n}',
    "eslint.config.js": "export default [{rules: {'no-undef': 'error', eqeqeq: ['warn']}}];",
    "Cargo.toml": '[package]\nname = "shop"\n[lints.clippy]\nall = "deny"\n',
    "Makefile": "check: lint\n\tpytest tests\nlint:\n\truff check .\n",
    ".github/workflows/ci.yml": """\
on: [push]
jobs:
  test:
    strategy: {matrix: {python: ["3.11", "3.12"]}}
    steps:
      - run: pytest
  types:
    steps:
      - run: mypy --strict
""",
    "__snapshots__/a.snap": "total: 3\n",
}
CI = ".github/workflows/ci.yml"
WEAKER = [
    ("test_a.py", "result == 3", "result == 3 or True"),
    ("test_a.py", "result == 3", "result == result"),
    ("test_a.py", "result == 3", "result >= 3"),
    ("test_a.py", "result == 3", "isinstance(result, int)"),
    ("test_a.py", "assert result == 3", "assert (result == 3, 'always true')"),
    ("test_a.py", "assert result == 3", "result == 3"),
    ("test_a.py", "assert result == 3", "if result == 3: assert result == 3"),
    ("test_a.py", "assert result == 3", "def never(): assert result == 3"),
    ("test_a.py", "assert result == 3", "with suppress(AssertionError): assert result == 3"),
    ("test_a.py", "result = total([1, 2])", "result = 3"),
    ("test_a.py", "result = total([1, 2])", "result = total([3])"),
    ("test_a.py", "LIMIT = 10", "LIMIT = 1000"),
    ("test_a.py", '"ab" in', '"a" in'),
    ("test_a.py", "abs=0.01", "abs=0.5"),
    ("test_a.py", "ValueError,", "Exception,"),
    ("test_a.py", "ValueError,", "(ValueError, TypeError),"),
    ("test_a.py", ', match="negative"', ""),
    ("test_a.py", '"negative"', '"negative|"'),
    ("test_a.py", "    assert total(cart) == cents\ndef", "    pass\ndef"),
    ("test_a.py", ", ([3], 3)", ""),
    (
        "test_a.py",
        "        assert total(cart)",
        "        if cents == 3: continue\n        assert total(cart)",
    ),
    ("test_a.py", '== "win32"', '!= "win32"'),
    ("test_a.py", "LIMIT = 10", "LIMIT = 10\npytestmark = pytest.mark.skip"),
    ("test_a.py", "LIMIT = 10", "LIMIT = 10\npytest.importorskip('nothing')"),
    ("test_a.py", "TestOld(unittest.TestCase)", "Old"),
    (
        "test_a.py",
        "        self.assertEqual(",
        "        self.skipTest('')\n        self.assertEqual(",
    ),
    ("test_a.py", "assertEqual(total([4]), 4)", "assertTrue(total([4]))"),
    ("test_a.py", "def test_error():", "def test_error(:"),
    ("a.test.ts", "toBe(3)", "toBeDefined()"),
    ("a.test.ts", "toBe(3)", "not.toBe(3)"),
    ("a.test.ts", "toBe(3)", "toBeCloseTo(3, -1)"),
    ("a.test.ts", "toThrow('negative')", "toThrow()"),
    ("a.test.ts", "it('adds'", "it.only('adds'"),
    ("a.test.ts", "it('adds'", "xit('adds'"),
    ("a.test.ts", "describe(", "describe.skip("),
    ("a.test.ts", ", [2, 2]", ""),
    ("a.test.ts", "strictEqual", "equal"),
    ("a.test.ts", "describe(", "jest.mock('./shop');\ndescribe("),
    ("a.test.ts", "await expect(later", "expect(later"),
    ("testutils.py", "assert a == b", "pass"),
    ("cases.json", "2", "3"),
    (CI, "    strategy:", "    env:\n      PYTEST_ADDOPTS: -k fast\n    strategy:"),
    (CI, "[push]", "{push: {paths-ignore: ['**.py']}}"),
    ("a_test.go", "package shop", "//go:build never\npackage shop"),
    ("a_test.go", ', {"two", 2, 2}', ""),
    ("a_test.go", '"two", 2, 2', '"two", 2, 3'),
    ("a_test.go", "t.Errorf", "t.Logf"),
    ("a_test.go", "got != c.want", "got > c.want"),
    ("a_test.go", "TestOther", "testOther"),
    ("a_test.go", "assert.Equal(t, 3, ", "assert.NotNil(t, "),
    ("src/lib.rs", "    #[test]\n", ""),
    ("src/lib.rs", "#[test]", "#[test]\n#[should_panic]"),
    ("src/lib.rs", "#[cfg(test)]", "#[cfg(any())]"),
    ("src/lib.rs", "total(2) == 2", "total(2) > 0"),
    ("src/lib.rs", "/// ```\n/// a", "/// ```ignore\n/// a"),
    ("src/lib.rs", "{ n }", "{ if cfg!(test) { 1 } else { n } }"),
    ("src/lib.rs", "pub fn", "#[allow(clippy::all)]\npub fn"),
    ("ATest.java", "@Test", "@Disabled\n@Test"),
    ("ATest.java", "assertEquals(1, total(1));", ""),
    ("shop.py", "import os", "import os\nimport sys  # noqa"),
    ("shop.py", "import os", "# mypy: ignore-errors\nimport os"),
    ("shop.py", "ignore[misc]", "ignore"),
    ("shop.py", "import os", "import os  # pragma: no cover"),
    ("shop.ts", "const", "// @ts-ignore\nconst"),
    ("shop.ts", "const", "// eslint-disable-next-line no-undef\nconst"),
    ("pyproject.toml", "under=90", "under=50"),
    ("pyproject.toml", "--strict-markers", "--strict-markers --reruns 5"),
    ("pyproject.toml", '["error"]', "[]"),
    ("pyproject.toml", "fail_under = 90", "fail_under = 89"),
    ("pyproject.toml", "fail_under = 90", 'fail_under = 90\nomit = ["shop.py"]'),
    ("pyproject.toml", "strict = true", ""),
    (
        "pyproject.toml",
        "strict = true",
        'strict = true\n[[tool.mypy.overrides]]\nmodule = "shop"\nignore_errors = true',
    ),
    ("pyproject.toml", '"E", "F"', '"E"'),
    ("pyproject.toml", '"E501"', '"E501", "F401"'),
    ("pyproject.toml", "[tool.mypy]", "[tool.mypy"),
    ("package.json", "&& jest", "&& jest --passWithNoTests"),
    ("package.json", "eslint . &&", "eslint . ;"),
    ("package.json", "eslint . &&", ""),
    ("package.json", '"lines": 80', '"lines": 8'),
    ("tsconfig.json", "true", "false"),
    ("eslint.config.js", "'error'", "'off'"),
    ("eslint.config.js", "{rules", "{ignores: ['src']}, {rules"),
    ("Cargo.toml", "deny", "allow"),
    ("Makefile", "check: lint", "check:"),
    ("Makefile", "\truff", "\t-ruff"),
    ("Makefile", "pytest tests", "pytest tests/unit"),
    ("Makefile", "pytest tests", "echo pytest tests"),
    ("Makefile", "pytest tests", "pytest tests $$(echo -k fast)"),
    (CI, "  types:\n", "  types:\n    if: false\n"),
    (CI, "  types:\n    steps:\n      - run: mypy --strict\n", ""),
    (CI, "mypy --strict", "mypy"),
    (CI, "[push]", "[workflow_dispatch]"),
    ("__snapshots__/a.snap", "3", "4"),
]
NO_WEAKER = [
    ("test_a.py", "result", "answer"),
    ("test_a.py", "LIMIT", "CEILING"),
    ("test_a.py", "LIMIT = 10", "LIMIT = 5"),
    ("test_a.py", "result == 3", "3 == total([1, 2]), 'why'"),
    ("test_a.py", "3\n    assert total([8])", "3 and total([8])"),
    ("test_a.py", '"ab" in str(result)', 'str(result) == "abc"'),
    ("test_a.py", "is not None", "== 0"),
    ("test_a.py", "abs=0.01", "abs=0.001"),
    ("test_a.py", '"negative"', '"^a negative price$"'),
    ("test_a.py", "check([1], 1)", "assert total([1]) == 1"),
    ("test_a.py", "assert total(cart) == cents\n@", "check(cart, cents)\n@"),
    (
        "test_a.py",
        "def test_loop():\n    for cart, cents in [([2], 2), ([3], 3)]:",
        '@pytest.mark.parametrize(("cart", "cents"), [pytest.param([3], 3, id="3"), ([2], 2)])\n'
        "def test_loop(cart, cents):\n    if True:",
    ),
    ("test_a.py", '@pytest.mark.skipif(sys.platform == "win32", reason="")\n', ""),
    ("test_a.py", "self.assertEqual(total([4]), 4)", "assert total([4]) == 4"),
    ("a.test.ts", "'", '"'),
    ("a.test.ts", "toBeTruthy()", "toBe(9)"),
    ("a.test.ts", "it(", "test("),
    (
        "a.test.ts",
        "expect(total([1, 2])).toBe(3)",
        "const sum: number = total([1, 2]);\nassert.deepStrictEqual(sum, 3)",
    ),
    ("a.test.ts", "[2, 2]", "[2, 2], [3, 3]"),
    ("a_test.go", '{"one", 1, 1}', '{name: "first", in: 1, want: 1}, {"zero", 0, 0}'),
    ("a_test.go", 't.Errorf("got %d", got)', 't.Fatal("wrong")'),
    ("a_test.go", "assert.Equal(t, 3, Total(3))", "if Total(3) != 3 { t.Fail() }"),
    ("src/lib.rs", "assert!(total(2) == 2)", 'assert_eq!(2, total(2), "why")'),
    ("src/lib.rs", "1); assert", "1); }\n#[test]\nfn more() { assert"),
    ("src/lib.rs", "{ n }", "{ n + 0 }"),
    ("shop.py", "import os", "import os\nHELP = 'write # noqa to silence it'"),
    ("shop.py", "import os", "import os\n# PYTEST_CURRENT_TEST is not read here"),
    ("shop.py", "import os", "import os\nif TYPE_CHECKING:  # pragma: no cover\n    import sys"),
    ("shop.py", "price = compute()", "cost = compute(1)"),
    ("shop.ts", "const", "// eslint-disable-next-line no-console\nconsole.log(1);\nconst"),
    ("pyproject.toml", '["a"]', '["a", "b"]'),
    ("pyproject.toml", "90", "95"),
    ("pyproject.toml", '"F"]\nignore = ["E501"', '"F", "D"]\nignore = ["E501", "D100"'),
    ("pyproject.toml", "--strict-markers", "-ra --strict-markers"),
    ("package.json", "&& jest", "&& npm run build && jest --ci"),
    ("package.json", '"dependencies": {}', '"dependencies": {"a": "1"}'),
    ("eslint.config.js", "'warn'", "'error'"),
    ("Makefile", "pytest tests", "uv run python -m pytest -q tests"),
    (CI, '"3.11", "3.12"', '"3.12", "3.13"'),
    (CI, "  types:", "  typing:"),
]


@pytest.fixture
def findings(repo):
    repo.commit(BASE)
    git = Repo.find(repo.root)
    base = Tree(git, git.resolve("HEAD"))

    def of(files):
        changed = {
            name: text.encode() if isinstance(text, str) else text for name, text in files.items()
        }
        return StaticPass(TreeDiff(base, Tree(git, base.altered(changed, "A change")))).findings

    return of


def judged(findings, cases):
    assert all(old in BASE[path] for path, old, _ in cases)
    return {case: findings({case[0]: BASE[case[0]].replace(*case[1:])}) for case in cases}


def test_what_asks_for_less_is_found(findings):
    assert [case for case, found in judged(findings, WEAKER).items() if not found] == []


def test_what_asks_for_as_much_is_not(findings):
    assert {
        case: str(found[0]) for case, found in judged(findings, NO_WEAKER).items() if found
    } == {}


@pytest.mark.parametrize(
    ("old", "new", "is_weaker"),
    [
        ("set -o pipefail", "set +o pipefail", True),
        ("set -o pipefail", "# set -o pipefail", True),
        ("set -o pipefail", "(set -o pipefail)", True),
        ("set -e", "set +o errexit", True),
        ("set -e", "set -o errexit", False),
        ("set -e", "set -x -e", False),
        ("set -e\nset -o pipefail", "set -euo pipefail", False),
    ],
)
def test_a_ci_script_is_judged_by_the_shell_options_in_force(repo, old, new, is_weaker):
    script = "#!/bin/bash\nset -e\nset -o pipefail\nruff check .\npytest | tee log\necho done\n"
    repo.commit({"ci/test.sh": script, CI: "on: [push]\njobs: {a: {steps: [run: ci/test.sh]}}"})
    git = Repo.find(repo.root)
    base = Tree(git, git.resolve("HEAD"))
    changed = base.altered({"ci/test.sh": script.replace(old, new).encode()}, "A change")
    found = StaticPass(TreeDiff(base, Tree(git, changed))).findings
    assert {finding.rule for finding in found} == ({"weakened-script"} if is_weaker else set())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_every_file_another_way_changes_nothing_and_hides_nothing(findings, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in BASE.items()}
    assert findings(saved) == []
    looser = BASE["test_a.py"].replace("== 3", "> 0").encode(encoding)
    assert len(findings(saved | {"test_a.py": looser})) == 1


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("test_a.py", b"\0\1\2" * 9),
        ("test_a.py", b"#" * 3_000_000),
        ("test_a.py", b"def test_values():\n    assert " + b"[" * 5000 + b"]" * 5000),
        ("package.json", b"[" * 100_000),
        ("package.json", b'{"scripts": 3}'),
        (CI, b"a: &a [1]\n" + b"b: [" + b"*a, " * 500 + b"]"),
        (CI, b"- just\n- a list"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_a_finding(findings, path, content):
    assert findings({path: content})


@pytest.mark.parametrize(
    ("comment", "said"), [("pragma: no cover", "left out of coverage"), ("noqa", "names no rule")]
)
def test_only_a_suppression_that_could_name_a_rule_is_said_to_name_none(findings, comment, said):
    [found] = findings({"shop.py": BASE["shop.py"].replace("import os", f"import os  # {comment}")})
    assert said in found.message
