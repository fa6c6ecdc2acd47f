"""A stuck piece starts clean from the head."""

from support.project import FIX, KEEP_PROMPT

# It digs itself in for as long as the file `rut` is there, and only ever makes that at first.
IN_A_RUT = f"""{KEEP_PROMPT}
test $LOOP_ATTEMPT = 1 && echo 'a dead end' > rut
if test -e rut; then echo . >> rut; else {FIX}; fi"""


def test_the_stuck_gate_offers_a_fresh_start_with_the_old_diff_and_its_failure(project):
    stuck = project.run(IN_A_RUT).expect(6)
    assert (stuck.gate["kind"], "fresh" in stuck.gate["actions"]) == ("stuck", True)
    assert "loop resolve g1 fresh" in stuck.err
    project.person("resolve", "g1", "fresh").expect(0)
    run = project.loop("resume", "--json").expect(0)
    assert run.attempts[2]["from"] == run.json["base"]
    assert "rut" not in project.git("ls-tree", "--name-only", run.json["branch"])
    assert project.git("show", f"{run.attempts[1]['commit']}:rut").startswith("a dead end")
    for part in ("+a dead end", "# The last failure", "this folder is clean"):
        assert part in project.note("main-3")


def test_a_setting_starts_fresh_without_asking(project):
    project.commit({"loop.toml": 'on_stuck = "fresh"\n'})
    run = project.run(IN_A_RUT).expect(0)
    assert (len(run.attempts), run.json["gates"]) == (3, [])


def test_the_setting_does_so_only_once(project):
    project.commit({"loop.toml": 'on_stuck = "fresh"\n'})
    run = project.run("echo . >> rut", "--attempts", 9).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("stuck", 4)


def test_the_persons_own_checkout_is_never_cleaned(project):
    project.commit({"loop.toml": 'on_stuck = "fresh"\n'})
    run = project.run(IN_A_RUT, "--in-place").expect(6)
    assert "fresh" not in run.gate["actions"]
    assert project.read("rut").startswith("a dead end")
