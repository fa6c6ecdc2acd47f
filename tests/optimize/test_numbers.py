"""A goal that is a number, through the command. The number is whatever the file `size` holds."""

import json

import pytest

from support.project import KEEP_PROMPT, answering, by_attempt, held

pytestmark = pytest.mark.slow

MEASURE = "cat size"


@pytest.fixture
def project(project):
    project.commit({"size": "100\n"})
    return project


def sizing(*sizes):
    """A builder that leaves these sizes, attempt by attempt."""
    scripts = (
        f"echo {size} > size; echo {n} > idea-{n}; {answering(summary=f'Try idea {n}')}"
        for n, size in enumerate(sizes, 1)
    )
    return f"{KEEP_PROMPT}\n{by_attempt(*scripts)}"


def minimize(project, agent, *args, measure=MEASURE, check="true"):
    return project.run(agent, "--minimize", measure, *args, check=check)


def history(run):
    return [(point["value"], point["kept"]) for point in run.json["metrics"][0]["history"]]


def subjects(project, run):
    return project.git("log", "--format=%s", f"HEAD..{run.json['branch']}").splitlines()


def test_gains_are_kept_as_commits_and_losses_are_discarded(project):
    run = minimize(project, sizing(80, 90, 60, 60), "--attempts", 4).expect(0)
    metric = run.json["metrics"][0]
    assert (metric["base"], metric["best"], metric["noise"]) == (100, 60, 0)
    assert history(run) == [(80, True), (90, False), (60, True), (60, False)]
    branch = run.json["branch"]
    assert subjects(project, run) == ["Try idea 3", "Try idea 1"]
    assert "80 -> 60 (-25%)" in project.git("log", "-1", "--format=%b", branch)
    files = project.git("ls-tree", "--name-only", branch).split()
    assert [name for name in files if name.startswith("idea")] == ["idea-1", "idea-3"]
    first, second, third, fourth = run.attempts
    assert first["from"] == run.json["base"]
    assert second["from"] == third["from"] == project.git("rev-parse", f"{branch}~")
    assert fourth["from"] == run.json["head"]
    assert project.git("show", f"{second['commit']}:size") == "90"
    project.person("merge").expect(0)
    assert project.read("size") == "60\n"


def test_each_attempt_is_told_every_idea_with_its_result(project):
    minimize(project, sizing(80, 90, 70), "--attempts", 3, "--target", 70).expect(0)
    prompt = project.note("main-3")
    for part in ("Try idea 1", "Try idea 2", "reads 90 (+12% on 80): a loss", "The target is 70"):
        assert part in prompt
    assert "The best so far is in this folder, and reads 80" in prompt
    assert "The last failure" not in prompt


def test_it_stops_at_the_target(project):
    run = project.run(sizing(120, 150, 200), "--maximize", MEASURE, "--target", "150%", check=None)
    assert history(run.expect(0)) == [(120, True), (150, True)]


def test_short_of_the_target_the_budget_gate_offers_the_best(project):
    run = minimize(project, sizing(80, 95), "--attempts", 2, "--target", 50).expect(6)
    assert (run.gate["kind"], "approve" in run.gate["actions"]) == ("budget", True)
    assert "The best so far is 80" in run.gate["detail"]
    assert "+80" in project.loop("diff").expect(0).out
    project.person("resolve", "g1", "approve").expect(0)
    done = project.loop("resume", "--json").expect(0)
    assert (done.json["metrics"][0]["best"], len(done.attempts)) == (80, 2)
    assert done.json["metrics"][0]["targetWaived"]


@pytest.mark.parametrize("fault", ["echo 'import os  # noqa' > size.py", "echo . > stray"])
def test_a_refused_last_attempt_is_discarded_and_the_best_is_offered(project, fault):
    agent = by_attempt("echo 80 > size", f"echo 70 > size; {fault}")
    options = ["--attempts", 2, "--target", 50, "--owns", "size", "--owns", "size.py"]
    run = minimize(project, agent, *options).expect(6)
    assert (run.gate["kind"], "approve" in run.gate["actions"]) == ("budget", True)
    assert [attempt["fate"] for attempt in run.attempts] == ["kept", "discarded"]


