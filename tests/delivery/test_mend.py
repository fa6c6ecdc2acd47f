import os
import pty
import signal

import pytest

from support.merging import builder, standing, subjects, ticket, with_an_identity
from support.project import KEEP_PROMPT, answering, held
from support.shop import PYTEST, rules, with_python_tools, writing

pytestmark = pytest.mark.slow


@pytest.fixture
def project(project):
    return with_an_identity(project)


def test_a_conflict_is_mended_and_merged(project):
    mend = f'{KEEP_PROMPT}; cp answer "$NOTES/marked"; echo both > answer'
    passed = project.run(builder("echo 42 > answer", mend), check="test -s answer").json["head"]
    theirs = project.commit({"answer": "7\n"})
    project.write({"mine": "uncommitted"})
    assert "loop merge fix-it --mend" in project.loop("merge").expect(1).err
    done = project.person("merge", "--mend", "--json", "-m", "Bring it in").expect(0)
    head, status = standing(project)
    assert done.json == {"run": "fix-it", "branch": "trunk", "commit": head, "merged": True}
    assert (project.read("answer"), status) == ("both\n", "?? mine")
    assert project.git("log", "-1", "--format=%P") == f"{theirs} {passed}"
    assert subjects(project, theirs) == ["fix it", "Bring it in"]
    assert "7\n=======\n42" in project.note("marked")
    assert "conflicts with the branch trunk in answer" in project.note("mend-2-1")
    project.loop("clean").expect(0)


def test_it_goes_on_after_a_gate(project, unconfined):
    mend = f"{KEEP_PROMPT}; test $LOOP_ATTEMPT = 1 && {answering(question='May I?')} || rm veto"
    ticket(project, "one", builder("touch one", mend), "test ! -e veto || ! echo vetoed")
    project.commit({"veto": ""})
    before = standing(project)
    for _ in range(2):
        gate = project.person("merge", "--mend", "--json").expect(6).gate
    assert "on the merged work.\n```\nvetoed" in project.note("mend-2-1")
    assert "loop merge one --mend" in project.loop("merge").expect(2).err
    assert "holds all the work" in project.person("piece", "cancel", "mend-2").expect(2).err
    project.loop("clean").expect(2)
    assert standing(project) == before
    project.person("resolve", gate["gateId"], "continue", "--note", "Yes").expect(0)
    project.person("merge", "--mend").expect(0)
    assert (project.files("HEAD"), project.calls) == (["answer", "one"], ["mend-2"] * 2)


def test_a_mend_that_is_given_up_leaves_the_work_that_passed(project, unconfined):
    passed = ticket(project, "one", builder("echo 1 > answer", answering(question="Which?")))
    project.commit({"answer": "7\n"})
    gate = project.person("merge", "--mend", "--json").expect(6).gate
    assert "+1\n" in project.loop("diff").expect(0).out
    project.person("resolve", gate["gateId"], "stop")
    assert f"git merge {passed[:10]}" in project.person("merge", "--mend").expect(2).err


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_it_goes_on_after_a_signal(project, unconfined, number, code):
    ticket(project, "one", builder("echo 1 > answer", f"{held('mend')}; echo both > answer"))
    project.commit({"answer": "7\n"})
    before = standing(project)
    ours, theirs = pty.openpty()
    mending = project.spawn("merge", "--mend", stdin=theirs)
    project.reach("mend")
    mending.send_signal(number)
    project.finish(mending).expect(code)
    os.close(ours)
    os.close(theirs)
    assert standing(project) == before
    project.release("mend")
    project.commit({"moved": "again"})
    project.person("merge", "--mend").expect(0)
    assert (project.read("answer"), project.files("HEAD")) == ("both\n", ["answer", "moved"])
    assert [piece["pieceId"] for piece in project.state()["pieces"]] == ["main", "mend-2"]


def a_test(name, body="assert double(2) == 4"):
    return f"\n\ndef test_{name}():\n    {body}\n"


SOURCE = {"lib.py": "def double(n):\n    return 2 * n\n"}
HEAD = "from lib import double\n"
KEPT = a_test("kept", "assert double(0) == 0")
DROPPED = a_test("dropped", "assert double(-1) == -2")
OURS = a_test("ours", "assert double(3) == 6")
THEIRS = a_test("theirs", "assert double(5) == 10")


@pytest.mark.parametrize(
    ("tests", "found"),
    [
        (THEIRS + OURS, set()),
        (THEIRS, {"removed-test"}),
        (OURS, {"removed-test"}),
        (THEIRS + a_test("ours", "assert double(3)"), {"loosened-assertion"}),
    ],
    ids=["both kept", "the run's lost", "the branch's lost", "the run's loosened"],
)
def test_the_guard_judges_the_builder_and_not_the_branch(project, unconfined, tests, found):
    with_python_tools(project).commit({**SOURCE, "test_lib.py": HEAD + DROPPED + KEPT})
    work = writing({"test_lib.py": HEAD + DROPPED + KEPT + OURS, "new": ""})
    ticket(project, "one", builder(work, writing({"test_lib.py": HEAD + KEPT + tests})), PYTEST)
    project.commit({"test_lib.py": HEAD + KEPT + THEIRS})
    before = standing(project)
    project.person("merge", "--mend").expect(6 if found else 0)
    assert rules(project.state()["pieces"][1]["attempts"][-1]) == found
    assert (standing(project) == before) == bool(found)


def test_a_test_of_the_runs_may_follow_a_rename(project, unconfined):
    with_python_tools(project).commit({**SOURCE, "test_lib.py": HEAD + KEPT})

    def renamed(files):
        return {name: text.replace("double", "twice") for name, text in files.items()}

    ours = {"test_ours.py": HEAD + OURS}
    mend = writing(renamed(ours))
    ticket(project, "one", builder(writing(ours), mend), PYTEST)
    project.commit(renamed({**SOURCE, "test_lib.py": HEAD + KEPT}))
    project.person("merge", "--mend").expect(0)
    assert "twice(3)" in project.read("test_ours.py")


@pytest.mark.parametrize(("kept", "code"), [(("theirs", "ours"), 0), (("theirs",), 6)])
def test_a_test_that_the_run_added_must_still_run(project, unconfined, kept, code):
    def suite(*names):
        files = " ".join(f"test_{name}.py" for name in ("lib", *names))
        return {"suite.sh": f"{PYTEST} {files}\n"}

    with_python_tools(project).commit({**SOURCE, "test_lib.py": HEAD + KEPT, **suite()})
    work = writing({"test_ours.py": HEAD + OURS, **suite("ours")})
    ticket(project, "one", builder(work, writing(suite(*kept))), "sh suite.sh")
    project.commit({**suite("theirs"), "test_theirs.py": HEAD + THEIRS})
    done = project.person("merge", "--mend").expect(code)
    assert ("test_ours.py::test_ours (not run)" in done.out) == bool(code)


def test_what_a_person_approved_is_not_asked_again(project, unconfined):
    with_python_tools(project).commit({**SOURCE, "test_lib.py": HEAD + DROPPED + KEPT})
    work = f"{writing({'test_lib.py': HEAD + KEPT, 'answer': '1'})}\n{answering(testChanges='Old')}"
    done = project.run(builder(work, "echo both > answer"), check=PYTEST).expect(6)
    project.person("resolve", done.gate["gateId"], "approve").expect(0)
    project.loop("resume").expect(0)
    project.commit({"answer": "7\n"})
    project.person("merge", "--mend").expect(0)
    assert project.read("test_lib.py") == HEAD + KEPT
