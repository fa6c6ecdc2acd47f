"""Run a tree's set-up, and build again what the checkout built from other source."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from loopwright.errors import Unready
from loopwright.formats.shell import all_words
from loopwright.formats.text import indent, last_lines, one_line, strip_controls
from loopwright.git.trees import Tree
from loopwright.guard.config.scripts import MAKEFILES
from loopwright.process.output import ends_of
from loopwright.project.built.product import Product
from loopwright.project.missing_program import shell_advice
from loopwright.project.python import for_a_setup
from loopwright.workspace.config import execute
from loopwright.workspace.site import Site

_INSTALLS_NODE = re.compile(
    r"\b(npm|pnpm|bun) (\S+ )*?(i|install|ci)\b|\byarn( install|\s*($|&|;|-))"
)
_COMPILER_ERROR = re.compile(
    r"^.{0,500}(:\d+: (fatal )?error|error\[E|Error compiling)", re.MULTILINE
)


class SetupFailed(Unready):
    def __init__(self, command: str, how: str, log: Path) -> None:
        self.detail = f"could not run, as the set-up `{one_line(command)}` {how}"
        self.command = command
        self.how = how
        self.log = log
        output = ends_of(log, 8192)[0]
        said = indent(last_lines(output))
        where = f"See {log}. It is the `setup` of the plan, or else of loop.toml."
        super().__init__(
            f"the set-up `{one_line(command)}` {how}.\n{said}".rstrip(),
            f"{shell_advice(command, output)}\n{where}".lstrip(),
        )


class Installer:
    def __init__(self, site: Site, commit: str, halted: Callable[[], bool]) -> None:
        self._site = site
        self._tree = Tree(site.workspace_config.repo, commit)
        self._halted = halted
        # The names of the products that were built again, and the log of a try that failed.
        self.rebuilt: list[str] = []
        self.failed_log = ""
        self.last_log: Path | None = None

    def install(self, command: str, outdated: list[Product]) -> None:
        """Raise only if the project's own set-up fails. The checks show if a guess mattered."""
        installs_node = bool(_INSTALLS_NODE.search(command))
        for product in outdated:
            if product.precedes_setup and not installs_node:
                self._rebuild(product)
        if command:
            how, log = self._run(command)
            if how and self._site.workspace_config.setup:
                raise SetupFailed(command, how, log)
            if how:
                self.failed_log = str(log)
            elif installs_node:
                self.rebuilt += [product.name for product in outdated if product.is_nodes]
        for product in outdated:
            if product.is_in and product.is_in(self._site.path):
                self.rebuilt.append(product.name)
            elif not product.precedes_setup and product.name not in self.rebuilt:
                self._rebuild(product)

    def _rebuild(self, product: Product) -> None:
        for line in product.rebuilds:
            how, log = self._run(line)
            # A build passes over an optional extension that does not compile, and exits with 0.
            if not how and (product.is_in is None or product.is_in(self._site.path)):
                self.rebuilt.append(product.name)
                return
            self.failed_log = str(log)
            if compiler_errors(log):  # no other way would mend that
                return

    def _run(self, line: str) -> tuple[str, Path]:
        """Return how it failed, or nothing, and its log."""
        site = self._site
        workspace_config = self._site.workspace_config
        log = workspace_config.log_folder("setup", site.path.name) / "setup.log"
        self.last_log = log
        workspace_config.announce_setup(line, site.path, log)
        env = for_a_setup(site.env(), with_its_scripts(line, self._tree))
        command = site.confined(site.command(line, env, workspace_config.settings.timeout))
        try:
            ended = execute(command, log, self._halted, workspace_config.mask)
        finally:
            workspace_config.announce_end_of_setup(log)
        return "" if ended.ok else ended.describe(command), log


def with_its_scripts(line: str, tree: Tree) -> str:
    """Return a command, followed by the scripts and Makefiles that it names.

    They come from git, as a file that is read in the tree counts as the set-up's input.
    """
    words = {os.path.normpath(word) for word in all_words(line)}
    named = words.union(MAKEFILES) if words & {"make", "just"} else words
    return "\n".join([line, *tree.texts(named).values()])


def compiler_errors(log: Path) -> str:
    """Return a build's log from its first compiler error on, or nothing if it has none."""
    text = ends_of(log, 1 << 18)[0]
    found = _COMPILER_ERROR.search(text)
    return (
        "\n".join(strip_controls(text[found.start() :][:2000]).splitlines()[:12]) if found else ""
    )
