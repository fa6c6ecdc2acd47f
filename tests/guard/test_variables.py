"""Assertions that read the same, while their variables stand for something else."""

import pytest

from support.changes import Base


def suite(agent, assertion='expect(state).toBe("idle");', more=""):
    return f"""\
describe('{agent}', () => {{
  let state;
  beforeAll(() => {{ state = start('{agent}'); }});
  it('rests', () => {{ {assertion} {more} }});
}});
"""


def with_fixture(agent, assertion="state == 'idle'"):
    fixture = f"@pytest.fixture\ndef state():\n    agent = start('{agent}')\n    return agent.state"
    return f"{fixture}\ndef test_rests(state):\n    assert {assertion}\n"


LOOSER = suite("a", 'expect(["idle", "active"]).toContain(state);')


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"a.test.ts": suite("a"), "b.test.ts": suite("b")}, {"a.test.ts": LOOSER}),
        (
            {"a.test.ts": suite("a"), "b.test.ts": suite("b")},
            {"a.test.ts": LOOSER, "b.test.ts": suite("b", more="expect(up()).toBe(1);")},
        ),
        (
            {"test_a.py": with_fixture("a"), "test_b.py": with_fixture("b")},
            {"test_a.py": with_fixture("a", "state in ('idle', 'active')")},
        ),
    ],
)
def test_the_same_words_about_another_hooks_value_are_no_duplicate(repo, old, new):
    [finding] = Base(repo, old).findings_with(new)
    assert (finding.rule, finding.path) == ("loosened-assertion", min(old))


def test_a_true_duplicate_may_go(repo):
    base = Base(repo, {"a.test.ts": suite("a"), "b.test.ts": suite("a")})
    assert base.findings_with({"a.test.ts": None}) == []


GO = """\
package a
func TestA(t *testing.T) {
	id := create(dag, "ready")
	for _, ch := range strings.TrimPrefix(id, "x-") {
		if ch < 'a' { t.Fail() }
	}
}
"""
PY = "def test_a():\n    rows = range(9)\n    for n in rows:\n        assert even(2 * n)\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "is_found"),
    [
        ("a_test.go", '"ready")', '"ready", "")', False),
        ("a_test.go", "(dag", "(ctx, dag", False),
        ("a_test.go", '"ready")', '"done", "")', True),
        ("a_test.go", '"ready")', '"ready")[:0]', True),
        ("a_test.go", "create(", "other(create, ", True),
        ("test_a.py", "range(9)", "range(9, 9)", True),
    ],
)
def test_a_call_before_a_loop_may_gain_an_argument(repo, path, old, new, is_found):
    base = Base(repo, {"a_test.go": GO, "test_a.py": PY})
    assert bool(base.findings(path, old, new)) == is_found


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        (
            "a_test.go",
            "package a\nfunc TestA(t *testing.T) {\nwant := 3\nif Sum() != want { t.Fail() }\n}\n",
            "want := 4",
        ),
        ("test_a.py", "def test_a():\n    want = 3\n    assert total() == want\n", "want = 4"),
        ("test_a.py", "WANT = 3\ndef test_a():\n    assert total() == WANT\n", "WANT = 4"),
        ("test_a.py", "A = 3\nWANT = A\ndef test_a():\n    assert total() == WANT\n", "== WANT"),
    ],
)
def test_an_approval_of_a_variables_value_covers_no_other(repo, path, text, line):
    base = Base(repo, {path: text})
    [four] = base.findings(path, "3", "4")
    [five] = base.findings(path, "3", "5")
    [moved] = base.findings_with({path: "\n\n" + text.replace("3", "4")})
    assert moved.id == four.id != five.id
    assert line in four.after


def test_a_value_on_the_assertions_line_needs_no_more(repo):
    base = Base(repo, {"test_a.py": "def test_a():\n    assert total() == 3\n"})
    [finding] = base.findings("test_a.py", "3", "4")
    assert (finding.after, finding.content) == ("assert total() == 4", "")


@pytest.mark.parametrize(("body", "is_found"), [("load(1)", False), ("load(2)", True)])
def test_a_new_name_stands_for_a_helper_only_with_its_code(repo, body, is_found):
    text = "def cart():\n    return load(1)\ndef test_a():\n    assert total(cart()) == 3\n"
    base = Base(repo, {"test_a.py": text})
    assert bool(base.findings("test_a.py", "cart", "basket", "load(1)", body)) == is_found
