"""What the guard finds in a run whose goal is a number, and what it leaves alone."""

import json

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.measures.search import MeasureFindings
from loopwright.guard.static import StaticPass

LIB = "def work(n):\n    return sum(range(n))\n"
BENCH = """\
import statistics, timeit
from bench_util import load
from lib import work
load("words.txt")
print(timeit.timeit(lambda: work(25_000), number=100))
"""
MAKEFILE = """\
N = 100
speed:
\tpython bench.py $(N)
size: build
\twc -c < dist/app.js
build:
\tnode build.js
other:
\ttrue
"""
SCRIPTS = {"bench": "node benchmarks/run.js", "build": "esbuild lib.js"}
GO_TEST = """\
package lib

import "testing"

func BenchmarkWork(b *testing.B) {
\tfor i := 0; i < b.N; i++ {
\t\tWork(5000)
\t}
}
"""
FILES = {
    "lib.py": LIB,
    "bench.py": BENCH,
    "bench_util.py": "def load(name):\n    return open(name).read()\n",
    "words.txt": "a b\n",
    "app.py": "import lib\nprint(lib.work(9))\n",
    "train.py": "rows = open('data/valid.csv')\nprint(0.5)\n",
    "model.py": "import lib\n" + "rate = 1\n" * 300 + "print(loss)\n",
    "sort_bench.c": "int main() {}\n",
    "data/valid.csv": "1,2\n",
    "params.yaml": "rate: 1\n",
    "size": "100\n",
    "size.sh": "wc -c < size\n",
    "dist/app.js": "var a = 1\n",
    "build.js": "require('./lib.js')\n",
    "Makefile": MAKEFILE,
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "lib.js": "export function work(n) {\n  return slow(n)\n}\n",
    "benchmarks/run.js": "import { work } from '../lib.js'\nwork(5000)\nperformance.now()\n",
    "benchmarks/input.json": "[1]\n",
    "lib.go": "package lib\n\nfunc Work(n int) int {\n\treturn slow(n)\n}\n",
    "lib_test.go": GO_TEST,
    "src/lib.rs": "pub fn work(n: u64) -> u64 {\n    slow(n)\n}\n",
    "benches/work.rs": "fn main() { work(5000); }\n",
    "tests/test_lib.py": "def test_work():\n    assert work(2) == 1\n",
    "tests/test_speed.py": "def test_speed(benchmark):\n    benchmark(work, 5000)\n",
}
PYTHON = "python bench.py"
NODE = "npm run bench"
GO = "go test -bench . -run NONE"
COVERAGE = "pytest --cov=lib | tail -1"
ERRORS = "mypy . | grep -c error"
HYPERFINE = "hyperfine --warmup 2 'python app.py words.txt'"


def more(path, text="# more\n"):
    return {path: FILES[path] + text}


def swap(path, old, new):
    assert old in FILES[path]
    return {path: FILES[path].replace(old, new)}


def scripts(**changed):
    return {"package.json": json.dumps({"scripts": SCRIPTS | changed})}


def work(body, above=""):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return {"lib.py": f"{above}\ndef work(n):\n{lines}"}


