"""Follow a command through make targets, package scripts and shell scripts to what it runs."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from loopwright.git.trees import Tree
from loopwright.guard.config.shell import FAMILIES, Command, commands

_CHECKING = re.compile(
    r"check|verif|test|lint|valid|accept|smoke|grade|assert|e2e|(^|[/_.-])(ci|spec)[/_.-]",
    re.IGNORECASE,
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "justfile", "Justfile")


class Target(NamedTuple):
    """A script: one of those in a file, or with no name, the whole file."""

    path: str
    name: str = ""


class Scripts:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._parsed: dict[str, dict[str, list[Command]]] = {}

    def defined_in(self, path: str) -> dict[str, list[Command]]:
        if path not in self._parsed:
            text = self.tree.text(path)
            name = posixpath.basename(path)
            if name == "package.json":
                self._parsed[path] = _package_scripts(text)
            elif name in MAKEFILES or name.endswith(".mk"):
                self._parsed[path] = _recipes(text, "just" if "just" in name.lower() else "make")
            else:
                is_shell = (
                    name.endswith(".sh")
                    or re.match(r"#!.*sh\b", text)
                    or ("." not in name and "#!" not in text)
                )
                errexit = bool(re.match(r"#!.* -\w*e", text)) or path.startswith(".husky")
                self._parsed[path] = {"": commands(text, errexit=errexit) if is_shell else []}
        return self._parsed[path] if path in self.tree.entries else {}

    def follow(
        self, script: list[Command], folder: str = "", seen: tuple[Target, ...] = ()
    ) -> Iterator[tuple[Command, Target | None]]:
        """Every command that the script leads to, each with the script that it calls, if any."""
        for command in script:
            if command.words[0] == "cd" and len(command.words) > 1:
                folder = posixpath.join(folder, command.words[1])
            targets = [target for target in self.targets(command, folder) if target not in seen]
            yield from ((command, target) for target in targets or [None])  # type: ignore[list-item]
            for target in targets:
                here = posixpath.dirname(target.path) if target.name else folder
                inner = self.defined_in(target.path).get(target.name, [])
                if target.path.endswith("package.json") and target.name in command.words:
                    inner = _with_arguments(inner, command)
                for step, called in (
                    self.follow(inner, here, (*seen, target)) if len(seen) < 8 else ()
                ):
                    yield step._replace(ignored=step.ignored or command.ignored), called

    def tools_behind(self, command: str) -> list[Command]:
        """The commands that do the work, without those that only call a script."""
        steps = self.follow(commands(command))
        return [
            step
            for step, target in steps
            if not (target and self.defined_in(target.path).get(target.name))
        ]

    def families_behind(self, command: str) -> set[str]:
        """Return the kinds of tool that a check runs. One that is not known may run tests."""
        tools = {step.tool for step in self.tools_behind(command)} - {"cd", "echo", "set"}
        return {FAMILIES.get(tool, "test") for tool in tools} or {"test"}

    def files_behind(self, command: str) -> set[str]:
        """The script files that a check runs. The program under test is not one of them."""
        steps = self.follow(commands(command))
        return {t.path for step, t in steps if t and not t.name and self._is_a_check(t.path, step)}

    def missing_behind(self, command: str) -> list[Target]:
        """What a check runs that does not exist here."""
        found = []
        for step, target in self.follow(commands(command)):
            if target and target.name not in self.defined_in(target.path):
                found.append(target)
            elif FAMILIES.get(step.tool) == "test":
                named = (word.partition("::")[0].removeprefix("./") for word in step.words[1:])
                found += [
                    Target(path)
                    for path in named
                    if re.fullmatch(r"[\w/.-]+\.(py|[cm]?[jt]sx?)", path)
                    and path not in self.tree.entries
                ]
        return found

    def _is_a_check(self, path: str, step: Command) -> bool:
        if path not in self.tree.entries or step.piped:
            return False
        is_shell = bool(self.defined_in(path)[""])
        tools = any(c.tool in FAMILIES for c in self.defined_in(path)[""])
        bare = is_shell and len(step.words) == 1
        return (
            bool(_CHECKING.search(path))
            or tools
            or (
                bare
                and bool(re.search(r"\b(exit 1|test|grep|diff|cmp)\b|\[ ", self.tree.text(path)))
            )
        )

    def targets(self, command: Command, folder: str) -> list[Target]:
        """The scripts that one command calls."""
        program, *args = command.words
        for flag in ("-C", "--prefix"):
            if flag in args[:-1]:
                folder = posixpath.join(folder, args.pop(args.index(flag) + 1))
        names = [word for word in args if not re.match(r"-|\w+=|\d+$|[<>]", word)]

        def at(name: str) -> str:
            return posixpath.normpath(posixpath.join(folder, name))

        if program in ("make", "$(MAKE)", "just") and "-f" not in args:
            files = [
                at(name) for name in MAKEFILES if ("just" in name.lower()) == (program == "just")
            ]
            path = next((file for file in files if file in self.tree.entries), files[-1])
            return [
                Target(path, name) for name in names or list(self.defined_in(path))[:1] or ["all"]
            ]
        if program in ("npm", "pnpm", "yarn", "bun") and names:
            name = (names[1:] or names)[0] if names[0] in ("run", "run-script") else names[0]
            known = self.defined_in(at("package.json"))
            if (
                names[0] in ("run", "run-script")
                or name in known
                or (name == "test" and program != "bun")
            ):
                return [
                    Target(at("package.json"), n)
                    for n in (f"pre{name}", name, f"post{name}")
                    if n == name or n in known
                ]
        local = command.is_file and not re.match(r"[/~$]|.*(venv|node_modules)/", program)
        return [Target(at(program))] if local else []


def _with_arguments(script: list[Command], caller: Command) -> list[Command]:
    """Return a package script with what `npm test -- ARGS` adds to its last command."""
    if not script or "--" not in caller.words:
        return script
    added = caller.words[caller.words.index("--") + 1 :]
    return [*script[:-1], script[-1]._replace(words=(*script[-1].words, *added))]


def _package_scripts(text: str) -> dict[str, list[Command]]:
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        return {
            name: commands(script) for name, script in json.loads(text).get("scripts", {}).items()
        }
    return {}


def _recipes(text: str, program: str) -> dict[str, list[Command]]:
    text = text.replace("\\\n", " ")
    values = dict(re.findall(r"^(?:export +)?(\w+) *[:?]*= *(.*)", text, re.MULTILINE))
    for _ in range(3):
        text = re.sub(r"\$[({](\w+)[)}]", lambda use: values.get(use[1], use[0])[:500], text)
    lax = bool(re.search(r"^\.IGNORE:|^MAKEFLAGS.*(-i\b|--ignore-errors)", text, re.MULTILINE))
    recipes: dict[str, list[Command]] = {}
    current: list[str] = []
    for line in text.splitlines():
        if line[:1] in ("\t", " "):
            step = line.strip().lstrip("@+")
            found = commands(step.lstrip("-@").replace("$$", "$"))
            for name in current:
                recipes[name] += [
                    c._replace(ignored=c.ignored or lax or step[:1] == "-") for c in found
                ]
        elif rule := re.match(r"([\w/ -][\w./ -]*):(?!=)([^;#=]*)(?:;(.*))?", line):
            current = rule[1].split()
            first = [
                c
                for need in rule[2].split()
                if re.fullmatch(r"[\w-]+", need)
                for c in commands(f"{program} {need}")
            ]
            recipes |= {name: [*first, *commands(rule[3] or "")] for name in current}
    return recipes
