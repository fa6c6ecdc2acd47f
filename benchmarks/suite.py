"""`loop` against a shell loop, on a suite that is slow; and how often the suite and set-up run."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from harness import LOOP, Scratch, medians, scratch, verdict

TOOLS = Path(__file__).parents[1] / ".tools/node_modules/.bin"
SLOW_TESTS = 20


class Sample(NamedTuple):
    """Its suite takes 20 s, and one test fails until `ANSWER` is 5."""

    check: str
    source: str
    files: dict[str, str]


PYTHON = Sample(
    "python -m pytest -q --disable-plugin-autoload",
    "lib.py",
    {
        "lib.py": "ANSWER = 0\n",
        "test_lib.py": "import lib\n\ndef test_answer():\n    assert lib.ANSWER == 5\n",
        "test_slow.py": "import time, pytest\n\n"
        f"@pytest.mark.parametrize('n', range({SLOW_TESTS}))\n"
        "def test_slow(n):\n    time.sleep(1)\n",
    },
)
JAVASCRIPT = Sample(
    "jest",
    "lib.js",
    {
        "package.json": "{}\n",
        "lib.js": "exports.ANSWER = 0\n",
        "lib.test.js": "test('answer', () => expect(require('./lib').ANSWER).toBe(5));\n",
        "slow.test.js": f"for (let n = 0; n < {SLOW_TESTS}; n++)\n"
        "  test(`slow ${n}`, () => new Promise(done => setTimeout(done, 1000)));\n",
    },
)


def with_test_runners(project: Scratch) -> None:
    project.env["PATH"] = f"{Path(sys.executable).parent}:{TOOLS}:{project.env['PATH']}"


def five_attempts(name: str, sample: Sample) -> bool:
    source = sample.source
    agent = f"sleep 1; awk '{{$3 += 1; print}}' {source} > next; mv next {source}"
    shell_loop = f"until {agent}; {sample.check}; do :; done; git checkout -q {source}"
    with scratch() as project:
        with_test_runners(project)
        project.commit(sample.files | {".gitignore": "__pycache__\n.pytest_cache\n"})
        run = (LOOP, "count to five", "--agent-cmd", agent, "--check", sample.check, "--json")
        endings = []
        ours, plain = medians(
            1,
            lambda: endings.append(project.call(*run)),
            lambda: project.call("sh", "-c", shell_loop),
        )
    spent = json.loads(endings[0])["spent"]["time"]
    parts = ", ".join(f"{kind} {seconds:.1f} s" for kind, seconds in spent.items() if seconds)
    detail = f"{ours:.1f} s against {plain:.1f} s: {parts}"
    return verdict(f"five attempts on a 20 s suite, {name}", ours / plain, 0.5, "x", detail)


def three_pieces() -> bool:
    """Each adds a module and its test."""
    with scratch() as project:
        with_test_runners(project)
        notes = project.root.parent / ".cache"  # which the sandbox lets them write
        notes.mkdir()
        counted = f"def test_whole():\n    open('{notes}/whole', 'a').write('.')\n"
        setup = f"printf . >> {notes}/setups; mkdir -p built; date > built/stamp"
        project.commit(
            {
                "test_slow.py": f"import time\n\n{counted}    time.sleep(4)\n",
                ".gitignore": "built\n__pycache__\n.pytest_cache\n",
            }
        )
        sections = {
            "setup": setup,
            "criteria": [{"id": "tests", "command": PYTHON.check}],
            "pieces": [{"pieceId": name} for name in ("one", "two", "three")],
        }
        (plan := project.root.parent / "plan.json").write_text(json.dumps({"sections": sections}))
        agent = """p=$LOOP_PIECE; printf 'def double(n):\\n    return n * 2\\n' > $p.py
        printf "import $p\\ndef test_$p():\\n    assert $p.double(3) == 6\\n" > test_$p.py"""
        project.call(LOOP, "--plan", str(plan), "--agent-cmd", agent, "--yes")
        whole, setups = (len((notes / name).read_text()) for name in ("whole", "setups"))
    met = [
        verdict("three pieces: whole runs of the suite", whole, 6, "", "with the base's"),
        verdict("three pieces: set-ups", setups, 1, "", "for all trees"),
    ]
    return all(met)


if __name__ == "__main__":
    met = [three_pieces(), five_attempts("pytest", PYTHON), five_attempts("Jest", JAVASCRIPT)]
    sys.exit(not all(met))
