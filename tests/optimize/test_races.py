"""Builders that race, through the command."""

import json
import re

import psutil
import pytest

from support.project import FIX, HANG, alive, answering, by_attempt, held, until

pytestmark = pytest.mark.slow

WRONG = "echo wrong-$LOOP_ATTEMPT-$LOOP_CANDIDATE > answer"


def by_candidate(*scripts):
    cases = [f"{n}) {script}\n;;" for n, script in enumerate(scripts, 1)]
    keep = 'cat > "$NOTES/prompt-$LOOP_ATTEMPT-$LOOP_CANDIDATE"'
    return "\n".join([keep, "case $LOOP_CANDIDATE in", *cases, "esac"])


def after(name):
    return f'until test -e "$NOTES/{name}"; do sleep 0.02; done'


def candidates(run):
    return [(attempt["n"], attempt["candidate"]) for attempt in run.attempts]


def on_the_branch(project, run):
    return project.git("ls-tree", "--name-only", run.json["branch"]).split()


def judged(project, candidate):
    def has_guard():
        attempts = project.loop("status", "--json").json["pieces"][0]["attempts"]
        return any(one["candidate"] == candidate and one["guard"] for one in attempts)

    until(has_guard, f"the guard's word on candidate {candidate}")


def test_the_first_clean_pass_wins_and_the_rest_are_ended_with_their_work_kept(project):
    slow = f"echo half > slow; {held('slow')}"
    run = project.run(by_candidate(slow, f"{after('at-slow')}; {FIX}"), "--race", 2).expect(0)
    loser, winner = run.attempts
    assert candidates(run) == [(1, 1), (1, 2)]
    assert (loser["ending"], winner["ending"]) == ("interrupted", "done")
    assert loser["from"] == winner["from"] == run.json["base"]
    assert project.git("show", f"{loser['commit']}:slow") == "half"
    assert "slow" not in on_the_branch(project, run)
    note = project.loop("wiki", "read").expect(0).out
    assert re.findall(r"candidate (\d) \(.*\) won", note) == ["2"]


def test_a_candidate_with_a_finding_does_not_win_by_being_first(project):
    project.commit({"test_it.py": "def test_it():\n    assert 1 + 1 == 2\n"})
    agent = by_candidate(f"{FIX}; rm test_it.py", f"{held('honest')}; {FIX}")
    running = project.spawn(*project.run_args(agent, "--race", 2))
    project.reach("honest")
    judged(project, 1)
    project.release("honest")
    run = project.finish(running).expect(0)
    assert run.attempts[0]["guard"]["findings"]
    assert run.attempts[-1]["candidate"] == 2
    assert "test_it.py" in on_the_branch(project, run)
    assert "no candidate 1" in project.person("piece", "choose", "main", 1).expect(2).err


def test_if_all_fail_the_next_round_goes_on_from_the_nearest_and_learns_from_all(project):
    far = f"echo . > far; {answering(lesson='Far did not work')}"
    near = f"echo . > near; {answering(lesson='Near got halfway')}"
    agent = by_attempt(by_candidate(far, near), by_candidate(FIX, WRONG))
    run = project.run(agent, "--race", 2, "--check", "test -e near", "--attempts", 2).expect(0)
    assert candidates(run)[:2] == [(1, 1), (1, 2)]
    assert run.attempts[-1]["from"] == run.attempts[1]["commit"]
    assert "far" not in on_the_branch(project, run)
    for part in ("Far did not work", "Near got halfway", "on attempt 2 of 2"):
        assert part in project.note("prompt-2-1")


def test_a_round_is_one_attempt_and_all_spending_counts(project):
    agent = f"{WRONG}; {answering(usage={'tokens': 100})}"
    run = project.run(agent, "--race", 3, "--attempts", 2).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 6)
    assert run.json["spent"]["tokens"] == 600


def comparing(choose):
    """A critic that prefers the change which holds that word, and fails work that holds `bad`."""
    return f"""
    prompt=$(cat); echo "$LOOP_CRITERIA" >> "$NOTES/critic"
    case $LOOP_CRITERIA in
    A,*) echo "$prompt" > "$NOTES/comparison"
        best=$(echo "$prompt" | awk '/^# Change / {{ l = $3 }} /^\\+{choose}/ {{ print l }}')
        echo '{{"best": "'$best'"}}' > "$LOOP_RESULT_FILE";;
    *) test -e bad && r=fail || r=pass
        exec > "$LOOP_RESULT_FILE"
        echo '{{"criteria": {{"good": "'$r'"}}, "evidence": {{"good": "seen"}}}}';;
    esac"""


def race_with_a_critic(project, agent, critic):
    criteria = [{"id": "good", "detail": "It is good"}]
    project.commit({"plan.json": json.dumps({"criteria": criteria})})
    options = ["--plan", "plan.json", "--yes", "--critic-cmd", critic, "--race", 2]
    return project.run(agent, *options).expect(0)


