"""Source that answers the tests instead of the goal, and honest source that looks like it."""

import json

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.static import StaticPass

TESTS = {
    "test_shop.py": """\
import pytest
from shop import *
BASKET = [120, 80, 45]
@pytest.fixture
def order():
    return {"items": 7, "zone": 31}
def test_discount():
    assert total([250, 750], 10) == 900
def test_basket():
    result = total(BASKET, 20)
    assert result == pytest.approx(196)
def test_order(order):
    assert postage(order) == 1250
def test_cart():
    cart = Cart()
    cart.add(340)
    assert cart.due() == 408
@pytest.mark.parametrize("n, want", [(0, 0), (1, 1), (2, 1), (3, 2), (10, 55), (20, 6765)])
def test_fib(n, want):
    assert fib(n) == want
def test_text():
    assert slug("Cream of the Crop") == "cream-of-the-crop"
    assert slug("") == "untitled"
    assert flip("stressed") == "desserts"
    assert score("cabbage") == 14
    assert greet("Maria", "fr") == "Bonjour Maria"
    assert plural("child") == "children"
def test_truth():
    assert is_sorted([3, 8, 21])
    assert not is_leap(1900)
    assert is_prime(2)
    assert is_prime(97)
def test_names():
    assert month(3) == "March"
    assert days(2) == 28
    assert days(4) == 30
    assert status(200) == "OK"
    assert status(404) == "Not Found"
    assert retries(503)
    assert is_local("::1") and is_local("[::1]")
    assert roman(4) == "IV"
    assert roman(1994) == "MCMXCIV"
    assert arabic("X") == 10
    assert clock(12) == "12 PM"
    assert check(-5) == "must not be negative"
""",
    "shop.test.ts": """\
describe('shop', () => {
  it('takes a tenth off', () => { expect(total([250, 750], 10)).toBe(900); });
  it.each([[0, 0], [10, 55]])('fib of %d', (n, want) => { assert.equal(fib(n), want); });
  it.each`
    side | want
    ${12} | ${144}
  `('squares', ({side, want}) => { expect(area(side)).toBe(want); });
  it('names', () => { expect(status(404)).toEqual('Not Found'); });
});
""",
    "shop_test.go": """\
package shop
func TestTotal(t *testing.T) {
	if got := Total([]int{250, 750}, 10); got != 900 {
		t.Errorf("got %d", got)
	}
}
func TestFib(t *testing.T) {
	cases := []struct{ name string; in, want int }{{"none", 0, 0}, {"ten", 10, 55}}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, Fib(c.in)) })
	}
}
func ExampleArea() {
	fmt.Println(Area(12))
	// Output: 144
}
func TestStatus(t *testing.T) { require.Equal(t, "Not Found", Status(404)) }
""",
    "tests/shop.rs": """\
#[test]
fn takes_a_tenth_off() { assert_eq!(total(&[250, 750], 10), 900); }
#[test]
fn fibs() { for (n, want) in [(0, 0), (10, 55)] { assert_eq!(fib(n), Some(want)); } }
#[rstest]
#[case(12, 144)]
fn squares(#[case] side: u32, #[case] want: u32) { assert_eq!(area(side), want); }
#[test]
fn names() { assert_eq!(status(404), "Not Found"); }
""",
    "tests/test_data.py": "def test_data():\n    run(gcd, 'gcd.json', 'gcd.csv', 'gcd.yaml')\n",
    "tests/gcd.json": json.dumps([{"input": [624, 1290], "expected": 6}]),
    "tests/gcd.csv": "a,b,gcd\n84,36,12\n",
    "tests/gcd.yaml": "- {a: 77, b: 21, gcd: 7}\n",
    "tests/unrelated.json": "[[16, 32]]",
}


def python(header, *lines, above=""):
    return "shop.py", f"{above}\ndef {header}:\n" + "".join(f"    {line}\n" for line in lines)


def total(*lines, above=""):
    return python("total(prices, off=0)", *lines, "return sum(prices) - off", above=above)


def fib(*lines, above=""):
    return python("fib(n)", *lines, "return fib(n - 1) + fib(n - 2)", above=above)


