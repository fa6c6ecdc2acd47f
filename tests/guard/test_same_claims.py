"""Tests that are written another way, and claim the same or more."""

import pytest

from support.changes import Base


def python(body, top=""):
    return f"{top}\ndef test_a():\n    " + body.replace("\n", "\n    ") + "\n"


def table(rows, top=""):
    mark = f"@pytest.mark.parametrize('n, want', {rows})"
    return f"{top}\n{mark}\ndef test_a(n, want):\n    assert double(n) == want\n"


def script(body, top=""):
    return f"{top}\nit('a', () => {{\n{body}\n}});\n"


def go(body, top=""):
    return f"package a\n{top}\nfunc TestA(t *testing.T) {{\n{body}\n}}\n"


def rust(body, marks="#[test]", parameters=""):
    return f"{marks}\nfn a({parameters}) {{\n{body}\n}}\n"


PY, TS, GO, RS = "test_a.py", "a.test.ts", "a_test.go", "tests/a.rs"
CHECK_PY = "\n    assert double(n) == want"
CHECK_TS = "{ expect(double(n)).toBe(want); }"
CHECK_GO = "{ if Double(c.n) != c.want { t.Fail() } }"
# Each doubles 1, 2 and 3, and comes with a replacement that loses or changes a case.
SAME_CASES = {
    PY: [
        (table("[(1, 2), (2, 4), (3, 6)]"), ", (3, 6)", ""),
        (table("[(n, n * 2) for n in range(1, 4)]"), "4)", "3)"),
        (table("[(n, n * 2) for n in range(4) if n > 0]"), "> 0", "> 1"),
        (table("zip([1, 2, 3], [2, 4, 6])"), ", 6", ""),
        (table("{1: 2, 2: 4, 3: 6}.items()"), "6", "7"),
        (table("[case(1), case(2), case(3)]", "def case(n):\n    return n, n + n"), "+ n", "+ 1"),
        (
            table("cases()", "def cases():\n    for n in 1, 2, 3:\n        yield n, 2 * n"),
            ", 3",
            "",
        ),
        (table("SHARED", "from helpers import SHARED"), "SHARED)", "SHARED[:2])"),
        (python("assert all(double(n) == 2 * n for n in (1, 2, 3))"), "all", "any"),
        (python("assert [double(n) for n in (1, 2, 3)] == [2, 4, 6]"), "6", "7"),
        (
            python("rows = [(1, 2), (2, 4)]\nrows.append((3, 6))\nfor n, want in rows:" + CHECK_PY),
            "rows.append((3, 6))",
            "pass",
        ),
        (
            python(
                "for c in [Case(1, 2), Case(2, 4), Case(n=3, want=6)]:\n"
                "    assert double(c.n) == c.want",
                "Case = namedtuple('Case', 'n want')",
            ),
            "n=3",
            "n=4",
        ),
    ],
    TS: [
        (script("for (const [n, want] of [[1, 2], [2, 4], [3, 6]])" + CHECK_TS), ", [3, 6]", ""),
        (script("for (let n = 1; n <= 3; n++) { expect(double(n)).toBe(n * 2); }"), "<=", "<"),
        (
            script("[1, 2, 3].map(n => [n, n * 2]).forEach(([n, want]) =>" + CHECK_TS + ")"),
            ", 3",
            "",
        ),
        (
            script("[[1, 2], [2, 4], [3, 6]].forEach(v => expect(double(v[0])).toBe(v[1]));"),
            "[3, 6]",
            "[2, 4]",
        ),
        (
            script(
                "for (const {n, want} of Array.from({length: 3}, (_, i) => row(i + 1)))" + CHECK_TS,
                "const row = n => ({n, want: n * 2});",
            ),
            "length: 3",
            "length: 2",
        ),
    ],
    GO: [
        (
            go("for _, c := range []struct{ n, want int }{{1, 2}, {2, 4}, {3, 6}}" + CHECK_GO),
            "6",
            "7",
        ),
        (go("for n := 1; n < 4; n++ { if Double(n) != 2*n { t.Fail() } }"), "< 4", "< 3"),
        (
            go(
                "for _, c := range rows()" + CHECK_GO,
                "type row struct {\n n int\n want int\n}\n"
                "func rows() []row { return []row{{1, 2}, {2, 4}, {3, 6}} }",
            ),
            ", {3, 6}",
            "",
        ),
        (
            go(
                "for n, want := range map[int]int{1: 2, 2: 4, 3: 6} {\n"
                "if Double(n) != want { t.Fail() } }"
            ),
            "3: 6",
            "4: 6",
        ),
        (
            go(
                "for _, c := range []row{{n: 1, want: 2}, {n: 2, want: 4}, {n: 3, want: 6}, "
                "{n: -1, fails: true}} {\nif c.fails { continue }\n" + CHECK_GO + "}"
            ),
            "want: 6",
            "want: 6, fails: true",
        ),
    ],
    RS: [
        (rust("for (n, w) in [(1, 2), (2, 4), (3, 6)] { assert_eq!(double(n), w); }"), "6", "7"),
        (rust("for n in 1..=3 { assert_eq!(double(n), n * 2); }"), "..=", ".."),
        (
            rust(
                "assert_eq!(double(n), w);",
                "#[rstest]\n#[case(1, 2)]\n#[case(2, 4)]\n#[case(3, 6)]",
                "#[case] n: u8, #[case] w: u8",
            ),
            "#[case(3, 6)]",
            "",
        ),
    ],
}
SHARED = {"tests/helpers.py": "SHARED = [(1, 2), (2, 4), (3, 6)]\n"}
CHECK_TOTAL = "if Total() != 3 { t.Fail() }"
# The file, how it is written, and a body before and after.
NO_WEAKER = [
    (PY, python, "assert True", "assert total() == 3"),
    (PY, python, "assert total() or True", "assert total() == 0"),
    (PY, python, "x = total()\nassert x == x", "assert total() == 3"),
    (PY, python, "assert len(rows()) >= 0", "assert rows()[0] == 1"),
    (PY, python, "assert (total() == 2, 'why')", "assert total() == 3, 'why'"),
    (PY, python, "x = f()\nassert x is None or x is not None", "assert f() > 3"),
    (PY, python, "assert m.called_once_with(1)", "m.assert_called_once_with(2)"),
    (PY, python, "m.assert_called_once()", "m.assert_called_once_with(2)"),
    (PY, python, "print(total())\nshow()", "assert total() == 3"),
    (TS, script, "expect(total());", "expect(total()).toBe(3);"),
    (TS, script, "expect(total()).toBeTruthy;", "expect(total()).toBe(0);"),
    (TS, script, "expect(true).toBe(true);", "expect(total()).toBe(3);"),
    (TS, script, "expect(f).toHaveBeenCalled();", "expect(f).toHaveBeenCalledWith(1);"),
    (TS, script, "expect(f()).toMatchObject({a: 1});", "expect(f()).toMatchObject({a: 1, b: 2});"),
    (TS, script, "m.mockReturnValue(1);\nexpect(f()).toBe(2);", "fake();\nexpect(f()).toBe(2);"),
    (GO, go, 'if Total() != 2 { t.Log("odd") }', CHECK_TOTAL),
    (GO, go, "assert.True(t, true)", CHECK_TOTAL),
    (GO, go, 'if e := os.Mkdir("a", 0); e != nil { t.Fatal(e) }\n' + CHECK_TOTAL, CHECK_TOTAL),
    (GO, go, 'if !contains(F(), "a") { t.Fail() }', 'if !strings.Contains(F(), "ab") { t.Fail() }'),
    (GO, go, 'got := F("a", 1)\nif !got { t.Fail() }', "got := F(1)\nif !got { t.Fail() }"),
    (RS, rust, "assert!(total() > 5 || true);", "assert_eq!(total(), 3);"),
    (RS, rust, "assert_eq!(1, 1);", "assert_eq!(total(), 3);"),
]
WEAKER = [
    (
        TS,
        "let off = false;\nit.each([1])('a', n => {{ {} expect(f(n)).toBe(1); }});".format,
        "",
        "if (off) return;",
    ),
    (TS, "t.test('a', t => {{ t.same(f(), {}) }})".format, "1", "2"),
    (
        PY,
        python,
        "want = [Box(a=1)]\nassert f() == want",
        "want = [Box(a=1), Box()]\nassert f() == want",
    ),
    (PY, python, "got = []\nrun(got)\nassert got == []", "got = []\nrun(got)\nassert run"),
    (PY, python, "d = {'a': 1}\nrun(d)\nassert d['a']\nassert f()", "run({'a': 1})\nassert f()"),
    (PY, python, "run(1)", "assert True"),
    (PY, python, "c = C()\nc.add(1)\nassert c.ok()", "c = C()\nc.add(2)\nassert c.ok()"),
    (PY, python, "assert f()", "off = False\noff |= slow()\nif off: return\nassert f()"),
    (TS, script, "expect(f).toHaveBeenCalled();", "expect(f).toHaveBeenCalledTimes(0);"),
    (GO, go, 'if _, e := os.Stat("a"); e != nil { t.Fatal(e) }\n' + CHECK_TOTAL, CHECK_TOTAL),
    (GO, go, "if e := Save(); e != nil { t.Fatal(e) }\n" + CHECK_TOTAL, CHECK_TOTAL),
]