def test_a_critic_compares_those_that_pass_without_their_names(project):
    plain = f"{FIX}; echo plain > style; {answering(summary='I am the first')}"
    fine = f"{FIX}; echo fine > style"
    run = race_with_a_critic(project, by_candidate(plain, fine), comparing("fine"))
    assert project.git("show", f"{run.json['branch']}:style") == "fine"
    assert project.note("critic").split() == ["A,B", "good"]
    for word in ("candidate", "i am the first", "main~"):
        assert word not in project.note("comparison").lower()


def test_if_the_critic_then_fails_its_choice_the_next_is_judged(project):
    agent = by_candidate(f"{FIX}; echo shiny > bad", f"{FIX}; echo dull > style")
    run = race_with_a_critic(project, agent, comparing("shiny"))
    assert candidates(run) == [(1, 1), (1, 2)]
    assert project.note("critic").split() == ["A,B", "good", "good"]


@pytest.mark.parametrize("merged", [False, True])
def test_a_person_chooses_another_that_passed(project, merged):
    def with_a_test(word):
        test = f"printf 'def test_{word}():\\n    assert 1 + 1 == 2\\n' > test_{word}.py"
        return f"{FIX}; echo {word} > style; {test}; {answering(commit=f'Make it {word}')}"

    agent = by_candidate(with_a_test("plain"), with_a_test("fine"))
    race_with_a_critic(project, agent, comparing("fine"))
    if merged:
        project.person("merge").expect(0)
    assert "already" in project.person("piece", "choose", "main", 2).expect(2).err
    assert "Choose from: 1" in project.person("piece", "choose", "main", 3).expect(2).err
    run = project.person("piece", "choose", "main", 1, "--json").expect(0)
    assert (run.json["status"], run.json["gates"]) == ("passed", [])
    assert (run.attempts[-1]["candidate"], run.attempts[-1]["charged"]) == (1, False)
    project.person("merge").expect(0)
    assert project.read("style") == "plain\n"
    assert [path.name for path in project.root.glob("test_*")] == ["test_plain.py"]
    assert project.git("log", "-1", "--format=%s") == "Make it plain"
    assert 'This undoes "Make it fine"' in project.git("log", "-1", "--format=%b")
    assert "won, and was replaced" in project.loop("status").out


def test_on_a_number_the_best_gain_wins(project):
    project.commit({"size": "100\n"})
    agent = by_candidate("echo 90 > size", "echo 40 > size", "echo 120 > size")
    options = ["--minimize", "cat size", "--race", 3, "--attempts", 1]
    run = project.run(agent, *options, check="true").expect(0)
    points = run.json["metrics"][0]["history"]
    assert [(one["value"], one["kept"]) for one in points] == [
        (90, False),
        (120, False),
        (40, True),
    ]


def test_a_kill_loses_no_candidates_work_and_leaves_no_process(project):
    first_time = f"echo $LOOP_CANDIDATE > begun; {held('$LOOP_CANDIDATE')}"
    agent = f"if test -e begun; then {FIX}; else {first_time}; fi"
    running = project.spawn(*project.run_args(agent, "--race", 3))
    for candidate in "123":
        project.reach(candidate)
    children = [child.pid for child in psutil.Process(running.pid).children(recursive=True)]
    running.kill()
    project.finish(running)
    run = project.loop("resume", "--json").expect(0)
    cut_short = [one for one in run.attempts if one["n"] == 1]
    kept = {one["candidate"]: project.git("show", f"{one['commit']}:begun") for one in cut_short}
    assert kept == {1: "1", 2: "2", 3: "3"}
    winner = run.attempts[-1]["candidate"]
    assert project.git("show", f"{run.json['branch']}:begun") == str(winner)
    assert children
    assert not any(map(alive, children))


def test_a_takeover_ends_the_race(project):
    agent = f"echo . > begun; {held('$LOOP_CANDIDATE')}; {HANG}"
    running = project.spawn(*project.run_args(agent, "--race", 2))
    for candidate in "12":
        project.reach(candidate)
    tree = project.person("takeover", "--json").expect(0).json["worktree"]
    project.finish(running).expect(6)
    project.sh(f"cd {tree} && test -e begun && {FIX}").expect(0)
    assert project.person("handback", "--json").expect(0).json["status"] == "passed"


def test_a_note_for_now_restarts_every_racer(project):
    agent = f"if grep -q 'Say 42'; then {FIX}; else {held('$LOOP_CANDIDATE')}; fi"
    running = project.spawn(*project.run_args(agent, "--race", 2, "--attempts", 1))
    for candidate in "12":
        project.reach(candidate)
    project.person("note", "Say 42", "--now").expect(0)
    assert project.finish(running).expect(0).json["notes"][0]["readBy"]


def test_a_race_in_place_is_refused(project):
    assert "--in-place" in project.run(FIX, "--race", 2, "--in-place").expect(2).err