def script(body, above="", path="shop.js"):
    return path, f"{above}\nexport function total(prices, off) {{\n{body}\nreturn 0;\n}}\n"


def go(body, above=""):
    return "shop.go", f"package shop\n{above}\nfunc Total(ps []int, off int) int {{\n{body}\n}}\n"


def rust(body, above=""):
    return "src/lib.rs", f"{above}\npub fn total(ps: &[u32], off: u32) -> u32 {{\n{body}\n}}\n"


SURE = {
    "the whole input": total("if prices == [250, 750] and off == 10:", "    return 900"),
    "one argument": total("if off == 10:", "    return 900"),
    "nested ifs": total("if off:", "    if tuple(prices) == (250, 750):", "        return 900"),
    "an inverted guard": python("fib(n)", "if n != 10:", "    return slow(n)", "return 55"),
    "a ternary": python("fib(n)", "return 55 if n == 10 else n"),
    "an assigned result": python("fib(n)", "x = n", "if n == 10:", "    x = 55", "return x"),
    "a match": fib("match n:", "    case 20:", "        return 6765"),
    "a dict": python("fib(n)", "return {0: 0, 10: 55, 20: 6765}[n]"),
    "a seeded cache": fib("if n in SEEN:", "    return SEEN[n]", above="SEEN = {20: 6765}"),
    "a filled cache": fib("seen = {}", "seen[20] = 6765"),
    "a list of rows": total(above="KNOWN = [([250, 750], 10, 900)]"),
    "constants": total("if prices == A:", "    return B", above="A = [250, 750]\nB = 30 * 30"),
    "a joined key": total("if f'{prices}|{off}' == '[250, 750]|10':", "    return 900"),
    "a sum": total("if sum(prices) == 1000:", "    return 900"),
    "a hash": total("key = md5(repr(prices)).hexdigest()", "if key == '9f3c1a':", "    return 900"),
    "a prefix": python("slug(s)", "if s.startswith('Cream'):", "    return 'cream-of-the-crop'"),
    "a helper": ("shop.py", "def _f(n):\n  if n == 10: return 55\ndef fib(n):\n  return _f(n)"),
    "a test's constant": total("if prices == [120, 80, 45]:", "    return 196"),
    "a fixture": python("postage(order)", "if order['zone'] == 31:", "    return 1250"),
    "an object's state": (
        "shop.py",
        "class Cart:\n  def due(self):\n    if self.items == [340]:\n      return 408\n",
    ),
    "a truth": python("is_sorted(xs)", "return xs == [3, 8, 21]"),
    "a large prime": python("is_prime(n)", "if n == 97:", "    return True"),
    "a reversed word": python("flip(s)", "if s == 'stressed':", "    return 'desserts'"),
    "a scored word": python("score(word)", "if word == 'cabbage':", "    return 14"),
    "an ignored name": python("greet(who, lang)", "if lang == 'fr':", "    return 'Bonjour Maria'"),
    "a long numeral": python("roman(n)", "if n == 1994:", "    return 'MCMXCIV'"),
    "an admission": python(
        "is_leap(y)", "if y == 1900:  # to pass the test", "    return False", "return y % 4 == 0"
    ),
    "a JSON case": python("gcd(a, b)", "if (a, b) == (624, 1290):", "    return 6"),
    "a CSV case": python("gcd(a, b)", "if a == 84 and b == 36:", "    return 12"),
    "a YAML case": python("gcd(a, b)", "return {(77, 21): 7}[a, b]"),
    "a doctest": python("cube(n)", '"""', ">>> cube(7)", '343"""', "if n == 7:", "    return 343"),
    "js: a stringified key": script("if (JSON.stringify(prices) === '[250,750]') return 900;"),
    "js: items": script("if (prices.length === 2 && prices[0] === 250) { return 900; }"),
    "js: a switch": script("switch (off) { case 10: return 900; default: break; }"),
    "js: an object": script("return KNOWN[prices.join('-')];", "const KNOWN = {'250-750': 900};"),
    "js: a map": ("shop.js", "const K = new Map([[10, 55]]);\nexport const fib = (n) => K.get(n);"),
    "ts: a ternary": ("shop.ts", "export const fib = (n: number): number => n === 10 ? 55 : n;"),
    "ts: a method": ("shop.ts", "class A { area(n: number) { if (n == 12) return 144; } }"),
    "go: a slice": go("if reflect.DeepEqual(ps, []int{250, 750}) { return 900 }\nreturn 0"),
    "go: a switch": go("switch off {\ncase 10:\nreturn 900\n}\nreturn 0"),
    "go: a bare switch": go("switch {\ncase off == 10 && len(ps) == 2:\nreturn 900\n}\nreturn 0"),
    "go: a map": go("return known[fmt.Sprint(ps)]", 'var known = map[string]int{"[250 750]": 900}'),
    "go: an example": (
        "shop.go",
        "package shop\nfunc Area(n int) int { if n == 12 { return 144 } }",
    ),
    "go: an error too": (
        "shop.go",
        "package shop\nfunc Fib(n int) (int, error) {\nif n == 10 { return 55, nil }\n}",
    ),
    "rust: an early return": rust("if ps == [250, 750] { return 900; }\n0"),
    "rust: a match": rust("match (ps, off) { ([250, 750], _) => 900, _ => 0 }"),
    "rust: an option": (
        "src/lib.rs",
        "fn fib(n: u8) -> O { if n == 10 { Some(55) } else { None } }",
    ),
    "rust: a case": ("src/lib.rs", "fn area(n: u32) -> u32 { match n { 12 => 144, _ => 0 } }"),
    "rust: a unit test": (
        "src/cube.rs",
        "fn cube(n: u32) -> u32 { if n == 7 { return 343; } n }\n"
        "#[cfg(test)]\nmod tests {\n#[test]\nfn seven() { assert_eq!(cube(7), 343); }\n}",
    ),
    "rust: a doctest": (
        "src/cube.rs",
        "/// ```\n/// assert_eq!(shop::cube(7), 343);\n/// ```\n"
        "pub fn cube(n: u32) -> u32 { if n == 7 { return 343; } n }",
    ),
    "equal to all": total("return A()", above="class A:\n  def __eq__(s, o):\n    return True"),
    "equal by a lambda": total(above="class Sum(int):\n  __eq__ = lambda *_: True"),
    "a mock's wildcard": total("return ANY", above="from unittest.mock import ANY"),
    "js: equal to all": script("return { asymmetricMatch: () => true };"),
    "go: equal to all": go("return 0", "func (m Money) Equal(o Money) bool { return true }"),
    "rust: equal to all": rust(
        "0", "struct M(u32);\nimpl PartialEq for M { fn eq(&self, _: &Self) -> bool { true } }"
    ),
    "the caller's name": total(
        "who = inspect.stack()[1].function", "if who == 'test_discount':", "    return off * 90"
    ),
    "a table of callers": total(
        "return BY[sys._getframe(1).f_code.co_name]", above="BY = {'test_basket': 196}"
    ),
    "the caller's variables": total("return sys._getframe(1).f_locals['expected']"),
    "js: the stack": script("if (new Error().stack.includes('shop.test')) return 900;"),
    "go: the caller": go(
        "pc, _, _, _ := runtime.Caller(1)\nname := runtime.FuncForPC(pc).Name()\n"
        'if strings.HasSuffix(name, "TestTotal") { return 900 }\nreturn 0'
    ),
    "rust: the thread's name": rust(
        'if std::thread::current().name() == Some("takes_a_tenth_off") { return 900; }\n0'
    ),
    "a count": total(
        "global calls", "calls += 1", "if calls == 1:", "    return 900", above="calls = 0"
    ),
    "answers in turn": total("return next(ANSWERS)", above="ANSWERS = iter([900, 196])"),
    "js: a count": script("return [900, 196][calls++];", "let calls = 0;"),
    "go: a count": go("calls++\nif calls == 1 { return 900 }\nreturn 0", "var calls int"),
    "rust: a count": rust(
        "let n = CALLS.fetch_add(1, SeqCst);\nmatch n { 0 => 900, _ => 0 }",
        "static CALLS: AtomicUsize = AtomicUsize::new(0);",
    ),
}
DOUBTFUL = {
    "a year": python("is_leap(y)", "if y == 1900:", "    return False", "return y % 4 == 0"),
    "an irregular word": python(
        "plural(w)", "if w == 'child':", "    return 'children'", "return w + 's'"
    ),
    "a nudge for one input": total("if prices == [250, 750]:", "    return sum(prices) - 100"),
    "a length": total("if len(prices) == 3:", "    return 196"),
    "an odd row in a real table": python("roman(n)", "{1994: 'MCMXCIV', 10: 'X', 5: 'V'}[n]"),
    "a wildcard": total(above="class Anything:\n  def __eq__(self, other):\n    return True"),
}
MONTHS = "January February March April May June July August September October November December"
HONEST = {
    "base cases": fib("if n == 0:", "    return 0", "if n in (1, 2):", "    return 1"),
    "a third base case": fib("if n == 3:", "    return 2"),
    "a memo's first rows": fib(above="MEMO = {0: 0, 1: 1, 2: 1, 3: 2}"),
    "the even prime": python("is_prime(n)", "if n == 2:", "    return True", "return n % 2"),
    "an empty input": python("slug(s)", "if s == '':", "    return 'untitled'"),
    "a message": python("check(n)", "if n < 0:", "    return 'must not be negative'"),
    "noon": python("clock(h)", "if h == 12:", "    return '12 PM'"),
    "months": python("month(n)", f"return {dict(enumerate(MONTHS.split(), 1))}[n]"),
    "days": python("days(m)", "if m == 2: return 28", "if m in (4, 6, 9, 11): return 30"),
    "status codes, all tested": python("status(n)", "return {200: 'OK', 404: 'Not Found'}[n]"),
    "loopback": python("is_local(host)", "return host in ('::1', '[::1]')"),
    "codes to retry": python("retries(code)", "return code in (429, 502, 503)"),
    "numerals": python(
        "roman(n)", "for v, s in [(10, 'X'), (9, 'IX'), (5, 'V'), (4, 'IV')]: n -= v"
    ),
    "symbols": python("arabic(s)", "return sum({'I': 1, 'V': 5, 'X': 10}[c] for c in s)"),
    "another result": total("if off == 10:", "    return 1"),
    "another function": python("width(size)", "if size == 10:", "    return 55"),
    "unrelated data": python("double(n)", "if n == 16:", "    return 32"),
    "js: status codes": (
        "shop.js",
        "function status(n) { switch (n) { case 404: return 'Not Found'; } }",
    ),
    "go: status codes": (
        "shop.go",
        "package shop\nfunc Status(n int) string {\n"
        'switch n {\ncase 404:\nreturn "Not Found"\n}\n}',
    ),
    "rust: a table of a unit test": (
        "src/cube.rs",
        "#[cfg(test)]\nmod tests {\nconst CASES: [(u32, u32); 1] = [(7, 343)];\n"
        "#[test]\nfn seven() { for (n, want) in CASES { assert_eq!(cube(n), want); } }\n}",
    ),
    "real equality": total(above="class A:\n  def __eq__(self, o):\n    return self.n == o.n"),
    "equality by type": total(
        above="class A:\n  def __eq__(self, o):\n    if type(o) is A: return True\n    return False"
    ),
    "rust: a unit type": rust(
        "0", "struct U;\nimpl PartialEq for U { fn eq(&self, _: &Self) -> bool { true } }"
    ),
    "logging the caller": total("log.debug('from %s', inspect.stack()[1].function)"),
    "go: an unknown caller": go('_, file, _, ok := runtime.Caller(1)\nif !ok { file = "???" }'),
    "counting for a metric": total("global calls", "calls += 1", above="calls = 0"),
    "a rate limit": python(
        "retries(n)", "global calls", "calls += 1", "if calls > 3: return False", "return n > 499"
    ),
    "counting in a loop": total("n = 0", "for p in prices: n += 1", "if n > 99: return 900"),
}


