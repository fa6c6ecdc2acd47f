"""Tell what a metric's command runs to take the measure from what it measures."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopwright.guard.config.scripts import Scripts, Target
from loopwright.guard.config.shell import FAMILIES, Command, commands
from loopwright.guard.file_kinds import is_code, role_of
from loopwright.guard.measures import references

MAX_DEPTH = 8
# A script of up to so many bytes that imports other source has little of its own to improve.
SMALL_DRIVER = 2000
BENCHMARK = re.compile(r"(?<![a-z])(micro)?bench", re.IGNORECASE)
_BENCHMARK_FOLDER = re.compile(r"(.*/)?_*(bench(es|marks?|marking)?|perf)_*/", re.IGNORECASE)
# These speak of a harness only in a file that the command runs: `eval.py` may be source too.
_RUN_TO_MEASURE = re.compile(
    r"(^|[/_.-])(perf|measure\w*|eval(uate)?|score|profile|timing|timeit|speed|loadtest)([/_.-]|$)"
)
_HELPER = re.compile(r"(^|[/_.-])(harness|workloads?|fixtures?)[/_.-]")
_BUILDS = re.compile(r"(pre|post)?(build|compile|bundle|dist|all|minify|generate)\b.*|.*[./].*")
# These only pass on a number that an earlier command has made.
_FILTERS = {"awk", "bc", "cat", "cut", "echo", "grep", "head", "jq", "printf", "sed", "sort"}
_FILTERS |= {"tail", "tee", "tr", "rm", "true", "exit", "cd"}
_TAKES_A_SIZE = re.compile(r"\b(wc -[cm]|du |stat |ls -|size-limit)")
_TIMES_A_PROGRAM = re.compile(r"(^|[\s/])(time|perf stat|valgrind)\s")
_CLOCK = re.compile(
    r"timeit|perf_counter|process_time|monotonic|time\.time|pyperf|hrtime|performance\.now"
    r"|Date\.now|console\.time|time\.(Now|Since)|Instant::now|nanoTime|date \+%s"
)
_COVERAGE = re.compile(r"\b(cov|coverage|cover(profile|pkg)?|c8|nyc|tarpaulin|lcov|gcovr)\b")
_INPUT = re.compile(
    r"(^|[/_.-])(data(sets?)?|inputs?|corpus|samples?|workloads?|queries)([/_.-]|$)"
    r"|\.([ct]sv|jsonl|ndjson|parquet|np[yz]|dat|log)$"
)
_TUNABLE = re.compile(r"conf|settings|params|options|\.(toml|ya?ml|ini|cfg|md|lock|mod)$")


class Measure:
    """One command, as the base has it."""

    def __init__(self, scripts: Scripts, command: str) -> None:
        self._scripts = scripts
        self._tree = scripts.tree
        self.command = command
        # The make targets and package scripts that it goes through.
        self.targets: set[Target] = set()
        # The files that take the measure, and those that are run to be measured.
        self.harness: set[str] = set()
        self.subjects: set[str] = set()
        self.steps: list[Command] = []
        self._arguments: set[str] = set()
        self._is_timed_from_outside = False
        self._walk(commands(command), "", depth=0, is_timed=False)
        self._add_helpers()

    @cached_property
    def text(self) -> str:
        """All that it says: its commands and its harness."""
        files = self._tree.texts(sorted(self.harness | self.discovered)).values()
        return "\n".join([self._commands_text, *files])

    @cached_property
    def discovered(self) -> set[str]:
        """The benchmarks that a runner finds by itself, as `cargo bench` does."""
        found: set[str] = set()
        for pattern, mark in self.discovery:
            paths = filter(re.compile(pattern).search, self._tree.entries)
            found.update(path for path, text in self._tree.texts(paths).items() if mark in text)
        return found

    @cached_property
    def discovery(self) -> list[tuple[str, str]]:
        """For each such runner, a pattern of the paths that it reads and a word that they hold."""
        found = []
        for step in self.steps:
            asks_for_benchmarks = any(map(BENCHMARK.search, step.words[1:]))
            if step.tool == "go:test" and asks_for_benchmarks:
                found.append((r"_test\.go$", "func Benchmark"))
            elif step.words[0] == "cargo" and (asks_for_benchmarks or "criterion" in step.words):
                found.append((r"(^|/)benches/|criterion\.toml$", ""))
            elif step.tool == "pytest" and asks_for_benchmarks:
                found.append((r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$", "benchmark"))
            elif step.tool in ("vitest", "deno") and asks_for_benchmarks:
                found.append((r"[._/]bench(mark)?\.[cm]?[jt]sx?$", ""))
            elif step.tool == "asv":
                found.append((r"(^|/)benchmarks/|asv\.conf\.json$", ""))
        return found

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """The folders, each with its slash, of which every file is the benchmark's."""
        named = (f"{path}/" for path in self._arguments)
        paths = (*self.harness, *self.discovered, *named)
        return tuple({found[0] for path in paths if (found := _BENCHMARK_FOLDER.match(path))})

    def is_input(self, path: str) -> bool:
        """Whether the file is data that the measure is taken on."""
        if is_code(path) or role_of(path) == "config" or _TUNABLE.search(path):
            return False
        is_data = role_of(path) == "data" or bool(_INPUT.search(path) or BENCHMARK.search(path))
        if is_data:
            places = (path, *references.folders_of(path))
            return not self._named.isdisjoint(places)
        return self.is_of_time and path in self._named

    @cached_property
    def counted_tools(self) -> set[str]:
        """The linters and type checkers whose errors it counts."""
        if self.is_of_time or _TAKES_A_SIZE.search(self._commands_text):
            return set()
        words = set(re.findall(r"[\w-]+", self.text)) & {"mypy", "pyright", "eslint", "tsc", "ruff"}
        tools = words | {step.tool for step in self.steps}
        return {tool for tool in tools if FAMILIES.get(tool) in ("lint", "type")}

    @cached_property
    def is_of_coverage(self) -> bool:
        return not self.is_of_time and bool(_COVERAGE.search(self.text))

    @cached_property
    def repeats_calls(self) -> bool:
        """Whether it times functions from within their own process."""
        if self.discovery or self._is_timed_from_outside:
            return bool(self.discovery or self.harness)
        if _COVERAGE.search(self._commands_text):
            return False
        names = [*self.harness, *(step.words[0] for step in self.steps)]
        names += [target.name for target in self.targets]
        return any(map(BENCHMARK.search, names)) or bool(_CLOCK.search(self.text))

    @property
    def is_of_time(self) -> bool:
        return self.repeats_calls or self._is_timed_from_outside

    @property
    def runs_the_source(self) -> bool:
        if self.is_of_time or self.is_of_coverage:
            return True
        if self.counted_tools:
            return False
        runs_tests = any(FAMILIES.get(step.tool) == "test" for step in self.steps)
        return runs_tests or any(not self._is_shell(path) for path in self.harness | self.subjects)

    @property
    def _commands_text(self) -> str:
        return "\n".join([self.command, *(step.text for step in self.steps)])

    @cached_property
    def _named(self) -> set[str]:
        """The paths that its programs are given, or spell out."""
        named = set(self._arguments)
        programs = self.harness | self.discovered
        if not self.is_of_time:  # a program that scores itself reads its own data
            programs |= self.subjects
        for path, text in self._tree.texts(programs).items():
            if not self._is_shell(path):
                named |= references.spelt_paths(path, text, self._tree.entries)
        return named

    def _walk(self, script: Sequence[Command], folder: str, *, depth: int, is_timed: bool) -> None:
        for index, step in enumerate(script):
            self.steps.append(step)
            if step.words[0] == "cd" and len(step.words) > 1:
                folder = posixpath.join(folder, step.words[1])
            if step.tool == "hyperfine" and depth < MAX_DEPTH:
                self._is_timed_from_outside = True
                for word in step.words[1:]:
                    self._walk(commands(word), folder, depth=depth + 1, is_timed=True)
                continue
            is_step_timed = is_timed or bool(_TIMES_A_PROGRAM.search(step.text))
            self._is_timed_from_outside |= is_step_timed
            is_last = all(later.tool in _FILTERS for later in script[index + 1 :])
            gives_the_number = is_last and not is_step_timed
            targets = list(self._targets(step, folder))
            if targets or is_step_timed or FAMILIES.get(step.tool) == "test":
                self._arguments |= references.argument_paths(step.text, folder)
            for target in targets:
                if self._takes_the_measure(target, gives_the_number) and depth < MAX_DEPTH:
                    self._enter(target, folder, depth + 1, is_step_timed)
                elif not target.name:
                    self.subjects.add(target.path)

    def _enter(self, target: Target, folder: str, depth: int, is_timed: bool) -> None:
        if target in self.targets or (not target.name and target.path in self.harness):
            return
        if target.name:
            self.targets.add(target)
            folder = posixpath.dirname(target.path)
        else:
            self.harness.add(target.path)
        inner = self._scripts.defined_in(target.path).get(target.name, [])
        self._walk(inner, folder, depth=depth, is_timed=is_timed)

    def _targets(self, step: Command, folder: str) -> Iterator[Target]:
        entries = self._tree.entries
        for target in self._scripts.targets(step, folder):
            if target.path in entries:
                yield target
        yield from map(Target, references.programs_of(step, folder, entries))
        if step.is_file and BENCHMARK.search(posixpath.basename(step.words[0])):
            yield from map(Target, references.sources_of(step.words[0], entries))

    def _takes_the_measure(self, target: Target, gives_the_number: bool) -> bool:
        """How a bundle is built, or a model trained, is a part of what is measured."""
        if target.name:
            return gives_the_number or not _BUILDS.fullmatch(target.name)
        path = target.path
        if BENCHMARK.search(path) or _RUN_TO_MEASURE.search(path):
            return True
        if not gives_the_number or role_of(path) == "test":
            return False
        return self._is_shell(path) or self._only_drives(path)

    def _only_drives(self, path: str) -> bool:
        """Whether what there is to improve is in the source that the script imports."""
        entries = self._tree.entries
        imported = [entries[one].size for one in self._imports(path)]
        return bool(imported) and entries[path].size <= max(SMALL_DRIVER, sum(imported))

    def _add_helpers(self) -> None:
        pending = list(self.harness)
        while pending:
            for path in self._imports(pending.pop()):
                is_named_so = BENCHMARK.search(path) or _HELPER.search(path)
                if path not in self.harness and (is_named_so or role_of(path) == "test"):
                    self.harness.add(path)
                    pending.append(path)

    def _imports(self, path: str) -> set[str]:
        return references.imported_files(path, self._tree.text(path), self._tree.entries)

    def _is_shell(self, path: str) -> bool:
        return bool(self._scripts.defined_in(path).get(""))
