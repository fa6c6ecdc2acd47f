"""Damaged files of a project: task files, `loop.toml`, scripts and workflows."""

import shlex
import tomllib
from contextlib import suppress

import tomlkit
import yaml
from fuzz import readers
from fuzz.damage import changed, damaged, damaged_lines, dice, examples, torn
from fuzz.readers import SAMPLES
from hypothesis import example, given

from loopwright.core.plan import Criteria, Criterion, Pieces, PieceSpec, Plan, Sections
from loopwright.formats import shell

TASK_FILES = sorted(name for name in SAMPLES if name.startswith("tasks-"))
CONFIG = tomllib.loads(SAMPLES["config.toml"].decode())


def test_each_sample_is_read():
    assert all(readers.task_file(name, SAMPLES[name]).pieces for name in TASK_FILES)
    assert len(readers.config(SAMPLES["config.toml"]).services) == 2
    assert shell.is_valid(SAMPLES["script.sh"].decode())
    assert readers.matrix(SAMPLES["workflow.yml"].replace(b", macos]", b"]"))


def damaged_task_file(rng):
    name = rng.choice(TASK_FILES)
    return name, (damaged if name.endswith(".json") else damaged_lines)(rng, SAMPLES[name])


@examples(80)
@given(dice.map(damaged_task_file))
def test_a_damaged_task_file_is_sound_or_is_refused(case):
    readers.task_file(*case)


def tangled_plan(rng):
    """Red pieces and unchecked steps anywhere, with titles that repeat, in any order."""
    pieces = []
    for n in range(rng.randint(1, 8)):
        deps = tuple(piece.piece_id for piece in pieces if rng.random() < 0.3)
        title = rng.choice(["", "a", "a", "a#p2", "p1", "#"])
        criteria = rng.choice([None, (), ("tests",)])
        pieces.append(PieceSpec(f"p{n}", title, deps, (), "", criteria, rng.random() < 0.3))
    rng.shuffle(pieces)
    return plan_of(pieces)


def plan_of(pieces):
    bar = Criteria((Criterion("tests", "true"),))
    return Plan("Do it", Sections(bar, pieces=Pieces(tuple(pieces))))


@examples(60)
@given(dice.map(tangled_plan))
@example(plan_of([PieceSpec("p0", "a"), PieceSpec("p1", "a#p2"), PieceSpec("p2", "a")]))
def test_any_plan_becomes_tickets_that_can_be_worked_in_order(plan):
    readers.tickets(plan)


def damaged_config(rng):
    if rng.random() < 0.7:
        with suppress(TypeError, ValueError, AttributeError):  # TOML cannot say everything
            return tomlkit.dumps(changed(rng, CONFIG)).encode(errors="backslashreplace")
    return torn(rng, SAMPLES["config.toml"])


@examples(50)
@given(dice.map(damaged_config))
@example(b'[checks]\n"a\\u0000" = "true"')
def test_a_damaged_config_is_sound_or_is_refused(data):
    readers.config(data)


def damaged_workflow(rng):
    if rng.random() < 0.7:
        whole = yaml.safe_load(SAMPLES["workflow.yml"])
        return yaml.safe_dump(changed(rng, whole)).encode()
    return torn(rng, SAMPLES["workflow.yml"])


@examples(20)
@given(dice.map(damaged_workflow))
def test_a_damaged_matrix(data):
    readers.matrix(data)


@examples(20)
@given(dice.map(lambda rng: damaged_lines(rng, SAMPLES["script.sh"])))
def test_a_damaged_script(data):
    readers.script(data)


WORDS = ["a", "-k", "a b", "", "'", '"', "$x", "a=b", "if", *"\\é#}*;\n`"]


@examples(40)
@given(dice)
def test_quoted_words_are_read_as_the_shell_reads_them(rng):
    def word():
        return "".join(rng.choices(WORDS, k=rng.randint(1, 3)))

    commands = [["run", *(word() for _ in range(rng.randint(0, 3)))] for _ in range(3)]
    text = rng.choice([" && ", "\n", "; ", " | "]).join(map(shlex.join, commands))
    assert [command.words for command in shell.parse(text)] == commands
