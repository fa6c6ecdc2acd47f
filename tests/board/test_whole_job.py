"""A whole job in Chromium, with no terminal but to open the board."""

import json

import pytest
from playwright.sync_api import expect

from support.merging import builder, with_an_identity
from support.project import answering, by_attempt
from support.shop import FILES, FIXED, with_python_tools, writing

pytestmark = pytest.mark.slow
MAX_TABS = 120


class Mouse:
    def __init__(self, page):
        self.page = page

    def use(self, control):
        control.click()

    def type(self, field, text):
        field.fill(text)

    def press(self, name):
        self.use(self.page.get_by_role("button", name=name, exact=True))

    def follow(self, name):
        self.use(self.page.get_by_role("link", name=name, exact=True))

    def press_line(self, file, number):
        file.get_by_role("button", name=f"Note on line {number}", exact=True).click()

    def mark_as_seen(self, file):
        file.get_by_label("Seen").check()


class Keyboard(Mouse):
    """It moves only by keys, so a control that Tab cannot reach fails the test."""

    def use(self, control):
        self.reach(control)
        self.page.keyboard.press("Enter")

    def type(self, field, text):
        self.reach(field)
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)

    def press_line(self, file, number):
        self.reach(file.locator("table button").first)
        line = file.get_by_role("button", name=f"Note on line {number}", exact=True)
        self.reach(line, "ArrowDown")
        self.page.keyboard.press("Enter")

    def mark_as_seen(self, file):
        self.reach(file.get_by_label("Seen"))
        self.page.keyboard.press("v")

    def reach(self, control, key="Tab"):
        expect(control).to_be_visible()
        for _ in range(MAX_TABS):
            if control.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press(key)
        pytest.fail(f"{key} does not reach {control}")


@pytest.mark.parametrize("hands", [Mouse, Keyboard])
def test_a_job_is_started_steered_reviewed_changed_and_merged(project, board, page, hands):
    documented = FIXED.replace("discount=0):", 'discount=0):\n    """In percent."""')
    agent = builder(
        by_attempt(answering(question="Percent or cents?"), writing({"shop.py": FIXED})),
        f'cat > "$NOTES/prompt"\n{writing({"shop.py": documented})}',
    )
    config = {"loop.toml": f"agent_cmd = {json.dumps(agent)}\n", "pytest.ini": "[pytest]\n"}
    with_an_identity(with_python_tools(project)).commit(FILES | config)
    before = project.git("rev-parse", "HEAD")
    person = hands(page)
    page.goto(board.persons_link())

    person.follow("Start a run")
    expect(page.locator("#checks")).to_contain_text("detected in")
    person.type(page.get_by_label("Goal"), "Make the discount a percentage")
    person.type(page.get_by_label("Tokens"), "300k")
    person.press("Show the brief")
    expect(page.locator("#brief")).to_contain_text("300k tokens")
    assert project.loop("runs", "--json").json == []
    person.press("Edit the plan first")
    person.use(page.locator("[data-close]"))
    person.press("Ratify")

    person.type(page.get_by_label("A note with your answer"), "Percent")
    person.press("Answer")

    person.follow("Review the change")
    file = page.get_by_role("group", name="shop.py")
    expect(file.locator("mark").first).to_be_visible()
    person.press_line(file, 1)
    page.keyboard.type("Say what the unit is")
    page.keyboard.press("Escape")
    person.mark_as_seen(file)
    expect(page.locator("#seen")).to_have_text("1 of 1 seen")
    person.use(page.locator("#sending > summary"))
    person.press("Send the comments")

    expect(page.locator("#lane-also-2")).to_have_attribute("data-status", "landed")
    wanted = "On line 1 of shop.py, `def total(prices, discount=0):`: Say what the unit is"
    assert wanted in project.note("prompt")
    person.follow("Review the change")
    expect(file).to_contain_text("In percent.")
    expect(page.locator("#seen")).to_have_text("0 of 1 seen")
    person.follow("Take the work")
    person.press("Merge into trunk")
    expect(page.locator("#take-news")).to_contain_text("Merged make-the-discount")
    assert project.read("shop.py") == documented
    assert project.git("log", "--format=%s", f"{before}..").splitlines() == [
        "Address the review of shop.py",
        "Make the discount a percentage",
    ]