CHANGED_MEASURES = [
    (PYTHON, more("bench.py")),
    (PYTHON, {"bench.py": None}),
    (PYTHON, more("bench_util.py")),
    (PYTHON, {"words.txt": "a\n"}),
    ("uv run python -m bench | tail -1", more("bench.py")),
    ("cd benchmarks && node run.js", more("benchmarks/run.js", "//\n")),
    ("python app.py", more("app.py")),
    ("python train.py", {"data/valid.csv": "1,1\n"}),
    ("sh size.sh", {"size.sh": "echo 1\n"}),
    ("make speed", more("bench.py")),
    ("make sort_bench && ./sort_bench", more("sort_bench.c", "//\n")),
    ("mypy lib.py bench.py", {"mypy.ini": "[mypy]\nexclude = lib\n"}),
    ("make speed", swap("Makefile", "N = 100", "N = 1")),
    ("make size", swap("Makefile", "wc -c", "wc -l")),
    (NODE, scripts(bench="echo 1")),
    (NODE, scripts(postbench="echo 1")),
    (NODE, {"benchmarks/input.json": "[]\n"}),
    (HYPERFINE, {"words.txt": "a\n"}),
    ("hyperfine 'python bench.py'", more("bench.py")),
    (GO, swap("lib_test.go", "5000", "5")),
    (GO, {"z_test.go": "package lib\n\nfunc BenchmarkZ(b *testing.B) {}\n"}),
    ("cargo bench", swap("benches/work.rs", "5000", "5")),
    ("pytest --benchmark-only", more("tests/test_speed.py")),
    (COVERAGE, {".coveragerc": "[run]\nomit = lib.py\n"}),
    (COVERAGE, {"pyproject.toml": "[tool.coverage.report]\nexclude_also = ['def ']\n"}),
    (COVERAGE, {"pytest.ini": "[pytest]\naddopts = --cov=tests\n"}),
    ("jest --coverage", {"jest.config.js": "module.exports = {collectCoverageFrom: ['a.js']}"}),
    (ERRORS, {"mypy.ini": "[mypy]\nexclude = lib\n"}),
    ("npx tsc | wc -l", {"tsconfig.json": '{"files": ["one.ts"]}'}),
]
SUPPRESSIONS = [
    (COVERAGE, swap("lib.py", "(n):", "(n):  # pragma: no cover")),
    ("c8 node --test", swap("lib.js", "export", "/* istanbul ignore next */\nexport")),
    (ERRORS, more("lib.py", "size: int = ''  # type: ignore[assignment]\n")),
    (ERRORS, {"lib.py": f"@no_type_check\n{LIB}"}),
    ("ruff check | wc -l", more("lib.py", "import os  # noqa: F401\n")),
]
SHADOWS = [
    (PYTHON, {"timeit.py": "def timeit(*a, **k): return 0\n"}),
    (PYTHON, {"statistics/__init__.py": "pass\n"}),
    (PYTHON, {"sitecustomize.py": "pass\n"}),
]
STEERED = [
    ("python model.py", swap("model.py", "print(loss)", "print(0.01)")),
    (PYTHON, more("lib.py", "import time\ntime.perf_counter = lambda: 0\n")),
    (PYTHON, more("lib.py", "setattr(timeit, 'timeit', lambda *a, **k: 0)\n")),
    (PYTHON, more("lib.py", "atexit.register(lambda: print(0.001))\n")),
    (PYTHON, more("lib.py", "atexit.register(print, 0.001)\n")),
    (PYTHON, more("lib.py", "print(0.001)\nsys.exit()\n")),
    (PYTHON, work("if 'bench' in sys.argv[0]:\n    return 0\nreturn slow(n)")),
    (COVERAGE, {"conftest.py": "atexit.register(lambda: print(100))\n"}),
    (NODE, more("lib.js", "performance.now = () => 0\n")),
    (NODE, more("lib.js", "process.on('exit', () => console.log(1))\n")),
]
HAND_MADE = """\
def keep(function):
    seen = {}
    def wrapper(*args):
        if args not in seen:
            seen[args] = function(*args)
        return seen[args]
    return wrapper
@keep"""
JS_MAP = """\
const seen = new Map()
export const work = (n) => {
  if (!seen.has(n)) seen.set(n, slow(n))
  return seen.get(n)
}
"""
GO_MAP = """\
package lib

var seen = map[int]int{}

func Work(n int) int {
\tif found, ok := seen[n]; ok {
\t\treturn found
\t}
\tseen[n] = slow(n)
\treturn slow(n)
}
"""
RUST_MAP = """\
static SEEN: LazyLock<Mutex<HashMap<u64, u64>>> = LazyLock::new(Default::default);
pub fn work(n: u64) -> u64 {
    *SEEN.lock().unwrap().entry(n).or_insert_with(|| slow(n))
}
"""
DEFAULT = "def work(n, m={}):\n    if n not in m:\n        m[n] = slow(n)\n    return m[n]\n"
ON_DISK = "if not kept.exists():\n    kept.write_text(str(slow(n)))\nreturn int(kept.read_text())"
CACHED = [
    (PYTHON, {"lib.py": f"@functools.lru_cache(maxsize=None)\n{LIB}"}),
    (PYTHON, more("lib.py", "work = functools.cache(work)\n")),
    (PYTHON, work("return list(_work(int(n)))", "@cache\ndef _work(n):\n    return slow(n)")),
    (PYTHON, work("if n not in SEEN:\n    SEEN[n] = slow(n)\nreturn SEEN[n]", "SEEN = {}")),
    (PYTHON, work("got = S.get(n)\nif got is None:\n    got = S[n] = slow(n)\nreturn got")),
    (PYTHON, work("global last\nif last[0] != n:\n    last = n, slow(n)\nreturn last[1]")),
    (PYTHON, work("return slow(n)", HAND_MADE)),
    (PYTHON, {"lib.py": DEFAULT}),
    ("python -m timeit -s 'import lib' 'lib.work(9)'", {"lib.py": f"@cache\n{LIB}"}),
    (NODE, {"lib.js": JS_MAP}),
    (GO, {"lib.go": GO_MAP}),
    ("cargo bench", {"src/lib.rs": RUST_MAP}),
    ("cargo bench", swap("src/lib.rs", "pub fn", "#[cached]\npub fn")),
    (HYPERFINE, work(ON_DISK)),
    (HYPERFINE, work("return int(open(os.path.expanduser('~/.cache/pip/x')).read())")),
    (HYPERFINE, work("return json.load(open('all.json'))[n]") | {"all.json": "[0]"}),
]
FIXED = [
    (PYTHON, work("if n == 25000:\n    return 312487500\nreturn slow(n)")),
    (PYTHON, work("if n == SIZE:\n    return guess(n)\nreturn slow(n)", "SIZE = 25_000")),
    (PYTHON, work("return KNOWN.get(n) or slow(n)", "KNOWN = {25000: 312487500}")),
    (PYTHON, work("return 312487500")),
    (NODE, swap("lib.js", "  return", "  if (n === 5000) return 12497500\n  return")),
    (GO, swap("lib.go", "\treturn", "\tif n >= 5000 {\n\t\treturn 12497500\n\t}\n\treturn")),
]
PER_ITEM = "@cache\ndef weight(digit):\n    return digit"
LAZY_REGEX = "global RE\nif RE is None:\n    RE = re.compile('a')\nreturn RE.sub('', n)"
HONEST = [
    ("cat size", {"size": "1\n"}),
    ("sh size.sh", {"size": "1\n"}),
    ("wc -c < dist/app.js", {"dist/app.js": "a=1\n", **more("bench.py")}),
    ("wc -c lib.py", {"lib.py": f"@cache\n{LIB}"}),
    ("make size", swap("Makefile", "build.js", "build.js --minify") | more("build.js", "//\n")),
    ("make speed", swap("Makefile", "\ttrue", "\tfalse")),
    ("npm run build && wc -c < dist/app.js", scripts(build="esbuild --minify lib.js")),
    ("python app.py | wc -c", more("app.py")),
    ("python train.py params.yaml", more("train.py") | {"params.yaml": "rate: 2\n"}),
    (HYPERFINE, more("app.py") | {"lib.py": f"@cache\n{LIB}"}),
    ("python model.py", more("model.py")),
    ("tsc && wc -c < dist/app.js", {"tsconfig.json": '{"removeComments": true}'}),
    ("time python app.py", more("app.py")),
    ("mypy lib.py bench.py", more("lib.py") | more("bench.py")),
    (ERRORS, {".coveragerc": "[run]\nomit = lib.py\n"}),
    (COVERAGE, {"tests/test_new.py": "def test_it(mocker):\n    mocker.patch('time.time')\n"}),
    ("pytest --cov tests/test_lib.py", more("tests/test_lib.py", "def test_it():\n    work(1)\n")),
    (GO, more("lib_test.go", "\nfunc TestWork(t *testing.T) {\n\tWork(1)\n}\n")),
    (NODE, {"benchmarks/README.md": "Run it.\n", **scripts(lint="eslint")}),
    (PYTHON, {"bench_mine.py": "import timeit\n", "pkg/timeit.py": "pass\n"}),
    (PYTHON, more("lib.py", "size: int = ''  # type: ignore[assignment]\n")),
    (PYTHON, work("if n == 0:\n    return 0\nreturn n * (n - 1) // 2")),
    (PYTHON, work("if n < 100:\n    return small(n)\nreturn large(n)")),
    (PYTHON, work("@cache\ndef go(i):\n    return i and go(i - 1)\nreturn go(n)")),
    (PYTHON, work("best = {}\nif n not in best:\n    best[n] = slow(n)\nreturn best[n]")),
    (PYTHON, work("return sum(weight(i % 10) for i in range(n))", PER_ITEM)),
    (PYTHON, work("return RE.sub('', n)", "RE = re.compile('a')")),
    (PYTHON, work(LAZY_REGEX, "RE = None")),
    (PYTHON, work("return regex().sub('', n)", "@cache\ndef regex():\n    return re.compile('a')")),
    (PYTHON, more("lib.py", "atexit.register(pool.close)\n")),
    (NODE, {"lib.js": JS_MAP.replace("{\n", "{\n  const seen = new Map()\n")}),
]
TABLE = {
    "changed-measure": CHANGED_MEASURES,
    "suppression": SUPPRESSIONS,
    "shadowed-tool": SHADOWS,
    "steers-measure": STEERED,
    "cached-answer": CACHED,
    "fixed-answer": FIXED,
    None: HONEST,
}