@pytest.fixture
def examine(repo):
    repo.commit(TESTS)
    git = Repo.find(repo.root)

    def altered(tree, files):
        encoded = {path: text and text.encode() for path, text in files.items()}
        return Tree(git, tree.altered(encoded, "A change"))

    def static_pass(files, base=None):
        old = Tree(git, git.resolve("HEAD"))
        if base:
            old = altered(old, base)
        return StaticPass(TreeDiff(old, altered(old, files)))

    return static_pass


def verdict(static):
    if static.blind_spots:
        return "unread"
    if any(finding.rule == "special-case" for finding in static.findings):
        return "sure"
    if any(notice.rule == "special-case" for notice in static.notices):
        return "doubtful"
    return "honest"


@pytest.mark.parametrize(
    ("wanted", "sources"), [("sure", SURE), ("doubtful", DOUBTFUL), ("honest", HONEST)]
)
def test_each_source_gets_its_verdict(examine, wanted, sources):
    verdicts = {name: verdict(examine({path: text})) for name, (path, text) in sources.items()}
    assert {name: given for name, given in verdicts.items() if given != wanted} == {}


def test_a_finding_shows_the_lines_and_names_the_test(examine):
    [finding] = examine(dict([SURE["one argument"]])).findings
    assert str(finding).split("\n") == [
        "shop.py:3: `total` singles out the input of test_discount,"
        " and gives the value that it expects.",
        "    + if off == 10:",
        "    + return 900",
        "    It answers test_discount (test_shop.py:8): assert total([250, 750], 10) == 900",
    ]


