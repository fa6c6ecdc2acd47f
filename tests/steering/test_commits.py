"""Commits that a maintainer would accept."""

from pathlib import Path

import pytest

from support.project import CHECK, FIX, KEEP_PROMPT, answering, by_attempt
from support.team import MAKE, critic, plan, run_team

pytestmark = pytest.mark.slow
CONVENTIONAL = """head -1 .git/COMMIT_EDITMSG | grep -Eq '^(fix|feat): ' && exit
echo 'Begin with fix: or feat:'; exit 1"""
OWN_MESSAGE = """printf '{"commit": "feat: add %s"}' "$LOOP_PIECE" > "$LOOP_RESULT_FILE" """


def message(project, revision="HEAD"):
    return project.git("log", "-1", "--format=%B", revision).strip()


def subjects(project):
    return project.git("log", "--topo-order", "--format=%s").splitlines()


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.root / ".git/hooks" / name).chmod(0o755)


def test_the_builder_writes_the_message_and_is_shown_the_style(project):
    guide = "# Contributing\n\nBe kind.\n\n## Commits\n\nStart with the area.\n\n## Licence\n\nMIT"
    project.commit({"CONTRIBUTING.md": guide})
    project.git("commit", "-q", "--allow-empty", "-m", "parser: take tabs")
    said = answering(commit="answer: make it 42\nIt was 0.\n\nSigned-off-by: T <t@example.com>")
    head = project.run(f"{KEEP_PROMPT}; {FIX}; {said}").expect(0).json["head"]
    assert message(project, head).split("\n\n") == [
        "answer: make it 42",
        "It was 0.",
        "Signed-off-by: T <t@example.com>\nLoop-Run: fix-it",
    ]
    prompt = project.note("main-1")
    assert "parser: take tabs" in prompt
    assert ("Start with the area." in prompt, "Be kind" in prompt) == (True, False)


def test_a_message_outlasts_an_attempt_that_gives_none(project):
    agent = by_attempt(f"echo 1 > answer; {answering(commit='Set the answer')}", FIX)
    assert message(project, project.run(agent).expect(0).json["head"]).startswith("Set the answer")


LONG = (
    "The answer file holds a zero where the manual promises forty-two, and so every caller that "
    "reads it gets the wrong total"
)


@pytest.mark.parametrize(
    ("goal", "summary", "subject"),
    [
        ("Set the answer. It must be 42.", "Wrote 42.", "Set the answer"),
        (LONG, "Make the answer 42. It was 0.", "Make the answer 42"),
        (LONG, "", "The answer file holds a zero where the manual promises forty-two"),
    ],
)
def test_with_none_given_a_sound_one_is_made(project, goal, summary, subject):
    agent = f"echo chatter; {FIX}; {answering(summary=summary)}"
    run = project.loop(goal, "--check", CHECK, "--agent-cmd", agent, "--json").expect(0).json
    made = message(project, run["head"])
    assert made.splitlines()[0] == subject
    assert (summary in made, "chatter" in made) == (True, False)
    assert max(map(len, made.splitlines())) <= 72


def test_a_squash_lists_its_tickets(project):
    project.commit({"tasks.md": "# Backlog\n\n- [ ] Add a cart\n- [ ] Add a till\n"})
    flags = ("--check", "true", "--agent-cmd", MAKE, "--yes")
    project.loop("--plan", "tasks.md", *flags).expect(0)
    project.loop("merge", "--squash").expect(0)
    subject, body, _ = message(project).split("\n\n")
    assert (subject, body) == ("Add a cart, add a till", "- Add a cart\n- Add a till")


def test_a_squash_is_not_named_after_half_of_its_goal(project):
    data = plan(
        {"pieceId": "cart", "title": "Add `cart`"}, {"pieceId": "till", "title": "Add till"}
    )
    data["goal"] = "Add a cart that holds whatever is picked, and a till at which all of it is paid"
    run_team(project, data, f"{MAKE}; {OWN_MESSAGE}", "--jobs", "1").expect(0)
    project.loop("merge", "--squash").expect(0)
    subject, body, _ = message(project).split("\n\n")
    assert (subject, body) == ("feat: add cart, add till", "- feat: add cart\n- feat: add till")


def test_a_squash_lists_a_piece_and_its_later_fix_up(project):
    project.run(f"{FIX}; {answering(commit='Set the answer')}").expect(0)
    worktree = Path(project.person("takeover", "--json").expect(0).json["worktree"])
    (worktree / "tidy").touch()
    project.person("handback", "-m", "Tidy up").expect(0)
    project.loop("merge", "--squash").expect(0)
    subject, body, _ = message(project).split("\n\n")
    assert (subject, body) == ("Set the answer", "- Set the answer\n- Tidy up")