def test_more_attempts_go_on_from_the_best(project):
    minimize(project, sizing(80, 95, 40), "--attempts", 2, "--target", 50).expect(6)
    project.person("resolve", "g1", "continue").expect(0)
    assert history(project.loop("resume", "--json").expect(0))[-1] == (40, True)


def test_a_lowered_target_that_the_best_meets_ends_the_run(project):
    minimize(project, sizing(80, 95), "--attempts", 2, "--target", 50).expect(6)
    editor = {"EDITOR": "sed -i -E s/50\\\\.0/85/"}
    project.person("ratify", "--edit", env=editor).expect(0)
    assert len(project.loop("resume", "--json").expect(0).attempts) == 2


@pytest.mark.parametrize("agent", ["true", "echo same > other", "echo 101 > size"])
def test_no_gain_is_never_stuck_and_never_a_pass(project, agent):
    run = minimize(project, agent, "--attempts", 3).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 3)
    assert "approve" not in run.gate["actions"]
    assert run.json["head"] == run.json["base"]


@pytest.mark.parametrize("size", ["none", "nan", "-inf"])
def test_no_number_is_a_failed_attempt(project, size):
    run = minimize(project, sizing(size, 50), "--attempts", 2).expect(0)
    assert history(run) == [(None, False), (50, True)]
    assert "number" in project.note("main-2").partition("# The last failure")[2]


@pytest.mark.parametrize("measure", ["echo none", "echo NaN", "echo 5; exit 3"])
@pytest.mark.parametrize("option", ["--minimize", "--holdout"])
def test_a_base_with_no_number_is_refused_before_any_spending(project, measure, option):
    measures = {"--minimize": MEASURE, option: measure}
    options = [word for pair in measures.items() for word in pair]
    run = project.run(sizing(50), *options, check="true").expect(7)
    assert f"on the base, the measure `{measure}`" in run.err
    assert not (project.notes / "calls").exists()


def test_a_gain_that_fails_a_check_is_discarded_and_its_diff_is_offered(project):
    run = minimize(project, sizing(50, 70), "--attempts", 2, check="test ! -e idea-1").expect(0)
    assert history(run) == [(None, False), (70, True)]
    assert "+50" in project.note("main-2").partition("# The discarded work")[2]


def test_a_steady_number_is_read_twice_and_a_loss_once(project):
    measure = 'tee -a "$NOTES/readings" < size'
    minimize(project, sizing(80, 90), "--attempts", 2, measure=measure).expect(0)
    assert project.note("readings").split() == ["100", "100", "80", "80", "90"]


def test_a_noisy_number_is_read_in_turns_and_a_gain_within_the_noise_is_dropped(project):
    wobble = '$(( $(wc -l < "$NOTES/readings") * 7 % 11 ))'
    measure = f'cat size >> "$NOTES/readings"; echo $(( $(cat size) + {wobble} ))'
    run = minimize(project, sizing(99, 50), "--attempts", 2, measure=measure).expect(0)
    assert [kept for _, kept in history(run)] == [False, True]
    assert run.json["metrics"][0]["noise"] > 1
    assert project.note("readings").split()[-16:] == ["100", "50", "50", "100"] * 4


def test_each_reading_is_taken_in_a_clean_tree(project):
    measure = "cat remembered 2>/dev/null || { echo 1 > remembered; cat size; }"
    run = minimize(project, sizing(80), "--attempts", 1, measure=measure).expect(0)
    assert run.json["metrics"][0]["history"][0]["readings"] == [80, 80]


