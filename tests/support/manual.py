"""The shell blocks of a page, for a test to type at a terminal one command after another."""

import re

from support.programs import ROOT

# What differs from one run to the next: a duration, or a commit's id.
_VARYING = re.compile(r"\b(?:\d+m )?\d+(?:\.\d+)?s\b|\b[0-9a-f]{7,10}\b")


def section_of(page, heading=None):
    text = (ROOT / page).read_text()
    return text.split(f"\n## {heading}\n")[1].partition("\n## ")[0] if heading else text


def outputs_of(text):
    return re.findall(r"(?ms)^```text\n(.*?)^```", text)


def is_shown_in(shown, screen):
    """Whether the screen has those lines, in that order. It may have others between them."""

    def lines(text):
        steady = _VARYING.sub("*", text)
        return (" ".join(line.split()) for line in steady.splitlines() if line.strip())

    printed = lines(screen)
    return all(line in printed for line in lines(shown))


def commands_of(page, heading=None):
    blocks = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", section_of(page, heading)))
    return re.findall(r"(?ms)^(.[^\n]*<<'EOF'\n.*?^EOF|[^\n]+)$", blocks)


class Reader:
    def __init__(self, project, page, heading=None):
        self.project, self.left = project, commands_of(page, heading)
        self.env = {}

    def begin(self, **ours):
        """Each keyword is a word of the page that stands for something of the reader's own."""
        command = self.left.pop(0)
        for word, meaning in ours.items():
            assert word in command
            command = command.replace(word, str(meaning))
        return self.project.terminal("-c", command, program=["bash"], env=self.env)

    def type(self, shows="", *, code=0, ratify=False, **ours):
        terminal = self.begin(**ours)
        if ratify:
            terminal.reply("ratify, edit, decline or", "ratify")
        assert terminal.end() == code, terminal.screen
        screen = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", terminal.screen)
        assert shows in screen
        return screen

    def types(self, count, **options):
        """Commands that must share one shell."""
        self.left[:count] = ["\n".join(["set -e", *self.left[:count]])]
        return self.type(**options)