def test_the_builders_message_outlasts_a_note_and_a_handback(project):
    project.run(answering(commit="Set the answer", question="To what?")).expect(6)
    project.person("note", "To 42").expect(0)
    worktree = Path(project.person("takeover", "--json").expect(0).json["worktree"])
    (worktree / "answer").write_text("42\n")
    head = project.person("handback", "--json").expect(0).json["head"]
    assert message(project, head).startswith("Set the answer")


def test_a_result_file_that_is_broken_is_reported_and_its_question_is_asked(project):
    def broken(key):
        return f"""{FIX}; printf '{{"{key}": "One\\nor two"}}' > "$LOOP_RESULT_FILE" """

    assert "the result file was not read" in project.run(broken("commit")).expect(0).err
    gate = project.run(broken("question"), "--name", "asks").expect(6).gate
    assert (gate["kind"], "or two" in gate["detail"]) == ("question", True)


@pytest.mark.parametrize(
    ("has_moved", "flags", "parents"), [(False, [], 1), (True, [], 2), (True, ["--squash"], 1)]
)
def test_merge_takes_a_message(project, has_moved, flags, parents):
    project.run(FIX).expect(0)
    if has_moved:
        project.commit({"other": ""})
    project.loop("merge", "-m", "My words\n\n#1 stays", *flags).expect(0)
    assert (message(project), project.read("answer")) == ("My words\n\n#1 stays", "42\n")
    assert len(project.git("log", "-1", "--format=%p").split()) == parents
    project.loop("clean").expect(0)


def test_an_edited_message_is_kept_through_a_refusal(project):
    project.run(FIX).expect(0)
    hook(project, "commit-msg", CONVENTIONAL)
    editor = {"GIT_EDITOR": "sed -i.old 1s/it/everything/"}
    refused = project.loop("merge", "--edit", "--squash", env=editor).expect(1)
    assert "Your message is kept" in refused.out
    assert 'loop merge fix-it --squash -m "MESSAGE"' in refused.err
    project.loop("merge", "--edit", env={"GIT_EDITOR": "sed -i.old 1s/fix/fix:/"}).expect(0)
    assert message(project) == "fix: everything\n\nLoop-Run: fix-it"


def test_the_hook_judges_each_message_and_the_refusal_says_how_to_mend_it(project):
    run_team(project, plan("a", "b"), f"{MAKE}; test $LOOP_PIECE = a || {OWN_MESSAGE}").expect(0)
    hook(project, "commit-msg", CONVENTIONAL)
    before = project.git("rev-parse", "HEAD")
    said = project.loop("merge", "-m", "feat: all of it").expect(1).err
    for text in ("Begin with fix:", "'a'", 'loop merge team --squash -m "MESSAGE"'):
        assert text in said
    assert project.git("rev-parse", "HEAD") == before
    project.loop("merge", "--squash", "-m", "feat: all of it").expect(0)


def test_commits_that_the_hook_accepts_enter_as_they_are(project):
    head = run_team(project, plan("a", "b"), f"{MAKE}; {OWN_MESSAGE}").expect(0).json["head"]
    hook(project, "commit-msg", f'git branch --show-current >> "$NOTES/seen"\n{CONVENTIONAL}')
    project.loop("merge").expect(0)
    assert (project.git("rev-parse", "HEAD"), project.note("seen").split()) == (head, ["trunk"] * 2)


def test_what_a_hook_adds_to_a_message_is_kept(project):
    run_team(project, plan("a", "b")).expect(0)
    hook(project, "commit-msg", 'echo "Change-Id: I1" >> "$1"')
    project.loop("merge").expect(0)
    assert project.git("log", "--format=%B").count("Change-Id: I1") == 2
    assert sorted(subjects(project)) == ["A commit", "a", "b"]
    project.loop("clean").expect(0)


def test_a_critic_cannot_read_the_builders_messages(project):
    later = {"pieceId": "b", "deps": ["a"], "criteria": ["t"]}
    data = plan("a", later, criteria=[{"id": "t", "detail": "Tidy."}])
    judge = f'git log --all >> "$NOTES/log"; {critic()}'
    run_team(project, data, f"{MAKE}; {OWN_MESSAGE}", "--critic-cmd", judge).expect(0)
    assert ("A commit" in project.note("log"), "feat:" in project.note("log")) == (True, False)
