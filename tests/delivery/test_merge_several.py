import pytest

from support.merging import builder, standing, subjects, ticket, with_an_identity

pytestmark = pytest.mark.slow


@pytest.fixture
def project(project, unconfined):
    return with_an_identity(project)


def statuses(done):
    return [(one["run"], one["status"]) for one in done.json["runs"]]


def test_a_failure_holds_up_only_what_is_built_on_it(project):
    ticket(project, "one", "touch one")
    mend = builder("touch two", "touch peace")
    ticket(project, "two", mend, "test ! -e one || test -e peace")
    ticket(project, "upper", "touch upper", "test -e two", after=("two",))
    ticket(project, "last", "touch last")
    done = project.loop("merge", "one", "upper", "two", "last", "--json").expect(1)
    assert statuses(done) == [
        ("one", "merged"),
        ("two", "failed"),
        ("upper", "left"),
        ("last", "merged"),
    ]
    assert project.files("HEAD") == ["answer", "last", "one"]
    assert "loop merge two upper --mend" in done.err
    done = project.person("merge", "two", "upper", "--mend", "--json").expect(0)
    assert statuses(done) == [("two", "merged"), ("upper", "merged")]
    assert project.files("HEAD") == ["answer", "last", "one", "peace", "two", "upper"]
    assert standing(project)[1] == ""


def test_what_can_be_refused_is_refused_before_any_merge(project):
    ticket(project, "one", "touch one")
    ticket(project, "two", "touch two", after=("one",))
    ticket(project, "three", "touch three", after=("two",))
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    before = standing(project)
    for words, cause in [
        ("merge one nine", "no run named 'nine'"),
        ("merge one fix-it", "has not passed"),
        ("merge one on", "named twice"),
        ("merge one two -m text", "several runs"),
        ("merge three", "loop merge one two three"),
        ("merge one --mend", "only a person"),
        ("apply three", "loop apply one && loop apply two && loop apply three"),
    ]:
        assert cause in project.loop(*words.split()).expect(2).err
    assert standing(project) == before
    project.loop("apply", "one").expect(0)
    assert project.loop("apply", "two", "--json").expect(0).json["applied"] == ["two"]


@pytest.mark.parametrize("how", ["squashed", "by hand", "mended", "followed up"])
def test_a_dependent_brings_only_its_own_work(project, how):
    ticket(project, "lower", builder("echo 1 > answer", "echo later > answer"))
    ticket(project, "upper", "touch upper", after=("lower",))
    if how == "by hand":
        project.git("merge", "--squash", "loop/lower")
        project.commit()
        project.commit({"answer": "later\n"})
    elif how == "mended":
        project.commit({"answer": "7\n"})
        project.person("merge", "lower", "--squash", "--mend").expect(0)
    elif how == "followed up":
        project.loop("merge", "lower", "-m", "Reworded").expect(0)
        project.person("also", "More", "--run", "lower").expect(0)
        project.commit({"answer": "later\n"})
    else:
        project.loop("merge", "lower", "--squash").expect(0)
        project.loop("clean", "lower").expect(0)
        project.commit({"answer": "later\n"})
    before, _ = standing(project)
    project.loop("merge", "upper").expect(0)
    assert subjects(project, before) == ["upper"]
    assert (project.read("answer"), project.files("HEAD")) == ("later\n", ["answer", "upper"])
    assert not project.loop("merge", "upper", "--json").expect(0).json["merged"]


def test_a_run_on_two_others_is_mended_without_their_commits(project):
    left = ticket(project, "left", "touch left")
    right = ticket(project, "right", "touch right")
    tree = project.git("merge-tree", "--write-tree", left, right)
    base = project.git("commit-tree", tree, "-p", left, "-p", right, "-m", "Both")
    agent = builder("echo top > answer", "echo both > answer")
    ticket(project, "top", agent, after=("left", "right"), base=base)
    before = project.commit({"answer": "7\n"})
    project.person("merge", "top", "right", "left", "--squash", "--mend").expect(0)
    assert subjects(project, before) == ["right", "left", "top"]
    assert project.git("log", "-1", "--format=%P %s", "loop/top").split()[1:] == ["top"]
    assert project.read("answer") == "both\n"