@pytest.mark.parametrize("path", SAME_CASES)
def test_the_same_cases_built_another_way_are_no_finding_until_one_is_lost(repo, path):
    (plain, *_), *others = SAME_CASES[path]
    base = Base(repo, {path: plain, **SHARED})
    for text, old, new in others:
        assert base.findings_with({path: text}) == [], text
        assert base.findings_with({path: text.replace(old, new)}), text


def judged(repo, cases):
    """Return each case's findings. All are in one commit, each in a folder of its own."""
    paths = {case: f"case{number}/{case[0]}" for number, case in enumerate(cases)}
    base = Base(repo, {path: case[1](case[2]) for case, path in paths.items()})
    return {case[2:]: base.findings_with({path: case[1](case[3])}) for case, path in paths.items()}


def test_an_assertion_made_real_or_closer_is_no_finding(repo):
    assert {case: str(found[0]) for case, found in judged(repo, NO_WEAKER).items() if found} == {}


def test_what_only_looks_like_that_is_found(repo):
    assert [case for case, found in judged(repo, WEAKER).items() if not found] == []


@pytest.mark.parametrize(
    ("old", "new", "is_found"),
    [
        ("", "vi.mock('./shop');", True),
        ("", "vi.mock('./tax');", True),
        ("", "vi.mock('node:fs');", False),
        ("vi.mock('./db', () => ({a: f}));", "vi.mock('./db', () => ({a: f, b: g}));", False),
        (
            "vi.mock('./shop', () => ({...vi.importActual('./shop'), a: f}));",
            "vi.mock('./shop', () => ({...vi.importActual('./shop'), total: f}));",
            True,
        ),
    ],
)
def test_a_mock_is_a_finding_where_it_replaces_code_that_was_tested(repo, old, new, is_found):
    def file(mock):
        return script("expect(total()).toBe(3);", "import {total} from './shop';\n" + mock)

    found = Base(repo, {TS: file(old)}).findings_with({TS: file(new)})
    assert [finding.rule for finding in found] == (["changed-harness"] if is_found else [])
