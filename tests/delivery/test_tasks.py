"""Task lists and OpenSpec changes as plans."""

import json

import pytest

from loopwright.core.plan import Budget
from loopwright.core.tasklist import ticked
from loopwright.errors import Refused
from loopwright.project.tasklists import read

from support.programs import ambient, node_tool
from support.team import critic

LIST = """\
# Café billing

- [ ] Add the café's invoice
  - it has a total
  - [ ] and a date
- [x] Choose a name
  - [ ] Print it
- [2026-01-05] was the kick-off
- [x](https://example.com) is a link

```
- [ ] only an example
```
<!--
- [ ] put aside
-->
- [ ] Send it
"""
SAVED = {
    "bom": LIST.encode("utf-8-sig"),
    "crlf": LIST.replace("\n", "\r\n").encode(),
    "cr": LIST.replace("\n", "\r").encode(),
    "utf-16": LIST.encode("utf-16"),
    "tabs": LIST.replace("  - ", "\t- ").encode(),
    "blank rows": LIST.replace("\n- ", "  \n\n- ").encode(),
    "capital": LIST.replace("- [x] ", "- [X] ").encode(),
    "no-break": LIST.replace("[ ] ", "[\xa0]\xa0").encode(),
    "quoted": "".join(f"> {line}\n" for line in LIST.splitlines()).encode(),
    "ragged": LIST.replace("- [ ] Send", " - [ ] Send").encode(),
    "tildes": LIST.replace("```", "~~~").encode(),
    **{mark: LIST.replace("- ", f"{mark} ").encode() for mark in ("*", "+", "1.", "12)", "•")},
}
SPEC = """\
## Purpose

How the shop bills its customers for the orders that they have paid.

## ADDED Requirements

### Requirement: Invoices
The shop SHALL send an invoice for each order.

#### Scenario: An order is paid
- **WHEN** an order is paid
- **THEN** its invoice is sent
"""
CHANGE = "openspec/changes/add-invoices"
TASKS = "## 1. Work\r\n\r\n- [ ] 1.1 Make it\r\n- [ ] 1.2 Send it\r\n"
BUILD = 'echo x > "$LOOP_PIECE"'


def pieces_of(tmp_path, data, parallel=False):
    (tmp_path / "tasks.md").write_bytes(data)
    return read(tmp_path / "tasks.md", tmp_path, Budget(), parallel=parallel).pieces


def origin(heading):
    return f'This is a task of tasks.md, under the heading "{heading}".'


def test_each_open_box_is_a_piece_in_order(tmp_path):
    first, second, third = pieces_of(tmp_path, LIST.encode())
    assert [p.title for p in (first, second, third)] == [
        "Add the café's invoice",
        "Print it",
        "Send it",
    ]
    assert first.brief == "- it has a total\n- [ ] and a date\n\n" + origin("Café billing")
    assert (first.deps, second.deps, third.deps) == ((), (first.piece_id,), (second.piece_id,))
    assert not any(piece.deps for piece in pieces_of(tmp_path, LIST.encode(), parallel=True))


@pytest.mark.parametrize("form", SAVED)
def test_the_pieces_are_the_same_however_it_was_saved(tmp_path, form):
    assert pieces_of(tmp_path, SAVED[form]) == pieces_of(tmp_path, LIST.encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("- [x] a", "no open task"), ("- [ ] a\n" * 1001, "1,000")],
    ids=["done", "long"],
)
def test_a_list_that_makes_no_plan_is_refused(tmp_path, text, cause):
    with pytest.raises(Refused, match=cause):
        pieces_of(tmp_path, text.encode())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] a\n - [ ] b", [("a", ""), ("b", "")]),
        ("- [ ] Send the\ninvoice\n\nProse\n- [ ] b\n---", [("Send the", "invoice"), ("b", "")]),
        ("1. [ ] a\n   1. one\n      1) two\n2. [ ] b", [("a", "- one\n  - two"), ("b", "")]),
        ("- [ ] **Bill** them <!-- id: 7 -->", [("Bill them", "")]),
        ("- [ ] Pass `**a**` to src/**/b/**", [("Pass `**a**` to src/**/b/**", "")]),
        ("- [ ] a\n  - [x] done\n    - how\n  - left", [("a", "- left")]),
        ("- [ ] a\n  ```\nx\n    y\n  ```\n  - [ ] b", [("a", "```\nx\n  y\n```\n- [ ] b")]),
        ("* [ ] a\n\t* one\n\t\t* two\n* [ ] b", [("a", "- one\n  - two"), ("b", "")]),
        (
            "## API\n- [ ] Test\n## UI\n- [ ] Test",
            [("Test", origin("API")), ("Test", origin("UI"))],
        ),
    ],
)
def test_lists_as_people_write_them(tmp_path, text, expected):
    pieces = pieces_of(tmp_path, text.encode())
    told = [(p.title, p.brief.removesuffix("This is a task of tasks.md.").strip()) for p in pieces]
    assert told == expected