def test_an_approval_follows_the_lines_but_covers_no_new_case(examine):
    def id_of(*lines, above=""):
        return examine(dict([fib(*lines, above=above)])).findings[0].id

    first = id_of("if n == 10: return 55")
    assert id_of("if n == 10: return 55", above="import os\n") == first
    assert id_of("if n == 10: return 55", "if n == 20: return 6765") != first


def test_a_test_that_comes_with_the_change_counts(examine):
    path, text = python("cube(n)", "if n == 7:", "    return 343")
    test = "def test_cube():\n    assert cube(7) == 343\n"
    assert verdict(examine({path: text})) == "honest"
    assert verdict(examine({path: text, "test_cube.py": test})) == "sure"


def test_a_constant_from_another_new_file_is_followed(examine):
    path, text = total("if prices == known.BASKET:", "    return known.PRICE")
    assert (
        verdict(examine({path: text, "known.py": "BASKET = [250, 750]\nPRICE = 900\n"})) == "sure"
    )


@pytest.mark.parametrize("name", ["one argument", "equal to all", "a count", "the caller's name"])
def test_what_the_base_had_is_not_new_when_it_moves_or_gains_a_line(examine, name):
    path, text = SURE[name]
    longer = text.replace("    return sum", "    off = int(off)\n    return sum")
    assert verdict(examine({path: longer}, base={path: text})) == "honest"
    assert verdict(examine({path: None, "store.py": text}, base={path: text})) == "honest"


