"""A pytest project whose suite is slow, and notes each run in which its slow test took part."""

from support.project import PATIENCE, held, until
from support.shop import PYTEST, with_python_tools, writing

CHECK = f"python -m {PYTEST}"
SLOW_TEST = """\
import os
import time

import lib


def test_slow():
    with open(os.environ["NOTES"] + "/whole", "a") as notes:
        print(lib.ANSWER, file=notes)
    time.sleep(3.1)
"""
TESTS = """\
import lib


def test_name():
    assert lib.NAME == "lib"


def test_answer():
    assert lib.ANSWER == 42
"""


def source(answer, name="lib"):
    return {"lib.py": f"NAME = {name!r}\nANSWER = {answer}\n"}


def answers(answer, name="lib", **more):
    return writing(source(answer, name) | {f"{name}.py": text for name, text in more.items()})


def with_slow_suite(project, tests=TESTS, answer=0, **more):
    files = {"test_lib.py": tests, "test_slow.py": SLOW_TEST, **source(answer)}
    with_python_tools(project).commit(files | {f"{name}.py": text for name, text in more.items()})
    return project


def after_the_bases_tests(agent):
    listed = 'ls "$(dirname "$LOOP_PROMPT_FILE")"/../base-*/inventory.json > /dev/null 2>&1'
    return f"until {listed}; do sleep 0.05; done\n{agent}"


def run_after_the_base(project, agent, *args, checks=(CHECK,)):
    """As a real agent does, this one takes longer than the base takes to be judged."""
    agent = after_the_bases_tests(f"{held('base')}\n{agent}")
    flags = [word for check in checks for word in ("--check", check)]
    process = project.spawn(*project.run_args(agent, *args, *flags, check=None))
    tests_ran = (project.notes / "at-base").exists
    until(lambda: tests_ran() or process.poll() is not None, "the base's tests", PATIENCE * 3)
    # The verdict is recorded a little later, and the agent cannot see the store.
    until(lambda: process.poll() is not None or len(project.state()["baseline"]) == len(checks))
    project.release("base")
    return project.finish(process)


def whole_runs(project):
    """What `ANSWER` was in each."""
    return [int(answer) for answer in project.note("whole").split()]


def partial(run):
    return [attempt["verdicts"][0]["partial"] for attempt in run.attempts]