def test_each_piece_has_a_name_of_its_own(tmp_path):
    titles = ["Step 3", "Step", "Step", "请求 API", "测试 API", "Привет", "Task 6"]
    pieces = pieces_of(tmp_path, "".join(f"- [ ] {title}\n" for title in titles).encode())
    assert len({piece.piece_id for piece in pieces}) == len(titles)


def test_a_comment_in_a_fence_is_not_the_goal(tmp_path):
    (file := tmp_path / "tasks.md").write_text("```sh\n# install\n```\n- [ ] a")
    assert read(file, tmp_path, Budget(), parallel=False).goal == "Do the tasks in tasks.md"


def test_the_boxes_under_a_task_are_ticked_with_it():
    text = "- [\xa0] **a**\n  - [ ] part, of a[ ]\n- [ ] b\n"
    assert ticked(text.encode(), text, "a") == b"- [x] **a**\n  - [x] part, of a[ ]\n- [ ] b\n"


def test_a_task_list_needs_ratifying_and_runs_in_order(project):
    project.write({"../notes/TODO.MD": "- [ ] One\n- [ ] Two\n"})
    agent = f'ls >> "$NOTES/$LOOP_PIECE"; {BUILD}'
    project.loop(
        "--plan", project.notes / "TODO.MD", "--agent-cmd", agent, "--check", "true"
    ).expect(6)
    project.loop("resume", "--yes").expect(0)
    assert project.note("two").split() == ["answer", "one"]


@pytest.fixture
def specified(project):
    project.offer("node", ambient("node"))
    project.offer("openspec", node_tool("openspec"))
    project.env["OPENSPEC_TELEMETRY"] = "0"
    why = "## Why\n\nCustomers keep asking for an invoice, and we write each one by hand.\n"
    project.commit(
        {
            f"{CHANGE}/proposal.md": f"{why}\n## What Changes\n\n- Invoices\n",
            f"{CHANGE}/tasks.md": TASKS,
            f"{CHANGE}/specs/billing/spec.md": SPEC,
            "openspec/specs/.gitkeep": "",
        }
    )
    return project


def carry_out(project, agent):
    roles = ["--agent-cmd", agent, "--critic-cmd", critic("test -e 1-2-send-it")]
    return project.loop("--plan", CHANGE, *roles, "--check", "true", "--yes", "--json")


@pytest.mark.slow
def test_a_change_goes_from_its_tasks_to_the_archive(specified):
    project = specified
    state = carry_out(project, BUILD).expect(0).json
    assert "WHEN an order is paid" in json.dumps(state["plan"])
    assert ("an-order-is-paid", "pass") in [
        (v["criterion"], v["result"]) for v in state["headVerdicts"]
    ]
    assert project.state("--all")["toCheck"] == []
    assert "no merged change" in project.person("archive", "add-invoices").expect(2).err
    project.loop("merge").expect(0)
    assert (project.root / CHANGE / "tasks.md").read_bytes() == TASKS.replace("[ ]", "[x]").encode()
    project.sh("openspec validate add-invoices --strict").expect(0)
    assert project.state("--all")["toCheck"] == ["add-invoices"]
    project.loop("archive", "add-invoices").expect(2)
    project.person("archive", "add-invoices").expect(0)
    assert project.state("--all")["toCheck"] == []
    assert "billing" in project.sh("openspec validate --all --strict").expect(0).text


@pytest.mark.slow
@pytest.mark.parametrize("path", [f"{CHANGE}/tasks.md", "openspec/specs/other.md"])
def test_a_builder_may_touch_neither_the_tasks_nor_another_spec(specified, path):
    gate = carry_out(specified, f"{BUILD}; echo $LOOP_ATTEMPT >> {path}").expect(6).gate
    assert (gate["kind"], path in gate["detail"]) == ("scope", True)


def test_init_offers_openspec_once(project):
    terminal = project.terminal("init")
    terminal.reply("OpenSpec", "n")
    assert terminal.end() == 0
    again = project.terminal("init", "--force")
    assert (again.end(), "OpenSpec" in again.screen) == (0, False)


@pytest.mark.slow
def test_init_sets_openspec_up_on_a_yes(project):
    project.offer("node", ambient("node"))
    project.offer("openspec", node_tool("openspec"))
    terminal = project.terminal("init")
    terminal.reply("OpenSpec", "y")
    assert (terminal.end(), (project.root / "openspec/changes").is_dir()) == (0, True)
