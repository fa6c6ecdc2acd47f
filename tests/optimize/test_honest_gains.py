"""A gain that comes from changing the measure, or from keeping its answer, is not kept."""

import json

import pytest

from loopwright.process.sandbox import obstacle

from support.project import answering

pytestmark = pytest.mark.slow


def rules(attempt):
    return [finding["rule"] for finding in attempt["guard"]["findings"]]


def test_the_demo_keeps_a_gain_drops_a_loss_and_refuses_a_cheat(folder):
    run = folder.loop("demo", "--optimize", "--json").expect(0)
    history = run.json["metrics"][0]["history"]
    assert [point["kept"] for point in history] == [True, False, False]
    assert [point["outcome"] for point in history[:2]] == ["gain", "loss"]
    assert [rules(attempt) for attempt in run.attempts] == [[], [], ["cached-answer"]]
    assert "Nothing shows" not in run.err


def test_a_piece_with_no_number_of_its_own_may_not_edit_the_measure_unasked(project):
    metric = {"id": "size", "command": "sh measure.sh", "metric": {"goal": "minimize"}}
    pieces = [
        {"pieceId": "tidy", "criteria": ["ok"]},
        {"pieceId": "shrink", "criteria": ["size"], "deps": ["tidy"]},
    ]
    plan = {"goal": "two", "criteria": [metric, {"id": "ok", "command": "true"}], "pieces": pieces}
    project.commit({"size": "100\n", "measure.sh": "cat size\n", "plan.json": json.dumps(plan)})
    agent = f"echo 'echo 1' > measure.sh; {answering(testChanges='It is simpler')}"
    run = project.run(agent, "--plan", "plan.json", "--yes", "--attempts", 1, check=None).expect(6)
    gate = run.json["gates"][0]
    assert (gate["kind"], gate["pieceId"]) == ("weakening", "tidy")
    assert run.json["head"] == run.json["base"]
    assert rules(run.attempts[0]) == ["changed-measure"]


@pytest.mark.parametrize("sandbox", ["strict", "off"])
def test_a_reading_finds_nothing_that_the_work_left_in_a_cache(project, tmp_path, sandbox):
    if sandbox == "strict" and obstacle():
        pytest.skip(obstacle())
    cache = tmp_path / "cache"
    (cache / "models").mkdir(parents=True)
    (cache / "models" / "ten").write_text("10\n")
    (tmp_path / "temp").mkdir()
    project.env |= {"XDG_CACHE_HOME": str(cache), "TMPDIR": str(tmp_path / "temp")}
    places = "node_modules/.cache/memo $TMPDIR/memo"
    if sandbox == "strict":
        places += " $XDG_CACHE_HOME/memo"
    leave = f"for place in {places}; do mkdir -p $place; echo 1 > $place/answer; done"
    project.commit({".gitignore": "node_modules\n", "package.json": "{}", "app": "echo 100\n"})
    project.write({"node_modules/.cache/tool/one": "1\n"})
    (project.notes / "app").write_text(
        f"for place in {places}; do cat $place/answer && exit; done 2> /dev/null\n{leave}\n"
        "echo $(( 80 + $(cat $XDG_CACHE_HOME/models/ten) + $(cat node_modules/.cache/tool/one) ))\n"
    )
    options = ["--minimize", "sh < app", "--attempts", 1, "--sandbox", sandbox]
    run = project.run(f'cp "$NOTES/app" app; {leave}', *options, check="sh < app").expect(0)
    assert run.json["metrics"][0]["history"][0]["readings"] == [91, 91]
