"""Other tools' task files, read as plans."""

import json

import pytest

from loopwright.core.plan import Budget
from loopwright.errors import Refused
from loopwright.project.plans import read_plan
from loopwright.project.tasklists import read


def story(name, priority, **more):
    criteria = [f"{name} works", "Café prices show"]
    return {"id": name, "title": f"Do {name}", "priority": priority, "passes": False} | {
        "acceptanceCriteria": criteria,
        **more,
    }


def task(name, *needs, **more):
    return {"id": name, "title": f"Do {name}", "dependencies": needs, "status": "pending", **more}


def prd(*stories):
    return json.dumps({"description": "A shop", "userStories": stories}, indent=2)


RALPH = prd(story("C", 10), story("A", 1, passes=True), story("B", 2, notes="Mind the tax"))
SUBTASKS = [task(1, status="done", details="Old news"), task(2, details="Round it down")]
TASK_MASTER = json.dumps(
    {
        "tasks": [
            task(1, status="done"),
            task(2, 1, priority="low", testStrategy="Pay twice", subtasks=SUBTASKS),
            task("3", "2.2", priority="high"),
            task(4, 5, 99),
            task(5, status="cancelled"),
            task(6, status="deferred"),
            task(7, 6),
            task(8, 7),
        ]
    },
    indent=2,
)
RALPHEX = """\
# Plan: Invoices

## Overview
Customers want a café invoice.

## Validation Commands
- `make test`
- Lint: `make lint` (quick)

```sh
# all of it
make build
```

### Task 1: Name it
- [x] Choose

### Task 2: Make it
Keep it plain.
- [x] Draft
- [ ] Add the total

#### Notes
- [ ] Add the date

### Iteration 2.5: Send it
- [ ] Post it

## Afterwards
- [ ] Tell the customers
"""
KIRO = """\
# Implementation Plan

- [x] 1. Start
  - [ ]* 1.1 Test the start
- [ ] 2. Bill
  - [ ] 2.1 Add the café's total
    - _Requirements: 1.1_
  - [ ]* 2.2 Test the total
    - **Property 1: It adds up**
- [ ] 3. Send
- [-] 3.1 Post it
- [ ]* 3.2 Test the post
- [ ] 4. Extras
  - [ ]* 4.1 Test more
"""
SPEC_KIT = """\
# Tasks: Café

## Phase 1: Setup

- [x] T001 Make the folders
- [ ] T002 [P] Add settings in src/settings.py
- [ ] T003 [P] Add the log in src/log.py
- [ ] T004 [P] Add a level in src/log.py

## Phase 2: User Story 1 - Bills

**Goal**: A customer gets a bill.

### Tests for User Story 1

- [ ] **T005** [P] [US1] Contract test for bills in tests/test_bills.py
- [ ] T006 [P] [US1] Integration test in tests/test_flow.py
- [ ] T007 Verify that the tests fail

### Implementation for User Story 1

- [ ] T008 [P] [US1] Add a model in src/model.py
- [ ] T009 [P] [US1] Add a form in src/form.py
- [ ] T010 [US1] Add the route

## Phase 3: Polish

- [ ] T011 [P] Write the docs
- [ ] T012 [P] Add unit tests

## Checklist

- [ ] All is well
"""
FILES = {
    "ralph": ("prd.json", RALPH),
    "task master": ("tasks.json", TASK_MASTER),
    "ralphex": ("plan.md", RALPHEX),
    "kiro": ("tasks.md", KIRO),
    "spec-kit": ("tasks.md", SPEC_KIT),
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "capitals": lambda text: (
        text.replace("[x]", "[X]").replace('"title"', '"Title"').replace('"done"', '"DONE"')
    ).encode(),
}


@pytest.fixture
def plan_of(tmp_path):
    def plan_of(name, text, parallel=False):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, tmp_path, Budget(), parallel=parallel)

    return plan_of


def needs(plan, word=1):
    """Each piece's dependencies, by one word of the titles."""
    names = {piece.piece_id: piece.title.split()[word] for piece in plan.pieces}
    return [(names[p.piece_id], [names[dep] for dep in p.deps]) for p in plan.pieces]


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_reads_alike_however_it_was_saved(plan_of, kind, form):
    name, text = FILES[kind]
    assert plan_of(name, SAVED[form](text)) == plan_of(name, text)


@pytest.mark.parametrize("kind", FILES)
def test_each_builder_is_told_the_files_path(plan_of, kind):
    name, text = FILES[kind]
    assert all(f"of docs/{name}" in piece.brief for piece in plan_of(f"docs/{name}", text).pieces)


def test_open_stories_go_by_priority_each_with_its_criterion(plan_of):
    plan = plan_of("prd.json", RALPH)
    assert (plan.goal, needs(plan)) == ("A shop", [("B", []), ("C", ["B"])])
    assert [piece.criteria for piece in plan.pieces] == [(c.id,) for c in plan.criteria]
    assert plan.criteria[0].checks == ("B works", "Café prices show")
    assert all(text in plan.pieces[0].brief for text in ("- B works", "Mind the tax"))
    assert "as done: A Do A" in plan.reason
    assert needs(plan_of("prd.json", RALPH, parallel=True)) == [("B", []), ("C", [])]


def test_a_storys_own_dependencies_win_over_its_priority(plan_of):
    stories = prd(story("A", 1, dependsOn=["b"]), story("B", 2), story("C", 3, dependsOn=[]))
    assert needs(plan_of("prd.json", stories)) == [("B", []), ("A", ["B"]), ("C", [])]