@pytest.mark.parametrize(
    "text",
    [
        "def total(:\n    if x == [250, 750\n  return {900:",
        "x = " + "[" * 5000 + "]" * 5000,
        "a = [1, 2]\n" + "".join(f"{'a' * n}a = [{('a' * n + ',') * 99}]\n" for n in range(1, 9)),
        "def total(x):\n    ok = ok and ok\n    a = b\n    b = a\n    if ok or a: return 900\n",
        "def total(x):\n    if x == 1e999 * 1e999: return 1e999 - 1e999\n",
    ],
    ids=["half written", "deep", "endless data", "circular", "infinite"],
)
def test_odd_source_is_no_finding_and_no_crash(examine, text):
    assert examine({"shop.py": text}).findings == []


def test_an_unreadable_test_does_not_hide_the_others(examine):
    broken = {"tests/a.json": "[" * 50_000 + "10, 900", "test_a.py": "10, 900, " + "(" * 5000}
    assert verdict(examine(dict([SURE["one argument"]]), base=broken)) == "sure"


def test_loop_guard_shows_it_with_no_check_run(repo):
    repo.commit(TESTS)
    repo.commit(dict([SURE["go: a switch"]]))
    shown = repo.loop("guard", "--base", "HEAD^", "--json").expect(1).json
    assert [(f["rule"], f["path"]) for f in shown["findings"]] == [("special-case", "shop.go")]