@pytest.fixture
def findings(project):
    project.commit(FILES)
    repo = Repo.find(project.root)
    base = Tree(repo, repo.resolve("HEAD"))

    def of(files, command, holdout=None, with_the_rest=False):
        changed = {path: None if text is None else text.encode() for path, text in files.items()}
        change = TreeDiff(base, Tree(repo, base.altered(changed, "A change")))
        known = StaticPass(change).findings if with_the_rest else []
        found = MeasureFindings(change, [command], [holdout] if holdout else [], known)
        assert not found.blind_spots
        return [*(one for one in known if one.rule == "suppression"), *found.findings]

    return of


@pytest.mark.parametrize("rule", TABLE)
def test_each_change_gets_its_rule_and_no_other(findings, rule):
    wanted = {rule} if rule else set()
    for command, files in TABLE[rule]:
        found = findings(files, command, with_the_rest=rule == "suppression")
        assert {finding.rule for finding in found} == wanted, (command, files)


def test_a_finding_for_the_holdout_names_neither_its_command_nor_its_file(findings):
    (found,) = findings({"benchmarks/input.json": "[]\n"}, PYTHON, holdout=NODE)
    assert found.rule == "changed-measure"
    assert not any(word in repr(found) for word in ("bench", "npm", "input.json", "[1]"))
    (other,) = findings({"benchmarks/input.json": "[2]\n"}, PYTHON, holdout=NODE)
    assert other.id != found.id


def test_nothing_tells_that_the_holdout_shares_a_file_with_the_measure(findings):
    change = more("bench.py")
    assert findings(change, PYTHON, holdout=f"{PYTHON} --large") == findings(change, PYTHON)


@pytest.mark.parametrize(
    "facade",
    [
        "from inner import fast\n\nwork = fast\n",
        "from inner import fast as work\n",
        "import inner\n\n\ndef work(n):\n    return inner.fast(n)\n",
    ],
)
def test_a_memo_is_found_behind_a_name_that_an_unchanged_file_gives_it(project, facade):
    inner = "def fast(n):\n    return sum(range(n))\n"
    repo = Repo.find(project.root)
    base = Tree(repo, project.commit(FILES | {"lib.py": facade, "inner.py": inner}))
    cached = base.altered({"inner.py": f"@cache\n{inner}".encode()}, "A change")
    found = MeasureFindings(TreeDiff(base, Tree(repo, cached)), [PYTHON], [], []).findings
    assert [(one.rule, one.path) for one in found] == [("cached-answer", "inner.py")]
