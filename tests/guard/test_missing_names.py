"""Reading, from what runners print, which tests only lack a name that the work adds."""

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import Case
from loopwright.guard.missing_names import MissingNames

FAILED = [Case("t", (name,), "fail", name) for name in ("adds", "adds_tax", "rounds")]
WORK = {
    "lib.js": "exports.tax = items => items.map(helper);\nconst helper = 1;\n",
    "rates.js": "",
    "lib.test.js": "require('./rates'); lib.tax([]).map(String);\n",
}
OUTPUTS = {
    "pytest": "___ adds ___\nE assert 1 == 2\n___ adds_tax ___\n"
    "E AttributeError: module 'lib' has no attribute 'tax'\n",
    "pytest's summary": "FAILED t::adds - assert 1 == 2\n"
    "FAILED t::adds_tax - ImportError: cannot import name 'tax' from 'lib'\n"
    "FAILED t::rounds - assert 1 == 2\n",
    "jest": "  \u25cf adds_tax\n\n    TypeError: (0 , _lib.tax) is not a function\n"
    "  \u25cf rounds\n\n    Expected: 2\n",
    "tap": "not ok 1 - adds\n  error: '1 == 2'\nnot ok 2 - adds_tax\n"
    "  error: Cannot find module './rates.js'\n",
}
FAULTS = [
    "TypeError: lib.tax(...).map is not a function",
    "ReferenceError: helper is not defined",
    "AttributeError: 'NoneType' object has no attribute 'tax'",
]


@pytest.fixture
def change(project):
    project.commit(WORK)
    repo = Repo.find(project.root)
    return TreeDiff(Tree(repo, repo.resolve("HEAD~")), Tree(repo, repo.resolve("HEAD")))


def test_an_error_belongs_to_the_test_that_it_stands_under(change):
    for runner, output in OUTPUTS.items():
        assert MissingNames(change, output).failed_by_one(FAILED) == {FAILED[1]}, runner


def test_vitest_gives_a_shared_error_once(change):
    output = " FAIL  t > adds\n FAIL  t > rounds\nTypeError: tax is not a function\n"
    assert MissingNames(change, output).failed_by_one(FAILED) == {FAILED[0], FAILED[2]}


def test_a_wrong_answer_or_a_fault_of_the_source_is_no_missing_import(change):
    for fault in FAULTS:
        assert not MissingNames(change, fault).stopped_a_file(), fault