def test_a_gain_must_hold_on_the_holdout_which_no_agent_sees(project, tmp_path):
    holdout = tmp_path / "secret-measure"
    holdout.write_text("if test -e idea-1; then echo 7777; else cat size; fi\n")
    agent = f'cat {holdout} >> "$NOTES/peek"\n{sizing(50, 80)}'
    run = minimize(project, agent, "--attempts", 2, "--holdout", f"sh {holdout}").expect(0)
    assert [point["outcome"] for point in run.json["metrics"][0]["history"]] == ["holdout", "gain"]
    assert (project.notes / "peek").read_text() == ""
    for told in (project.note("main-2"), run.out):
        assert "secret-measure" not in told
    assert "7777" not in project.note("main-2").replace(str(tmp_path), "")


def test_a_critic_still_judges_a_gain(project):
    verdict = '{"criteria": {"real": "%s"}, "evidence": {"real": "I looked"}}'
    critic = f"test -e idea-1 && r=fail || r=pass; printf '{verdict}' $r > $LOOP_RESULT_FILE"
    metric = {"id": "size", "command": MEASURE, "metric": {"goal": "minimize", "target": 60}}
    plan = {"goal": "shrink", "criteria": [metric, {"id": "real", "detail": "It is real"}]}
    project.commit({"plan.json": json.dumps(plan)})
    options = ["--plan", "plan.json", "--yes", "--critic-cmd", critic]
    run = project.run(sizing(10, 60), *options, check=None).expect(0)
    assert history(run) == [(10, False), (60, True)]


def test_among_several_pieces_the_head_is_measured_and_a_repair_improves_it(project):
    metric = {"id": "size", "command": MEASURE, "metric": {"goal": "minimize", "target": 60}}
    pieces = [{"pieceId": name, "owns": [name]} for name in "ab"]
    plan = {"goal": "two", "criteria": [metric, {"id": "ok", "command": "true"}], "pieces": pieces}
    project.commit({"plan.json": json.dumps(plan)})
    agent = "case $LOOP_PIECE in repair*) echo 55 > size;; *) echo . > $LOOP_PIECE;; esac"
    run = project.run(agent, "--plan", "plan.json", "--yes", check=None).expect(0)
    assert [piece["pieceId"] for piece in run.json["pieces"]] == ["a", "b", "repair-1"]
    assert run.json["metrics"][0]["best"] == 55


@pytest.mark.parametrize("merged", [False, True])
def test_a_follow_up_need_be_no_gain_and_may_not_undo_one(project, merged):
    agent = (
        "case $LOOP_PIECE in main) echo 80 > size;; repair*) echo 70 > size;; *) . ./wish;; esac"
    )
    project.commit({"wish": 'echo . >> other; . "$NOTES/more"'})
    (project.notes / "more").write_text("true")
    minimize(project, agent, "--attempts", 1).expect(0)
    if merged:
        project.person("merge").expect(0)
    assert len(project.person("also", "tidy", "--json").expect(0).json["pieces"]) == 2
    (project.notes / "more").write_text("echo 100 > size")
    again = project.person("also", "tidy more", "--json").expect(0)
    assert project.git("show", f"{again.json['branch']}:size") == "70"


def test_a_kill_during_a_reading_loses_no_gain(project):
    measure = f'test "$(cat size)" != 60 || {{ {held("reading")}; }}; cat size'
    args = project.run_args(sizing(80, 60), "--minimize", measure, "--attempts", 2, check="true")
    running = project.spawn(*args)
    project.reach("reading")
    running.kill()
    project.finish(running)
    project.release("reading")
    assert history(project.loop("resume", "--json").expect(0)) == [(80, True), (60, True)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "5"], "for a goal that is a number"),
        (["--minimize", "a", "--maximize", "b"], "cannot go together"),
        (["--minimize", " "], "is blank"),
        (["--minimize", MEASURE, "--target", "5ms"], "is not a number"),
        (["--minimize", MEASURE, "--target", "nan"], "is not a number"),
        (["--minimize", MEASURE, "--pattern", "("], "no regular expression"),
        (["--minimize", MEASURE, "--in-place"], "--in-place"),
    ],
)
def test_what_cannot_be_measured_is_refused(project, options, cause):
    assert cause in project.run("true", *options).expect(2).err