def test_very_many_stories_keep_their_acceptance_criteria_in_the_briefs(plan_of):
    plan = plan_of("prd.json", prd(*(story(f"S{n}", n) for n in range(300))))
    assert (len(plan.pieces), plan.criteria) == (300, ())
    assert "- S299 works" in plan.pieces[-1].brief


def test_task_masters_statuses_and_dependencies(plan_of):
    plan = plan_of("tasks.json", TASK_MASTER)
    assert needs(plan) == [("4", []), ("2", []), ("3", ["2"])]
    assert plan.criteria[1].checks == ("Pay twice",)
    assert "Round it down" in plan.pieces[1].brief
    assert "Old news" not in plan.pieces[1].brief
    assert "as put off: task 6 Do 6." in plan.reason
    assert "that is put off: task 7 Do 7, task 8 Do 8." in plan.reason
    assert "task 4 goes ahead without 5, 99" in plan.reason


@pytest.mark.parametrize(
    ("current", "status", "expected"),
    [
        (None, "pending", "1"),
        ("next", "pending", "2"),
        ("gone", "pending", "1"),
        (None, "done", "2"),
    ],
)
def test_the_tag_is_the_one_that_task_master_is_on(plan_of, current, status, expected):
    if current:
        plan_of(".taskmaster/state.json", json.dumps({"currentTag": current}))
    tags = {"next": {"tasks": [task(2)]}, "master": {"tasks": [task(1, status=status)]}}
    assert needs(plan_of(".taskmaster/tasks/tasks.json", json.dumps(tags))) == [(expected, [])]


def test_a_ralphex_task_is_one_piece_and_its_commands_are_checks(plan_of):
    plan = plan_of("plan.md", RALPHEX)
    assert needs(plan, 0) == [("Make", []), ("Send", ["Make"])]
    assert {c.command for c in plan.criteria} == {"make test", "make lint", "make build"}
    told = ("Keep it plain", "Add the date", "café invoice", '"Task 2: Make it"')
    assert all(text in plan.pieces[0].brief for text in told)
    assert "Post it" not in plan.pieces[0].brief
    assert "Tell the customers" in plan.reason


def test_a_list_under_a_heading_about_tasks_is_still_a_list(plan_of):
    assert len(plan_of("todo.md", "## Task list: May\n- [ ] a\n- [ ] b").pieces) == 2


def test_kiros_optional_tasks_are_left_out_and_listed(plan_of):
    plan = plan_of("tasks.md", KIRO)
    assert [piece.title for piece in plan.pieces] == ["2. Bill", "3.1 Post it"]
    assert "2.1 Add the café's total" in plan.pieces[0].brief
    assert "a part of: 3. Send" in plan.pieces[1].brief
    assert not any(word in p.brief for p in plan.pieces for word in ("Test", "Property"))
    listed = "1.1 Test the start, 2.2 Test the total, 3.2 Test the post, 4.1 Test more."
    assert f"as optional: {listed}" in plan.reason


def test_spec_kits_tasks_go_side_by_side_within_a_phase(plan_of):
    plan = plan_of("tasks.md", SPEC_KIT)
    setup = ["T002", "T003", "T004"]
    assert dict(needs(plan, 0)) == {
        "T002": [],
        "T003": [],
        "T004": ["T003"],
        "T005": setup,
        "T006": setup,
        "T007": ["T005", "T006"],
        "T008": ["T007"],
        "T009": ["T007"],
        "T010": ["T008", "T009"],
        "T011": ["T010"],
        "T012": ["T010"],
    }
    assert [p.title[:4] for p in plan.pieces if p.red] == ["T005", "T006"]
    assert [p.title[:4] for p in plan.pieces if p.criteria == ()] == ["T007", "T008", "T009"]
    assert "A customer gets a bill" in plan.pieces[6].brief
    assert "All is well" in plan.reason


@pytest.mark.parametrize(
    ("first", "second", "is_red"),
    [
        ("Write a failing test for tax", "[ ]", True),
        ("[P] [US1] Failing unit tests for tax", "[ ]", True),
        ("Test the tax (must fail)", "[ ]", True),
        ("Write a failing test for tax", "[x]", False),
        ("Fix the failing tests", "[ ]", False),
        ("Test that a bad login should fail", "[ ]", False),
    ],
)
def test_a_task_is_red_if_it_asks_for_that_and_another_is_left_to_mend_it(
    plan_of, first, second, is_red
):
    plan = plan_of("tasks.md", f"- [ ] T001 {first}\n- {second} T002 Add the tax")
    assert plan.pieces[0].red == is_red


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (prd(story("A", 1, passes=True)), "no open task"),
        (prd("only words"), "story 1 has no title"),
        (json.dumps({"tasks": []}), "no open task"),
        (json.dumps({"tasks": [task(1, 2), task(2, 1)]}), "cycle: task . -> task . -> task"),
        (json.dumps({"tasks": [task(n) for n in range(1001)]}), "1,000"),
    ],
    ids=["done", "no title", "empty", "cycle", "long"],
)
def test_a_file_that_makes_no_plan_is_refused(plan_of, text, cause):
    with pytest.raises(Refused, match=cause):
        plan_of("tasks.json", text)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '{"todo": []}'), ("a.json", "[1]"), ("a.json", "{"), ("a.txt", "Some words")],
)
def test_any_other_file_gets_the_list_of_what_is_read(plan_of, tmp_path, name, text):
    assert plan_of(name, text) is None
    with pytest.raises(Refused, match=r"ralph's prd\.json.*spec-kit"):
        read_plan(tmp_path / name, Budget())
